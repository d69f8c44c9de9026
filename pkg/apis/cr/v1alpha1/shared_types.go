package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// ObjectReference names a Kubernetes object.
type ObjectReference struct {
	// The bare version, such as "v1".
	APIVersion string `json:"apiVersion"`
	// The API group; empty for the core group. A trailing "/" is ignored.
	Group string `json:"group"`
	// The plural name of the resource, such as "statefulsets".
	Resource string `json:"resource"`
	// The kind, compared without case.
	Kind string `json:"kind"`
	// The object's name.
	Name string `json:"name"`
	// The object's namespace; empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
}

// Artifact records where an action put something, for a later action to read.
type Artifact struct {
	// Free-form facts, such as a path in the object store.
	KeyValue map[string]string `json:"keyValue,omitempty"`
	// The JSON text that identifies a Kopia snapshot.
	KopiaSnapshot string `json:"kopiaSnapshot,omitempty"`
}

// JSONMap is a free-form JSON object. Its values are what decoding JSON gives:
// string, bool, int64, float64, nil, []any and map[string]any.
//
// +kubebuilder:object:generate=false
type JSONMap map[string]any

// DeepCopyInto copies m into out.
func (m JSONMap) DeepCopyInto(out *JSONMap) { *out = m.DeepCopy() }

// DeepCopy returns a copy that shares nothing with m.
func (m JSONMap) DeepCopy() JSONMap { return runtime.DeepCopyJSON(m) }

// Duration is a Go duration with a unit, such as "90s" or "1h30m". It is kept
// as text so that one mistyped value cannot make a list of objects unreadable.
type Duration string
