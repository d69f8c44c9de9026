// Package view holds what the commands show, as plain structs. Pure functions build them
// from API objects and the time, so that a terminal and a web page can say the same.
package view

import (
	"time"

	"github.com/dustin/go-humanize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Pair is a value and its name.
type Pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Age is the time since a moment, as kubectl writes it.
func Age(since, now time.Time) string { return duration.HumanDuration(max(0, now.Sub(since))) }

// Took is the time between two moments of a status, which has whole seconds.
// Without an end it is the time so far, and without a start it is empty.
func Took(start, end *metav1.Time, now time.Time) string {
	if start == nil {
		return ""
	}
	until := now
	if end != nil {
		until = end.Time
	}
	return max(0, until.Sub(start.Time)).Round(time.Second).String()
}

// Totals returns the bytes that a transfer has moved, and those that it expects to move.
func Totals(t v1alpha1.Transfer) (done, all int64) {
	return t.SizeUploadedB + t.SizeDownloadedB, t.EstimatedUploadSizeB + t.EstimatedDownloadSizeB
}

// Size writes a number of bytes.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

// Moved describes a transfer, and is empty if there is none.
func Moved(transfer v1alpha1.Transfer) string {
	done, all := Totals(transfer)
	switch {
	case all > done:
		return Size(done) + " of " + Size(all)
	case done > 0:
		return Size(done)
	}
	return ""
}

// ReasonOf says in a word why a set is in its state.
func ReasonOf(set *v1alpha1.ActionSet) v1alpha1.Reason {
	if set.Status == nil || len(set.Status.Conditions) == 0 {
		return ""
	}
	return v1alpha1.Reason(set.Status.Conditions[0].Reason)
}

// HeldBecause says why the operator does not launch a set, or is empty.
func HeldBecause(set *v1alpha1.ActionSet) string {
	if ReasonOf(set) != v1alpha1.ReasonHeld {
		return ""
	}
	return set.Status.Conditions[0].Message
}

// YesOrNo writes a truth.
func YesOrNo(holds bool) string {
	if holds {
		return "yes"
	}
	return "no"
}
