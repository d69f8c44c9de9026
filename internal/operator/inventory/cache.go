package inventory

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const scheduleIndex = "schedule"

// Indexers are what the Inventory's cache must have.
func Indexers() toolscache.Indexers {
	return toolscache.Indexers{scheduleIndex: func(object any) ([]string, error) {
		return []string{object.(*davit.Backup).Spec.Origin.Schedule}, nil
	}}
}

// TrimForCache drops what only a delete and the catalogue need, since Backups pile up by the ten thousand.
func TrimForCache(b *davit.Backup) {
	b.ManagedFields = nil
	b.Annotations = nil
	inputs := b.Spec.Inputs
	b.Spec.Inputs = cr.ActionSpec{
		Name:      inputs.Name,
		Blueprint: inputs.Blueprint,
		Object:    inputs.Object,
		Profile:   inputs.Profile,
	}
	b.Spec.RememberedTarget = ""
}

// All returns the cache's Backups, which nobody may change.
func (inv *Inventory) All() []*davit.Backup { return asBackups(inv.Cache.List()) }

// Of returns the cache's Backups of one Schedule.
func (inv *Inventory) Of(schedule string) []*davit.Backup {
	// The index exists.
	objects, _ := inv.Cache.ByIndex(scheduleIndex, schedule)
	return asBackups(objects)
}

func asBackups(objects []any) []*davit.Backup {
	backups := make([]*davit.Backup, len(objects))
	for i, object := range objects {
		backups[i] = object.(*davit.Backup)
	}
	return backups
}

// get returns the cache's Backup of that name, or nil.
func (inv *Inventory) get(name string) *davit.Backup {
	// A cache in memory does not fail.
	object, _, _ := inv.Cache.GetByKey(inv.key(name).String())
	b, _ := object.(*davit.Backup)
	return b
}

// Whole reads all of a Backup. It fails with a conflict if that is not the one that the cache gave.
func (inv *Inventory) Whole(ctx context.Context, cached *davit.Backup) (*davit.Backup, error) {
	var whole davit.Backup
	if err := inv.Live.Get(ctx, inv.key(cached.Name), &whole); err != nil {
		return nil, err
	}
	if whole.ResourceVersion != cached.ResourceVersion {
		resource := davit.GroupVersion.WithResource("backups").GroupResource()
		return nil, apierrors.NewConflict(resource, cached.Name, errors.New("it has changed"))
	}
	return &whole, nil
}

// Update changes a Backup's status, unless the Backup has changed since it was read. It returns the result.
func (inv *Inventory) Update(ctx context.Context, b *davit.Backup, change func(*davit.Backup)) (*davit.Backup, error) {
	changed := b.DeepCopy()
	change(changed)
	if equality.Semantic.DeepEqual(changed.Status, b.Status) {
		return b, nil
	}
	err := inv.Client.Status().Update(ctx, changed)
	if err == nil || apierrors.IsConflict(err) {
		inv.awaitCache(ctx, b.Name, func(cached *davit.Backup) bool {
			return cached == nil || cached.ResourceVersion != b.ResourceVersion
		})
	}
	if err != nil {
		return nil, err
	}
	if loss := changed.Status.Loss; changed.Status.State == davit.BackupLost && b.Status.Loss == nil && loss != nil {
		inv.tell(ctx, changed, corev1.EventTypeWarning, "BackupLost", "%s is lost: %s", b.Name, loss.Message)
	}
	return changed, nil
}

// updateLatest is Update for a change that holds whatever else has changed. A Backup that is gone needs none.
func (inv *Inventory) updateLatest(ctx context.Context, b *davit.Backup, change func(*davit.Backup)) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		latest := inv.get(b.Name)
		if latest == nil || latest.UID != b.UID {
			return nil
		}
		_, err := inv.Update(ctx, latest, change)
		return err
	}))
}

// awaitCache returns once the cache's Backup, which may be nil, shows a write. It gives up
// after a time, since a Backup that is deleted at once may never be seen.
func (inv *Inventory) awaitCache(ctx context.Context, name string, shows func(*davit.Backup) bool) {
	const pause, patience = 2 * time.Millisecond, time.Minute
	_ = wait.PollUntilContextTimeout(ctx, pause, patience, true, func(context.Context) (bool, error) {
		return shows(inv.get(name)), nil
	})
}

// untilStored repeats work through an outage of the API server, and while others write the same Backup.
func untilStored[T any](ctx context.Context, work func() (T, error)) (T, error) {
	for {
		result, err := access.Retry(ctx, work)
		if !apierrors.IsConflict(err) || ctx.Err() != nil {
			return result, err
		}
	}
}

// Has reports whether the Backup is still there.
func (inv *Inventory) Has(b *davit.Backup) bool {
	cached := inv.get(b.Name)
	return cached != nil && cached.UID == b.UID
}
