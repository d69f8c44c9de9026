package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ActionSet asks for actions to be run once, and records what happened.
//
// Its status is not a subresource, so a finished set that is applied to another
// cluster keeps it and does not run again.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Progress",type=string,JSONPath=`.status.progress.percentCompleted`
// +kubebuilder:printcolumn:name="SizeDownloadedB",type=integer,JSONPath=`.status.progress.sizeDownloadedB`
// +kubebuilder:printcolumn:name="SizeUploadedB",type=integer,JSONPath=`.status.progress.sizeUploadedB`
// +kubebuilder:printcolumn:name="EstimatedDownloadSizeB",type=integer,JSONPath=`.status.progress.estimatedDownloadSizeB`
// +kubebuilder:printcolumn:name="EstimatedUploadSizeB",type=integer,JSONPath=`.status.progress.estimatedUploadSizeB`
// +kubebuilder:printcolumn:name="Running Phase",type=string,JSONPath=`.status.progress.runningPhase`
// +kubebuilder:printcolumn:name="Last Transition Time",type=string,format=date-time,JSONPath=`.status.progress.lastTransitionTime`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
type ActionSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	Spec *ActionSetSpec `json:"spec,omitempty"`
	// What happened. The operator writes it.
	Status *ActionSetStatus `json:"status,omitempty"`
}

// ActionSetSpec lists the actions to run. Only cancel, serviceAccountName and
// ttlSecondsAfterFinished are read again after the launch.
type ActionSetSpec struct {
	// The actions. They run side by side, unless after or a lock orders them.
	Actions []ActionSpec `json:"actions,omitempty"`
	// In a team's namespace, the service account there whose rights the run has. Unset, it is davit.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Lets the other actions run when the launch finds a fault in one. The set still fails.
	// Unset, none runs then. A Schedule's sets always have it.
	Independent bool `json:"independent,omitempty"`
	// How long the set may run, from its launch, before its phases are stopped.
	// The deferPhases still run. Unset, there is no limit.
	Timeout Duration `json:"timeout,omitempty"`
	// Stops the running phases, runs the deferPhases and fails the set.
	Cancel bool `json:"cancel,omitempty"`
	// Deletes the set this long after it has finished. Unset, the operator's
	// default applies, which never deletes a set that holds artifacts.
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`
}

// ActionSpec asks for one action of a Blueprint on one target.
type ActionSpec struct {
	// The action's key in the Blueprint.
	Name string `json:"name"`
	// Tells the action apart from the others of its set, which may not share it.
	// Unset, the action is known by its name.
	ID string `json:"id,omitempty"`
	// The actions that must succeed before this one starts, each by its id. A name
	// stands for every action that has it and has no id. Unset, it waits for none.
	After []string `json:"after,omitempty"`
	// The target. Kinds other than StatefulSet, Deployment, DeploymentConfig, PVC
	// and Namespace need apiVersion and resource.
	Object ObjectReference `json:"object"`
	// The Blueprint, in the ActionSet's namespace.
	Blueprint string `json:"blueprint,omitempty"`
	// Becomes .ArtifactsIn in templates.
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
	// Becomes .ConfigMaps in templates. Each needs name and namespace.
	ConfigMaps map[string]ObjectReference `json:"configMaps,omitempty"`
	// Becomes .Secrets in templates. Each needs name and namespace.
	Secrets map[string]ObjectReference `json:"secrets,omitempty"`
	// Becomes .Profile in templates. Needs name and namespace.
	Profile *ObjectReference `json:"profile,omitempty"`
	// A strategic merge patch on the spec of created pods. It wins over a phase's.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodOverride JSONMap `json:"podOverride,omitempty"`
	// Becomes .Options in templates.
	Options map[string]string `json:"options,omitempty"`
	// Empty or a semantic version. Every function has one version, v0.0.0.
	PreferredVersion string `json:"preferredVersion"`
	// Labels for created pods. A phase's win over these.
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// Annotations for created pods. A phase's win over these.
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`
	// Asks for a bundle of diagnostics whenever an attempt of a phase fails. It never
	// changes the set's result. Unset, none is collected.
	DiagnosticsOnFailure *FailureDiagnostics `json:"diagnosticsOnFailure,omitempty"`
}

// FailureDiagnostics says how to collect the bundle of a failed attempt.
type FailureDiagnostics struct {
	// Where the bundle goes. Unset, the action's profile. Needs name and namespace.
	Profile *ObjectReference `json:"profile,omitempty"`
	// How long cleanup may wait for the bundle, up to 10m. Unset, 30s.
	Timeout Duration `json:"timeout,omitempty"`
	// Regular expressions for more text to mask.
	Redact []string `json:"redact,omitempty"`
}

// ActionSetList is a list of ActionSets.
//
// +kubebuilder:object:root=true
type ActionSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ActionSet `json:"items"`
}
