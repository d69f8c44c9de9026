package analysis

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// The kubelet tells of these faults only in words.
var (
	absentObject = regexp.MustCompile(`\b(secret|configmap)s? "([^"]+)" not found`)
	absentKey    = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) [^/\s]+/(\S+)`)
	absentItem   = regexp.MustCompile(`volume "([^"]+)".*references non-existent (secret|config) key: (\S+)`)
	volumeFault  = regexp.MustCompile(`(?s)for volume "([^"]+)" *:? *(.*)`)
)

// missingInput recognises a message about a Secret or a ConfigMap that a pod cannot start without.
func missingInput(pod *corev1.Pod, message string) (bundle.Finding, bool) {
	var kind, name, key string
	if match := absentObject.FindStringSubmatch(message); match != nil {
		kind, name = match[1], match[2]
	} else if match := absentKey.FindStringSubmatch(message); match != nil {
		kind, name, key = match[2], match[3], match[1]
	} else if match := absentItem.FindStringSubmatch(message); match != nil {
		kind, name, key = match[2], sourceOf(pod, match[1]), match[3]
	} else {
		return bundle.Finding{}, false
	}
	finding := bundle.Finding{Severity: bundle.Critical, Evidence: []string{message}}
	if strings.EqualFold(kind, "Secret") {
		finding.Fault, kind = MissingSecret, "Secret"
	} else {
		finding.Fault, kind = MissingConfigMap, "ConfigMap"
	}
	finding.Ties.Explains = []bundle.Link{link("", strings.ToLower(kind), pod.Namespace, name)}
	finding.Summary = fmt.Sprintf("The %s %s does not exist.", kind, name)
	finding.NextStep = fmt.Sprintf("Create it in namespace %s, or correct its name in the pod's spec.", pod.Namespace)
	if key != "" {
		finding.Summary = fmt.Sprintf("The %s %s has no key %q.", kind, name, key)
		finding.NextStep = "Add the key, or correct its name in the pod's spec."
	}
	return finding, true
}

// sourceOf names the Secret or the ConfigMap behind a volume.
func sourceOf(pod *corev1.Pod, name string) string {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.Name != name:
		case volume.Secret != nil:
			return volume.Secret.SecretName
		case volume.ConfigMap != nil:
			return volume.ConfigMap.Name
		}
	}
	return "of volume " + name
}

// ofMounts has a finding for each volume that keeps a pod from starting.
func (j Judge) ofMounts(pod *corev1.Pod) []bundle.Finding {
	if pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil || j.hasMounted(pod) {
		return nil
	}
	var findings []bundle.Finding
	seen := map[string]bool{}
	var vague bundle.Moment
	for _, event := range slices.Backward(j.Events) {
		match := volumeFault.FindStringSubmatch(event.Message)
		switch {
		case !isMountFailure(event):
		case match == nil:
			vague = cmp.Or(vague, event)
		case !seen[match[1]]:
			seen[match[1]] = true
			finding, found := missingInput(pod, event.Message)
			if !found {
				finding = j.failedMount(fmt.Sprintf("Volume %s of %s", match[1], familyOf(pod)), match[2])
			}
			findings = append(findings, finding)
		}
	}
	if len(findings) == 0 && vague.Reason != "" {
		return []bundle.Finding{j.failedMount("A volume of "+familyOf(pod), vague.Message)}
	}
	return findings
}

// hasMounted tells failures that are over, whose events stay for an hour.
func (j Judge) hasMounted(pod *corev1.Pod) bool {
	began := j.lastEvent(func(e bundle.Moment) bool { return e.Reason == "Pulling" || e.Reason == "Pulled" })
	return began.Reason != "" || podCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue
}

func isMountFailure(event bundle.Moment) bool {
	// A busy kubelet says this once or twice of a volume that is fine.
	if strings.Contains(event.Message, "failed to sync") && event.Count < 3 {
		return false
	}
	return slices.Contains([]string{"FailedMount", "FailedAttachVolume", "FailedMapVolume"}, event.Reason)
}

func (j Judge) failedMount(volume, why string) bundle.Finding {
	return bundle.Finding{
		Fault: FailedMount, Severity: bundle.Critical,
		Summary:  j.title(volume+" cannot be mounted", why),
		NextStep: "Check that the volume's source exists, that no other node holds it, and that its driver runs.",
		Ties:     bundle.Ties{Cause: volume},
	}
}
