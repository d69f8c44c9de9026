package collect

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/diagnostics/analysis"
)

// This file makes Cluster an analysis.Surroundings. A selector does not apply here: an object
// would look broken if what it relies on merely had other labels.

// Pods outlines the pods of a namespace that have not ended.
func (c *Cluster) Pods(ctx context.Context, namespace string) ([]analysis.Pod, error) {
	return remembered(&c.pods, namespace, func() ([]analysis.Pod, error) {
		var pods []analysis.Pod
		for pod, err := range items[*corev1.Pod](ctx, metav1.ListOptions{}, c.Client.CoreV1().Pods(namespace).List) {
			if err != nil {
				return nil, err
			}
			if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
				pods = append(pods, analysis.OutlinePod(pod))
			}
		}
		return pods, nil
	})
}

// Workloads outlines the Deployments, StatefulSets and DaemonSets of a namespace.
func (c *Cluster) Workloads(ctx context.Context, namespace string) ([]analysis.Workload, error) {
	return remembered(&c.workloads, namespace, func() ([]analysis.Workload, error) {
		var workloads []analysis.Workload
		for _, text := range []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps"} {
			err := c.eachOfKind(ctx, namespace, text, func(object *unstructured.Unstructured) error {
				workloads = append(workloads, analysis.OutlineWorkload(object))
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
		return workloads, nil
	})
}

// runningSets remembers a refusal too, which would otherwise be asked for again by each workload.
type runningSets struct {
	actions []analysis.Action
	denied  bool
}

// Actions outlines the actions of unfinished ActionSets. Those lie in the operator's namespace, which need
// not be collected. Without the right to list them all, it takes the given namespace and the client's own.
func (c *Cluster) Actions(ctx context.Context, namespace string) (actions []analysis.Action, all bool, err error) {
	for _, where := range slices.Compact([]string{metav1.NamespaceAll, namespace, c.Namespace}) {
		sets, err := remembered(&c.sets, where, func() (runningSets, error) { return c.readSets(ctx, where) })
		if err != nil {
			return nil, false, err
		}
		if where == metav1.NamespaceAll && !sets.denied {
			return sets.actions, true, nil
		}
		actions = append(actions, sets.actions...)
	}
	return actions, false, nil
}

func (c *Cluster) readSets(ctx context.Context, namespace string) (runningSets, error) {
	var sets runningSets
	err := c.eachOfKind(ctx, namespace, ActionSets, func(set *unstructured.Unstructured) error {
		sets.actions = append(sets.actions, analysis.OutlineActions(set)...)
		return nil
	})
	sets.denied = apierrors.IsForbidden(err)
	if sets.denied {
		return sets, nil
	}
	return sets, err
}

// eachOfKind takes a kind that the cluster does not serve for one without objects.
func (c *Cluster) eachOfKind(
	ctx context.Context, namespace, text string, visit func(*unstructured.Unstructured) error,
) error {
	resource, err := c.resolve(ctx, text)
	if errors.Is(err, errNotServed) {
		return nil
	} else if err != nil {
		return err
	}
	return c.eachObject(ctx, Scope{Namespace: namespace}, resource, visit)
}
