package engine

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Every write of a set carries its receipts, so they are limited.
const (
	// maxReceipts is for one action.
	maxReceipts = 1000
	// maxReceiptBytes is for all actions of a set.
	maxReceiptBytes = 512 << 10
)

// Add implements phaseenv.Receipts.
func (r recorder) Add(added v1alpha1.Receipt) {
	source, reveals := r.phase.run.masker.Reveals(added.Bucket + "/" + added.Key)
	if reveals {
		r.Lose("an object's key holds " + source)
		return
	}
	var excess string
	r.phase.run.record.change(func(status *v1alpha1.ActionSetStatus) {
		action, own := &status.Actions[r.phase.action.index], r.phase.statusIn(status)
		isOver := own.Attempt != r.attempt || own.Run == nil || own.Run.Stage == v1alpha1.AttemptEnded
		if isOver || hasLostReceipts(action) {
			return
		}
		added.Failed = own.Run.Stage == v1alpha1.AttemptStopping
		added.Time = metav1.NowMicro()
		own.Receipts = withReceipt(own.Receipts, added)
		excess = checkReceiptLimits(status, action)
	})
	if excess != "" {
		r.Lose(excess)
	}
}

// Lose implements phaseenv.Receipts. A part of the receipts would pass for the whole backup, so none is kept.
func (r recorder) Lose(cause string) {
	warning := v1alpha1.Warning{
		Reason:  v1alpha1.ReasonNoReceipts,
		Message: truncate(r.phase.run.masker.Mask("the action keeps no receipts, since "+cause), maxLineBytes),
	}
	known := false
	r.phase.run.record.change(func(status *v1alpha1.ActionSetStatus) {
		action, own := &status.Actions[r.phase.action.index], r.phase.statusIn(status)
		known = hasLostReceipts(action)
		if known {
			return
		}
		for _, phase := range action.AllPhases() {
			phase.Receipts = nil
		}
		own.Warnings = append(own.Warnings, warning)
	})
	if !known {
		r.phase.emit(PhaseWarned, warning.Reason, warning.Message)
	}
}

func hasLostReceipts(action *v1alpha1.ActionStatus) bool {
	isLoss := func(warning v1alpha1.Warning) bool { return warning.Reason == v1alpha1.ReasonNoReceipts }
	for _, phase := range action.AllPhases() {
		if slices.ContainsFunc(phase.Warnings, isLoss) {
			return true
		}
	}
	return false
}

// withReceipt adds a receipt, unless it is known. Output is read again after a restart and after a
// stop, and kando reports a push before and after it has learnt the version.
func withReceipt(known []v1alpha1.Receipt, added v1alpha1.Receipt) []v1alpha1.Receipt {
	undone := false
	for i, earlier := range slices.Backward(known) {
		switch {
		case !isSameEvent(earlier, added):
			undone = undone || undoes(earlier, added) || undoes(added, earlier)
		case undone:
			// Either it has happened again, or what undid it will be read again too. Both end in the right order.
			return append(slices.Delete(known, i, i+1), added)
		default:
			if added.Version != "" {
				known[i].Version = added.Version
			}
			return known
		}
	}
	return append(known, added)
}

func isSameEvent(x, y v1alpha1.Receipt) bool {
	if x.Key != y.Key {
		return false
	}
	x.Time, x.Version = y.Time, y.Version
	return reflect.DeepEqual(x, y)
}

// undoes reports whether it matters that x comes after y.
func undoes(x, y v1alpha1.Receipt) bool {
	if x.Bucket != y.Bucket || (x.Deleted && y.Deleted) {
		return false
	}
	if x.Deleted {
		return receipt.IsAtOrBelow(y.ObjectKey(), x.ObjectKey())
	}
	return x.Key == y.Key && x.Snapshot == y.Snapshot
}

// checkReceiptLimits says which limit is passed, or returns "".
func checkReceiptLimits(status *v1alpha1.ActionSetStatus, action *v1alpha1.ActionStatus) string {
	// fixedBytes is about what the names of the fields, the checksum and the time take.
	const fixedBytes = 220
	count, size := 0, 0
	for _, phase := range action.AllPhases() {
		count += len(phase.Receipts)
	}
	for phase := range status.AllPhases() {
		for i := range phase.Receipts {
			r := &phase.Receipts[i]
			size += fixedBytes + len(r.Endpoint) + len(r.Bucket) + len(r.Key) + len(r.Version)
			size += len(r.Recipient) + len(r.VersionID)
		}
	}
	switch {
	case count > maxReceipts:
		return fmt.Sprintf("it has more than %d; store an archive in place of many objects", maxReceipts)
	case size > maxReceiptBytes:
		return fmt.Sprintf("those of the set take more than %d KiB; divide its actions among several sets",
			maxReceiptBytes>>10)
	}
	return ""
}

// markFailed marks the receipts of an attempt that has failed. Those of earlier attempts are marked already.
func markFailed(own *v1alpha1.Phase) {
	for i := range own.Receipts {
		own.Receipts[i].Failed = true
	}
}
