package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/base/object"
	"github.com/davit/davit/internal/runtime/param"
)

// Pods is the resource of pods.
var Pods = object.Ref{Version: "v1", Resource: "pods"}

// Lacking returns the selector of the workload's pods, and what keeps it from having just the count that it asks for.
func (w Workload) Lacking(
	ctx context.Context, client object.Client, live *unstructured.Unstructured,
) (selector, lacking string, err error) {
	wanted := Replicas(live)
	if selector, err = param.SelectorOf(w.Kind, live); err != nil {
		return "", "", err
	}
	if Count(live, "status", "observedGeneration") < live.GetGeneration() {
		return selector, "its controller has not seen the change", nil
	}
	for _, field := range Kinds[w.Kind].Counts {
		if reported := Count(live, "status", field); reported != wanted {
			return selector, fmt.Sprintf("status.%s is %d, not %d", field, reported, wanted), nil
		}
	}
	alive, running, err := w.countPods(ctx, client, live.GetUID(), selector)
	if alive != wanted || running != wanted {
		lacking = fmt.Sprintf("%d pods are alive and %d of them run, not %d", alive, running, wanted)
	}
	return selector, lacking, err
}

// countPods counts what status leaves out too: pods that are terminating, of any
// revision, may still write to their volumes.
func (w Workload) countPods(
	ctx context.Context, client object.Client, uid types.UID, selector string,
) (alive, running int64, err error) {
	owners := map[types.UID]bool{uid: true}
	isOwned := func(item *unstructured.Unstructured) bool {
		controller := metav1.GetControllerOfNoCopy(item)
		return controller != nil && owners[controller.UID]
	}
	if between := Kinds[w.Kind].PodOwners; between != (object.Ref{}) {
		revisionSelector := selector
		if w.Kind == param.KindDeploymentConfig {
			// Unlike a ReplicaSet, a ReplicationController need not have its pods' labels.
			revisionSelector = ""
		}
		revisions, err := client.List(ctx, between.At(w.Namespace, ""), revisionSelector)
		if err != nil {
			return 0, 0, err
		}
		for _, revision := range revisions {
			owners[revision.GetUID()] = isOwned(&revision)
		}
	}
	found, err := client.List(ctx, Pods.At(w.Namespace, ""), selector)
	for _, pod := range found {
		text, _, _ := unstructured.NestedString(pod.Object, "status", "phase")
		phase := corev1.PodPhase(text)
		if !isOwned(&pod) || phase == corev1.PodSucceeded || phase == corev1.PodFailed {
			continue
		}
		alive++
		if phase == corev1.PodRunning {
			running++
		}
	}
	return alive, running, err
}
