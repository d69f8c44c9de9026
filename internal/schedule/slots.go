package schedule

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/timetable"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// slots is what a timetable says at one moment.
type slots struct {
	// due is the latest slot that is not dealt with, however many came before it.
	due time.Time
	// late says that due is past the starting deadline.
	late bool
	next *metav1.Time
}

// slotsAt counts from the last slot that was dealt with, so a clock that is set back repeats none.
func (p *Plan) slotsAt(now time.Time, table *timetable.Timetable, last *metav1.Time) slots {
	if table == nil || p.Spec.Suspend {
		return slots{}
	}
	since := p.CreationTimestamp.Time
	if last != nil {
		since = last.Time
	}
	s := slots{due: table.Latest(since, now)}
	if deadline := p.Spec.StartingDeadlineSeconds; deadline != nil && !s.due.IsZero() {
		s.late = int64(now.Sub(s.due)/time.Second) > *deadline
	}
	if next := table.Next(slices.MaxFunc([]time.Time{since, now}, time.Time.Compare)); !next.IsZero() {
		s.next = new(metav1.NewTime(next))
	}
	return s
}

// serve deals with the due slot, if any. start says whether it is done with it.
func (p *pass) serve(table *timetable.Timetable, last, next **metav1.Time, what string, start func(slot time.Time) (bool, error)) error {
	s := p.slotsAt(p.now, table, *last)
	if *next = s.next; s.next != nil {
		p.wakeBy(s.next.Time)
	}
	switch {
	case s.due.IsZero():
		return nil
	case s.late:
		p.tell(corev1.EventTypeWarning, "Missed", "Dropped the %s of %s, which is past startingDeadlineSeconds", what, s.due.Format(time.RFC3339))
	default:
		if done, err := start(s.due); err != nil || !done {
			return err
		}
	}
	*last = new(metav1.NewTime(s.due))
	return nil
}

func (p *pass) startBackup(ctx context.Context) error {
	return p.serve(p.Backups, &p.Status.LastScheduleTime, &p.Status.NextRunTime, "slot", func(slot time.Time) (bool, error) {
		set := p.BackupSet(SlotName(slot))
		if p.has(set.Name) {
			return true, nil
		}
		running := p.running(davit.RoleBackup)
		if p.Spec.ConcurrencyPolicy == davit.ReplaceConcurrent {
			// The new set waits for their deferPhases, which may release what it would lock.
			if err := p.cancel(ctx, running); err != nil {
				return false, err
			}
		}
		if len(running) > 0 && p.Spec.ConcurrencyPolicy != davit.AllowConcurrent {
			return false, nil
		}
		return p.create(ctx, set)
	})
}

func (p *pass) startDrill(ctx context.Context) error {
	return p.serve(p.Drills, &p.Status.LastDrillTime, &p.Status.NextDrillTime, "drill", func(slot time.Time) (bool, error) {
		newest, found := Newest(p.sets)
		if !found || len(p.running(davit.RoleDrill)) > 0 {
			// It runs when there is a backup, and the last drill has ended.
			return false, nil
		}
		whole, err := p.whole(ctx, newest.ActionSet)
		if err != nil {
			return false, err
		}
		set, err := p.DrillSet(SlotName(slot), backup.Backup{ActionSet: whole})
		if err != nil {
			p.report("InvalidDrill", "%v", err)
			return false, nil
		}
		return p.create(ctx, set)
	})
}

// Newest returns the backup that a drill would try.
func Newest(sets []cr.ActionSet) (backup.Backup, bool) {
	backups := slices.DeleteFunc(backup.Among(sets), backup.Backup.Expired)
	if len(backups) == 0 {
		return backup.Backup{}, false
	}
	return backups[0], true
}

func (p *pass) has(name string) bool {
	return slices.ContainsFunc(p.sets, func(set cr.ActionSet) bool { return set.Name == name })
}

// create reports whether the set exists now.
func (p *pass) create(ctx context.Context, set *cr.ActionSet) (bool, error) {
	err := p.cached.Create(ctx, set)
	switch {
	case err == nil:
		p.sets = append(p.sets, *set)
		p.tell(corev1.EventTypeNormal, "Created", "Created the ActionSet %s", set.Name)
	case apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err):
		// The name is left out, so that the condition does not change with every slot.
		p.report("CreateFailed", "the API server refuses the Schedule's sets: %s", strings.ReplaceAll(err.Error(), set.Name, p.Name+"-..."))
		p.wakeBy(p.now.Add(10 * time.Second))
		return false, nil
	case !apierrors.IsAlreadyExists(err):
		return false, err
	}
	return true, nil
}

func (p *pass) cancel(ctx context.Context, sets []*cr.ActionSet) error {
	var errs []error
	for _, set := range sets {
		if set.Spec == nil || !set.Spec.Cancel {
			p.tell(corev1.EventTypeNormal, "Replacing", "Cancelling the ActionSet %s, since the next slot has come", set.Name)
			err := p.cached.Patch(ctx, set.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"cancel":true}}`)))
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return errors.Join(errs...)
}
