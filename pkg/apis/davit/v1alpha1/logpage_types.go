package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LogPage is a part of what the commands of one ActionSet printed, with secrets masked.
// The operator writes it, davit logs reads it, and it is deleted with its set.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Set",type=string,JSONPath=`.metadata.ownerReferences[0].name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type LogPage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The format of data.
	// +required
	Version int32 `json:"version"`
	// The lines and where they came from, as JSON in gzip.
	Data []byte `json:"data,omitempty"`
}

// LogPageList is a list of LogPages.
//
// +kubebuilder:object:root=true
type LogPageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LogPage `json:"items"`
}
