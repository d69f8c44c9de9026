// Package analysis turns what was collected into verdicts.
package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// The faults that analysis can name.
const (
	CrashLoop       = "CrashLoop"
	OOMKill         = "OOMKill"
	PullError       = "PullError"
	Unschedulable   = "Unschedulable"
	UnboundClaim    = "UnboundClaim"
	UnreadyNode     = "UnreadyNode"
	BlockedBudget   = "BlockedBudget"
	DNSFailure      = "DNSFailure"
	OutboundFailure = "OutboundFailure"
	FailedActionSet = "FailedActionSet"
)

// Object returns what is wrong with one object as it stands at the time now.
func Object(object *unstructured.Unstructured, now time.Time) []bundle.Finding {
	var findings []bundle.Finding
	switch object.GroupVersionKind().GroupKind().String() {
	case "Pod":
		findings = judge(object, func(pod *corev1.Pod) []bundle.Finding { return ofPod(pod, now) })
	case "PersistentVolumeClaim":
		findings = judge(object, ofClaim)
	case "Node":
		findings = judge(object, ofNode)
	case "PodDisruptionBudget.policy":
		findings = judge(object, ofBudget)
	case "ActionSet." + v1alpha1.GroupVersion.Group:
		findings = judge(object, ofActionSet)
	}
	for i := range findings {
		findings[i].Subject = bundle.Subject{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
	}
	return findings
}

func judge[T any](object *unstructured.Unstructured, rules func(*T) []bundle.Finding) []bundle.Finding {
	var typed T
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed) != nil {
		return nil
	}
	return rules(&typed)
}

func ofPod(pod *corev1.Pod, now time.Time) []bundle.Finding {
	var findings []bundle.Finding
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			findings = append(findings, bundle.Finding{
				Fault: Unschedulable, Severity: bundle.Critical, Summary: "No node can take the pod.", Evidence: []string{condition.Message},
				NextStep: "Compare the pod's requests, selectors, tolerations and claims with what the scheduler lacks.",
			})
		}
	}
	if pod.Status.Phase == corev1.PodSucceeded {
		return findings
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if finding, found := ofContainer(pod, status, now); found {
			finding.Files = []string{LogFile(pod, status.Name, false), LogFile(pod, status.Name, true)}
			findings = append(findings, finding)
		}
	}
	return findings
}

// LogFile is where a container's current or previous log lies in a bundle.
func LogFile(pod *corev1.Pod, container string, previous bool) string {
	if previous {
		container += ".previous"
	}
	return bundle.Path("logs", pod.Namespace, pod.Name, container+".log")
}

var pullErrors = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable"}

// A container keeps its last termination for as long as it lives, so old ones do not count.
const (
	recentCrash = 10 * time.Minute
	recentOOM   = 24 * time.Hour
)

func ofContainer(pod *corev1.Pod, status corev1.ContainerStatus, now time.Time) (bundle.Finding, bool) {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
	age := now.Sub(end.FinishedAt.Time)
	ending := fmt.Sprintf("It last ended with exit code %d (%s) at %s. Restarts: %d.",
		end.ExitCode, end.Reason, end.FinishedAt.UTC().Format(time.RFC3339), status.RestartCount)
	switch {
	case slices.Contains(pullErrors, waiting.Reason):
		return bundle.Finding{
			Fault: PullError, Severity: bundle.Critical, Summary: fmt.Sprintf("The image %s of container %s cannot be pulled.", status.Image, status.Name),
			Evidence: []string{waiting.Reason + ": " + waiting.Message},
			NextStep: "Check the image's name and tag, the pod's imagePullSecrets, and the node's way to the registry.",
		}, true
	case end.Reason == "OOMKilled" && (age < recentOOM || !status.Ready):
		return bundle.Finding{
			Fault: OOMKill, Severity: bundle.Critical, Summary: fmt.Sprintf("Container %s was killed for lack of memory.", status.Name),
			Evidence: []string{ending, memoryLimit(pod, status.Name)},
			NextStep: "Raise the container's memory limit, or find in its last log what grew.",
		}, true
	case waiting.Reason == "CrashLoopBackOff", status.RestartCount >= 2 && end.ExitCode != 0 && age < recentCrash:
		return bundle.Finding{
			Fault: CrashLoop, Severity: bundle.Critical, Summary: fmt.Sprintf("Container %s keeps crashing.", status.Name),
			Evidence: []string{ending, end.Message},
			NextStep: "Read the end of the container's previous log, and check its command, settings and liveness probe.",
		}, true
	}
	return bundle.Finding{}, false
}

func memoryLimit(pod *corev1.Pod, name string) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if limit, set := container.Resources.Limits[corev1.ResourceMemory]; set && container.Name == name {
			return "Its memory limit is " + limit.String() + "."
		}
	}
	return "It has no memory limit of its own."
}

func ofClaim(claim *corev1.PersistentVolumeClaim) []bundle.Finding {
	if claim.Status.Phase == corev1.ClaimBound {
		return nil
	}
	class := "It names no storage class."
	if name := claim.Spec.StorageClassName; name != nil && *name != "" {
		class = "Its storage class is " + *name + "."
	}
	return []bundle.Finding{{
		Fault: UnboundClaim, Severity: bundle.Critical, Summary: fmt.Sprintf("The claim is %s, and has no volume.", claim.Status.Phase),
		Evidence: []string{class}, NextStep: "Check that the storage class exists and that its provisioner runs, or create a matching volume.",
	}}
}

func ofNode(node *corev1.Node) []bundle.Finding {
	evidence := []string{"Its kubelet has never reported."}
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return nil
		}
		evidence = []string{fmt.Sprintf("Ready is %s since %s (%s): %s",
			condition.Status, condition.LastTransitionTime.UTC().Format(time.RFC3339), condition.Reason, condition.Message)}
	}
	return []bundle.Finding{{
		Fault: UnreadyNode, Severity: bundle.Critical, Summary: "The node is not ready.", Evidence: evidence,
		NextStep: "Read the journals of the node's kubelet and container runtime, and check its way to the API server.",
	}}
}

func ofBudget(budget *policyv1.PodDisruptionBudget) []bundle.Finding {
	status := budget.Status
	if status.DisruptionsAllowed > 0 || status.ExpectedPods == 0 {
		return nil
	}
	return []bundle.Finding{{
		Fault: BlockedBudget, Severity: bundle.Warning, Summary: "The budget allows no eviction, so it blocks node drains and upgrades.",
		Evidence: []string{fmt.Sprintf("%d of %d pods are healthy, and it demands %d.", status.CurrentHealthy, status.ExpectedPods, status.DesiredHealthy)},
		NextStep: "Repair the unhealthy pods, add a replica, or loosen minAvailable or maxUnavailable.",
	}}
}

func ofActionSet(set *v1alpha1.ActionSet) []bundle.Finding {
	if set.Status == nil || set.Status.State != v1alpha1.StateFailed {
		return nil
	}
	return []bundle.Finding{SetFailure(set.Namespace, set.Name, "The ActionSet failed.", set.Status.Error.Message)}
}

// SetFailure is the finding for an ActionSet that has failed, or one of whose phases has.
func SetFailure(namespace, name, summary string, evidence ...string) bundle.Finding {
	return bundle.Finding{
		Fault: FailedActionSet, Severity: bundle.Critical, Subject: bundle.Subject{Kind: "ActionSet", Namespace: namespace, Name: name},
		Summary: summary, Evidence: evidence, NextStep: "Correct what the message names, and create the set again.",
	}
}
