package v1alpha1

// Reason is one word for why a phase or a set is in its state.
type Reason string

// Reasons that are no failure.
const (
	ReasonHeld      Reason = "Held"
	ReasonAfter     Reason = "After"
	ReasonLocked    Reason = "Locked"
	ReasonQueued    Reason = "Queued"
	ReasonRunning   Reason = "Running"
	ReasonRetrying  Reason = "Retrying"
	ReasonSucceeded Reason = "Succeeded"
	ReasonSkipped   Reason = "Skipped"
)

// Reasons for which input is refused.
const (
	ReasonInvalidActionSet Reason = "InvalidActionSet"
	ReasonInvalidBlueprint Reason = "InvalidBlueprint"
	ReasonInvalidProfile   Reason = "InvalidProfile"
	ReasonInvalidArgument  Reason = "InvalidArgument"
	ReasonTemplateFailed   Reason = "TemplateFailed"
	ReasonNotFound         Reason = "NotFound"
	ReasonForbidden        Reason = "Forbidden"
)

// Reasons for which a command or its pod fails.
const (
	ReasonCommandFailed      Reason = "CommandFailed"
	ReasonExecutableNotFound Reason = "ExecutableNotFound"
	ReasonInvalidImageName   Reason = "InvalidImageName"
	ReasonImagePullFailed    Reason = "ImagePullFailed"
	ReasonPodStartFailed     Reason = "PodStartFailed"
	ReasonOOMKilled          Reason = "OOMKilled"
	ReasonEvicted            Reason = "Evicted"
	ReasonInvalidOutput      Reason = "InvalidOutput"
	ReasonOutputTooLarge     Reason = "OutputTooLarge"
	ReasonSecretInOutput     Reason = "SecretInOutput"
	ReasonOutputLost         Reason = "OutputLost"
)

// Reasons for which a restic function fails.
const (
	ReasonWrongPassword         Reason = "WrongPassword"
	ReasonRepositoryLocked      Reason = "RepositoryLocked"
	ReasonRepositoryUnavailable Reason = "RepositoryUnavailable"
	// ReasonClaimInUse is a warning where the claim may be shared.
	ReasonClaimInUse Reason = "ClaimInUse"
)

// Reasons that concern a listed backup.
const (
	// ReasonBackupProtected refuses a delete that would hit a pinned or a kept backup.
	ReasonBackupProtected Reason = "BackupProtected"
	// ReasonBackupMissing says that the store lacks a part of a backup.
	ReasonBackupMissing Reason = "BackupMissing"
	// ReasonBackupDamaged says that a part of a backup does not match its receipt.
	ReasonBackupDamaged Reason = "BackupDamaged"
	// ReasonWrongKey says that the Profile lacks the key to which a backup is encrypted.
	ReasonWrongKey Reason = "WrongKey"
)

// Reasons for which a run ends early.
const (
	ReasonTimedOut  Reason = "TimedOut"
	ReasonCancelled Reason = "Cancelled"
	ReasonDeleted   Reason = "Deleted"
	// ReasonInterrupted means that nobody can tell whether the work was done.
	ReasonInterrupted Reason = "Interrupted"
	// ReasonDependencyFailed means that an action named in after did not succeed.
	ReasonDependencyFailed Reason = "DependencyFailed"
	// ReasonWorkloadScaled means that something else started a workload that the action had stopped.
	ReasonWorkloadScaled Reason = "WorkloadScaled"
	// ReasonPanic is a defect in Davit.
	ReasonPanic Reason = "Panic"
	// ReasonError is any failure without a reason of its own.
	ReasonError Reason = "Error"
)

// Reasons of warnings.
const (
	// ReasonUnsupervised means that a command ran by plain exec, so it could be
	// neither rejoined nor stopped.
	ReasonUnsupervised Reason = "Unsupervised"
	// ReasonOutputGap means that some of a command's output may not have been read.
	ReasonOutputGap Reason = "OutputGap"
	// ReasonOutputWithheld means that what a command printed is not shown, since it could not be masked.
	ReasonOutputWithheld Reason = "OutputWithheld"
	// ReasonStopUnconfirmed means that a command was not seen to end.
	ReasonStopUnconfirmed Reason = "StopUnconfirmed"
	// ReasonConstantPassword means that a restic repository has a password that everyone knows.
	ReasonConstantPassword Reason = "ConstantPassword"
	// ReasonPasswordChanged means that a restic repository has got the Profile's password for the public one.
	ReasonPasswordChanged Reason = "PasswordChanged"
	// ReasonRewrittenPassword means that a restic repository has what Kanister's shell made of its password.
	ReasonRewrittenPassword Reason = "RewrittenPassword"
	// ReasonNoReceipts means that an action keeps no receipts, since it could not keep all.
	ReasonNoReceipts Reason = "NoReceipts"
	// ReasonOwnerChanged means that a restore by another user than root could not give files their owners.
	ReasonOwnerChanged Reason = "OwnerChanged"
	// ReasonObjectsLeftOut means that a restore of objects has not made all of them as they were saved.
	ReasonObjectsLeftOut Reason = "ObjectsLeftOut"
	// ReasonLeftBehind means that something could not be removed.
	ReasonLeftBehind Reason = "LeftBehind"
	// ReasonDiagnosticsIncomplete means that a bundle lacks a part, or was not sealed.
	ReasonDiagnosticsIncomplete Reason = "DiagnosticsIncomplete"
)
