package inventory

import (
	"context"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Stores opens the stores of backups by their Profiles, with the rights of those who made them.
type Stores struct {
	EngineAs func(serviceAccountName string) (*engine.Engine, error)
	Settings *config.Live
}

// Open is for Inventory.OpenStore.
func (s Stores) Open(ctx context.Context, b *davit.Backup) (backup.Store, error) {
	if err := s.Settings.Hold(); err != nil {
		return backup.Store{}, err
	}
	e, err := s.EngineAs(b.Spec.ServiceAccountName)
	if err != nil {
		return backup.Store{}, err
	}
	resource, err := ProfileOf(ctx, e.Reader, b)
	if err != nil {
		return backup.Store{}, e.Cluster.Explained(err)
	}
	profile, err := param.ResolveProfile(ctx, e.Reader, resource)
	if err != nil {
		return backup.Store{}, e.Cluster.Explained(err)
	}
	// Receipts hold whole keys.
	bucket, err := param.WholeBucket(profile).OpenStore(ctx, location.Options{Transport: e.Config().Transport})
	store := backup.StoreOf(bucket, profile)
	store.Prefix = profile.Location.Prefix
	return store, err
}

// ProfileOf returns a backup's Profile, unless that points elsewhere by now. It is nil if the backup had none.
func ProfileOf(ctx context.Context, reader param.Reader, b *davit.Backup) (*cr.Profile, error) {
	ref := b.Spec.Inputs.Profile
	if ref == nil {
		return nil, backup.CheckLocation(b, nil)
	}
	profile, err := param.Read[cr.Profile](ctx, reader, param.Profiles, *ref)
	if err != nil {
		return nil, err
	}
	return profile, backup.CheckLocation(b, &profile.Location)
}
