package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// State is how far a set or a phase has come.
type State string

// The states. Complete and failed are final.
const (
	StatePending  State = "pending"
	StateRunning  State = "running"
	StateFailed   State = "failed"
	StateComplete State = "complete"
)

// Finished reports whether the state is final.
func (s State) Finished() bool { return s == StateComplete || s == StateFailed }

// The condition types of an ActionSet.
const (
	ConditionComplete = "Complete"
	ConditionFailed   = "Failed"
)

// ActionSetStatus records a run.
type ActionSetStatus struct {
	// One of pending, running, complete and failed. The last two appear only
	// after every deferPhase has ended and every artifact is rendered.
	State State `json:"state"`
	// One entry for each of spec.actions, in the same order.
	Actions []ActionStatus `json:"actions,omitempty"`
	// Why the set failed.
	Error Error `json:"error"`
	// The sum of the phases' progress.
	Progress ActionProgress `json:"progress"`
	// Complete and Failed.
	// +listType=atomic
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// When the set was launched.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When the set became complete or failed.
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// How much the commands have printed, which the set's LogPages hold. Absent if no log is kept.
	Log *LogStatus `json:"log,omitempty"`
	// What the operator needs to resume the run. Not for other programs to read.
	Run *RunRecord `json:"run,omitempty"`
}

// LogStatus says how far a set's log had come when its status was written.
type LogStatus struct {
	// The lines so far, also those that are not kept.
	Lines int64 `json:"lines,omitempty"`
	// Why the latest of them could not be stored.
	Error string `json:"error,omitempty"`
}

// Error describes a failure.
type Error struct {
	// Place, cause and fix of each failure, the first one first.
	Message string `json:"message"`
}

