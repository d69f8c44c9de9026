package archive

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// A restore holds what would run before its data is back: a workload is at zero, and a job is suspended.
// The annotation davit.dev/held has the count to go on with, so that another run can end the hold.

func hasCount(k kind) bool {
	return slices.Contains(
		[]string{"deployments.apps", "statefulsets.apps", "replicasets.apps", "replicationcontrollers"}, k.folder())
}

func canBeHeld(k kind) bool {
	return hasCount(k) || k.folder() == "cronjobs.batch" || k.folder() == "jobs.batch"
}

func isHeld(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()[davit.HeldAnnotation] != ""
}

// countOf is 1 for a job that may run.
func countOf(k kind, object *unstructured.Unstructured) int64 {
	switch {
	case hasCount(k):
		return workload.Replicas(object)
	case part(object.Object, "spec")["suspend"] == true:
		return 0
	}
	return 1
}

func setCount(k kind, object *unstructured.Unstructured, count int64) {
	// The API server has made sure that spec is a map.
	if hasCount(k) {
		_ = unstructured.SetNestedField(object.Object, count, "spec", "replicas")
	} else {
		_ = unstructured.SetNestedField(object.Object, count == 0, "spec", "suspend")
	}
}

// hold changes an object that is about to be stored.
func hold(k kind, object *unstructured.Unstructured) {
	count := int64(workload.UsualCount(object.GetAnnotations(), int32(countOf(k, object))))
	if count == 0 {
		return
	}
	// With these marks, the restore of a volume would start the workload as it ends.
	remove(object.Object, []string{"metadata", "annotations"}, davit.StoppedByAnnotation, davit.ScaledFromAnnotation)
	object.SetAnnotations(with(object.GetAnnotations(), map[string]string{davit.HeldAnnotation: fmt.Sprint(count)}))
	setCount(k, object, 0)
}

// release undoes hold.
func release(k kind, object *unstructured.Unstructured) {
	if canBeHeld(k) && isHeld(object) {
		setCount(k, object, int64(workload.UsualCount(object.GetAnnotations(), int32(countOf(k, object)))))
		remove(object.Object, []string{"metadata", "annotations"}, davit.HeldAnnotation)
	}
}

// checkClaimsStay refuses an update at which Kubernetes would delete claims.
func checkClaimsStay(live, update *unstructured.Unstructured) error {
	if workload.Replicas(update) >= workload.Replicas(live) || !workload.ShedsClaims(update) {
		return nil
	}
	return failure.InvalidArgument("it has whenScaled: Delete, so Kubernetes would delete claims as its count falls").
		WithFix("set its persistentVolumeClaimRetentionPolicy to Retain, and keep the live one")
}

// change edits a live object, and writes it if that has changed it. The caller repeats it after a conflict.
func (r *restorer) change(
	ctx context.Context, k kind, saved, live *unstructured.Unstructured, edit func(kind, *unstructured.Unstructured),
) error {
	update := live.DeepCopy()
	edit(k, update)
	if reflect.DeepEqual(update.Object, live.Object) {
		update = nil
	}
	return r.write(ctx, k, saved, live, update)
}

// start lets a held object run.
func (r *restorer) start(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
	return retry.OnError(settling, isSettling, func() error {
		live, err := r.get(ctx, k, saved.GetName())
		if live == nil {
			return cmp.Or(err, error(failure.New(v1alpha1.ReasonNotFound, "it is not there").
				WithFix("restore again, from the first step")))
		}
		if isHeld(live) && countOf(k, live) > 0 {
			r.early.add(k.folder() + "/" + saved.GetName())
		}
		return r.change(ctx, k, saved, live, func(k kind, object *unstructured.Unstructured) {
			release(k, object)
			// A dump needs its server, whoever has stopped that.
			if r.step == StepStart && countOf(k, object) == 0 {
				setCount(k, object, countOf(k, saved))
			}
		})
	})
}
