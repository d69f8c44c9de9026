package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// judgeHealth keeps status.faults, the gravest first, and the condition Healthy.
func (r *Round) judgeHealth() {
	// Those came with a copied status, and were another Schedule's.
	r.Status.Faults = slices.DeleteFunc(r.Status.Faults, func(fault davit.Fault) bool {
		return fault.Since.Unix() < r.CreationTimestamp.Unix()
	})
	var faults []davit.Fault
	for _, fault := range []*davit.Fault{
		r.advance(TopicLost, r.lost),
		r.advance(TopicBackup, r.judgeBackups()),
		r.advance(TopicDrill, r.judgeDrills()),
		r.advance(TopicCopy, r.copy),
	} {
		if fault != nil {
			faults = append(faults, *fault)
		}
	}
	r.Status.Faults = faults

	reason, cause, command := r.gravest()
	if reason == davit.HealthProtected {
		r.setTrue(davit.ConditionHealthy, string(reason), "")
		return
	}
	// It sums up what has had its own event.
	message := cut(cause, MaxMessage-len(adviceMark+command)) + adviceMark + command
	r.setCondition(davit.ConditionHealthy, metav1.ConditionFalse, string(reason), message)
}

const adviceMark = "; run "

// SplitAdvice parts the message of the condition Healthy into its cause and its command.
func SplitAdvice(message string) (cause, command string) {
	i := strings.LastIndex(message, adviceMark)
	if i < 0 {
		return message, ""
	}
	return message[:i], message[i+len(adviceMark):]
}

func (r *Round) judgeBackups() finding {
	isLate := r.judgeLateness()
	switch failure := r.Status.LastFailure; {
	case isLater(failure, r.Status.LastSuccess):
		i := slices.IndexFunc(r.Sets, func(set *cr.ActionSet) bool { return set.Name == failure.ActionSet })
		if i >= 0 && backup.IsFinished(r.Sets[i]) {
			return failedSet(davit.HealthBackupFailed, "backup", r.Sets[i])
		}
		return r.failedWithoutSet(davit.HealthBackupFailed, failure.ActionSet, "the backup "+failure.ActionSet)
	case isLate:
		return r.lateBackup()
	}
	return well
}

func (r *Round) judgeDrills() finding {
	failure, proof := r.Status.LastFailedDrill, r.Status.LastProvenRestore
	if r.Spec.Drill == nil || failure == nil {
		return well
	}
	// A drill of several backups can prove one and fail another, later or in the same second.
	if proof != nil && failure.Time.Before(&proof.Time) {
		if len(r.running(davit.RoleDrill)) > 0 {
			return finding{}
		}
		return well
	}
	if drills := r.withRole(davit.RoleDrill, backup.IsFinished); len(drills) > 0 {
		switch last := slices.MaxFunc(drills, backup.ByEnd); {
		case backup.EndOf(last).Before(failure.Time.Time):
		case backup.IsComplete(last):
			return well
		default:
			return failedSet(davit.HealthDrillFailed, "drill", last)
		}
	}
	return r.failedWithoutSet(davit.HealthDrillFailed, "", "the drill of "+failure.ActionSet)
}

func failedSet(reason davit.Health, what string, set *cr.ActionSet) finding {
	return faulty(reason, set.Name, "the %s %s failed: %s", what, set.Name, cmp.Or(causeOf(set), "it gives no cause"))
}

// failedWithoutSet keeps the cause that was noted while the set was there.
func (r *Round) failedWithoutSet(reason davit.Health, object, what string) finding {
	if Suffers(r.Schedule, reason) {
		return finding{}
	}
	return faulty(reason, object, "%s failed, and its set is gone", what)
}

// gravest returns the reason of the condition Healthy, with its cause and the next command.
func (r *Round) gravest() (reason davit.Health, cause, command string) {
	for _, fault := range r.Status.Faults {
		if fault.Ended == nil {
			return fault.Reason, fault.Message, NextCommand(r.Schedule, fault, r.hasSet(fault.Object))
		}
	}
	ready := meta.FindStatusCondition(r.Status.Conditions, davit.ConditionReady)
	switch {
	case ready.Status == metav1.ConditionFalse:
		return davit.HealthNotReady, ready.Message, commandOn(r.Schedule, editCommand)
	case r.Spec.Suspend:
		return davit.HealthSuspended, "it is suspended, and takes no backups", commandOn(r.Schedule, resumeCommand)
	case r.Status.LastSuccess == nil:
		return davit.HealthNoBackup, "it has not completed a backup yet", backupCommand(r.Schedule)
	case meta.IsStatusConditionFalse(r.Status.Conditions, davit.ConditionCovered):
		cause := "nothing backs up " + strings.Join(r.Status.CoverageCheck.Uncovered, ", ")
		command := fmt.Sprintf("davit protect %s -n %s", application.NamespaceOf(r.Schedule), r.Namespace)
		return davit.HealthNotCovered, cause, cut(command, maxLine)
	}
	return davit.HealthProtected, "", ""
}

const (
	editCommand    = "kubectl edit schedules.davit.dev"
	resumeCommand  = "davit schedule resume"
	triggerCommand = "davit schedule trigger"
)

func commandOn(schedule *davit.Schedule, command string) string {
	return fmt.Sprintf("%s %s -n %s", command, schedule.Name, schedule.Namespace)
}

// backupCommand never suggests a backup of an application that is half restored.
func backupCommand(schedule *davit.Schedule) string {
	if AwaitedRestore(schedule) != "" {
		return "davit get -n " + schedule.Namespace
	}
	return commandOn(schedule, triggerCommand)
}

// NextCommand says what to run about a fault. hasSet says whether its object is a set that still exists.
func NextCommand(schedule *davit.Schedule, fault davit.Fault, hasSet bool) string {
	// A team can write its own status, and someone will paste the command.
	isName := len(validation.IsDNS1123Subdomain(fault.Object)) == 0
	isLate := fault.Reason == davit.HealthBackupLate
	switch topic := TopicOf(fault); {
	case isName && topic == TopicLost:
		return fmt.Sprintf("davit backups describe %s -n %s", fault.Object, schedule.Namespace)
	case isName && hasSet:
		return fmt.Sprintf("davit describe %s -n %s", fault.Object, schedule.Namespace)
	case topic == TopicLost || topic == TopicCopy:
		return "davit backups -n " + schedule.Namespace
	case topic == TopicDrill:
		return commandOn(schedule, triggerCommand) + " --drill"
	case isLate && schedule.Spec.Suspend && AwaitedRestore(schedule) == "":
		return commandOn(schedule, resumeCommand)
	case isLate && meta.IsStatusConditionFalse(schedule.Status.Conditions, davit.ConditionReady):
		return commandOn(schedule, editCommand)
	}
	return backupCommand(schedule)
}
