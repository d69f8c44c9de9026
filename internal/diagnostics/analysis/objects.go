// Package analysis turns what was collected into verdicts.
//
// A Judge finds what is wrong with one object, and ties each finding to those that might explain it.
// Conclude then sees the findings of all collectors, and makes one verdict of each cause.
package analysis

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// The faults that analysis can name.
const (
	CrashLoop        = "CrashLoop"
	OOMKill          = "OOMKill"
	PullError        = "PullError"
	Unschedulable    = "Unschedulable"
	MissingSecret    = "MissingSecret"
	MissingConfigMap = "MissingConfigMap"
	FailedMount      = "FailedMount"
	FailingReadiness = "FailingReadiness"
	CannotCreatePods = "CannotCreatePods"
	LeftAtZero       = "LeftAtZero"
	NoEndpoints      = "NoEndpoints"
	UnboundClaim     = "UnboundClaim"
	UnreadyNode      = "UnreadyNode"
	BlockedBudget    = "BlockedBudget"
	DNSFailure       = "DNSFailure"
	OutboundFailure  = "OutboundFailure"
	FailedActionSet  = "FailedActionSet"
	HungRun          = "HungRun"
	LateSchedule     = "LateSchedule"
)

// The groups and kinds of Davit's objects.
const (
	kindActionSet = "ActionSet.cr.kanister.io"
	kindSchedule  = "Schedule.davit.dev"
	kindBackup    = "Backup.davit.dev"
)

// Judge finds what is wrong with one object.
type Judge struct {
	Now time.Time
	// Events are the object's own, in order of time.
	Events []bundle.Moment
	Around Surroundings
	// Scrub removes secrets. A text needs that before it is cut, since no rule knows half a secret.
	Scrub func(string) string
}

// Object returns the findings about an object. An error says why some may be missing.
func (j Judge) Object(ctx context.Context, object *unstructured.Unstructured) ([]bundle.Finding, error) {
	findings, err := j.byKind(ctx, object)
	for i := range findings {
		findings[i].Subject = subjectOf(object)
		findings[i].Ties.Cause = cmp.Or(findings[i].Ties.Cause, findings[i].Summary)
	}
	if err != nil {
		return findings, fmt.Errorf("%s: %w", subjectOf(object), err)
	}
	return findings, nil
}

func (j Judge) byKind(ctx context.Context, object *unstructured.Unstructured) ([]bundle.Finding, error) {
	switch kindOf(object) {
	case "Pod":
		return apply(object, j.ofPod)
	case "PersistentVolumeClaim":
		return apply(object, j.ofClaim)
	case "Node":
		return apply(object, ofNode)
	case "Service":
		return applyAround(ctx, object, j.ofService)
	case "PodDisruptionBudget.policy":
		return applyAround(ctx, object, j.ofBudget)
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch",
		"ReplicationController", "DeploymentConfig.apps.openshift.io":
		return j.ofWorkload(ctx, object)
	case kindActionSet:
		return apply(object, j.ofActionSet)
	case kindSchedule:
		return apply(object, j.ofSchedule)
	}
	return nil, nil
}

func kindOf(object *unstructured.Unstructured) string {
	return object.GroupVersionKind().GroupKind().String()
}

func subjectOf(object *unstructured.Unstructured) bundle.Subject {
	return bundle.Subject{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func link(fault, kind, namespace, name string) bundle.Link {
	return bundle.Link{Fault: fault, Subject: bundle.Subject{Kind: kind, Namespace: namespace, Name: name}}
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	var typed T
	return &typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
}

func apply[T any](object *unstructured.Unstructured, rules func(*T) []bundle.Finding) ([]bundle.Finding, error) {
	typed, err := decode[T](object)
	if err != nil {
		return nil, err
	}
	return rules(typed), nil
}

// applyAround is for rules that look at other objects.
func applyAround[T any](
	ctx context.Context, object *unstructured.Unstructured, rules func(context.Context, *T) ([]bundle.Finding, error),
) ([]bundle.Finding, error) {
	typed, err := decode[T](object)
	if err != nil {
		return nil, err
	}
	return rules(ctx, typed)
}

// lastEvent returns the newest event that matches, or one without a reason.
func (j Judge) lastEvent(matches func(bundle.Moment) bool) (last bundle.Moment) {
	for _, event := range j.Events {
		if matches(event) {
			last = event
		}
	}
	return last
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func (j Judge) ofClaim(claim *corev1.PersistentVolumeClaim) []bundle.Finding {
	if claim.Status.Phase == corev1.ClaimBound {
		return nil
	}
	class := "It names no storage class."
	if name := claim.Spec.StorageClassName; name != nil && *name != "" {
		class = fmt.Sprintf("Its storage class is %q.", *name)
	}
	why := j.lastEvent(func(e bundle.Moment) bool { return e.Warning || e.Reason == "FailedBinding" }).Message
	return []bundle.Finding{{
		Fault: UnboundClaim, Severity: bundle.Critical,
		Summary:  j.title(fmt.Sprintf("Claim %s is %s, and has no volume", claim.Name, claim.Status.Phase), why),
		Evidence: []string{class},
		NextStep: "Check that the storage class exists and that its provisioner runs, or create a matching volume.",
		Ties:     bundle.Ties{Cause: class + cmp.Or(why, claim.Name)},
	}}
}

func ofNode(node *corev1.Node) []bundle.Finding {
	evidence := "Its kubelet has never reported."
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return nil
		}
		evidence = fmt.Sprintf("Ready is %s since %s (%s): %s",
			condition.Status, stamp(condition.LastTransitionTime.Time), condition.Reason, condition.Message)
	}
	return []bundle.Finding{{
		Fault: UnreadyNode, Severity: bundle.Critical,
		Summary:  fmt.Sprintf("Node %s is not ready.", node.Name),
		Evidence: []string{evidence},
		NextStep: "Read the journals of the node's kubelet and container runtime, and check its way to the API server.",
	}}
}

func (j Judge) ofBudget(ctx context.Context, budget *policyv1.PodDisruptionBudget) ([]bundle.Finding, error) {
	status := budget.Status
	if status.DisruptionsAllowed > 0 || status.ExpectedPods == 0 {
		return nil, nil
	}
	finding := bundle.Finding{
		Fault: BlockedBudget, Severity: bundle.Warning,
		Summary: fmt.Sprintf("Budget %s allows no eviction, so it blocks node drains and upgrades.", budget.Name),
		Evidence: []string{fmt.Sprintf("%d of %d pods are healthy, and it demands %d.",
			status.CurrentHealthy, status.ExpectedPods, status.DesiredHealthy)},
		NextStep: "Repair the unhealthy pods, add a replica, or loosen minAvailable or maxUnavailable.",
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	// A budget that demands all its pods would block even if they were well.
	if err != nil || status.DesiredHealthy >= status.ExpectedPods {
		return []bundle.Finding{finding}, err
	}
	pods, err := j.podsOf(ctx, budget.Namespace, selector)
	finding.Ties.Follows = unready(pods)
	return []bundle.Finding{finding}, err
}
