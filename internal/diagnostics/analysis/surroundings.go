package analysis

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Surroundings has outlines of the objects that another object's health depends on.
type Surroundings interface {
	// Pods leaves out those that have ended.
	Pods(ctx context.Context, namespace string) ([]Pod, error)
	Workloads(ctx context.Context, namespace string) ([]Workload, error)
	// Actions are those of the unfinished ActionSets that might work in a namespace.
	// It reports whether it could look everywhere.
	Actions(ctx context.Context, namespace string) (actions []Action, all bool, err error)
}

// Pod is what a Service or a budget sees of a pod.
type Pod struct {
	subject bundle.Subject
	node    string
	labels  labels.Set
	ports   []string
	ready   bool
	// since is when it was created, or when its readiness last changed.
	since time.Time
}

// OutlinePod keeps little, as the pods of a whole namespace are held in memory.
func OutlinePod(pod *corev1.Pod) Pod {
	outline := Pod{
		subject: bundle.Subject{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name},
		node:    pod.Spec.NodeName, labels: pod.Labels, since: pod.CreationTimestamp.Time,
	}
	if ready := podCondition(pod, corev1.PodReady); ready.Status != "" {
		outline.ready = ready.Status == corev1.ConditionTrue
		outline.since = ready.LastTransitionTime.Time
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range container.Ports {
			outline.ports = append(outline.ports, port.Name)
		}
	}
	return outline
}

func (j Judge) podsOf(ctx context.Context, namespace string, selector labels.Selector) ([]Pod, error) {
	all, err := j.Around.Pods(ctx, namespace)
	return slices.DeleteFunc(slices.Clone(all), func(pod Pod) bool { return !selector.Matches(pod.labels) }), err
}

// unready links to the pods that are not ready, and to their nodes.
func unready(pods []Pod) []bundle.Link {
	const most = 100
	var links []bundle.Link
	for _, pod := range pods {
		if !pod.ready && len(links) < most {
			links = append(links, bundle.Link{Subject: pod.subject}, link(UnreadyNode, "Node", "", pod.node))
		}
	}
	return links
}

// Workload is what a Service sees of a workload.
type Workload struct {
	subject   bundle.Subject
	podLabels labels.Set
	atZero    bool
	// stopped says that Davit has set it to zero.
	stopped bool
}

// OutlineWorkload takes any kind that has spec.template.
func OutlineWorkload(object *unstructured.Unstructured) Workload {
	podLabels, _, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "metadata", "labels")
	replicas, counted, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	outline := Workload{subject: subjectOf(object), podLabels: podLabels, atZero: counted && replicas == 0}
	_, stopped := object.GetAnnotations()[davit.StoppedByAnnotation]
	_, held := object.GetAnnotations()[davit.HeldAnnotation]
	// A Deployment copies its annotations to its ReplicaSets, and the old ones stay at zero.
	owner := metav1.GetControllerOf(object)
	copied := owner != nil && strings.HasPrefix(owner.Kind, "Deployment")
	outline.stopped = outline.atZero && (stopped || held) && !copied
	return outline
}

// Action is what a workload sees of an action of an unfinished set.
type Action struct {
	name   string
	target v1alpha1.ObjectReference
	// namespaces are where it may work: its target's, and any that an option might name.
	namespaces []string
	restores   bool
	stopped    []v1alpha1.StoppedWorkload
}

// OutlineActions returns none for a set that has finished.
func OutlineActions(object *unstructured.Unstructured) []Action {
	state, _, _ := unstructured.NestedString(object.Object, "status", "state")
	if v1alpha1.State(state).Finished() {
		return nil
	}
	set, err := decode[v1alpha1.ActionSet](object)
	if err != nil || set.Spec == nil {
		return nil // No operator can run it either.
	}
	var actions []Action
	for i, spec := range set.Spec.Actions {
		action := Action{
			name: spec.Name, target: spec.Object, namespaces: []string{namespaceOf(spec.Object)},
			restores: set.Labels[davit.RoleLabel] == davit.RoleRestore || strings.Contains(spec.Name, "restore"),
		}
		for _, value := range spec.Options {
			action.namespaces = append(action.namespaces, value)
		}
		var status v1alpha1.ActionStatus
		if set.Status != nil && i < len(set.Status.Actions) {
			status = set.Status.Actions[i]
		}
		action.stopped = stoppedBy(status)
		if len(action.stopped) > 0 || !slices.ContainsFunc(status.Phases, isCollecting) {
			actions = append(actions, action)
		}
	}
	return actions
}

// isCollecting recognises the phase that makes this very bundle, which only looks at its target.
func isCollecting(phase v1alpha1.Phase) bool {
	return phase.State == v1alpha1.StateRunning && phase.Run != nil && phase.Run.Func == "CollectObjects"
}

func stoppedBy(action v1alpha1.ActionStatus) []v1alpha1.StoppedWorkload {
	if action.Turn == nil {
		return nil
	}
	return action.Turn.Stopped
}

func namespaceOf(target v1alpha1.ObjectReference) string {
	if strings.EqualFold(target.Kind, "Namespace") {
		return target.Name
	}
	return target.Namespace
}
