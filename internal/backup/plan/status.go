package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// outcomeOf keeps whole seconds, as status does.
func outcomeOf(name string, at time.Time) *davit.Outcome {
	return &davit.Outcome{ActionSet: name, Time: metav1.NewTime(at.Truncate(time.Second))}
}

// isLater orders outcomes. Nil is the earliest.
func isLater(x, y *davit.Outcome) bool {
	if x == nil || y == nil {
		return x != nil
	}
	return cmp.Or(x.Time.Compare(y.Time.Time), strings.Compare(x.ActionSet, y.ActionSet)) > 0
}

// noteOutcome keeps the latest outcome. It stays after its set is gone.
func noteOutcome(latest **davit.Outcome, name string, at time.Time) {
	if outcome := outcomeOf(name, at); isLater(outcome, *latest) {
		*latest = outcome
	}
}

// noteFailure keeps the cause too, since the set may go.
func (r *Round) noteFailure(set *cr.ActionSet) {
	noteOutcome(&r.Status.LastFailure, set.Name, backup.EndOf(set))
	if last := r.Status.LastFailure; last.ActionSet == set.Name && last.Cause == "" {
		last.Cause = Shorten(causeOf(set))
	}
}

// HasNoted reports whether a Schedule's status has nothing more to learn from the finished set of a backup.
func HasNoted(schedule *davit.Schedule, set *cr.ActionSet) bool {
	latest := schedule.Status.LastFailure
	if backup.IsComplete(set) {
		latest = schedule.Status.LastSuccess
	}
	return !isLater(outcomeOf(set.Name, backup.EndOf(set)), latest)
}

// SummarizeSets brings status up to date with the spec and the sets. It comes last, since it sums up the health.
func (r *Round) SummarizeSets() {
	for _, set := range r.withRole(davit.RoleBackup, backup.IsFinished) {
		if backup.IsComplete(set) {
			noteOutcome(&r.Status.LastSuccess, set.Name, backup.EndOf(set))
		} else {
			r.noteFailure(set)
		}
	}
	for _, set := range r.withRole(davit.RoleDrill, backup.IsFinished) {
		if !backup.IsComplete(set) {
			failed := slices.IndexFunc(set.Status.Actions, func(action cr.ActionStatus) bool {
				return action.Reason != cr.ReasonSucceeded
			})
			noteOutcome(&r.Status.LastFailedDrill, backup.NamedBy(set, max(failed, 0)), backup.EndOf(set))
		}
	}
	r.setReady()
	r.setCovered()
	r.judgeHealth()
}

// setReady judges the spec, and then its launch. A refused launch stops neither slots, whose failures
// are on record, nor retention, which must go on when the target is gone.
func (r *Round) setReady() {
	switch checked := r.Status.LaunchCheck; {
	case len(r.Problems) > 0:
		r.setFalse(davit.ConditionReady, r.Problems[0].Reason, "%v", r.Err())
	case checked != nil && checked.Problem != "":
		// It stands until a check has passed, so that each failed slot does not reset the alert.
		r.setFalse(davit.ConditionReady, "LaunchRefused", "%s", checked.Problem)
	case checked != nil && checked.Inputs == r.CheckInputs():
		r.setTrue(davit.ConditionReady, "Valid", "")
	default:
		r.setCondition(davit.ConditionReady, metav1.ConditionUnknown, "Checking", "")
	}
}

// WithoutBackups says that the operator cannot read the Backups, so that only the slots go on.
func (r *Round) WithoutBackups(cause error) {
	r.setFalse(davit.ConditionPruning, "BackupsUnavailable",
		"backups are made, but not listed, drilled or pruned: %v", cause)
}

// SummarizeBackups brings status up to date with the Backups.
func (r *Round) SummarizeBackups() {
	r.Status.Backups, r.Status.Copies = 0, 0
	for _, b := range r.Backups {
		switch {
		case !b.IsAvailable():
		case b.IsSecondCopy():
			r.Status.Copies++
		default:
			r.Status.Backups++
		}
		if b.Status.Proof.EverPassed() {
			noteOutcome(&r.Status.LastProvenRestore, b.Name, b.Status.Proof.LastPassed.Time)
		}
	}
	// A TTL may have removed a complete set before any round saw it.
	if newest, ofEach := r.Newest(r.Backups); ofEach && len(newest) > 0 && !r.hasSet(newest[0].Spec.Origin.Set) {
		ofAnother := func(b *davit.Backup) bool {
			return b.IsSecondCopy() || b.Spec.Origin.Set != newest[0].Spec.Origin.Set
		}
		if !slices.ContainsFunc(newest, ofAnother) {
			noteOutcome(&r.Status.LastSuccess, newest[0].Spec.Origin.Set, newest[0].Spec.EndTime.Time)
		}
	}
	r.setCatalogued()
	r.setIntact()
	r.notePolicy()
}

func (r *Round) setCatalogued() {
	i := slices.IndexFunc(r.Backups, func(b *davit.Backup) bool { return b.Status.Record.Error != "" })
	if i < 0 {
		r.setTrue(davit.ConditionCatalogued, "UpToDate", "")
		return
	}
	const format = "the record of %s in the store is out of date, and is tried again: %s"
	r.setFalse(davit.ConditionCatalogued, "WriteFailed", format, r.Backups[i].Name, r.Backups[i].Status.Record.Error)
}

func (r *Round) setIntact() {
	lost := slices.IndexFunc(r.Backups, func(b *davit.Backup) bool {
		return b.Status.State == davit.BackupLost && b.Status.Loss != nil
	})
	r.lost = well
	switch checked := r.Status.StoreCheck; {
	case lost >= 0:
		b := r.Backups[lost]
		r.lost = faulty(davit.HealthBackupLost, b.Name, "%s is lost: %s", b.Name, b.Status.Loss.Message)
		r.setFalse(davit.ConditionIntact, "BackupLost", "%s", r.lost.message)
	case checked != nil && checked.Problem != "":
		r.setFalse(davit.ConditionIntact, "CheckFailed", "%s", checked.Problem)
	default:
		r.setTrue(davit.ConditionIntact, "NoneLost", "")
	}
}

// The pauses between the checks that a Schedule's backups exist.
const (
	storeCheckPause       = 24 * time.Hour
	failedStoreCheckPause = time.Hour
)

// NextStoreCheck is when a Schedule's backups must next be looked for in their store.
func NextStoreCheck(schedule *davit.Schedule) time.Time {
	switch last := schedule.Status.StoreCheck; {
	case last == nil:
		return schedule.CreationTimestamp.Add(storeCheckPause)
	case last.Problem != "":
		return last.Time.Add(failedStoreCheckPause)
	default:
		return last.Time.Add(storeCheckPause)
	}
}
