package actionset

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// whyHeld says why the set must wait, or is nil.
func (r *Reconciler) whyHeld(set *v1alpha1.ActionSet) error {
	// Nothing runs of a set that is cancelled or deleted before its launch, so it is safe to go on.
	stopped := isStopped(set)
	if mayHaveRun(set) && !stopped {
		return copyError(set)
	}
	// An old schema hides the record of a run, so Davit's own runs would look like another operator's.
	if err := r.SchemaErr(); err != nil {
		return err
	}
	if isPending(set) && !stopped {
		return r.Settings.Hold()
	}
	return nil
}

// hold writes into a pending set's status why it waits, unless the status says so already.
func (r *Reconciler) hold(ctx context.Context, set *v1alpha1.ActionSet, why error) error {
	// Even Kanister's schema keeps error.message.
	message := v1alpha1.Error{Message: "held: " + why.Error()}
	if !isPending(set) || (set.Status != nil && set.Status.Error == message) {
		return nil
	}
	held := set.DeepCopy()
	held.Status = &v1alpha1.ActionSetStatus{State: v1alpha1.StatePending, Error: message}
	held.Status.SetConditions(v1alpha1.ReasonHeld, why.Error())
	if mayHaveRun(set) && !isMarked(set) {
		held.Annotations = withLaunchMark(set, set.Annotations)
	}
	if !engine.IsLaunched(set) {
		// The finalizer came with a copy, which has nothing to clean up.
		controllerutil.RemoveFinalizer(held, davit.CleanupFinalizer)
	}
	patch := client.MergeFromWithOptions(set, client.MergeFromWithOptimisticLock{})
	if err := r.Client.Patch(ctx, held, patch, client.FieldValidation(metav1.FieldValidationIgnore)); err != nil {
		return ignoreChanged(err)
	}
	r.Events.Event(set, corev1.EventTypeWarning, string(v1alpha1.ReasonHeld), why.Error())
	return nil
}
