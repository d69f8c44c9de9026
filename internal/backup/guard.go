package backup

import (
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Problem is why something is not done, as a condition shows it.
type Problem struct{ Reason, Message string }

// Blueprints finds a Blueprint, or returns nil.
type Blueprints func(name string) *cr.Blueprint

// Guard knows all Backups and sets of a namespace, and says what a delete must leave alone.
// It changes none of them, and serves one goroutine.
type Guard struct {
	Backups    []*davit.Backup
	Sets       []*cr.ActionSet
	Blueprints Blueprints

	running []*cr.ActionSet
	places  map[[2]string]*placeIndex
}

// isProtected reports whether a delete of something else must spare the backup's data.
func isProtected(b *davit.Backup) bool {
	switch b.Status.State {
	case davit.BackupDeleted:
		return false
	case davit.BackupDeleting, davit.BackupFailed:
		return b.IsPinned()
	default:
		return !b.Spec.Failed
	}
}

func (g *Guard) unfinished() []*cr.ActionSet {
	if g.running == nil {
		g.running = []*cr.ActionSet{}
		for _, set := range g.Sets {
			if !IsFinished(set) && set.Spec != nil {
				g.running = append(g.running, set)
			}
		}
	}
	return g.running
}

// User names an unfinished set that needs the backup, or is "".
func (g *Guard) User(b *davit.Backup) string {
	for _, set := range g.unfinished() {
		if set.UID == b.Spec.Origin.SetUID && !isRecorded(set, int(b.Spec.Origin.Action)) {
			// After a restart it would make the Backup again.
			return set.Name
		}
		for i, action := range set.Spec.Actions {
			given := NamedBy(set, i) == b.Name || mayMean(action.Artifacts, b.Spec.Artifacts)
			if given && PurposeOf(set, action.Name) != Deletes {
				return set.Name
			}
		}
	}
	return ""
}

func isRecorded(set *cr.ActionSet, action int) bool {
	return set.Status != nil && action < len(set.Status.Actions) && set.Status.Actions[action].Recorded != nil
}

// Holder names a kept backup or an unfinished set whose data a delete would hit, or is "".
// It disregards the set that deletes, and the Backups that it deletes.
func (g *Guard) Holder(deletion cr.Receipt, by types.UID, deleted ...*davit.Backup) string {
	for _, b := range g.Backups {
		if isProtected(b) && !slices.Contains(deleted, b) && namesSnapshot(b, deletion.Snapshot) {
			return "the Backup " + b.Name
		}
	}
	for holder, stored := range g.protected(by, deleted) {
		if hits(deletion, stored) {
			return holder.String()
		}
	}
	return ""
}

// holder is a Backup or a set.
type holder struct{ kind, name string }

func (h holder) String() string { return "the " + h.kind + " " + h.name }

// protected yields all that a delete must spare.
func (g *Guard) protected(by types.UID, deleted []*davit.Backup) iter.Seq2[holder, cr.Receipt] {
	return func(yield func(holder, cr.Receipt) bool) {
		for _, b := range g.Backups {
			isElsewhere := func(going *davit.Backup) bool { return areApart(going, b) }
			if !isProtected(b) || slices.Contains(deleted, b) || slices.ContainsFunc(deleted, isElsewhere) {
				continue
			}
			for _, stored := range holdings(b) {
				if !isReplacedBy(b, stored, deleted) && !yield(holder{"Backup", b.Name}, stored) {
					return
				}
			}
		}
		g.beingStored(by)(yield)
	}
}

// beingStored yields what the unfinished sets, but for one, have stored so far.
func (g *Guard) beingStored(except types.UID) iter.Seq2[holder, cr.Receipt] {
	return func(yield func(holder, cr.Receipt) bool) {
		for _, set := range g.unfinished() {
			if set.UID == except {
				continue
			}
			for phase := range set.Status.AllPhases() {
				for _, stored := range phase.Receipts {
					if !stored.Deleted && !yield(holder{"running set", set.Name}, stored) {
						return
					}
				}
			}
		}
	}
}

// isReplacedBy reports whether a lost backup's object now has the content of one of the others.
func isReplacedBy(b *davit.Backup, stored cr.Receipt, others []*davit.Backup) bool {
	if b.Status.State != davit.BackupLost {
		return false
	}
	return slices.ContainsFunc(others, func(other *davit.Backup) bool {
		return slices.ContainsFunc(other.Spec.Receipts, func(later cr.Receipt) bool {
			return sameObject(later, stored) && later.SHA256 != stored.SHA256 && stored.Time.Before(&later.Time)
		})
	})
}

// Deletable returns the widest keys that have an object of the backup, and nothing to spare, at or
// below them. It reports false for a backup without receipts of objects, whose keys are unknown.
func (g *Guard) Deletable(b *davit.Backup, by types.UID) ([]string, bool) {
	objects := slices.DeleteFunc(slices.Clone(b.Spec.Receipts), func(r cr.Receipt) bool { return r.Snapshot != "" })
	// taken has each key from an object up to its bucket, and says if something to spare is there.
	taken := map[[2]string]bool{}
	for _, object := range objects {
		for key := range upFrom(object.Key) {
			taken[[2]string{object.Bucket, key}] = false
		}
	}
	for _, stored := range g.protected(by, []*davit.Backup{b}) {
		for key := range upFrom(stored.Key) {
			place := [2]string{stored.Bucket, key}
			if _, matters := taken[place]; matters {
				taken[place] = true
			}
		}
	}
	var deletable []string
	for _, object := range objects {
		widest := ""
		for key := range upFrom(object.Key) {
			if !taken[[2]string{object.Bucket, key}] {
				widest = key
			}
		}
		if widest != "" {
			deletable = append(deletable, widest)
		}
	}
	slices.Sort(deletable)
	return slices.Compact(deletable), len(objects) > 0
}

// upFrom yields a key, and then each folder above it.
func upFrom(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(key); end > 0; end = strings.LastIndexByte(key[:end], '/') {
			if !yield(key[:end]) {
				return
			}
		}
	}
}
