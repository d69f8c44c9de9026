package phaseenv

import (
	"context"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Briefing is what an action is told of the backup whose artifacts it was given.
type Briefing struct {
	// Receipts are the backup's. A pull of one of their objects is checked against them.
	Receipts []v1alpha1.Receipt
	// Deletable is set when the action deletes a backup that has receipts of objects. It holds the
	// widest keys that have an object of that backup, and nothing of a kept one, at or below them.
	// kando deletes nothing else in that backup's bucket.
	Deletable []string
	// Fenced says that Deletable applies, even if it is empty. Without receipts, it applies to every bucket.
	Fenced bool
	// Plain says that the backup was made without a key, so that its objects need not be encrypted.
	Plain bool
	// Profile and Location are the backup's own, for an action that copies it to another store.
	Profile  *v1alpha1.ObjectReference
	Location *v1alpha1.Location
}

// OfObjects returns the Briefing without its snapshots, as kando takes it.
func (b Briefing) OfObjects() receipt.Briefing {
	told := receipt.Briefing{Fenced: b.Fenced, Deletable: b.Deletable}
	for _, r := range b.Receipts {
		if r.Snapshot == "" && !r.Deleted {
			told.Objects = append(told.Objects, receipt.Object{
				Bucket: r.Bucket, Key: r.Key, Size: r.Size, SHA256: r.SHA256, Version: r.Version, Stored: StoredOf(r),
			})
		}
	}
	return told
}

// StoredOf says how the object of a receipt lies in its store.
func StoredOf(r v1alpha1.Receipt) location.Stored {
	return location.Stored{Recipient: r.Recipient, StoredSize: r.StoredSize, VersionID: r.VersionID}
}

// Receipts keeps what an attempt has stored and deleted. It is safe for concurrent use, and does not block.
type Receipts interface {
	// Add records a receipt no later than the next checkpoint or the result. One that comes twice counts once.
	Add(v1alpha1.Receipt)
	// Lose says that a receipt is missing. The action then keeps none, and has a warning with the cause.
	Lose(cause string)
}

// ReceiptOf returns the API's form of what kando reports.
func ReceiptOf(object receipt.Object) v1alpha1.Receipt {
	return v1alpha1.Receipt{
		Endpoint: object.Endpoint, Bucket: object.Bucket, Key: object.Key,
		Size: object.Size, SHA256: object.SHA256, Version: object.Version,
		Recipient: object.Recipient, StoredSize: object.StoredSize, VersionID: object.VersionID,
		Created: object.Created, Deleted: object.Deleted,
	}
}

// MayDelete refuses a delete that would hit a kept backup.
func (e *Env) MayDelete(ctx context.Context, doomed v1alpha1.Receipt) error {
	if e.CheckDelete == nil {
		return nil
	}
	return e.CheckDelete(ctx, doomed)
}

// ForReceiptsOnly returns an Env for reading a stopped command's output once more. It logs and stores nothing else.
func (e *Env) ForReceiptsOnly() *Env {
	quiet := *e
	quiet.Recorder = discarding{}
	quiet.LogFields = func() map[string]string { return nil }
	quiet.Print = nil
	return &quiet
}

type discarding struct{}

func (discarding) Checkpoint(context.Context, []byte) error { return nil }
func (discarding) Progress(v1alpha1.Transfer)               {}
func (discarding) Warn(v1alpha1.Reason, string)             {}
