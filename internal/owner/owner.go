// Package owner marks what Davit creates for a run. Labels stand in for owner
// references, which cannot cross namespaces and would let foreground deletion
// remove what the deferPhase still needs.
package owner

import "k8s.io/apimachinery/pkg/types"

// The marks on every pod and Secret that Davit creates for a run.
const (
	UIDLabel       = "davit.dev/actionset-uid"
	NamespaceLabel = "davit.dev/actionset-namespace"
	// NameAnnotation is no label because a name may be longer than a label value.
	NameAnnotation = "davit.dev/actionset"
)

// Set identifies an ActionSet.
type Set struct {
	Namespace, Name string
	UID             types.UID
}

// Labels returns the labels by which the set's leftovers are found.
func (s Set) Labels() map[string]string {
	return map[string]string{UIDLabel: string(s.UID), NamespaceLabel: s.Namespace}
}

// Annotations returns the annotations that name the set for people.
func (s Set) Annotations() map[string]string {
	return map[string]string{NameAnnotation: s.Name}
}
