package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Backup is what one action stored, with all that its restore needs. The operator creates it.
// Deleting the object never deletes data.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.subject.target`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.spec.startTime`
// +kubebuilder:printcolumn:name="Size",type=integer,JSONPath=`.spec.size`
// +kubebuilder:printcolumn:name="Proof",type=string,JSONPath=`.status.proof.result`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Encryption",type=string,JSONPath=`.spec.encryption`
// +kubebuilder:printcolumn:name="Locked Until",type=string,priority=1,JSONPath=`.spec.lockedUntil`
// +kubebuilder:printcolumn:name="Copy Of",type=string,priority=1,JSONPath=`.spec.copyOf.backup`
// +kubebuilder:printcolumn:name="Schedule",type=string,priority=1,JSONPath=`.spec.origin.schedule`
// +kubebuilder:printcolumn:name="Custody",type=string,priority=1,JSONPath=`.status.custody.kind`
// +kubebuilder:printcolumn:name="Origin",type=string,priority=1,JSONPath=`.spec.origin.installation`
// +kubebuilder:printcolumn:name="Namespace",type=string,priority=1,JSONPath=`.metadata.namespace`
// +kubebuilder:printcolumn:name="Set",type=string,priority=1,JSONPath=`.spec.origin.set`
// +kubebuilder:printcolumn:name="Blueprint",type=string,priority=1,JSONPath=`.spec.subject.blueprint`
// +kubebuilder:printcolumn:name="Started",type=string,priority=1,JSONPath=`.spec.startTime`
// +kubebuilder:printcolumn:name="Pinned",type=string,priority=1,JSONPath=`.metadata.labels.davit\.dev/pinned`
// +kubebuilder:printcolumn:name="Loss",type=string,priority=1,JSONPath=`.status.loss.reason`
// +kubebuilder:printcolumn:name="Drilled",type=string,priority=1,JSONPath=`.status.proof.time`
// +kubebuilder:printcolumn:name="Seconds",type=integer,priority=1,JSONPath=`.status.proof.seconds`
// +kubebuilder:printcolumn:name="Claims",type=string,priority=1,JSONPath=`.spec.artifacts.volume.keyValue.claim`
type Backup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What was stored, where, and how. Only its inputs and its service account can be changed.
	// +required
	Spec BackupSpec `json:"spec"`
	// What has become of it.
	Status BackupStatus `json:"status,omitzero"`
}

// BackupSpec holds the facts of a backup.
//
// +kubebuilder:validation:XValidation:rule="self.subject == oldSelf.subject && self.origin == oldSelf.origin && self.startTime == oldSelf.startTime",message="only spec.inputs can be changed"
// +kubebuilder:validation:XValidation:rule="has(self.artifacts) == has(oldSelf.artifacts) && has(self.receipts) == has(oldSelf.receipts) && has(self.location) == has(oldSelf.location)",message="only spec.inputs can be changed"
// +kubebuilder:validation:XValidation:rule="has(self.encryption) == has(oldSelf.encryption) && has(self.lockedUntil) == has(oldSelf.lockedUntil) && has(self.copyOf) == has(oldSelf.copyOf)",message="only spec.inputs can be changed"
type BackupSpec struct {
	// What it is a backup of.
	// +required
	Subject Subject `json:"subject"`
	// Who made it.
	// +required
	Origin BackupOrigin `json:"origin"`
	// When its action began, which is the moment that its data stands for.
	// +required
	StartTime metav1.MicroTime `json:"startTime"`
	// When its action ended.
	EndTime metav1.Time `json:"endTime,omitzero"`
	// What its action was given. A restore and a delete inherit it. Secrets appear by name.
	Inputs cr.ActionSpec `json:"inputs"`
	// In a team's namespace, the service account that made it, with which the operator reaches its store.
	// Unset, it is davit. It can be changed.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// What its action gave. A restore, a drill and a delete get them.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only spec.inputs can be changed"
	Artifacts map[string]cr.Artifact `json:"artifacts,omitempty"`
	// Where its Profile pointed. Absent without a Profile.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only spec.inputs can be changed"
	Location *cr.Location `json:"location,omitempty"`
	// Each object and snapshot that it stored. Absent if another program than Davit's stored them.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only spec.inputs can be changed"
	Receipts []cr.Receipt `json:"receipts,omitempty"`
	// Its size in bytes. Absent if that is unknown.
	Size int64 `json:"size,omitempty"`
	// The target as it was, as JSON, for a delete that runs when the target is gone.
	RememberedTarget string `json:"rememberedTarget,omitempty"`
	// Its action failed. It cannot be restored, and is listed only until its receipts' data is removed.
	Failed bool `json:"failed,omitempty"`
	// Full if all of its data is encrypted. Unknown if its Profile had a key, but it has no receipts. Otherwise None.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only spec.inputs can be changed"
	Encryption EncryptionState `json:"encryption,omitempty"`
	// The store refuses to delete its objects and its record before this time. Absent without a lock.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only spec.inputs can be changed"
	LockedUntil *metav1.Time `json:"lockedUntil,omitempty"`
	// The Backup of which it is a second copy. Absent for an original.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="only spec.inputs can be changed"
	CopyOf *Original `json:"copyOf,omitempty"`
}

