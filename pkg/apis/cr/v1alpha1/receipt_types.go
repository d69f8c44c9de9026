package v1alpha1

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Receipt says that a phase stored or deleted one object, or one restic snapshot.
type Receipt struct {
	// The store's URL. Absent for a cloud's own, and for a local folder.
	Endpoint string `json:"endpoint,omitempty"`
	// The bucket, the container or the local folder.
	Bucket string `json:"bucket"`
	// The object's whole key, with the Profile's prefix. For a snapshot, the folder of its repository.
	Key string `json:"key"`
	// The whole ID of a restic snapshot. Absent for an object.
	Snapshot string `json:"snapshot,omitempty"`
	// The size of an object before any encryption, or the size of a snapshot's files.
	Size int64 `json:"size,omitempty"`
	// The checksum of an object before any encryption, in hex.
	SHA256 string `json:"sha256,omitempty"`
	// What the store calls this content of the key, such as its ETag. Absent if it did not say.
	Version string `json:"version,omitempty"`
	// The public key of the Profile to which the object is encrypted. Absent if it is not.
	Recipient string `json:"recipient,omitempty"`
	// The size of an encrypted object in the store.
	StoredSize int64 `json:"storedSize,omitempty"`
	// The ID of the version that the store has locked. Absent without a lock.
	VersionID string `json:"versionID,omitempty"`
	// The snapshot of which this one is a copy.
	CopyOf string `json:"copyOf,omitempty"`
	// The key was free before. Only such an object is removed when its run fails.
	Created bool `json:"created,omitempty"`
	// The phase deleted the snapshot, or the key and all below it.
	Deleted bool `json:"deleted,omitempty"`
	// The attempt that stored it went on to fail.
	Failed bool `json:"failed,omitempty"`
	// When the operator learnt of it.
	Time metav1.MicroTime `json:"time,omitzero"`
	// Where the password of a snapshot's repository is. Absent for the default password.
	Password *PasswordSource `json:"password,omitempty"`
}

// PasswordSource leads to a repository's password, and never holds it.
type PasswordSource struct {
	// The Secret that held it. Absent if it came from somewhere else, such as the Blueprint.
	Secret *ObjectReference `json:"secret,omitempty"`
	// The key in that Secret.
	Key string `json:"key,omitempty"`
	// It derives from the Profile's key.
	Profile bool `json:"profile,omitempty"`
}

// ObjectKey is the key of the object that exists for as long as what was stored does.
func (r Receipt) ObjectKey() string {
	if r.Snapshot != "" {
		return path.Join(r.Key, "snapshots", r.Snapshot)
	}
	return r.Key
}

// Recorded says that the list of Backups has taken in an action's result.
type Recorded struct {
	// The Backup that the action made, drilled, verified or deleted. Absent if there is none.
	Backup string `json:"backup,omitempty"`
}
