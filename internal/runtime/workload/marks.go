package workload

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// FieldManager is the name under which Davit sets a count.
const FieldManager = "davit"

// byPhase stands between the count and the phase in the annotation scaled-from.
const byPhase = " by phase "

// Scaler is the phase that sets a count.
type Scaler struct {
	Action  string
	PhaseID string
}

// SetReplicas changes the count in a workload that is about to be stored, and notes where it came from.
func (s Scaler) SetReplicas(live *unstructured.Unstructured, from, to int64) {
	annotations := live.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[davit.ScaledFromAnnotation] = fmt.Sprint(from) + byPhase + s.PhaseID
	delete(annotations, davit.StoppedByAnnotation)
	if to == 0 {
		annotations[davit.StoppedByAnnotation] = s.Action
	}
	live.SetAnnotations(annotations)
	setReplicas(live, to)
}

// FirstCount returns the count from before this phase, or an earlier run of its action, changed it.
// A retry, or a restore after a failed restore, would otherwise take its own zero for the original.
func (s Scaler) FirstCount(live *unstructured.Unstructured) int64 {
	retried := strings.HasSuffix(live.GetAnnotations()[davit.ScaledFromAnnotation], byPhase+s.PhaseID)
	repeated := isAsDavitStoppedIt(live) && live.GetAnnotations()[davit.StoppedByAnnotation] == s.Action
	if retried || repeated {
		return countBeforeScaling(live)
	}
	return Replicas(live)
}

// ShowFirstCount prepares a target for the templates of an action that scales it.
// They see FirstCount, and no note of a stop that somebody has undone since.
func ShowFirstCount(live *unstructured.Unstructured, action string) {
	stopper, noted := live.GetAnnotations()[davit.StoppedByAnnotation]
	switch {
	case !noted:
	case !isAsDavitStoppedIt(live):
		unstructured.RemoveNestedField(live.Object, "metadata", "annotations", davit.StoppedByAnnotation)
	case stopper == action:
		setReplicas(live, countBeforeScaling(live))
	}
}

func setReplicas(live *unstructured.Unstructured, replicas int64) {
	// The API server has made sure that spec is a map.
	_ = unstructured.SetNestedField(live.Object, replicas, "spec", "replicas")
}

func countBeforeScaling(live *unstructured.Unstructured) int64 {
	text, _, _ := strings.Cut(live.GetAnnotations()[davit.ScaledFromAnnotation], byPhase)
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return Replicas(live)
	}
	return count
}

func isAsDavitStoppedIt(live *unstructured.Unstructured) bool {
	return Replicas(live) == 0 && slices.Contains(managersOfCount(live), FieldManager)
}

// managersOfCount names who set spec.replicas. The API server takes the field from
// all of them when somebody gives it another value, also through the subresource scale.
func managersOfCount(live *unstructured.Unstructured) []string {
	var managers []string
	for _, entry := range live.GetManagedFields() {
		var fields struct {
			Spec struct {
				Replicas json.RawMessage `json:"f:replicas"`
			} `json:"f:spec"`
		}
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		if fields.Spec.Replicas != nil {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// UsualCount returns the count of a workload, or the one from which Davit has taken it to zero.
func UsualCount(annotations map[string]string, replicas int32) int32 {
	text := annotations[davit.HeldAnnotation]
	if text == "" && annotations[davit.StoppedByAnnotation] != "" {
		text, _, _ = strings.Cut(annotations[davit.ScaledFromAnnotation], byPhase)
	}
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || replicas != 0 {
		return replicas
	}
	return int32(count)
}
