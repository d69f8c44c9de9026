package v1alpha1

// This file declares every label, annotation, finalizer and type under davit.dev/.
// All of them are a stored format.

// KeyPrefix starts each of the keys.
const KeyPrefix = "davit.dev/"

// What Davit puts on, or reads from, any ActionSet.
const (
	// CleanupFinalizer keeps a deleted set until its deferPhases have run and its leftovers are gone.
	CleanupFinalizer = "davit.dev/cleanup"
	// LaunchedAnnotation marks a set that has been launched, and holds the UID that it had then.
	// Unlike status, it survives in a copy.
	LaunchedAnnotation = "davit.dev/launched"
	// BackupAnnotation names the Backup that each action restores, drills, verifies, copies or deletes,
	// with commas between them. Without it, an action's artifacts say which Backup it means.
	BackupAnnotation = "davit.dev/backup"
	// RetryOfAnnotation names the set that another repeats.
	RetryOfAnnotation = "davit.dev/retry-of"
	// RecalledTargetsAnnotation holds a JSON list with one remembered target for each action.
	// The action sees it in place of its live target, which need not exist any more.
	RecalledTargetsAnnotation = "davit.dev/recalled-targets"
)

// The labels of Backups, and of the ActionSets that make and handle them. None of
// these has an owner reference, so deleting a Schedule deletes no backup's record.
const (
	// ScheduleLabel names the Schedule.
	ScheduleLabel = "davit.dev/schedule"
	// RoleLabel says what the set is for.
	RoleLabel = "davit.dev/role"
	// PinnedLabel, set to "true", keeps a backup whatever the retention.
	PinnedLabel = "davit.dev/pinned"
	// ImportedLabel marks a Backup that an import created. In the first format it marked a set.
	ImportedLabel = "davit.dev/imported"
)

// The values of RoleLabel.
const (
	RoleBackup = "backup"
	RoleDelete = "delete"
	RoleDrill  = "drill"
	RoleVerify = "verify"
	RoleCopy   = "copy"
	// RoleRestore is for the set that brings a whole application back.
	RoleRestore = "restore"
)

// What the first format noted on a backup's set. A Backup takes it over into its status.
const (
	// ProofAnnotation is the JSON of the latest drill's result.
	ProofAnnotation = "davit.dev/proof"
	// DeletionAnnotation is the number of the latest try to delete the data, or says that it is gone.
	DeletionAnnotation = "davit.dev/deletion"
	// RecordAnnotation is the path of the record in the store, once there may be one.
	RecordAnnotation = "davit.dev/record"
	// RecordedAnnotation is the revision of the record that the store has.
	RecordedAnnotation = "davit.dev/recorded"
	// RecordErrorAnnotation says why the store lacks the latest revision.
	RecordErrorAnnotation = "davit.dev/record-error"
)

// The marks on the pods and Secrets that Davit creates for a run.
const (
	// SetUIDLabel holds the UID of the run's set.
	SetUIDLabel = "davit.dev/actionset-uid"
	// SetNamespaceLabel holds the namespace of the run's set, and so says which operator cleans up.
	SetNamespaceLabel = "davit.dev/actionset-namespace"
	// SetNameAnnotation is no label because a name may be longer than a label's value.
	SetNameAnnotation = "davit.dev/actionset"
	// NodeCollectionLabel finds the pods of one step of node diagnostics, also after a restart.
	NodeCollectionLabel = "davit.dev/node-collection"
	// LaunchSecretType is the type of a Secret that holds a frozen launch.
	LaunchSecretType = "davit.dev/launch"
)

// The marks on users' objects. They outlive the set that wrote them.
const (
	// CreatedByAnnotation tells an object that a phase created from another of the same name.
	CreatedByAnnotation = "davit.dev/created-by"
	// ScaledFromAnnotation holds a workload's earlier count and the phase that changed it.
	ScaledFromAnnotation = "davit.dev/scaled-from"
	// StoppedByAnnotation holds the name of the action that set a workload's count to zero.
	StoppedByAnnotation = "davit.dev/stopped-by"
	// HeldAnnotation is on a workload or a job that a restore keeps from running. It holds the count to start with.
	HeldAnnotation = "davit.dev/held"
)

// What users put on a workload or a claim, to say how it is protected.
const (
	// BlueprintAnnotation names the Blueprint that backs it up.
	BlueprintAnnotation = "davit.dev/blueprint"
	// OptionsAnnotation holds that Blueprint's options, as a YAML map.
	OptionsAnnotation = "davit.dev/options"
	// SecretsAnnotation holds a YAML map from the Blueprint's keys to Secrets in the workload's namespace.
	SecretsAnnotation = "davit.dev/secrets"
	// ExemptAnnotation says why it needs no backup.
	ExemptAnnotation = "davit.dev/exempt"
)

// RestoreAnnotation has the same ID on a Schedule and on the set that restores its application.
// The Schedule takes no backup until such a set has completed.
const RestoreAnnotation = "davit.dev/restore"

// What is on the claim by which an operator serves a team's namespace.
const (
	// WantedByAnnotation holds the namespace of another operator that has enrolled the namespace too.
	WantedByAnnotation = "davit.dev/wanted-by"
	// ProblemAnnotation says why the operator starts nothing in the namespace.
	ProblemAnnotation = "davit.dev/problem"
	// KandoImageAnnotation and ToolsImageAnnotation hold those settings, for a team that cannot read them.
	KandoImageAnnotation = "davit.dev/kando-image"
	ToolsImageAnnotation = "davit.dev/tools-image"
)

// KitAnnotation is on the Profile in a recovery kit, and holds the version of the kit's format.
const KitAnnotation = "davit.dev/kit"
