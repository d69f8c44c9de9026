package analysis

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// hungAfter is how long a phase may show no progress.
	hungAfter = 30 * time.Minute
	// stalledAfter is the same for a run that makes its Schedule late, or whose pod has a fault.
	stalledAfter = time.Minute
	// unservedAfter is how long an operator may take to start a set or a slot. It covers a change of leader.
	unservedAfter = 5 * time.Minute
)

const checkOperator = "Check that an operator runs and serves the namespace: davit doctor -n "

// operatorOf stands for the operator that a namespace lacks.
func operatorOf(namespace string) bundle.Link { return link("", "operator", namespace, "") }

func (j Judge) ofUnfinished(set *v1alpha1.ActionSet) []bundle.Finding {
	status := cmp.Or(set.Status, &v1alpha1.ActionSetStatus{})
	finding, found := j.ofSilentPhase(set, status)
	if status.State != v1alpha1.StateRunning && len(status.Actions) == 0 {
		finding = bundle.Finding{
			Summary:  j.title("No operator has started the run", status.Error.Message),
			Evidence: []string{"It was created at " + stamp(set.CreationTimestamp.Time) + "."},
			NextStep: checkOperator + set.Namespace,
		}
		found = j.Now.Sub(set.CreationTimestamp.Time) > unservedAfter
	}
	if !found {
		return nil
	}
	finding.Fault, finding.Severity = HungRun, bundle.Warning
	if status.State == "" {
		finding.Ties.Follows = []bundle.Link{operatorOf(set.Namespace)}
	} else if set.Labels[davit.RoleLabel] == davit.RoleBackup {
		schedule := link(LateSchedule, "Schedule", set.Namespace, set.Labels[davit.ScheduleLabel])
		finding.Ties.Explains = []bundle.Link{schedule}
	}
	return []bundle.Finding{finding}
}

// ofSilentPhase judges the running phase that has been silent longest. An action that waits
// for its turn has none: if anything hangs, it is the one that it waits for.
func (j Judge) ofSilentPhase(set *v1alpha1.ActionSet, status *v1alpha1.ActionSetStatus) (bundle.Finding, bool) {
	var silent *v1alpha1.Phase
	since := j.Now.Add(-stalledAfter)
	for phase := range status.AllPhases() {
		last := latest(phase.StartTime, phase.Progress.LastTransitionTime)
		if phase.Run != nil {
			last = latest(&metav1.Time{Time: last}, &metav1.Time{Time: phase.Run.Since.Time})
		}
		if last.IsZero() {
			last = set.CreationTimestamp.Time
		}
		if phase.State == v1alpha1.StateRunning && last.Before(since) {
			silent, since = phase, last
		}
	}
	if silent == nil {
		return bundle.Finding{}, false
	}
	const next = "See what it does with davit logs %s -n %s. If it hangs, end it: davit cancel %[1]s -n %[2]s"
	return bundle.Finding{
		Summary: fmt.Sprintf("Phase %s of %s has shown no progress for %s.",
			silent.Name, set.Name, duration.HumanDuration(j.Now.Sub(since))),
		Evidence: []string{"Its last progress was at " + stamp(since) + ".", silent.Message},
		NextStep: fmt.Sprintf(next, set.Name, set.Namespace),
		Ties:     bundle.Ties{Cause: set.Name, Tentative: j.Now.Sub(since) < hungAfter},
	}, true
}

func (j Judge) ofSchedule(schedule *davit.Schedule) []bundle.Finding {
	if schedule.Spec.Suspend {
		return nil
	}
	failing := func(kind string) *metav1.Condition {
		if meta.IsStatusConditionFalse(schedule.Status.Conditions, kind) {
			return meta.FindStatusCondition(schedule.Status.Conditions, kind)
		}
		return nil
	}
	late := "Schedule " + schedule.Name + " is late"
	finding := bundle.Finding{
		Fault: LateSchedule, Severity: bundle.Critical,
		Evidence: []string{"It has never completed a backup."},
		NextStep: fmt.Sprintf("See what holds it up: davit schedule describe %s -n %s",
			schedule.Name, schedule.Namespace),
	}
	if success := schedule.Status.LastSuccess; success != nil {
		finding.Evidence = []string{"Its last backup completed at " + stamp(success.Time.Time) + "."}
	}
	next := schedule.Status.NextRunTime
	healthy, onTime := failing(davit.ConditionHealthy), failing(davit.ConditionOnTime)
	switch {
	// Without an operator the conditions are stale, so this comes first.
	case next != nil && j.Now.Sub(next.Time) > unservedAfter:
		finding.Summary = titled(late, "no operator has served its slot of "+stamp(next.Time))
		finding.NextStep = checkOperator + schedule.Namespace
		finding.Ties.Cause = "no operator"
		finding.Ties.Explains = []bundle.Link{operatorOf(schedule.Namespace)}
	case healthy != nil && healthy.Reason == string(davit.HealthBackupLate):
		finding.Summary = j.title(late, cmp.Or(failing(davit.ConditionReady), onTime, healthy).Message)
	case onTime != nil:
		finding.Severity = bundle.Warning
		finding.Summary = j.title(late, onTime.Message)
	default:
		return nil
	}
	return []bundle.Finding{finding}
}
