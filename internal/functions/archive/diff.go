package archive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// mostDiffLines bounds the diff of one object.
const mostDiffLines = 100

// diff returns the lines that a restore changes in a live object. It changes neither.
func diff(k kind, live, saved *unstructured.Unstructured) string {
	live, saved = live.DeepCopy(), saved.DeepCopy()
	for _, object := range []*unstructured.Unstructured{live, saved} {
		remove(object.Object, []string{"metadata"}, "namespace", "managedFields", "ownerReferences")
		remove(object.Object, []string{"metadata", "annotations"}, corev1.LastAppliedConfigAnnotation)
	}
	if k.is(secrets) {
		hideValues(part(live.Object, "data"), part(saved.Object, "data"))
		// Other tools than kubectl copy the data into annotations too.
		hideValues(part(live.Object, "metadata", "annotations"), part(saved.Object, "metadata", "annotations"))
	}
	// Both came from JSON, so they encode.
	before, _ := yaml.Marshal(live.Object)
	after, _ := yaml.Marshal(saved.Object)
	lines := slices.Collect(strings.Lines(udiff.Unified("live", "backup", string(before), string(after))))
	if more := len(lines) - mostDiffLines; more > 0 {
		lines = append(lines[:mostDiffLines], fmt.Sprintf("... and %d more lines\n", more))
	}
	return strings.Join(lines, "")
}

// hideValues leaves of two maps only their keys, and which values differ.
func hideValues(live, saved fields) {
	for key, value := range saved {
		saved[key] = "***"
		if other, isLive := live[key]; isLive && other != value {
			saved[key] = "*** (another value)"
		}
	}
	for key := range live {
		live[key] = "***"
	}
}
