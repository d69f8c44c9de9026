package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// copyTo returns the Profile of the second copies, or nil.
func (p *Plan) copyTo() *cr.ObjectReference {
	to := p.Spec.CopyTo
	if to == nil {
		return nil
	}
	return &cr.ObjectReference{Namespace: cmp.Or(to.Namespace, p.Namespace), Name: to.Name}
}

// CopySet returns the set of one try to copy a backup. It takes the whole Backup, not the cache's.
func (p *Plan) CopySet(of *davit.Backup, try int) *cr.ActionSet {
	set := p.newSet(tryName(of.Name, davit.RoleCopy, try), davit.RoleCopy, cr.ActionSetSpec{
		Actions: []cr.ActionSpec{backup.CopyAction(of, *p.copyTo())},
		Timeout: p.Spec.ActionSetTemplate.Spec.Timeout,
	})
	backup.NameBackups(set, of)
	return set
}

// secondCopies has the copies of each original's name, with what failed tries have left.
func (r *Round) secondCopies() map[string][]*davit.Backup {
	copies := map[string][]*davit.Backup{}
	for _, b := range r.Backups {
		if b.IsSecondCopy() {
			copies[b.Spec.CopyOf.Backup] = append(copies[b.Spec.CopyOf.Backup], b)
		}
	}
	return copies
}

// uncopied returns the Schedule's own available backups that have no copy, or a lost one, the newest first.
func (r *Round) uncopied() []*davit.Backup {
	to := r.copyTo()
	if to == nil {
		return nil
	}
	copies := r.secondCopies()
	written := map[string]bool{}
	var due []*davit.Backup
	for _, b := range r.Backups {
		if !b.IsAvailable() || b.IsForeign() || b.IsSecondCopy() {
			continue
		}
		// A lock keeps a backup whose path a newer one has used. Its copy would overwrite that one's.
		isCovered := noteObjects(written, b)
		hasCopy := slices.ContainsFunc(copies[b.Name], func(other *davit.Backup) bool {
			isWhole := !other.Spec.Failed && other.Status.State != davit.BackupLost
			return backup.IsCopyOf(other, b) && isWhole && backup.UsesProfile(other, to)
		})
		if !hasCopy && !isCovered {
			due = append(due, b)
		}
	}
	return due
}

// noteObjects adds the objects of a backup to a set, and reports whether one was there before.
func noteObjects(written map[string]bool, b *davit.Backup) bool {
	var keys []string
	for _, receipt := range b.Spec.Receipts {
		if receipt.Snapshot == "" {
			keys = append(keys, path.Join(receipt.Bucket, receipt.Key))
		}
	}
	wasThere := slices.ContainsFunc(keys, func(key string) bool { return written[key] })
	for _, key := range keys {
		written[key] = true
	}
	return wasThere
}

// NextCopy returns the try that may start now, or nil, and sets the condition Copied. One copy runs at a time.
// The newest backup goes first, and one whose copy keeps failing holds up no other.
func (r *Round) NextCopy() *Try {
	if r.Spec.CopyTo == nil {
		meta.RemoveStatusCondition(&r.Status.Conditions, davit.ConditionCopied)
		r.copy = well
		return nil
	}
	var next *Try
	var problem *backup.Problem
	tries, copies, due := r.latestTries(davit.RoleCopy), r.secondCopies(), r.uncopied()
	newest, _ := r.Newest(r.Backups)
	waiting := 0
	for _, b := range due {
		if len(b.Spec.Receipts) == 0 {
			// Older ones may be from before there were receipts, and nothing can be done about them.
			if slices.Contains(newest, b) {
				problem = cmp.Or(problem, noReceipts(b))
				r.copy = cmp.Or(r.copy, faulty(davit.HealthCopyFailed, "", "%s", noReceipts(b).Message))
			}
			continue
		}
		waiting++
		last := tries[b.Name]
		problem = cmp.Or(problem, r.copyProblem(b, last))
		r.copy = cmp.Or(r.copy, failedCopy(b, last))
		if next == nil && (last.set == nil || (backup.IsFinished(last.set) && r.mayRepeat(last))) {
			next = &Try{b, nextNumber(b, last, copies[b.Name])}
		}
	}
	switch {
	case problem != nil:
		r.setFalse(davit.ConditionCopied, problem.Reason, "%s", problem.Message)
	case waiting > 0:
		r.setTrue(davit.ConditionCopied, "Copying", fmt.Sprintf("%d to go", waiting))
	default:
		// Only this ends the fault. A first try that is under way proves nothing yet.
		r.copy = well
		r.setTrue(davit.ConditionCopied, "UpToDate", "")
	}
	if r.Spec.Suspend || len(r.running(davit.RoleCopy)) > 0 {
		return nil
	}
	return next
}

// nextNumber also passes the tries whose sets are gone, since a copy has the name of its set.
func nextNumber(b *davit.Backup, last triedSet, copies []*davit.Backup) int {
	number := last.number
	for _, other := range copies {
		number = max(number, numberOf(other.Spec.Origin.Set, b.Name, davit.RoleCopy))
	}
	return number + 1
}

func noReceipts(b *davit.Backup) *backup.Problem {
	const format = "%s cannot be copied, since no receipts say what it stored; store it with kando or a restic function"
	return &backup.Problem{Reason: "NoReceipts", Message: fmt.Sprintf(format, b.Name)}
}

const noWholeCopy = "it left no whole copy"

// failedCopy is unknown unless the latest try for a backup without a copy is over.
func failedCopy(b *davit.Backup, last triedSet) finding {
	if !last.isOver() {
		return finding{}
	}
	cause := cmp.Or(causeOf(last.set), noWholeCopy)
	return faulty(davit.HealthCopyFailed, last.set.Name, "%s could not be copied: %s", b.Name, cause)
}

// copyProblem returns nil unless a try has failed.
func (r *Round) copyProblem(b *davit.Backup, last triedSet) *backup.Problem {
	if last.set == nil {
		return nil
	}
	if last.isOver() {
		cause := cmp.Or(last.set.Status.Error.Message, noWholeCopy)
		const format = "%s could not be copied, and is tried again: %s; see davit describe %s"
		return &backup.Problem{Reason: "CopyFailed", Message: fmt.Sprintf(format, b.Name, cause, last.set.Name)}
	}
	// The cause stands while the next try runs.
	old := meta.FindStatusCondition(r.Status.Conditions, davit.ConditionCopied)
	if last.number > 1 && old != nil && old.Status == metav1.ConditionFalse {
		return &backup.Problem{Reason: old.Reason, Message: old.Message}
	}
	return nil
}
