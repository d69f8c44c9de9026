package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Schedule creates ActionSets on a timetable, removes the backups that have
// expired, and rehearses their restore.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name="Suspend",type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].reason`
// +kubebuilder:printcolumn:name="Backups",type=integer,JSONPath=`.status.backups`
// +kubebuilder:printcolumn:name="Last Success",type=date,JSONPath=`.status.lastSuccess.time`
// +kubebuilder:printcolumn:name="Last Proof",type=date,JSONPath=`.status.lastProvenRestore.time`
// +kubebuilder:printcolumn:name="Next Run",type=string,JSONPath=`.status.nextRunTime`
type Schedule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run, when, and what to keep.
	Spec ScheduleSpec `json:"spec"`
	// What has happened.
	Status ScheduleStatus `json:"status,omitzero"`
}

// ConcurrencyPolicy says what a slot does while an earlier set still runs.
type ConcurrencyPolicy string

// The policies, as on a CronJob.
const (
	ForbidConcurrent  ConcurrencyPolicy = "Forbid"
	AllowConcurrent   ConcurrencyPolicy = "Allow"
	ReplaceConcurrent ConcurrencyPolicy = "Replace"
)

// ScheduleSpec is what a Schedule asks for. The API server refuses the mistakes that a
// schema can tell, and the others show as the condition Ready.
type ScheduleSpec struct {
	// A cron line of five fields, or a word such as @daily.
	Schedule string `json:"schedule"`
	// The IANA zone of both cron lines and of the retention's days. Unset, it is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// Starts no more backups, drills or deletes.
	Suspend bool `json:"suspend,omitempty"`
	// Forbid (the default) waits for a running set, Replace cancels it and then
	// starts, and Allow starts beside it.
	// +kubebuilder:validation:Enum=Forbid;Allow;Replace;""
	ConcurrencyPolicy ConcurrencyPolicy `json:"concurrencyPolicy,omitempty"`
	// Drops a slot that could not start within this time. Unset, the latest missed
	// slot starts however late.
	// +kubebuilder:validation:Minimum=0
	StartingDeadlineSeconds *int64 `json:"startingDeadlineSeconds,omitempty"`
	// How long after a slot its backup must be complete, or the Schedule is late. Unset, it is 2h.
	LateAfter cr.Duration `json:"lateAfter,omitempty"`
	// The set that each slot makes.
	ActionSetTemplate ActionSetTemplate `json:"actionSetTemplate"`
	// Which backups to keep. Unset or empty, all are kept. After an edit, nothing is deleted for a day.
	Retention *Retention `json:"retention,omitempty"`
	// How many failed sets to keep, and as many failed drills. Unset, it is 3.
	// +kubebuilder:validation:Minimum=0
	FailedHistoryLimit *int32 `json:"failedHistoryLimit,omitempty"`
	// Rehearses the restore of the newest backup.
	Drill *Drill `json:"drill,omitempty"`
	// Another Profile, to whose store each backup is copied. Unset, there is no second copy.
	CopyTo *ProfileReference `json:"copyTo,omitempty"`
	// Takes over the imported backups of a Schedule of this name, which retention may then remove.
	// It adopts none if they come from more than one installation.
	AdoptImported bool `json:"adoptImported,omitempty"`
}

// ProfileReference names a Profile.
type ProfileReference struct {
	// Its name.
	// +required
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Its namespace. Unset, it is the Schedule's.
	Namespace string `json:"namespace,omitempty"`
}

// ActionSetTemplate describes an ActionSet.
type ActionSetTemplate struct {
	// Labels and annotations for the set.
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// The set's spec. Unset, its timeout is 12h here; 0s means no limit.
	// +kubebuilder:validation:XValidation:rule="has(self.actions) && size(self.actions) > 0",message="it has no actions; add the action that each slot runs"
	Spec cr.ActionSetSpec `json:"spec"`
}

