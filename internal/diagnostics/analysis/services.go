package analysis

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// slowStart is how long all pods of a Service may be unready for no known reason.
const slowStart = 5 * time.Minute

// ofService chooses endpoints from pods, as Kubernetes does. That needs no right on EndpointSlices, and tells why.
func (j Judge) ofService(ctx context.Context, service *corev1.Service) ([]bundle.Finding, error) {
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil, nil
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	pods, err := j.podsOf(ctx, service.Namespace, selector)
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return j.withoutPods(ctx, service, selector)
	}
	if port := absentPort(service, pods); port != "" {
		return noEndpoints(service, fmt.Sprintf("none of its pods has a port named %q", port),
			"Make the Service's targetPort agree with the name of the container's port.", bundle.Ties{}), nil
	}
	if service.Spec.PublishNotReadyAddresses || slices.ContainsFunc(pods, func(pod Pod) bool { return pod.ready }) {
		return nil, nil
	}
	overdue := slices.ContainsFunc(pods, func(pod Pod) bool { return j.Now.Sub(pod.since) > slowStart })
	return noEndpoints(service, "none of its pods is ready", "Read the conditions and the events of its pods.",
		bundle.Ties{Follows: unready(pods), Tentative: !overdue}), nil
}

// absentPort returns a port's name if the pods have none of the Service's ports.
func absentPort(service *corev1.Service, pods []Pod) (name string) {
	for _, port := range service.Spec.Ports {
		name = port.TargetPort.StrVal
		if name == "" || slices.ContainsFunc(pods, func(pod Pod) bool { return slices.Contains(pod.ports, name) }) {
			return ""
		}
	}
	return name
}

func (j Judge) withoutPods(
	ctx context.Context, service *corev1.Service, selector labels.Selector,
) ([]bundle.Finding, error) {
	why := fmt.Sprintf("no pod has the labels %s", selector)
	next := "Make the Service's selector agree with the labels of its pods."
	workloads, err := j.Around.Workloads(ctx, service.Namespace)
	var ties bundle.Ties
	for _, workload := range workloads {
		if !selector.Matches(workload.podLabels) {
			continue
		}
		ties.Follows = append(ties.Follows, bundle.Link{Subject: workload.subject})
		// Its pods are on their way, or a run has stopped it. If not, the workload has a finding of its own.
		ties.Tentative = ties.Tentative || !workload.atZero || workload.stopped
		why = fmt.Sprintf("%s %s has no pods", workload.subject.Kind, workload.subject.Name)
		next = "Scale the workload up, unless it is meant to be stopped."
	}
	return noEndpoints(service, why, next, ties), err
}

func noEndpoints(service *corev1.Service, why, next string, ties bundle.Ties) []bundle.Finding {
	// Services that select the same pods fail together.
	ties.Cause = labels.Set(service.Spec.Selector).String() + ", " + why
	return []bundle.Finding{{
		Fault: NoEndpoints, Severity: bundle.Warning, NextStep: next, Ties: ties,
		Summary: fmt.Sprintf("Service %s has no endpoints, since %s.", service.Name, why),
	}}
}