// EncryptionState says whether a backup's data is secret from whoever can read its store.
//
// +kubebuilder:validation:Enum=Full;Unknown;None
type EncryptionState string

// The states of encryption.
const (
	EncryptionFull    EncryptionState = "Full"
	EncryptionUnknown EncryptionState = "Unknown"
	EncryptionNone    EncryptionState = "None"
)

// Original is the backup that another is a copy of. It may be gone.
type Original struct {
	// The name of its Backup.
	Backup string `json:"backup"`
	// The set that made it.
	Set string `json:"set"`
}

// Subject says what was backed up. Retention counts each subject by itself.
type Subject struct {
	// The Blueprint.
	Blueprint string `json:"blueprint"`
	// The Blueprint's action.
	Action string `json:"action"`
	// The target, such as statefulset/shop/db.
	Target string `json:"target"`
	// The options that choose the data, without those that have their default.
	Options map[string]string `json:"options,omitempty"`
	// Sets apart second copies, and the backups that were counted by themselves before they became Backups.
	Series string `json:"series,omitempty"`
}

// BackupOrigin says who made a backup.
type BackupOrigin struct {
	// Tells one operator from another, also on another cluster. Absent if that is unknown.
	Installation string `json:"installation,omitempty"`
	// The namespace of its set.
	Namespace string `json:"namespace,omitempty"`
	// The Schedule. Absent for a backup that someone started; such a one is never pruned.
	Schedule string `json:"schedule,omitempty"`
	// The name of its set, which may be gone.
	Set string `json:"set"`
	// The UID of its set.
	SetUID types.UID `json:"setUID,omitempty"`
	// The place of its action in that set, from 0.
	Action int32 `json:"action,omitempty"`
}

// BackupState says whether a backup can be restored.
//
// +kubebuilder:validation:Enum=Available;Lost;Deleting;Deleted;Failed
type BackupState string

// The states of a Backup. It has none until the operator has looked at it.
const (
	// BackupAvailable can be restored.
	BackupAvailable BackupState = "Available"
	// BackupLost has data that is missing, damaged or overwritten.
	BackupLost BackupState = "Lost"
	// BackupDeleting has had a delete started, so its data may be partly gone.
	BackupDeleting BackupState = "Deleting"
	// BackupDeleted has no data any more. Its records go next.
	BackupDeleted BackupState = "Deleted"
	// BackupFailed is what a failed action left, until that is removed.
	BackupFailed BackupState = "Failed"
)

