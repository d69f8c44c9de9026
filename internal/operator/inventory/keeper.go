package inventory

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// storeTimeout bounds what one reconcile asks of a store.
const storeTimeout = 2 * time.Minute

// Keeper does for each Backup what needs its store. It is apart from the
// Schedules' reconciler, so that a store that hangs delays no slot.
type Keeper struct{ Inventory *Inventory }

// Reconcile implements reconcile.Reconciler.
func (k *Keeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if k.Inventory.await(ctx) != nil {
		return reconcile.Result{RequeueAfter: retryUnavailable}, nil //nolint:nilerr // The cache reports the cause.
	}
	b := k.Inventory.get(request.Name)
	if b == nil || b.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	again, err := k.keep(ctx, b)
	if apierrors.IsConflict(err) {
		// The newer version is reconciled in its turn.
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// keep takes one step. Each write brings the Backup back here for the next.
func (k *Keeper) keep(ctx context.Context, b *davit.Backup) (again time.Duration, err error) {
	inv := k.Inventory
	hasCustody := b.Status.Custody.UID == b.UID
	switch {
	case (!hasCustody || b.Spec.Failed) && k.isBeingMade(ctx, b):
		return time.Second, nil
	case !hasCustody:
		_, err := inv.Update(ctx, b, func(b *davit.Backup) { b.SetCustody(davit.CustodyCopied) })
		return 0, err
	case b.Status.State == "":
		return 0, inv.Check(ctx, b)
	case b.Status.State == davit.BackupFailed:
		return k.removeFailed(ctx, b)
	case b.Status.State == davit.BackupDeleted:
		return 0, k.noteFault(ctx, b, k.removeDeleted(ctx, b))
	case b.Status.State == davit.BackupDeleting && b.Status.Deletion != nil && b.Status.Deletion.Error != "":
		if undone, err := k.undoIfIntact(ctx, b); undone || err != nil {
			return 0, err
		}
	}
	return 0, k.noteFault(ctx, b, k.writeRecord(ctx, b))
}

// isBeingMade reports whether the Backup's own set has yet to finish, or to be recorded.
func (k *Keeper) isBeingMade(ctx context.Context, b *davit.Backup) bool {
	set := k.Inventory.set(ctx, b.Spec.Origin.Set)
	return set != nil && set.UID == b.Spec.Origin.SetUID && (!backup.IsFinished(set) || backup.AwaitsRecord(set))
}

// noteFault puts a store's error into status, and returns it.
func (k *Keeper) noteFault(ctx context.Context, b *davit.Backup, fault error) error {
	// Only the first cause is noted: each note is a change, which would skip the backoff.
	if fault == nil || apierrors.IsConflict(fault) || b.Status.Record.Error != "" || ctx.Err() != nil {
		return fault
	}
	cause := fmt.Sprintf("%.1000s", fault)
	_, err := k.Inventory.Update(ctx, b, func(b *davit.Backup) { b.Status.Record.Error = cause })
	return cmp.Or(err, fault)
}

// withStore gives work a backup's store, for a bounded time.
func (inv *Inventory) withStore(
	ctx context.Context, b *davit.Backup, work func(context.Context, backup.Store) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	store, err := inv.OpenStore(ctx, b)
	if err != nil {
		return err
	}
	return work(ctx, store)
}

func (inv *Inventory) look(ctx context.Context, b *davit.Backup) (loss *davit.Loss, err error) {
	if len(backup.Checkable(b)) == 0 {
		return nil, nil
	}
	err = inv.withStore(ctx, b, func(ctx context.Context, store backup.Store) error {
		loss, err = backup.Look(ctx, store, b)
		return err
	})
	return loss, err
}

// Check looks for a backup in its store, and notes what it finds.
func (inv *Inventory) Check(ctx context.Context, b *davit.Backup) error {
	if b.Spec.Failed {
		_, err := inv.Update(ctx, b, backup.Admit)
		return err
	}
	loss, err := inv.look(ctx, b)
	if err != nil {
		return fmt.Errorf("look for %s in its store: %w", b.Name, err)
	}
	_, err = inv.Update(ctx, b, func(b *davit.Backup) {
		switch {
		case loss != nil:
			backup.Lose(b, *loss, inv.Now())
		case len(backup.Checkable(b)) > 0:
			backup.FoundIntact(b, false)
		}
		backup.Admit(b)
	})
	return err
}
