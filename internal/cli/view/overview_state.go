package view

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// stalledAfter is how long a slot may lie in the past before no operator seems to serve its Schedule.
const stalledAfter = 10 * time.Minute

// hasFailed reports whether the Schedule's last failure is that of one action. The actions are independent,
// so one that has a backup from the failed set has not failed, unless all have.
func (o *overviewer) hasFailed(key actionKey) bool {
	failed := key.schedule.Status.LastFailure
	hasBackup := func(key actionKey) bool {
		return failed != nil && slices.ContainsFunc(o.backupsOf(key), func(b *davit.Backup) bool {
			return b.Spec.Origin.Set == failed.ActionSet && b.IsAvailable()
		})
	}
	return !hasBackup(key) || !o.anyAction(key.schedule, func(other actionKey) bool { return !hasBackup(other) })
}

// hasFailedDrill is hasFailed for the latest drill.
func (o *overviewer) hasFailedDrill(key actionKey) bool {
	isDisproved := func(key actionKey) bool {
		var item Item
		o.addBackups(&item, o.backupsOf(key))
		return item.LastProof != nil && !item.LastProof.Passed
	}
	return isDisproved(key) || !o.anyAction(key.schedule, isDisproved)
}

func (o *overviewer) anyAction(schedule *davit.Schedule, fits func(actionKey) bool) bool {
	return slices.ContainsFunc(schedule.Spec.ActionSetTemplate.Spec.Actions, func(action cr.ActionSpec) bool {
		return fits(keyOf(application.Cover{Schedule: schedule, Action: action}))
	})
}

// judge returns the state of a Schedule's action, its cause, and the arguments of the next command.
func (o *overviewer) judge(item Item, key actionKey, own []*davit.Backup) (Protection, string, []string) {
	schedule := key.schedule
	failed := plan.LastingFault(schedule, davit.HealthBackupFailed)
	late := plan.LastingFault(schedule, davit.HealthBackupLate)
	drill := plan.LastingFault(schedule, davit.HealthDrillFailed)
	copied := plan.LastingFault(schedule, davit.HealthCopyFailed)
	ready := meta.FindStatusCondition(schedule.Status.Conditions, davit.ConditionReady)
	lost := slices.IndexFunc(own, func(b *davit.Backup) bool { return b.Status.State == davit.BackupLost })
	trigger := []string{"schedule", "trigger", schedule.Name}
	switch slot := schedule.Status.NextRunTime; {
	case lost >= 0:
		return Lost, "the backup " + own[lost].Name + " is " + noteOf(own[lost], o.Now),
			[]string{"backups", "describe", own[lost].Name}
	case schedule.Spec.Suspend:
		return Unprotected, "its Schedule is suspended", []string{"schedule", "resume", schedule.Name}
	case plan.AwaitedRestore(schedule) != "":
		return Failing, "it takes no backup, since " + plan.AwaitedRestore(schedule),
			[]string{"describe", schedule.Annotations[davit.RestoreAnnotation]}
	case failed != nil && o.hasFailed(key):
		return Failing, failed.Message, []string{"describe", failed.Object}
	case ready != nil && ready.Status == metav1.ConditionFalse:
		return Failing, ready.Message, []string{"doctor"}
	case item.LastBackup == nil:
		return Unprotected, "it has no backup", trigger
	case drill != nil && o.hasFailedDrill(key):
		return Failing, "its drill failed: " + drill.Message, []string{"describe", drill.Object}
	case copied != nil && !item.LastBackup.Copied:
		return Failing, "its second copy failed: " + copied.Message, []string{"doctor"}
	case late != nil:
		return Late, late.Message, []string{"doctor"}
	case slot != nil && o.Now.Sub(slot.Time) > stalledAfter:
		return Late, "no operator has started the backup of " + Moment(slot.Time, o.Now), []string{"doctor"}
	}
	return Protected, "", nil
}