// ActionProgress sums up the progress of all phases but the deferPhases.
type ActionProgress struct {
	// The phase that started last; absent once the set has finished.
	RunningPhase string `json:"runningPhase,omitempty"`
	// The mean of the phases' progressPercent, rounded down.
	PercentCompleted string `json:"percentCompleted,omitempty"`
	Transfer         `json:",inline"`
	// When these numbers last changed.
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// Transfer counts the bytes moved to and from a store.
type Transfer struct {
	// Bytes downloaded so far.
	SizeDownloadedB int64 `json:"sizeDownloadedB,omitempty"`
	// Bytes uploaded so far.
	SizeUploadedB int64 `json:"sizeUploadedB,omitempty"`
	// Bytes to download in all, where known.
	EstimatedDownloadSizeB int64 `json:"estimatedDownloadSizeB,omitempty"`
	// Bytes to upload in all, where known.
	EstimatedUploadSizeB int64 `json:"estimatedUploadSizeB,omitempty"`
}

// ActionStatus records the run of one action.
type ActionStatus struct {
	// The action's name.
	Name string `json:"name"`
	// The action's id, if the spec gives one.
	ID string `json:"id,omitempty"`
	// The target.
	Object ObjectReference `json:"object"`
	// The Blueprint's name.
	Blueprint string `json:"blueprint"`
	// The phases, in order.
	Phases []Phase `json:"phases,omitempty"`
	// The Blueprint's outputArtifacts: templates until the action has succeeded,
	// then their values.
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
	// The deferPhase. Its state is empty when the action has none.
	DeferPhase Phase `json:"deferPhase"`
	// Why the action ended; absent until it has.
	Reason Reason `json:"reason,omitempty"`
	// The failure of the action itself, such as an artifact that does not render.
	Message string `json:"message,omitempty"`
	// What the action waits for; absent once its turn has come.
	Waiting *Waiting `json:"waiting,omitempty"`
	// What the operator needs to keep the action's turn. Not for other programs to read.
	Turn *TurnRecord `json:"turn,omitempty"`
	// For an action that may make a Backup, what that must know after the target or the Profile has changed.
	Origin *Origin `json:"origin,omitempty"`
	// Present once the list of Backups has taken in the action's result.
	Recorded *Recorded `json:"recorded,omitempty"`
}

// Waiting says why an action has not started.
type Waiting struct {
	// One of After, Locked and Queued.
	Reason Reason `json:"reason"`
	// The actions, or the lock and its holder, that it waits for.
	Message string `json:"message"`
}

// TurnRecord is the stored state of an action's turn.
type TurnRecord struct {
	// The locks that the action holds, or waits for.
	Locks []string `json:"locks,omitempty"`
	// When the action joined the queue; absent while it waits for other actions.
	// Those that wait for a lock get it in this order.
	Since *metav1.MicroTime `json:"since,omitempty"`
	// Whether the turn has come.
	Taken bool `json:"taken,omitempty"`
	// What the action read at its turn, as JSON, if it had to wait and that is
	// small and holds nothing private.
	Facts string `json:"facts,omitempty"`
	// The Secret that holds those facts otherwise.
	FactsSecret string `json:"factsSecret,omitempty"`
	// The workloads that the action has scaled to zero, and relies on to stay there.
	Stopped []StoppedWorkload `json:"stopped,omitempty"`
}

// StoppedWorkload is a workload as an action left it, with no replicas.
type StoppedWorkload struct {
	// StatefulSet, Deployment or DeploymentConfig, in lower case.
	Kind string `json:"kind"`
	// The workload's namespace.
	Namespace string `json:"namespace"`
	// The workload's name.
	Name string `json:"name"`
	// The workload's UID.
	UID types.UID `json:"uid"`
	// The field managers that had set its count. Another count removes them.
	Managers []string `json:"managers,omitempty"`
	// Its annotation davit.dev/scaled-from, which any other run changes as it scales.
	Mark string `json:"mark,omitempty"`
}

// Origin is where a backup came from and where it went.
type Origin struct {
	// The launch, exactly enough to order the backups of one second.
	Time metav1.MicroTime `json:"time,omitzero"`
	// The Profile's location at launch; absent without a Profile.
	Location *Location `json:"location,omitempty"`
	// The Profile had a key.
	Encrypts bool `json:"encrypts,omitempty"`
	// The Profile's lock.
	Lock string `json:"lock,omitempty"`
	// The target at launch, as JSON, without the places that may hold secrets.
	Target string `json:"target,omitempty"`
}

// Phase records the run of one phase.
type Phase struct {
	// The phase's name.
	Name string `json:"name"`
	// One of pending, running, complete and failed. A skipped phase is complete,
	// with the reason Skipped.
	State State `json:"state"`
	// The phase's outputs, once it has succeeded.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Output JSONMap `json:"output,omitempty"`
	// How far the phase has come.
	Progress PhaseProgress `json:"progress"`
	// Why the phase is in its state.
	Reason Reason `json:"reason,omitempty"`
	// Place, cause and fix of the latest failure.
	Message string `json:"message,omitempty"`
	// The latest attempt, counted from 1.
	Attempt int32 `json:"attempt,omitempty"`
	// The exit code of the command that failed.
	ExitCode *int32 `json:"exitCode,omitempty"`
	// The last lines that the failed command printed, with secrets masked.
	LastLines []string `json:"lastLines,omitempty"`
	// What its attempts stored and deleted, in that order of time.
	Receipts []Receipt `json:"receipts,omitempty"`
	// What did not go as usual, though it need not have failed the phase.
	Warnings []Warning `json:"warnings,omitempty"`
	// Where the bundle of the latest failed attempt lies, if diagnosticsOnFailure asked for one.
	Diagnostics string `json:"diagnostics,omitempty"`
	// When the first attempt started.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When the phase became complete or failed.
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// How long it took, with its retries. The two times keep only whole seconds.
	Milliseconds int64 `json:"milliseconds,omitempty"`
	// What the operator needs to rejoin the attempt or clean up after it.
	// Not for other programs to read.
	Run *AttemptRecord `json:"run,omitempty"`
}

// Warning is something about a phase that its owner should know.
type Warning struct {
	// The kind of warning.
	Reason Reason `json:"reason"`
	// What happened.
	Message string `json:"message"`
}

// PhaseProgress is how far one phase has come.
type PhaseProgress struct {
	// From "0" to "100".
	ProgressPercent string `json:"progressPercent,omitempty"`
	Transfer        `json:",inline"`
	// Seconds left, where known.
	EstimatedTimeSeconds int64 `json:"estimatedTimeSeconds,omitempty"`
	// When these numbers last changed.
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// RunRecord proves that Davit launched this very object.
type RunRecord struct {
	// The format of this record, the launch and the attempt records.
	Version int32 `json:"version"`
	// The set's UID at launch. A copy of the set has another, and never resumes.
	UID types.UID `json:"uid"`
	// Differs for every write, so that a writer notices another's.
	Revision string `json:"revision,omitempty"`
	// The frozen launch as JSON, when it is small and holds nothing private.
	Launch string `json:"launch,omitempty"`
	// The Secret that holds the frozen launch otherwise.
	LaunchSecret string `json:"launchSecret,omitempty"`
	// Cancelled, Deleted or TimedOut, once the run has been told to stop.
	Stop Reason `json:"stop,omitempty"`
	// The versions of what the run masks. If one differs after a restart, its commands' output is withheld.
	Masked *SecretVersions `json:"masked,omitempty"`
}

// SecretVersions says where a run's secret values came from, and nothing of the values.
type SecretVersions struct {
	// The resourceVersion of each Secret when the run first read it, by namespace/name.
	Secrets map[string]string `json:"secrets,omitempty"`
	// The resourceVersion of davit-config, if a proxy had a login.
	Proxy string `json:"proxy,omitempty"`
}

// AttemptStage is how far an attempt has come.
type AttemptStage string

// The stages of an attempt, in order.
const (
	// AttemptRunning may have side effects under way.
	AttemptRunning AttemptStage = "Running"
	// AttemptStopping has failed, and what it started may still run.
	AttemptStopping AttemptStage = "Stopping"
	// AttemptEnded has its result stored, and may have left things to remove.
	AttemptEnded AttemptStage = "Ended"
)

// AttemptRecord is the stored state of a phase's latest attempt.
type AttemptRecord struct {
	// One of Running, Stopping and Ended.
	Stage AttemptStage `json:"stage"`
	// When the stage began.
	Since metav1.MicroTime `json:"since"`
	// The function, which can stop and clean up the attempt even if the launch is lost.
	Func string `json:"func"`
	// The function's own state, as JSON.
	Checkpoint string `json:"checkpoint,omitempty"`
}
