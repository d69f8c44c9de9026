package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Health is the reason of a Schedule's condition Healthy.
type Health string

// The reasons, the gravest first.
const (
	// HealthBackupLost says that a listed backup is missing or damaged.
	HealthBackupLost Health = "BackupLost"
	// HealthBackupFailed says that no backup has completed since one failed.
	HealthBackupFailed Health = "BackupFailed"
	// HealthBackupLate says that a slot is older than spec.lateAfter, and no backup has completed since.
	HealthBackupLate Health = "BackupLate"
	// HealthDrillFailed says that the latest drill failed.
	HealthDrillFailed Health = "DrillFailed"
	// HealthCopyFailed says that the second copy of a backup has failed.
	HealthCopyFailed Health = "CopyFailed"
	// HealthNotReady says that the condition Ready is false.
	HealthNotReady Health = "NotReady"
	// HealthSuspended says that no backups are taken.
	HealthSuspended Health = "Suspended"
	// HealthNoBackup says that none of its sets has completed yet.
	HealthNoBackup Health = "NoBackup"
	// HealthNotCovered says that the condition Covered is false.
	HealthNotCovered Health = "NotCovered"
	// HealthProtected is the only reason with which the condition is true.
	HealthProtected Health = "Protected"
)

// Fault is something that the Schedule's owner is told of once, and once more when it has ended.
type Fault struct {
	// One of BackupLost, BackupFailed, BackupLate, DrillFailed and CopyFailed.
	// +kubebuilder:validation:Enum=BackupLost;BackupFailed;BackupLate;DrillFailed;CopyFailed
	Reason Health `json:"reason"`
	// The cause, with secrets masked.
	// +kubebuilder:validation:MaxLength=4000
	Message string `json:"message"`
	// The set that failed, or the Backup that is lost.
	// +kubebuilder:validation:MaxLength=253
	Object string `json:"object,omitempty"`
	// When it was found.
	Since metav1.Time `json:"since"`
	// When all was well again. Absent while it lasts.
	Ended *metav1.Time `json:"ended,omitempty"`
	// The receiver of notifications has taken its message.
	Told bool `json:"told,omitempty"`
}
