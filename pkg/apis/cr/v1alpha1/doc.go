// Package v1alpha1 holds the types of the API group cr.kanister.io.
//
// The schemas have no required fields, enums or defaults, because objects that
// Kanister stored hold empty strings in unused fields and must stay valid.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=cr.kanister.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "cr.kanister.io", Version: "v1alpha1"}

// AddToScheme registers the kinds of this API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&ActionSet{}, &ActionSetList{},
		&Blueprint{}, &BlueprintList{},
		&Profile{}, &ProfileList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
