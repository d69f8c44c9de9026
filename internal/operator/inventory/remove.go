package inventory

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// undoIfIntact lets a backup be restored again if a delete has removed none of it.
func (k *Keeper) undoIfIntact(ctx context.Context, b *davit.Backup) (undone bool, err error) {
	if len(backup.Checkable(b)) == 0 || b.Status.Loss != nil {
		return false, nil
	}
	var intact bool
	err = k.Inventory.withStore(ctx, b, func(ctx context.Context, store backup.Store) error {
		intact, err = backup.IsUntouched(ctx, store, b)
		return err
	})
	if err != nil || !intact {
		return false, err
	}
	_, err = k.Inventory.Update(ctx, b, backup.UndoDeletion)
	return true, err
}

// removeDeleted removes what is left of a backup once its delete has succeeded. The Backup goes last.
func (k *Keeper) removeDeleted(ctx context.Context, b *davit.Backup) error {
	inv := k.Inventory
	if b.Status.Deletion != nil {
		// An action that deletes in the wrong place succeeds too.
		if undone, err := k.undoIfIntact(ctx, b); undone || err != nil {
			return err
		}
	}
	if _, err := k.removeLeftovers(ctx, b); err != nil {
		return err
	}
	if err := k.removeVersions(ctx, b); err != nil {
		return err
	}
	if backup.HasRecord(b) && (!b.IsForeign() || b.Status.Record.Path != "") {
		err := inv.withStore(ctx, b, func(ctx context.Context, store backup.Store) error {
			return store.RemoveRecord(ctx, b)
		})
		if err != nil {
			return err
		}
	}
	if err := k.removeSet(ctx, b); err != nil {
		return err
	}
	if err := inv.remove(ctx, b); err != nil {
		return err
	}
	inv.tell(ctx, b, corev1.EventTypeNormal, "Pruned", "Deleted the backup %s", b.Name)
	return nil
}

// removeSet removes a Schedule's complete set with the last of its backups.
func (k *Keeper) removeSet(ctx context.Context, b *davit.Backup) error {
	set := k.Inventory.set(ctx, b.Spec.Origin.Set)
	if set == nil || set.UID != b.Spec.Origin.SetUID || !backup.IsScheduled(set) || !backup.IsComplete(set) {
		return nil
	}
	if backup.AwaitsRecord(set) {
		return fmt.Errorf("the set %s is not recorded yet", set.Name)
	}
	for _, other := range k.Inventory.Of(b.Spec.Origin.Schedule) {
		if other.Spec.Origin.SetUID == set.UID && other.Status.State != davit.BackupDeleted {
			return nil
		}
	}
	return client.IgnoreNotFound(k.Inventory.Client.Delete(ctx, set.DeepCopy(), client.Preconditions{UID: &set.UID}))
}

func (inv *Inventory) remove(ctx context.Context, b *davit.Backup) error {
	err := inv.Client.Delete(ctx, b.DeepCopy(), client.Preconditions{UID: &b.UID})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	inv.awaitCache(ctx, b.Name, func(cached *davit.Backup) bool {
		return cached == nil || cached.UID != b.UID || cached.DeletionTimestamp != nil
	})
	return nil
}

// removeFailed removes what a failed action uploaded, and then its Backup.
func (k *Keeper) removeFailed(ctx context.Context, b *davit.Backup) (again time.Duration, err error) {
	if b.IsForeign() || b.IsPinned() {
		return 0, nil
	}
	// A later backup may come to hold what stays.
	again = time.Hour
	stays, err := k.removeLeftovers(ctx, b)
	switch now := k.Inventory.Now(); {
	case err != nil:
	case backup.HasVersions(b) && b.IsLocked(now):
		stays = "its objects are " + backup.LockOf(b)
		again = min(again, b.Spec.LockedUntil.Sub(now))
	default:
		err = k.removeVersions(ctx, b)
	}
	if err == nil && stays == "" {
		k.Inventory.Log.WithField("Backup", b.Name).Info("Removed what a failed action had uploaded")
		return 0, k.Inventory.remove(ctx, b)
	}
	if err != nil && b.Status.Deletion != nil {
		return 0, err
	}
	if err != nil {
		stays = fmt.Sprintf("%.1000s", err)
	}
	_, noted := k.Inventory.Update(ctx, b, func(b *davit.Backup) { b.Status.Deletion = &davit.Deletion{Error: stays} })
	return again, cmp.Or(noted, err)
}

func (k *Keeper) removeVersions(ctx context.Context, b *davit.Backup) error {
	if !backup.HasVersions(b) {
		return nil
	}
	return k.Inventory.withStore(ctx, b, func(ctx context.Context, store backup.Store) error {
		return backup.RemoveVersions(ctx, store, b)
	})
}

func (k *Keeper) removeLeftovers(ctx context.Context, b *davit.Backup) (stays string, err error) {
	if !backup.HasLeftovers(b) {
		return "", nil
	}
	guard, err := k.Inventory.Guard(ctx)
	if err != nil {
		return "", err
	}
	if !backup.IsReachable(b) {
		return backup.RemoveLeftovers(ctx, nil, b, guard)
	}
	err = k.Inventory.withStore(ctx, b, func(ctx context.Context, store backup.Store) error {
		stays, err = backup.RemoveLeftovers(ctx, store, b, guard)
		return err
	})
	return stays, err
}