// BackupStatus is what has become of a backup.
type BackupStatus struct {
	// One of Available, Lost, Deleting, Deleted and Failed.
	State BackupState `json:"state,omitempty"`
	// Whether this operator may prune it.
	Custody Custody `json:"custody,omitzero"`
	// Why it is lost.
	Loss *Loss `json:"loss,omitempty"`
	// The latest try to delete its data.
	Deletion *Deletion `json:"deletion,omitempty"`
	// What drills have shown. Absent until one has tried it.
	Proof *Proof `json:"proof,omitempty"`
	// When davit backups verify last found it intact.
	Verified *Verification `json:"verified,omitempty"`
	// Its record in the catalogue.
	Record CatalogueRecord `json:"record,omitzero"`
}

// CustodyKind says how a Backup came to this operator.
//
// +kubebuilder:validation:Enum=Made;Adopted;Imported;Copied
type CustodyKind string

// Made and adopted Backups are the operator's own. The others are foreign, and never pruned.
const (
	CustodyMade     CustodyKind = "Made"
	CustodyAdopted  CustodyKind = "Adopted"
	CustodyImported CustodyKind = "Imported"
	CustodyCopied   CustodyKind = "Copied"
)

// Custody says whose a Backup is. It holds only for the object with that UID, so a copy never inherits it.
type Custody struct {
	// One of Made, Adopted, Imported and Copied.
	Kind CustodyKind `json:"kind,omitempty"`
	// The Backup's UID.
	UID types.UID `json:"uid,omitempty"`
}

// LossReason is a way to lose a backup.
//
// +kubebuilder:validation:Enum=Missing;Damaged;Overwritten
type LossReason string

// The ways to lose a backup.
const (
	LossMissing     LossReason = "Missing"
	LossDamaged     LossReason = "Damaged"
	LossOverwritten LossReason = "Overwritten"
)

// Loss says why a backup does not restore whole.
type Loss struct {
	// One of Missing, Damaged and Overwritten.
	Reason LossReason `json:"reason"`
	// Which object, and what is wrong with it.
	Message string `json:"message"`
	// When that was found.
	Time metav1.Time `json:"time"`
}

// Deletion is a try to delete a backup's data.
type Deletion struct {
	// The set that deletes it.
	Set string `json:"set,omitempty"`
	// Why the try failed. Absent while it runs.
	Error string `json:"error,omitempty"`
}

// ProofResult is how a drill ended.
//
// +kubebuilder:validation:Enum=Passed;Failed
type ProofResult string

// The results of a drill.
const (
	ProofPassed ProofResult = "Passed"
	ProofFailed ProofResult = "Failed"
)

// Proof is what drills have shown of a backup.
type Proof struct {
	// The latest drill's set.
	Drill string `json:"drill"`
	// Passed or Failed.
	Result ProofResult `json:"result"`
	// When it ended.
	Time metav1.Time `json:"time"`
	// How long it took.
	Seconds int64 `json:"seconds"`
	// When a drill last passed. It outlasts a later failure, which may be the drill's own.
	LastPassed *metav1.Time `json:"lastPassed,omitempty"`
}

// Verification is a check that found a backup intact.
type Verification struct {
	// When it ended.
	Time metav1.Time `json:"time"`
	// It read all the data. Otherwise it saw only that the data exists.
	Read bool `json:"read,omitempty"`
}

// CatalogueRecord says what the store has of a Backup.
type CatalogueRecord struct {
	// Where the record is, below the Profile's prefix.
	Path string `json:"path,omitempty"`
	// A digest of what was last written there.
	Revision string `json:"revision,omitempty"`
	// The public key to which it is encrypted. Absent if it is not.
	Recipient string `json:"recipient,omitempty"`
	// Why the store could not be brought up to date. It is tried again.
	Error string `json:"error,omitempty"`
}

// BackupList is a list of Backups.
//
// +kubebuilder:object:root=true
type BackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Backup `json:"items"`
}
