package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/diagnostics/bundle"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// ofPod follows a pod's way to readiness, and stops at the first step that fails.
func (j Judge) ofPod(pod *corev1.Pod) []bundle.Finding {
	if pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	for _, step := range []func(*corev1.Pod) []bundle.Finding{j.ofScheduling, j.ofMounts, j.ofContainers, j.ofProbes} {
		findings := step(pod)
		if set := pod.Annotations[davit.SetNameAnnotation]; set != "" {
			for i := range findings {
				run := link(HungRun, "ActionSet", pod.Labels[davit.SetNamespaceLabel], set)
				findings[i].Ties.Explains = append(findings[i].Ties.Explains, run)
			}
		}
		if len(findings) > 0 {
			return findings
		}
	}
	return nil
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// familyOf names what a pod is a replica of, so that the replicas share a verdict.
func familyOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind == "Node" {
		return "Pod " + pod.Name
	}
	deployment, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"])
	if hashed && owner.Kind == "ReplicaSet" {
		return "Deployment " + deployment
	}
	return owner.Kind + " " + owner.Name
}

func (j Judge) ofScheduling(pod *corev1.Pod) []bundle.Finding {
	scheduled := podCondition(pod, corev1.PodScheduled)
	if scheduled.Reason != corev1.PodReasonUnschedulable {
		return nil
	}
	// The scheduler goes on to say what else it has tried.
	why, _, _ := strings.Cut(scheduled.Message, ". ")
	finding := bundle.Finding{
		Fault: Unschedulable, Severity: bundle.Critical,
		Summary:  j.title("No node can take "+familyOf(pod), why),
		NextStep: "Compare the pod's requests, selectors, tolerations and claims with what the scheduler lacks.",
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && strings.Contains(why, "PersistentVolumeClaim") {
			unbound := link(UnboundClaim, "PersistentVolumeClaim", pod.Namespace, claim.ClaimName)
			finding.Ties.Follows = append(finding.Ties.Follows, unbound)
		}
	}
	return []bundle.Finding{finding}
}

// LogFile is where a container's current or previous log lies in a bundle.
func LogFile(pod *corev1.Pod, container string, previous bool) string {
	if previous {
		container += ".previous"
	}
	return bundle.Path("logs", pod.Namespace, pod.Name, container+".log")
}

func (j Judge) ofContainers(pod *corev1.Pod) []bundle.Finding {
	var findings []bundle.Finding
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		finding, found := j.ofStart(pod, status)
		if !found {
			finding, found = j.ofEnd(pod, status)
		}
		if found {
			findings = append(findings, finding)
		}
	}
	return findings
}

var pullErrors = []string{
	"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable",
}

func (j Judge) ofStart(pod *corev1.Pod, status corev1.ContainerStatus) (bundle.Finding, bool) {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	if waiting.Reason == "CreateContainerConfigError" {
		return missingInput(pod, waiting.Message)
	}
	return bundle.Finding{
		Fault: PullError, Severity: bundle.Critical,
		Summary:  fmt.Sprintf("The image %s cannot be pulled.", status.Image),
		Evidence: []string{waiting.Reason + ": " + waiting.Message},
		NextStep: "Check the image's name and tag, the pod's imagePullSecrets, and the node's way to the registry.",
	}, slices.Contains(pullErrors, waiting.Reason)
}

// A container keeps its last termination for as long as it lives, so old ones do not count.
const (
	recentCrash = 10 * time.Minute
	recentOOM   = 24 * time.Hour
)

func (j Judge) ofEnd(pod *corev1.Pod, status corev1.ContainerStatus) (bundle.Finding, bool) {
	end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
	age := j.Now.Sub(end.FinishedAt.Time)
	container := fmt.Sprintf("Container %s of %s", status.Name, familyOf(pod))
	current, previous := LogFile(pod, status.Name, false), LogFile(pod, status.Name, true)
	finding := bundle.Finding{
		Severity: bundle.Critical, Files: []string{current, previous},
		Evidence: []string{fmt.Sprintf("It last ended with exit code %d (%s) at %s. Restarts: %d.",
			end.ExitCode, end.Reason, stamp(end.FinishedAt.Time), status.RestartCount)},
		Ties: bundle.Ties{At: end.FinishedAt.Time},
	}
	backsOff := status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
	switch {
	case end.Reason == "OOMKilled" && (age < recentOOM || !status.Ready):
		finding.Fault = OOMKill
		finding.Summary = container + " was killed for lack of memory."
		finding.Evidence = append(finding.Evidence, memoryLimit(pod, status.Name))
		finding.NextStep = "Raise the container's memory limit, or find in its last log what grew."
	case backsOff, status.RestartCount >= 2 && end.ExitCode != 0 && age < recentCrash:
		said := decisiveLine(j.Scrub(end.Message))
		finding.Fault = CrashLoop
		finding.Summary = titled(container+" keeps crashing", said)
		finding.NextStep = "Read the end of the container's log, and check its command, settings and liveness probe."
		finding.Ties.Cause = container
		if said == "" && status.State.Terminated != nil {
			finding.Ties.Logs = []string{current, previous}
		} else if said == "" {
			finding.Ties.Logs = []string{previous}
		}
	}
	return finding, finding.Fault != ""
}

func containerOf(pod *corev1.Pod, name string) corev1.Container {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == name {
			return container
		}
	}
	return corev1.Container{}
}

func memoryLimit(pod *corev1.Pod, name string) string {
	if limit, set := containerOf(pod, name).Resources.Limits[corev1.ResourceMemory]; set {
		return "Its memory limit is " + limit.String() + "."
	}
	return "It has no memory limit of its own."
}

// warmUp is how long a container may be unready beyond what its probe allows for.
const warmUp = 30 * time.Second

func (j Judge) ofProbes(pod *corev1.Pod) []bundle.Finding {
	var findings []bundle.Finding
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		probe := containerOf(pod, status.Name).ReadinessProbe
		starting := status.State.Running == nil || status.Started != nil && !*status.Started
		if probe == nil || status.Ready || starting || pod.DeletionTimestamp != nil {
			continue
		}
		since := latest(&status.State.Running.StartedAt, new(podCondition(pod, corev1.PodReady).LastTransitionTime))
		allowed := time.Duration(probe.InitialDelaySeconds+probe.PeriodSeconds*probe.FailureThreshold) * time.Second
		if j.Now.Sub(since) < allowed+warmUp {
			continue
		}
		said := j.lastEvent(func(e bundle.Moment) bool { return strings.HasPrefix(e.Message, "Readiness probe") })
		_, why, _ := strings.Cut(said.Message, ":")
		container := fmt.Sprintf("Container %s of %s", status.Name, familyOf(pod))
		findings = append(findings, bundle.Finding{
			Fault: FailingReadiness, Severity: bundle.Critical,
			Summary:  j.title(container+" fails its readiness probe", why),
			Evidence: []string{"It has been running but not ready since " + stamp(since) + "."},
			NextStep: "Compare the probe's port, path or command with what the container serves, and read its log.",
			Files:    []string{LogFile(pod, status.Name, false)},
			Ties: bundle.Ties{
				Cause: container, Follows: []bundle.Link{link(UnreadyNode, "Node", "", pod.Spec.NodeName)},
			},
		})
	}
	return findings
}

// latest ignores the times that are nil.
func latest(times ...*metav1.Time) (last time.Time) {
	for _, at := range times {
		if at != nil && at.After(last) {
			last = at.Time
		}
	}
	return last
}
