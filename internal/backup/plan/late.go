package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/duration"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const defaultLateAfter = 2 * time.Hour

func (p *Plan) checkLateAfter() {
	if p.Spec.LateAfter == "" {
		return
	}
	switch span, err := duration.Parse(string(p.Spec.LateAfter)); {
	case err != nil:
		p.report("InvalidSchedule", "spec.lateAfter: %v", err)
	case span == 0:
		p.report("InvalidSchedule", "spec.lateAfter: every backup would be late; give more than the longest takes")
	default:
		p.LateAfter = span
	}
}

// judgeLateness keeps status.awaitedSlot, and reports whether its backup is late.
func (r *Round) judgeLateness() bool {
	awaited, success := r.Status.AwaitedSlot, r.Status.LastSuccess
	followed := awaited != nil && success != nil && !success.Time.Before(awaited)
	staysLate := Suffers(r.Schedule, davit.HealthBackupLate) && !isLater(r.Status.LastFailure, success)
	switch {
	case awaited != nil && !followed && staysLate:
		// Only a backup ends that, and no suspension or edit.
		return true
	case r.Spec.Suspend:
		awaited = nil
	case followed:
		awaited = r.slotAfter(success.Time.Time)
	case awaited == nil || !r.stillCounts(awaited.Time):
		awaited = r.slotAfter(r.Now)
	}
	r.Status.AwaitedSlot = awaited
	if awaited == nil {
		return false
	}
	deadline := awaited.Add(r.LateAfter)
	if r.Now.Before(deadline) {
		r.WakeBy(deadline)
		return false
	}
	return true
}

// stillCounts is false for a slot that came with a copied status, or that an edit may have moved.
func (r *Round) stillCounts(slot time.Time) bool {
	if slot.Before(r.CreationTimestamp.Time) {
		return false
	}
	// A mistake that stops the slots must not stop the wait for them.
	if r.BackupTimes == nil {
		return true
	}
	return !slot.After(r.Now) && r.BackupTimes.Next(slot.Add(-time.Second)).Equal(slot)
}

func (r *Round) slotAfter(moment time.Time) *metav1.Time {
	if r.BackupTimes == nil {
		return nil
	}
	moment = latest(moment, r.CreationTimestamp.Time)
	if last := r.Status.LastScheduleTime; last != nil && last.After(r.Now) {
		// The clock was set back, and no slot runs twice.
		moment = latest(moment, last.Time)
	}
	next := r.BackupTimes.Next(moment)
	if next.IsZero() {
		return nil
	}
	return new(metav1.NewTime(next))
}

// lateBackup says what holds the awaited backup up.
func (r *Round) lateBackup() finding {
	var object, cause string
	onTime := meta.FindStatusCondition(r.Status.Conditions, davit.ConditionOnTime)
	switch running := r.running(davit.RoleBackup); {
	case AwaitedRestore(r.Schedule) != "":
		cause = AwaitedRestore(r.Schedule)
	case len(running) > 0:
		oldest := oldestOf(running)
		object = oldest.Name
		cause = oldest.Name + " has not finished"
		if oldest.Status != nil && oldest.Status.Error.Message != "" {
			cause += ": " + Shorten(oldest.Status.Error.Message)
		}
	case r.Spec.Suspend:
		cause = "the Schedule is suspended"
	case len(r.Problems) > 0:
		cause = r.Err().Error()
	case onTime != nil && onTime.Status == metav1.ConditionFalse:
		cause = onTime.Message
	default:
		cause = "none runs, and its set was deleted or never made"
	}
	const format = "no backup has completed since the slot of %s: %s"
	return faulty(davit.HealthBackupLate, object, format, stamp(r.Status.AwaitedSlot.Time), cause)
}
