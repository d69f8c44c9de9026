package actionset

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// isPending reports whether a set's status shows no start.
func isPending(set *v1alpha1.ActionSet) bool {
	return set.Status == nil || set.Status.State == "" || set.Status.State == v1alpha1.StatePending
}

// IsCleanedUp reports whether a set has finished, and its run has removed all that it made.
func IsCleanedUp(set *v1alpha1.ActionSet) bool {
	finished := set.Status != nil && set.Status.State.Finished()
	return finished && !controllerutil.ContainsFinalizer(set, davit.CleanupFinalizer)
}

// TrimForCache is the cache's transform. It drops what the operator never reads, since finished
// sets pile up by the thousand. Their spec keeps only its TTL, and their status loses the phases.
func TrimForCache(object any) (any, error) {
	if accessor, err := meta.Accessor(object); err == nil {
		accessor.SetManagedFields(nil)
	}
	set, ok := object.(*v1alpha1.ActionSet)
	if !ok || !IsCleanedUp(set) {
		return object, nil
	}
	delete(set.Annotations, corev1.LastAppliedConfigAnnotation)
	if set.Spec != nil {
		set.Spec = &v1alpha1.ActionSetSpec{TTLSecondsAfterFinished: set.Spec.TTLSecondsAfterFinished}
	}
	set.Status.Conditions = nil
	set.Status.Run = nil
	// A Schedule names the cause of a failed copy, and keeps only the latest try of each.
	if set.Labels[davit.RoleLabel] != davit.RoleCopy {
		set.Status.Error = v1alpha1.Error{}
	}
	for i := range set.Status.Actions {
		action := &set.Status.Actions[i]
		action.Phases = nil
		action.DeferPhase = v1alpha1.Phase{}
		action.Message = ""
		if action.Origin != nil {
			action.Origin.Target = ""
		}
	}
	return set, nil
}
