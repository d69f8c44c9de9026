package objects

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/failure"
	"github.com/davit/davit/internal/object"
	"github.com/davit/davit/internal/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (w workload) ref() object.Ref { return workloadKinds[w.Kind].resource.At(w.Namespace, w.Name) }

var pods = object.Ref{Version: "v1", Resource: "pods"}

var workloadKinds = map[string]struct {
	resource object.Ref
	// podOwners is the resource between the workload and its pods, if any.
	podOwners object.Ref
	// counts are the fields of status that must equal the wanted count.
	counts []string
}{
	param.KindStatefulSet: {
		resource: object.Ref{Group: "apps", Version: "v1", Resource: "statefulsets"},
		counts:   []string{"readyReplicas"},
	},
	param.KindDeployment: {
		resource:  object.Ref{Group: "apps", Version: "v1", Resource: "deployments"},
		podOwners: object.Ref{Group: "apps", Version: "v1", Resource: "replicasets"},
		counts:    []string{"replicas", "updatedReplicas", "availableReplicas"},
	},
	param.KindDeploymentConfig: {
		resource:  object.Ref{Group: "apps.openshift.io", Version: "v1", Resource: "deploymentconfigs"},
		podOwners: object.Ref{Version: "v1", Resource: "replicationcontrollers"},
		counts:    []string{"replicas", "updatedReplicas", "availableReplicas"},
	},
}

// count reads an integer field, which the API leaves out when it is 0.
func count(live *unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(live.Object, path...)
	return value
}

func awaitReady(ctx context.Context, a *scaleAttempt) error {
	ref := a.State.Workload.ref()
	var watches sync.WaitGroup
	defer watches.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	changed := make(chan struct{}, 1)
	lastSeen := "not read yet"
	for first := true; ; first = false {
		selector, lacking, err := inspect(ctx, a)
		if ctx.Err() == nil {
			if err != nil || lacking == "" {
				return err
			}
			lastSeen = lacking
		}
		if first {
			watches.Go(func() { a.Objects().Notify(watching, ref, "", changed) })
			watches.Go(func() { a.Objects().Notify(watching, pods.At(ref.Namespace, ""), selector, changed) })
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return object.Unfinished(ctx, fmt.Sprintf("%s: %s", ref, lastSeen))
		}
	}
}

// inspect returns the selector of the workload's pods, and what keeps it from being ready.
func inspect(ctx context.Context, a *scaleAttempt) (selector, lacking string, err error) {
	live, err := readWorkload(ctx, a)
	if err != nil {
		return "", "", err
	}
	wanted := count(live, "spec", "replicas")
	if wanted != a.State.Replicas {
		change := fmt.Sprintf("something else changed the count of %s from %d to %d", a.State.Workload.ref(), a.State.Replicas, wanted)
		// What follows a scaling to 0 relies on there being no pod.
		if wanted == 0 || a.State.Replicas == 0 {
			return "", "", failure.New(v1alpha1.ReasonError, "%s", change).WithFix("pause the operator or GitOps controller that manages it")
		}
		a.Warn(v1alpha1.ReasonError, change)
	}
	if selector, err = param.SelectorOf(a.State.Workload.Kind, live); err != nil {
		return "", "", err
	}
	if count(live, "status", "observedGeneration") < live.GetGeneration() {
		return selector, "its controller has not seen the change", nil
	}
	for _, field := range workloadKinds[a.State.Workload.Kind].counts {
		if reported := count(live, "status", field); reported != wanted {
			return selector, fmt.Sprintf("status.%s is %d, not %d", field, reported, wanted), nil
		}
	}
	alive, running, err := countPods(ctx, a, selector)
	if alive != wanted || running != wanted {
		lacking = fmt.Sprintf("%d pods are alive and %d of them run, not %d", alive, running, wanted)
	}
	return selector, lacking, err
}

// countPods counts what status leaves out too: pods that are terminating, of any
// revision, may still write to their volumes.
func countPods(ctx context.Context, a *scaleAttempt, selector string) (alive, running int64, err error) {
	namespace := a.State.Workload.Namespace
	owners := map[types.UID]bool{a.State.UID: true}
	isOwned := func(item *unstructured.Unstructured) bool {
		controller := metav1.GetControllerOfNoCopy(item)
		return controller != nil && owners[controller.UID]
	}
	if between := workloadKinds[a.State.Workload.Kind].podOwners; between != (object.Ref{}) {
		revisionSelector := selector
		if a.State.Workload.Kind == param.KindDeploymentConfig {
			// Unlike a ReplicaSet, a ReplicationController need not have its pods' labels.
			revisionSelector = ""
		}
		revisions, err := a.Objects().List(ctx, between.At(namespace, ""), revisionSelector)
		if err != nil {
			return 0, 0, err
		}
		for _, revision := range revisions {
			owners[revision.GetUID()] = isOwned(&revision)
		}
	}
	found, err := a.Objects().List(ctx, pods.At(namespace, ""), selector)
	for _, pod := range found {
		text, _, _ := unstructured.NestedString(pod.Object, "status", "phase")
		if phase := corev1.PodPhase(text); isOwned(&pod) && phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			if alive++; phase == corev1.PodRunning {
				running++
			}
		}
	}
	return alive, running, err
}
