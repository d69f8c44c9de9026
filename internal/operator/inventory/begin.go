package inventory

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/engine"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Begin tells an action of the backup whose artifacts it was given. A delete is refused
// unless that backup may go, and is noted on it before it can do anything.
func (inv *Inventory) Begin(ctx context.Context, action engine.ActionRef) (engine.Briefing, error) {
	if len(action.Spec.Artifacts) == 0 && backup.NamedBy(action.Set, action.Index) == "" {
		return engine.Briefing{}, nil
	}
	deletes := backup.PurposeOf(action.Set, action.Spec.Name) == backup.Deletes
	if err := inv.await(ctx); err != nil {
		if isRetention(action.Set) && ctx.Err() == nil {
			return engine.Briefing{}, refusal("the Backups cannot be read: %w", err)
		}
		return engine.Briefing{}, ctx.Err()
	}
	if deletes {
		if err := inv.awaitRecords(ctx); err != nil {
			return engine.Briefing{}, err
		}
	}
	inv.deciding.Lock()
	defer inv.deciding.Unlock()
	if deletes {
		return untilStored(ctx, func() (engine.Briefing, error) { return inv.beginDelete(ctx, action) })
	}
	return inv.beginUse(ctx, action)
}

func refusal(format string, args ...any) *failure.Error {
	return failure.New(cr.ReasonBackupProtected, format, args...)
}

// isRetention reports whether a Schedule made the set, to delete an expired backup.
func isRetention(set *cr.ActionSet) bool {
	return set.Labels[davit.RoleLabel] == davit.RoleDelete && set.Labels[davit.ScheduleLabel] != ""
}

// awaitRecords returns once every finished set has its Backups, one of which may be pinned.
func (inv *Inventory) awaitRecords(ctx context.Context) error {
	const pause, patience = 200 * time.Millisecond, 10 * time.Minute
	err := wait.PollUntilContextTimeout(ctx, pause, patience, true, func(ctx context.Context) (bool, error) {
		sets, err := inv.Sets(ctx)
		return !slices.ContainsFunc(sets, backup.AwaitsRecord), err
	})
	if err != nil && ctx.Err() == nil {
		return refusal("some finished sets have no Backups yet, so it is unknown what they hold").
			WithFix("look for the cause in the operator's log")
	}
	return err
}

func match(backups []*davit.Backup, action engine.ActionRef) []*davit.Backup {
	where := action.Location
	if isCopy(action) {
		// Its Profile is the copy's.
		where = nil
	}
	return backup.Match(backups, backup.NamedBy(action.Set, action.Index), action.Spec, where)
}

func isCopy(action engine.ActionRef) bool {
	return backup.PurposeOf(action.Set, action.Spec.Name) == backup.Copies
}

func (inv *Inventory) beginUse(ctx context.Context, action engine.ActionRef) (engine.Briefing, error) {
	matches := match(inv.All(), action)
	if len(matches) == 0 {
		return engine.Briefing{}, nil
	}
	// Of several with the same artifacts, the store has the newest.
	b := matches[0]
	if b.Status.State == davit.BackupDeleted || inv.isBeingDeleted(ctx, b) {
		return engine.Briefing{}, failure.New(cr.ReasonBackupMissing, "the backup %s is being deleted", b.Name).
			WithFix("choose another from davit backups")
	}
	briefing := backup.BriefingOf(b)
	if isCopy(action) {
		briefing.Receipts = slices.DeleteFunc(slices.Clone(briefing.Receipts), func(r cr.Receipt) bool {
			return r.Failed
		})
		briefing.Profile, briefing.Location = b.Spec.Inputs.Profile, b.Spec.Location
	}
	return briefing, nil
}

func (inv *Inventory) isBeingDeleted(ctx context.Context, b *davit.Backup) bool {
	if b.Status.State != davit.BackupDeleting || b.Status.Deletion == nil {
		return false
	}
	set := inv.set(ctx, b.Status.Deletion.Set)
	return set != nil && !backup.IsFinished(set)
}

