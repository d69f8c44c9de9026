package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// KeepsOrigin implements engine.Inventory.
func (*Inventory) KeepsOrigin(set *cr.ActionSet, action string, source *cr.Blueprint) bool {
	return backup.MayBackUp(set, action, source)
}

// Concerns implements engine.Inventory.
func (*Inventory) Concerns(set *cr.ActionSet, _ int, status *cr.ActionStatus) bool {
	return backup.MustBeRecorded(set, status) || (status.Recorded == nil && len(backup.ReceiptsOf(status)) > 0)
}

// End takes in an action's result. What it cannot take in now is left to the Recorder.
func (inv *Inventory) End(
	ctx context.Context, action engine.ActionRef, result engine.ActionResult,
) (*cr.Recorded, error) {
	if inv.awaitUnlessFull(ctx) != nil {
		return nil, ctx.Err()
	}
	ended := ending{ActionRef: action, ActionResult: result, custody: davit.CustodyMade, time: inv.Now()}
	if backup.PurposeOf(action.Set, action.Spec.Name) != backup.Uses {
		// Its backup may be among those that have no Backup yet.
		sets, err := inv.Sets(ctx)
		if err != nil || slices.ContainsFunc(sets, backup.AwaitsRecord) {
			return nil, ctx.Err()
		}
	}
	recorded, err := untilStored(ctx, func() (*cr.Recorded, error) { return inv.record(ctx, ended) })
	if err != nil && ctx.Err() == nil {
		inv.Log.WithField(logging.FieldActionSet, action.Set.Name).WithError(err).Error("Could not record the action")
		return nil, nil
	}
	return recorded, err
}

// ending is an action that has ended.
type ending struct {
	engine.ActionRef
	engine.ActionResult
	time    time.Time
	custody davit.CustodyKind
	// late says that its set finished without the Inventory, which therefore may not have been asked at its start.
	late   bool
	series string
}

func (inv *Inventory) record(ctx context.Context, ended ending) (*cr.Recorded, error) {
	var b *davit.Backup
	var err error
	switch purpose := backup.PurposeOf(ended.Set, ended.Spec.Name); purpose {
	case backup.Uses:
		b, err = inv.recordBackup(ctx, ended)
	case backup.Copies:
		b, err = inv.recordCopy(ctx, ended)
	default:
		b, err = inv.recordOutcome(ctx, ended, purpose)
	}
	if err != nil {
		return nil, err
	}
	if err := inv.noteLosses(ctx, ended, b); err != nil {
		return nil, err
	}
	if b == nil {
		return &cr.Recorded{}, nil
	}
	return &cr.Recorded{Backup: b.Name}, nil
}

func (inv *Inventory) runOf(ctx context.Context, ended ending) backup.Run {
	return backup.Run{
		Set:          ended.Set,
		Index:        ended.Index,
		Spec:         ended.Spec,
		Status:       ended.Status,
		Whole:        ended.Whole,
		Blueprint:    inv.Blueprints(ctx)(ended.Spec.Blueprint),
		Location:     ended.Location,
		Installation: inv.state.Load().installation,
		End:          ended.time,
	}
}

func (inv *Inventory) recordBackup(ctx context.Context, ended ending) (*davit.Backup, error) {
	made := backup.New(inv.runOf(ctx, ended))
	if made == nil {
		return nil, nil
	}
	made.Spec.Subject.Series = ended.series
	return inv.admit(ctx, ended, made)
}

// recordCopy lists a second copy. A copy that has failed may have found a loss in its original.
func (inv *Inventory) recordCopy(ctx context.Context, ended ending) (*davit.Backup, error) {
	cached, err := inv.recordOutcome(ctx, ended, backup.Copies)
	if cached == nil || ended.Spec.Profile == nil {
		return nil, err
	}
	var original davit.Backup
	if err := inv.Live.Get(ctx, inv.key(cached.Name), &original); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	made := backup.NewCopy(inv.runOf(ctx, ended), &original)
	if made == nil {
		return nil, nil
	}
	return inv.admit(ctx, ended, made)
}

// admit creates the Backup that an action has made, and gives it its first status.
func (inv *Inventory) admit(ctx context.Context, ended ending, made *davit.Backup) (*davit.Backup, error) {
	if ended.custody != davit.CustodyMade {
		made.Spec.Origin.Installation = ""
	}
	b, err := inv.create(ctx, made)
	if err != nil || b.Spec.Origin.SetUID != ended.Set.UID {
		// With another UID, it was copied or imported beside its set.
		return b, err
	}
	return b, inv.updateLatest(ctx, b, func(b *davit.Backup) {
		if b.Status.Custody.UID == b.UID {
			return
		}
		b.SetCustody(ended.custody)
		if ended.late {
			backup.TakeNotes(b, ended.Set)
		}
		// A backup that ended before this one may have written later.
		for _, other := range inv.All() {
			if loss := backup.LossBy(b, other.Spec.Receipts, other.Spec.Origin.Set); loss != nil && other.UID != b.UID {
				backup.Lose(b, *loss, inv.Now())
			}
		}
		backup.Admit(b)
	})
}