// TemplateMetadata is the part of a set's metadata that a template gives.
type TemplateMetadata struct {
	// The set's labels.
	Labels map[string]string `json:"labels,omitempty"`
	// The set's annotations.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Retention keeps each backup that at least one rule keeps, as restic's forget
// does. In a count, -1 means all.
type Retention struct {
	// The newest backups.
	// +kubebuilder:validation:Minimum=-1
	KeepLast int32 `json:"keepLast,omitempty"`
	// The newest backup of each of this many hours that have one.
	// +kubebuilder:validation:Minimum=-1
	KeepHourly int32 `json:"keepHourly,omitempty"`
	// The same for days.
	// +kubebuilder:validation:Minimum=-1
	KeepDaily int32 `json:"keepDaily,omitempty"`
	// The same for weeks, which start on Monday.
	// +kubebuilder:validation:Minimum=-1
	KeepWeekly int32 `json:"keepWeekly,omitempty"`
	// The same for months.
	// +kubebuilder:validation:Minimum=-1
	KeepMonthly int32 `json:"keepMonthly,omitempty"`
	// The same for years.
	// +kubebuilder:validation:Minimum=-1
	KeepYearly int32 `json:"keepYearly,omitempty"`
	// All backups within this span before the newest, in years, months, days and
	// hours, such as 1y6m or 36h. 6m is six months.
	KeepWithin string `json:"keepWithin,omitempty"`
	// The Blueprint's action that removes a backup. Unset, it is "delete".
	DeleteAction string `json:"deleteAction,omitempty"`
}

// Drill runs the Blueprint's action "drill" with a backup's artifacts and Profile,
// and nothing else of that backup.
type Drill struct {
	// A cron line, as for the Schedule.
	Schedule string `json:"schedule"`
	// The drill's target, which must not be the backup's. Unset, it is the Schedule's namespace.
	Object *cr.ObjectReference `json:"object,omitempty"`
	// Becomes .Options in templates.
	Options map[string]string `json:"options,omitempty"`
	// Becomes .Secrets in templates.
	Secrets map[string]cr.ObjectReference `json:"secrets,omitempty"`
	// Becomes .ConfigMaps in templates.
	ConfigMaps map[string]cr.ObjectReference `json:"configMaps,omitempty"`
	// A strategic merge patch on the spec of created pods.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodOverride cr.JSONMap `json:"podOverride,omitempty"`
	// How long a drill may run. Unset, it is 12h; 0s means no limit.
	Timeout cr.Duration `json:"timeout,omitempty"`
}

// The condition types of a Schedule.
const (
	// ConditionReady is false while the spec, or the Blueprint that it names, has a mistake, or
	// the checks of a launch refuse its sets. It is unknown until those checks have been made.
	ConditionReady = "Ready"
	// ConditionOnTime is false from when a backup's slot waits or is skipped, until one starts with none skipped.
	ConditionOnTime = "OnTime"
	// ConditionDrillsOnTime is the same for drills.
	ConditionDrillsOnTime = "DrillsOnTime"
	// ConditionPruning is false while an expired backup is not being removed.
	ConditionPruning = "Pruning"
	// ConditionCatalogued is false while a backup's record cannot be written to its store.
	ConditionCatalogued = "Catalogued"
	// ConditionIntact is false while one of its backups is lost, or the daily check cannot be made.
	ConditionIntact = "Intact"
	// ConditionCopied is false while the copy of a backup has failed. It is absent without copyTo.
	ConditionCopied = "Copied"
	// ConditionCovered is false while the application has data that the Schedule does not back up.
	// It is absent unless the Schedule saves a namespace's objects.
	ConditionCovered = "Covered"
	// ConditionHealthy sums up whether the data is protected. Its reason is the gravest that applies.
	ConditionHealthy = "Healthy"
)

// ScheduleStatus is what a Schedule has done.
type ScheduleStatus struct {
	// Ready, OnTime, DrillsOnTime, Pruning, Catalogued, Intact, Copied, Covered and Healthy.
	// +listType=atomic
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The next slot; absent while suspended.
	NextRunTime *metav1.Time `json:"nextRunTime,omitempty"`
	// The latest slot that was run or dropped.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`
	// The first slot that no backup has followed, from which spec.lateAfter counts. Slots from before the
	// Schedule was created, resumed or given its cron line do not count.
	AwaitedSlot *metav1.Time `json:"awaitedSlot,omitempty"`
	// The next drill's slot.
	NextDrillTime *metav1.Time `json:"nextDrillTime,omitempty"`
	// The latest drill's slot that was run or dropped.
	LastDrillTime *metav1.Time `json:"lastDrillTime,omitempty"`
	// The number of its Backups that are available, without the second copies.
	Backups int32 `json:"backups"`
	// The number of its second copies that are available.
	Copies int32 `json:"copies,omitempty"`
	// The latest set that completed.
	LastSuccess *Outcome `json:"lastSuccess,omitempty"`
	// The latest set that failed.
	LastFailure *Outcome `json:"lastFailure,omitempty"`
	// The latest drill that passed, with the backup that it restored.
	LastProvenRestore *Outcome `json:"lastProvenRestore,omitempty"`
	// The latest drill that failed, with the backup that it tried.
	LastFailedDrill *Outcome `json:"lastFailedDrill,omitempty"`
	// What the checks of a launch last said of the template.
	LaunchCheck *LaunchCheck `json:"launchCheck,omitempty"`
	// The retention that the operator last saw.
	Retention *RetentionStatus `json:"retention,omitempty"`
	// The latest daily check that its backups exist.
	StoreCheck *StoreCheck `json:"storeCheck,omitempty"`
	// The latest look for data in the application that it does not back up.
	CoverageCheck *CoverageCheck `json:"coverageCheck,omitempty"`
	// The annotation davit.dev/restore, once that restore has completed.
	Restored string `json:"restored,omitempty"`
	// What is wrong now, and what has ended and is still to be told. Each topic has at most one.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=4
	Faults []Fault `json:"faults,omitempty"`
}

// CoverageCheck is the result of comparing an application with its Schedule.
type CoverageCheck struct {
	// When it first had this result.
	Time metav1.Time `json:"time"`
	// The workloads and claims with data that no Schedule of this namespace backs up.
	Uncovered []string `json:"uncovered,omitempty"`
	// Why the application could not be read. Empty if it could.
	Problem string `json:"problem,omitempty"`
}

// RetentionStatus lets the operator notice an edit of the retention.
type RetentionStatus struct {
	// A digest of the retention and the time zone.
	Policy string `json:"policy"`
	// Nothing is deleted before this time, so that a mistyped edit can be undone.
	HeldUntil *metav1.Time `json:"heldUntil,omitempty"`
}

// StoreCheck is the result of looking for a Schedule's backups in their store.
type StoreCheck struct {
	// When it was made.
	Time metav1.Time `json:"time"`
	// Why some backups could not be looked for. Empty if all were.
	Problem string `json:"problem,omitempty"`
}

// LaunchCheck is the result of checking a Schedule's next set without running it.
type LaunchCheck struct {
	// A digest of what was checked. The check is repeated when that changes.
	Inputs string `json:"inputs"`
	// When it was made.
	Time metav1.Time `json:"time"`
	// Why the set would fail. Empty if the check passed.
	Problem string `json:"problem,omitempty"`
}

// Outcome names a set, and when something ended.
type Outcome struct {
	// The name of the set, or of the Backup that a drill tried.
	ActionSet string `json:"actionSet"`
	// When it, or its drill, ended.
	Time metav1.Time `json:"time"`
	// Why it failed, with secrets masked. Only lastFailure has it.
	Cause string `json:"cause,omitempty"`
}

// ScheduleList is a list of Schedules.
//
// +kubebuilder:object:root=true
type ScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Schedule `json:"items"`
}
