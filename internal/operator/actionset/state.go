package actionset

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// isPending reports whether a set's status shows no start.
func isPending(set *v1alpha1.ActionSet) bool {
	return set.Status == nil || set.Status.State == "" || set.Status.State == v1alpha1.StatePending
}

// isStopped reports whether a set is cancelled, or being deleted.
func isStopped(set *v1alpha1.ActionSet) bool {
	return set.DeletionTimestamp != nil || (set.Spec != nil && set.Spec.Cancel)
}

// isUnderWay reports whether Davit has launched a set, and has yet to clean up after it.
func isUnderWay(set *v1alpha1.ActionSet) bool { return engine.IsLaunched(set) && !IsCleanedUp(set) }

// IsCleanedUp reports whether a set has finished, and its run has removed all that it made.
func IsCleanedUp(set *v1alpha1.ActionSet) bool {
	finished := set.Status != nil && set.Status.State.Finished()
	return finished && !controllerutil.ContainsFinalizer(set, davit.CleanupFinalizer)
}

// TrimForCache drops what the operator never reads, since finished sets pile up by the
// thousand. Their spec keeps only its TTL, and their status loses the phases.
func TrimForCache(set *v1alpha1.ActionSet) {
	if !IsCleanedUp(set) {
		return
	}
	delete(set.Annotations, corev1.LastAppliedConfigAnnotation)
	if set.Spec != nil {
		set.Spec = &v1alpha1.ActionSetSpec{TTLSecondsAfterFinished: set.Spec.TTLSecondsAfterFinished}
	}
	set.Status.Conditions = nil
	set.Status.Run = nil
	set.Status.Log = nil
	// A Schedule names the cause of a failure, and keeps only a few failed sets.
	keepsCause := set.Labels[davit.ScheduleLabel] != "" && !backup.IsComplete(set)
	switch {
	case set.Labels[davit.RoleLabel] == davit.RoleCopy:
	case keepsCause:
		set.Status.Error.Message = plan.Shorten(set.Status.Error.Message)
	default:
		set.Status.Error = v1alpha1.Error{}
	}
	for i := range set.Status.Actions {
		action := &set.Status.Actions[i]
		if keepsCause {
			action.Message = plan.CauseOfAction(action)
		} else {
			action.Message = ""
		}
		action.Phases = nil
		action.DeferPhase = v1alpha1.Phase{}
		if action.Origin != nil {
			action.Origin.Target = ""
		}
	}
}