// create returns the Backup, whether it was created now or before, once the cache has it.
func (inv *Inventory) create(ctx context.Context, made *davit.Backup) (*davit.Backup, error) {
	spare := backup.SpareName(made)
	// The first name may have come free since the second was taken.
	if earlier := inv.get(spare); earlier != nil && backup.Identity(earlier) == backup.Identity(made) {
		return earlier, nil
	}
	for _, name := range []string{made.Name, spare} {
		b := made.DeepCopy()
		b.Name = name
		err := inv.Client.Create(ctx, b)
		if apierrors.IsAlreadyExists(err) {
			b = &davit.Backup{}
			err = inv.Live.Get(ctx, inv.key(name), b)
		}
		if err != nil {
			return nil, err
		}
		if backup.Identity(b) == backup.Identity(made) {
			inv.awaitCache(ctx, name, func(cached *davit.Backup) bool { return cached != nil && cached.UID == b.UID })
			return b, ctx.Err()
		}
	}
	return nil, fmt.Errorf("other Backups have the names %s and %s", made.Name, spare)
}

// recordOutcome notes the result of a drill, a verification or a delete on its backup.
func (inv *Inventory) recordOutcome(ctx context.Context, ended ending, purpose backup.Purpose) (*davit.Backup, error) {
	outcome := outcomeOf(ended)
	matches := slices.DeleteFunc(match(inv.All(), ended.ActionRef), func(b *davit.Backup) bool {
		if purpose == backup.Deletes && !ended.late {
			// Another Backup may have the same artifacts.
			return !isDeletedBy(b, ended.Set)
		}
		// Status keeps whole seconds.
		return b.Spec.StartTime.Truncate(time.Second).After(outcome.Start)
	})
	if len(matches) == 0 {
		return nil, nil
	}
	b := matches[0]
	if err := inv.updateLatest(ctx, b, func(b *davit.Backup) { backup.Apply(b, purpose, outcome) }); err != nil {
		return nil, err
	}
	switch {
	case purpose != backup.Drills || ended.late:
	case outcome.Reason == cr.ReasonSucceeded:
		took := outcome.End.Sub(outcome.Start).Truncate(time.Second)
		const format = "The drill %s restored %s in %s"
		inv.tell(ctx, b, corev1.EventTypeNormal, "DrillPassed", format, outcome.Set, b.Name, took)
	default:
		const format = "The drill %s did not restore %s; see davit describe %[1]s"
		inv.tell(ctx, b, corev1.EventTypeWarning, "DrillFailed", format, outcome.Set, b.Name)
	}
	return b, nil
}

func outcomeOf(ended ending) backup.Outcome {
	outcome := backup.Outcome{
		Set:     ended.Set.Name,
		Reason:  cmp.Or(ended.Status.Reason, cr.ReasonError),
		Message: ended.Status.Message,
		Start:   ended.time,
		End:     ended.time,
		Read:    ended.Spec.Options[backup.ReadOption] == "true",
	}
	if ended.late && backup.Succeeded(ended.Set, &ended.Status) {
		outcome.Reason = cr.ReasonSucceeded
	}
	for _, phase := range ended.Status.AllPhases() {
		if phase.StartTime != nil && phase.StartTime.Time.Before(outcome.Start) {
			outcome.Start = phase.StartTime.Time
		}
		if phase.State == cr.StateFailed {
			outcome.Message = cmp.Or(outcome.Message, phase.Message)
		}
	}
	return outcome
}

// noteLosses marks the Backups whose objects the action overwrote or deleted. Its own may be nil.
func (inv *Inventory) noteLosses(ctx context.Context, ended ending, own *davit.Backup) error {
	receipts := backup.ReceiptsOf(&ended.Status)
	if len(receipts) == 0 {
		return nil
	}
	for _, b := range inv.All() {
		madeIt := own != nil && b.UID == own.UID && b.Spec.Origin.SetUID == ended.Set.UID
		if madeIt || b.Spec.Failed || b.Status.State == davit.BackupDeleted {
			continue
		}
		loss := backup.LossBy(b, receipts, ended.Set.Name)
		if loss == nil {
			continue
		}
		if err := inv.updateLatest(ctx, b, func(b *davit.Backup) { backup.Lose(b, *loss, inv.Now()) }); err != nil {
			return err
		}
	}
	return nil
}