func (inv *Inventory) beginDelete(ctx context.Context, action engine.ActionRef) (engine.Briefing, error) {
	var none engine.Briefing
	guard, err := inv.Guard(ctx)
	if err != nil {
		return none, err
	}
	matches := match(guard.Backups, action)
	named := backup.NamedBy(action.Set, action.Index)
	// A delete that the first format began names the backup's set.
	isNamed := len(matches) == 1 && (matches[0].Name == named || matches[0].Spec.Origin.Set == named || named == "")
	switch {
	case isRetention(action.Set) && !isNamed:
		return none, refusal("the expired backup %s is not listed any more", named)
	case len(matches) == 0:
		// CheckDelete still guards the others.
		return none, nil
	case len(matches) > 1:
		return none, refusal("its artifacts are those of both %s and %s", matches[0].Name, matches[1].Name).
			WithFix("name the one to go with davit backups delete")
	}
	b := matches[0]
	if err := inv.checkMayGo(ctx, action, b, guard); err != nil {
		return none, err
	}
	deletable, fenced := guard.Deletable(b, action.Set.UID)
	_, err = inv.Update(ctx, b, func(b *davit.Backup) { backup.BeginDeletion(b, action.Set.Name) })
	briefing := backup.BriefingOf(b)
	briefing.Deletable, briefing.Fenced = deletable, fenced
	return briefing, err
}

func (inv *Inventory) checkMayGo(
	ctx context.Context, action engine.ActionRef, b *davit.Backup, guard *backup.Guard,
) error {
	if b.IsPinned() {
		return refusal("the backup %s is pinned", b.Name).WithFix("run davit backups unpin %s first", b.Name)
	}
	if b.IsLocked(inv.Now()) {
		return refusal("the backup %s is %s", b.Name, backup.LockOf(b)).
			WithFix("wait until then; nobody can lift a lock")
	}
	if user := guard.User(b); user != "" {
		return refusal("the backup %s is in use by %s", b.Name, user).WithFix("wait for that set to end")
	}
	if inv.isBeingDeleted(ctx, b) && b.Status.Deletion.Set != action.Set.Name {
		return refusal("%s is deleting the backup %s already", b.Status.Deletion.Set, b.Name)
	}
	if err := backup.CheckLocation(b, action.Location); err != nil {
		return refusal("the backup %s is not deleted: %w", b.Name, err)
	}
	removal := guard.Removal(b, action.Spec.Name, func(*davit.Backup) bool { return false })
	if isRetention(action.Set) {
		var err error
		removal, err = inv.judgeAgain(ctx, b, guard)
		if err != nil {
			return err
		}
	}
	switch {
	case removal.Refusal != nil:
		return refusal("%s", removal.Refusal.Message)
	case removal.Heir != "":
		return refusal("the objects of the backup %s are those of %s now", b.Name, removal.Heir).
			WithFix("davit backups delete %s removes only its records", b.Name)
	}
	return nil
}

// judgeAgain repeats retention's decision, since the set may have waited, or be a copy.
func (inv *Inventory) judgeAgain(ctx context.Context, b *davit.Backup, guard *backup.Guard) (backup.Removal, error) {
	var schedule davit.Schedule
	err := inv.Live.Get(ctx, inv.key(b.Spec.Origin.Schedule), &schedule)
	if apierrors.IsNotFound(err) {
		return backup.Removal{}, refusal("the Schedule of the backup %s is gone", b.Name)
	}
	if err != nil {
		return backup.Removal{}, err
	}
	own := slices.DeleteFunc(slices.Clone(guard.Backups), func(other *davit.Backup) bool {
		return other.Spec.Origin.Schedule != schedule.Name
	})
	checked := plan.New(&schedule, guard.Blueprints)
	if hold := checked.Hold(own, inv.Now()); hold != nil {
		return backup.Removal{}, refusal("%s", hold.Message)
	}
	for _, verdict := range checked.Judge(own, func() *backup.Guard { return guard }, inv.Now()) {
		if verdict.Backup == b && verdict.Expires() {
			return verdict.Removal, nil
		}
	}
	return backup.Removal{}, refusal("the backup %s has not expired", b.Name)
}

// CheckDelete refuses a delete that would hit a kept backup, or what a running set has stored.
func (inv *Inventory) CheckDelete(ctx context.Context, action engine.ActionRef, doomed cr.Receipt) error {
	if inv.await(ctx) != nil {
		// Without the Backups, nothing is known to be kept.
		return ctx.Err()
	}
	if err := inv.awaitRecords(ctx); err != nil {
		return err
	}
	guard, err := inv.Guard(ctx)
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(slices.Clone(guard.Backups), func(b *davit.Backup) bool {
		return !isDeletedBy(b, action.Set)
	})
	if holder := guard.Holder(doomed, action.Set.UID, own...); holder != "" {
		return refusal("deleting %s would hit %s", backup.Describe(doomed), holder).
			WithFix("delete only what the backup itself stored, and remove other backups with davit backups delete")
	}
	return nil
}

func isDeletedBy(b *davit.Backup, set *cr.ActionSet) bool {
	return b.Status.Deletion != nil && b.Status.Deletion.Set == set.Name
}
