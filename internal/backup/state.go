package backup

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// This file holds every change of a Backup's state. Each may be repeated.

// rest gives a Backup the state that it has while no delete is under way.
func rest(b *davit.Backup) {
	switch {
	case b.Spec.Failed:
		b.Status.State = davit.BackupFailed
	case b.Status.Loss != nil:
		b.Status.State = davit.BackupLost
	default:
		b.Status.State = davit.BackupAvailable
	}
}

// IsGoing reports whether a delete has been started, so that the data may be partly gone.
func IsGoing(b *davit.Backup) bool {
	return b.Status.State == davit.BackupDeleting || b.Status.State == davit.BackupDeleted
}

// Admit gives a new Backup its first state.
func Admit(b *davit.Backup) {
	if b.Status.State == "" {
		rest(b)
	}
}

// Lose notes a loss. A missing object may come back, so any other loss stands over that.
func Lose(b *davit.Backup, loss davit.Loss, now time.Time) {
	earlier := b.Status.Loss
	if earlier != nil && (earlier.Reason != davit.LossMissing || loss.Reason == davit.LossMissing) {
		return
	}
	loss.Time = metav1.NewTime(now)
	b.Status.Loss = &loss
	if !IsGoing(b) {
		rest(b)
	}
}

// FoundIntact notes that a check found no loss. Only one that read the data undoes a loss
// that the store's listing cannot show.
func FoundIntact(b *davit.Backup, read bool) {
	if b.Status.Loss != nil && (read || b.Status.Loss.Reason == davit.LossMissing) {
		b.Status.Loss = nil
	}
	if !IsGoing(b) {
		rest(b)
	}
}

// BeginDeletion notes that a set is about to delete the data.
func BeginDeletion(b *davit.Backup, set string) {
	if b.Status.State != davit.BackupDeleted {
		b.Status.State = davit.BackupDeleting
		b.Status.Deletion = &davit.Deletion{Set: set}
	}
}

// Forget lets a Backup go with no delete action. Of its data, only what failed attempts left is removed.
func Forget(b *davit.Backup) {
	b.Status.State = davit.BackupDeleted
	b.Status.Deletion = nil
}

// UndoDeletion is for a backup of which a delete turns out to have removed nothing.
func UndoDeletion(b *davit.Backup) {
	if b.Status.Deletion != nil && b.Status.Deletion.Error == "" {
		b.Status.Deletion.Error = "the action succeeded, but all of the backup's objects are still in the store"
	}
	rest(b)
}

// Outcome is how an action on a backup ended.
type Outcome struct {
	Set        string
	Reason     cr.Reason
	Message    string
	Start, End time.Time
	// Read says that a verification read the data.
	Read bool
}

// ReadOption is the option by which a verification is told to read the data.
const ReadOption = "read"

const longestMessage = 1000

// Apply takes in how an action ended.
func Apply(b *davit.Backup, purpose Purpose, outcome Outcome) {
	outcome.Message = fmt.Sprintf("%.*s", longestMessage, cmp.Or(outcome.Message, string(outcome.Reason)))
	switch purpose {
	case Drills:
		applyDrill(b, outcome)
	case Verifies:
		applyVerification(b, outcome)
	case Copies:
		// It has read the original, but only a failure says something about that.
		if outcome.Reason != cr.ReasonSucceeded {
			applyVerification(b, outcome)
		}
	case Deletes:
		applyDeletion(b, outcome)
	case Uses:
	}
}

func applyDrill(b *davit.Backup, outcome Outcome) {
	earlier := b.Status.Proof
	if earlier != nil && (earlier.Drill == outcome.Set || outcome.End.Before(earlier.Time.Time)) {
		return
	}
	proof := &davit.Proof{
		Drill:   outcome.Set,
		Result:  davit.ProofFailed,
		Time:    metav1.NewTime(outcome.End),
		Seconds: int64(outcome.End.Sub(outcome.Start).Seconds()),
	}
	if earlier != nil {
		proof.LastPassed = earlier.LastPassed
	}
	if outcome.Reason == cr.ReasonSucceeded {
		proof.Result = davit.ProofPassed
		proof.LastPassed = new(proof.Time)
	}
	b.Status.Proof = proof
}

func applyVerification(b *davit.Backup, outcome Outcome) {
	switch outcome.Reason {
	case cr.ReasonBackupMissing:
		Lose(b, davit.Loss{Reason: davit.LossMissing, Message: outcome.Message}, outcome.End)
	case cr.ReasonBackupDamaged:
		Lose(b, davit.Loss{Reason: davit.LossDamaged, Message: outcome.Message}, outcome.End)
	case cr.ReasonSucceeded:
		// What was found after the verification began may have happened after it read.
		if b.Status.Loss != nil && b.Status.Loss.Time.After(outcome.Start) {
			return
		}
		FoundIntact(b, outcome.Read)
		if b.Status.Loss == nil {
			b.Status.Verified = &davit.Verification{Time: metav1.NewTime(outcome.End), Read: outcome.Read}
		}
	default:
		// It could not tell.
	}
}

func applyDeletion(b *davit.Backup, outcome Outcome) {
	deletion := b.Status.Deletion
	isOwn := deletion != nil && deletion.Set == outcome.Set
	switch {
	case isOwn && deletion.Error != "":
		// This outcome was taken in before.
	case outcome.Reason == cr.ReasonSucceeded:
		b.Status.State = davit.BackupDeleted
		b.Status.Deletion = &davit.Deletion{Set: outcome.Set}
	case isOwn && b.Status.State == davit.BackupDeleting:
		deletion.Error = outcome.Message
	}
}

// LockOf says until when a backup is locked. It must have a lock.
func LockOf(b *davit.Backup) string {
	return "locked until " + b.Spec.LockedUntil.UTC().Format(time.RFC3339)
}
