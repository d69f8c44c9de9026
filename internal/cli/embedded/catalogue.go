package embedded

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/transport"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// recordTimeout bounds the wait for a store that only the cluster may reach.
const recordTimeout = 30 * time.Second

// recorder is the engine.Inventory of an embedded run. It creates no Backup, but writes
// a backup's record, from which an import makes one.
type recorder struct {
	routes *transport.Transport
	reader param.Reader
	// known are backups whose records the caller has read.
	known []*davit.Backup

	mu    sync.Mutex
	notes []string
}

func (*recorder) KeepsOrigin(set *v1alpha1.ActionSet, action string, source *v1alpha1.Blueprint) bool {
	return backup.MayBackUp(set, action, source)
}

// Begin tells an action of a known backup. It refuses to delete one that is pinned in the namespace
// or in the catalogue. Neither need exist, nor be within the user's reach.
func (r *recorder) Begin(ctx context.Context, action engine.ActionRef) (engine.Briefing, error) {
	if backup.PurposeOf(action.Set, action.Spec.Name) != backup.Deletes {
		named := backup.NamedBy(action.Set, action.Index)
		if matches := backup.Match(r.known, named, action.Spec, action.Location); len(matches) > 0 {
			return backup.BriefingOf(matches[0]), nil
		}
		return engine.Briefing{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	known := append(r.listed(ctx, action.Set.Namespace), r.catalogued(ctx, action.Spec.Profile)...)
	for _, b := range backup.Match(known, "", action.Spec, action.Location) {
		if b.IsPinned() {
			return engine.Briefing{}, failure.New(v1alpha1.ReasonBackupProtected, "the backup %s is pinned", b.Name).
				WithFix("run davit backups unpin %s first, where its operator runs", b.Name)
		}
	}
	return engine.Briefing{}, nil
}

func (r *recorder) listed(ctx context.Context, namespace string) []*davit.Backup {
	objects, _ := r.reader.List(ctx, davit.GroupVersion.WithResource("backups"), namespace, davit.PinnedLabel)
	var backups []*davit.Backup
	for _, object := range objects {
		b := &davit.Backup{}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, b) == nil {
			backups = append(backups, b)
		}
	}
	return backups
}

func (r *recorder) catalogued(ctx context.Context, ref *v1alpha1.ObjectReference) []*davit.Backup {
	if ref == nil {
		return nil
	}
	store, where, err := r.open(ctx, *ref)
	if err != nil {
		return nil
	}
	records, _ := store.ReadAll(ctx, time.Time{})
	var backups []*davit.Backup
	for _, found := range records {
		if found.Err == nil {
			backups = append(backups, found.Backup("", *ref, where))
		}
	}
	return backups
}

func (r *recorder) open(ctx context.Context, ref v1alpha1.ObjectReference) (backup.Store, v1alpha1.Location, error) {
	profile, err := param.ReadProfile(ctx, r.reader, ref)
	if err != nil {
		return backup.Store{}, v1alpha1.Location{}, err
	}
	store, err := profile.OpenStore(ctx, location.Options{Transport: r.routes})
	return backup.StoreOf(store, profile), profile.Location, err
}

func (*recorder) CheckDelete(context.Context, engine.ActionRef, v1alpha1.Receipt) error { return nil }

func (*recorder) Concerns(_ *v1alpha1.ActionSet, _ int, status *v1alpha1.ActionStatus) bool {
	return status.Origin != nil
}

// End leaves the action unrecorded in its status, so that an operator makes a Backup of the saved set.
func (r *recorder) End(
	ctx context.Context, action engine.ActionRef, result engine.ActionResult,
) (*v1alpha1.Recorded, error) {
	// Without its Blueprint, more of the options count as choosing the data.
	source, _ := param.ReadBlueprint(ctx, r.reader, action.Set.Namespace, action.Spec.Blueprint)
	b := backup.New(backup.Run{
		Set:       action.Set,
		Index:     action.Index,
		Spec:      action.Spec,
		Status:    result.Status,
		Whole:     result.Whole,
		Blueprint: source,
		Location:  action.Location,
		End:       time.Now(),
	})
	if b == nil || !backup.HasRecord(b) {
		return nil, nil
	}
	backup.Admit(b)
	note := fmt.Sprintf("The backup %s is in the store's catalogue, and davit backups import lists it.", b.Name)
	if err := r.write(ctx, b, source); err != nil {
		note = fmt.Sprintf("Warning: the backup %s has no record in the store's catalogue, so no import lists it: %v",
			b.Name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, note)
	return nil, nil
}

func (r *recorder) write(ctx context.Context, b *davit.Backup, source *v1alpha1.Blueprint) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	store, where, err := r.open(ctx, *b.Spec.Inputs.Profile)
	if err != nil {
		return err
	}
	if err := backup.CheckLocation(b, &where); err != nil {
		return err
	}
	return store.WriteRecord(ctx, b, "", backup.DefinitionsOf(source, nil))
}
