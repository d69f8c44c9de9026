package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// recheck is for what another set or a Profile decides, neither of which wakes the Schedule.
const recheck = 15 * time.Second

// Pruning is what retention calls for.
type Pruning struct {
	// Forget are the Backups whose objects a newer one holds.
	Forget []*davit.Backup
	// Delete are the tries that are due, the oldest backup first. Only one of them may start.
	Delete []Try
	// Problem says why an expired backup is still there, if that needs attention.
	Problem *backup.Problem

	hold *backup.Problem
}

// Prune decides which of the expired backups go now.
func (r *Round) Prune(guard func() *backup.Guard) Pruning {
	pruning := Pruning{hold: r.Hold(r.Backups, r.Now)}
	if pruning.hold != nil {
		return pruning
	}
	guard = sync.OnceValue(guard)
	verdicts := r.Judge(r.Backups, guard, r.Now)
	if slices.ContainsFunc(verdicts, Verdict.Expires) && slices.ContainsFunc(guard().Sets, backup.AwaitsRecord) {
		// It may turn out to be a proof, or a backup in the same place.
		const message = "nothing is deleted until all finished sets are recorded"
		pruning.hold = &backup.Problem{Reason: "Recording", Message: message}
		r.WakeBy(r.Now.Add(time.Second))
		return pruning
	}
	tries := r.latestTries(davit.RoleDelete)
	for _, verdict := range slices.Backward(verdicts) {
		r.pruneOne(&pruning, verdict, tries[verdict.Backup.Name])
	}
	if len(r.running(davit.RoleDelete)) > 0 {
		pruning.Delete = nil
	}
	return pruning
}

func (r *Round) pruneOne(pruning *Pruning, verdict Verdict, last triedSet) {
	b := verdict.Backup
	switch {
	case !verdict.Expires():
		if slices.ContainsFunc(verdict.Keep, func(why string) bool { return strings.HasPrefix(why, inUse) }) {
			r.WakeBy(r.Now.Add(recheck))
		}
		if b.IsLocked(r.Now) {
			r.WakeBy(b.Spec.LockedUntil.Time)
		}
		return
	case verdict.Removal.Refusal != nil:
		pruning.Problem = cmp.Or(pruning.Problem, verdict.Removal.Refusal)
		return
	case last.set == nil && verdict.Removal.Heir != "":
		pruning.Forget = append(pruning.Forget, b)
		return
	case last.set == nil:
		pruning.Delete = append(pruning.Delete, Try{b, 1})
		return
	}
	// The Backup would be gone by now if a finished try had done its work.
	if last.number > 1 || backup.IsFinished(last.set) {
		message := b.Name + " could not be deleted, and is tried again; see davit describe " + last.set.Name
		if deletion := b.Status.Deletion; deletion != nil && backup.IsComplete(last.set) {
			message = fmt.Sprintf("%s could not be deleted, and is tried again: %s", b.Name, deletion.Error)
		}
		pruning.Problem = cmp.Or(pruning.Problem, &backup.Problem{Reason: "DeleteFailed", Message: message})
	}
	if isRunning(last.set) {
		return
	}
	if verdict.Removal.Heir != "" {
		pruning.Forget = append(pruning.Forget, b)
		return
	}
	if r.mayRepeat(last) {
		pruning.Delete = append(pruning.Delete, Try{b, last.number + 1})
	}
}

// NotePruning sets the condition Pruning. A hold that someone has asked for is no fault.
func (r *Round) NotePruning(pruning Pruning) {
	hold := pruning.hold
	switch {
	case hold != nil && hold.Reason == reasonNotReady:
		r.setFalse(davit.ConditionPruning, hold.Reason, "%s", hold.Message)
	case hold != nil:
		r.setTrue(davit.ConditionPruning, hold.Reason, hold.Message)
	case pruning.Problem != nil:
		r.setFalse(davit.ConditionPruning, pruning.Problem.Reason, "%s", pruning.Problem.Message)
	default:
		r.setTrue(davit.ConditionPruning, "UpToDate", "")
	}
}

// Adoptions returns the imported backups that the Schedule takes over. If they come from
// several installations it takes none, since one of those may still be at work.
func (r *Round) Adoptions() ([]*davit.Backup, *backup.Problem) {
	if !r.Spec.AdoptImported || len(r.Problems) > 0 {
		return nil, nil
	}
	var imported []*davit.Backup
	origins := map[string]bool{}
	for _, b := range r.Backups {
		if b.Custody() == davit.CustodyImported {
			imported = append(imported, b)
			origins[b.Spec.Origin.Installation] = true
		}
	}
	if len(origins) > 1 {
		const format = "the imported backups come from %d installations, so none is adopted; " +
			"take those of one with davit backups adopt --schedule %s --origin ID"
		return nil, &backup.Problem{Reason: "SeveralOrigins", Message: fmt.Sprintf(format, len(origins), r.Name)}
	}
	return imported, nil
}

// SpentSets returns the finished sets that nothing needs any more. A complete backup's set goes with its Backups.
func (r *Round) SpentSets() []*cr.ActionSet {
	if len(r.Problems) > 0 {
		return nil
	}
	recorded := func(set *cr.ActionSet) bool { return backup.IsFinished(set) && !backup.AwaitsRecord(set) }
	failed := func(set *cr.ActionSet) bool { return recorded(set) && !backup.IsComplete(set) }
	passed := func(set *cr.ActionSet) bool { return recorded(set) && backup.IsComplete(set) }
	allBut := func(newest int, sets []*cr.ActionSet) []*cr.ActionSet {
		slices.SortFunc(sets, backup.ByEnd)
		return sets[:max(0, len(sets)-newest)]
	}
	// The latest try says when the next is due, and gives it its number.
	needed := map[*cr.ActionSet]bool{}
	tries := r.latestTries(davit.RoleDelete)
	for _, b := range r.Backups {
		needed[tries[b.Name].set] = true
	}
	copies := r.latestTries(davit.RoleCopy)
	for _, b := range r.uncopied() {
		needed[copies[b.Name].set] = true
	}
	isSpent := func(set *cr.ActionSet) bool { return recorded(set) && !needed[set] }
	return slices.Concat(
		allBut(r.failedHistory(), r.withRole(davit.RoleBackup, failed)),
		allBut(r.failedHistory(), r.withRole(davit.RoleDrill, failed)),
		allBut(1, r.withRole(davit.RoleDrill, passed)),
		r.withRole(davit.RoleDelete, isSpent),
		r.withRole(davit.RoleCopy, isSpent),
	)
}
