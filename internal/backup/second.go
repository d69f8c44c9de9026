package backup

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// A second copy is a Backup of its own, in another Profile's store. It has the subject and the times of its
// original, so a restore, a drill and an import treat it as any other. It outlives that original.

const (
	copyAction       = "copy"
	deleteCopyAction = "deleteCopy"
)

// CopyAction returns what copies a backup to a Profile's store.
func CopyAction(b *davit.Backup, to cr.ObjectReference) cr.ActionSpec {
	action := withParts(ListedAction(copyAction, b, to), b)
	action.Artifacts = b.Spec.Artifacts
	return *action.DeepCopy()
}

// withParts tells the action which of its phases have work.
func withParts(action cr.ActionSpec, b *davit.Backup) cr.ActionSpec {
	for _, receipt := range b.Spec.Receipts {
		switch {
		case receipt.Failed:
		case receipt.Snapshot == "":
			action.Options["objects"] = "true"
		default:
			action.Options["snapshots"] = "true"
		}
	}
	return action
}

// NewCopy returns the Backup that a copy's run has made, without its status. It is nil if there is none.
// The original must be whole, and not the cache's.
func NewCopy(run Run, original *davit.Backup) *davit.Backup {
	b := New(run)
	if b == nil {
		return nil
	}
	original = original.DeepCopy()
	made, was := &b.Spec, original.Spec
	made.CopyOf = &davit.Original{Backup: original.Name, Set: was.Origin.Set}
	made.Subject = was.Subject
	made.Subject.Series = strings.TrimSpace(was.Subject.Series + " copy in " + run.Spec.Profile.Name)
	made.Origin.Schedule = was.Origin.Schedule
	made.StartTime, made.EndTime, made.RememberedTarget = was.StartTime, was.EndTime, was.RememberedTarget
	made.Inputs = was.Inputs
	made.Inputs.Profile = run.Spec.Profile
	b.Labels[davit.ScheduleLabel] = was.Origin.Schedule
	// A copy that lacks a part must not pass for a backup.
	made.Failed = made.Failed || countStored(made.Receipts) != countStored(was.Receipts)
	made.Artifacts = nil
	if !made.Failed {
		made.Artifacts = artifactsOfCopy(original, made.Receipts)
		dropPasswordSecret(b, original)
	}
	return b
}

func countStored(receipts []cr.Receipt) int {
	return len(slices.DeleteFunc(slices.Clone(receipts), func(r cr.Receipt) bool { return r.Failed }))
}

// dropPasswordSecret spares the restore of a volume's copy a Secret that only the original needs.
func dropPasswordSecret(b, original *davit.Backup) {
	hasOwn := func(r cr.Receipt) bool { return r.Password == nil || !r.Password.Profile }
	_, isVolume := original.Spec.Artifacts["volume"].KeyValue["facts"]
	if isVolume && !slices.ContainsFunc(b.Spec.Receipts, hasOwn) {
		delete(b.Spec.Inputs.Secrets, "restic")
	}
}

// artifactsOfCopy changes the original's artifacts in place. An object keeps its path and its checksum.
// A snapshot has another ID, and its repository another bucket and perhaps another prefix.
func artifactsOfCopy(original *davit.Backup, copied []cr.Receipt) map[string]cr.Artifact {
	const shortID = 8
	var ids []string
	var moves [][2]string
	for _, to := range copied {
		i := slices.IndexFunc(original.Spec.Receipts, func(r cr.Receipt) bool { return r.Snapshot == to.CopyOf })
		if len(to.CopyOf) < shortID || len(to.Snapshot) < shortID || i < 0 {
			continue
		}
		from := original.Spec.Receipts[i]
		ids = append(ids, from.Snapshot, to.Snapshot, from.Snapshot[:shortID], to.Snapshot[:shortID])
		moves = append(moves, [2]string{path.Join(from.Bucket, from.Key), path.Join(to.Bucket, to.Key)})
	}
	replacer := strings.NewReplacer(ids...)
	for _, artifact := range original.Spec.Artifacts {
		for key, value := range artifact.KeyValue {
			// The path of an object may also start with the bucket's name, and stays.
			if namesObject(original, value) {
				continue
			}
			// A bare word may be a claim or a workload that has the bucket's name.
			if strings.Contains(value, "/") || keyOfAPlace.MatchString(key) {
				value = moved(value, moves)
			}
			artifact.KeyValue[key] = replacer.Replace(value)
		}
	}
	return original.Spec.Artifacts
}

var keyOfAPlace = regexp.MustCompile(`(?i)bucket|prefix|path|repo|location`)

func namesObject(b *davit.Backup, value string) bool {
	if b.Spec.Location == nil || value == "" {
		return false
	}
	key := strings.TrimPrefix(path.Join(b.Spec.Location.Prefix, value), "/")
	return slices.ContainsFunc(b.Spec.Receipts, func(r cr.Receipt) bool { return r.Snapshot == "" && r.Key == key })
}

// moved returns the new name of a repository, or of a folder above it. Any other value stays.
func moved(value string, moves [][2]string) string {
	folder := path.Clean(value)
	for _, move := range moves {
		rest := strings.TrimPrefix(move[0], folder)
		if above, fits := strings.CutSuffix(move[1], rest); fits && isAtOrBelow(move[0], folder) {
			return above
		}
	}
	return value
}

// IsCopyOf reports whether a Backup is the second copy of another.
func IsCopyOf(b, original *davit.Backup) bool {
	return b.IsSecondCopy() && b.Spec.CopyOf.Backup == original.Name && b.Spec.StartTime.Equal(&original.Spec.StartTime)
}

// areApart reports whether two Backups are in different stores for sure, whatever the names of their buckets.
// One store can have two endpoints, but a second copy has made sure that its store is another.
func areApart(x, y *davit.Backup) bool {
	from, to := x.Spec.Location, y.Spec.Location
	return x.IsSecondCopy() != y.IsSecondCopy() &&
		from != nil && to != nil && (from.Type != to.Type || !location.SameEndpoint(from.Endpoint, to.Endpoint))
}
