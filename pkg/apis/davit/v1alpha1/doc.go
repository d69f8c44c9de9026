// Package v1alpha1 holds the types of the API group davit.dev.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=davit.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "davit.dev", Version: "v1alpha1"}

// AddToScheme registers the kinds of this API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Schedule{}, &ScheduleList{}, &Backup{}, &BackupList{}, &LogPage{}, &LogPageList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
