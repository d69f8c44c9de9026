package backup

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Run is an action that has ended, and may have made a backup.
type Run struct {
	Set   *cr.ActionSet
	Index int
	// Spec is what the action was given, and Status what it gave.
	Spec   cr.ActionSpec
	Status cr.ActionStatus
	// Whole says that all its phases but the deferPhase succeeded, and that its artifacts are rendered.
	Whole bool
	// Blueprint and Location may be nil.
	Blueprint    *cr.Blueprint
	Location     *cr.Location
	Installation string
	End          time.Time
}

// New returns the Backup that a run has made, without its status. It is nil if there is none.
func New(run Run) *davit.Backup {
	receipts := held(run)
	if !isBackup(run, receipts) {
		return nil
	}
	inputs := withoutDefaults(run.Spec, run.Blueprint)
	// The order of the backups is not that of their restores.
	inputs.ID = ""
	inputs.After = nil
	inputs.Artifacts = nil
	b := &davit.Backup{
		ObjectMeta: metav1.ObjectMeta{Namespace: run.Set.Namespace, Labels: map[string]string{}},
		Spec: davit.BackupSpec{
			Subject: SubjectOf(run.Spec, run.Blueprint),
			Origin: davit.BackupOrigin{
				Installation: run.Installation,
				Namespace:    run.Set.Namespace,
				Set:          run.Set.Name,
				SetUID:       run.Set.UID,
				Action:       int32(run.Index),
			},
			StartTime: metav1.NewMicroTime(startOf(run)),
			EndTime:   metav1.NewTime(run.End),
			Inputs:    inputs,
			Location:  run.Location,
			Receipts:  receipts,
			Size:      sizeOf(run.Status, receipts),
			Failed:    !run.Whole,
		},
	}
	b.Spec.ServiceAccountName = run.Set.ServiceAccountName()
	noteProtection(b, run)
	b.Name = nameOf(run.Set.Name, run.Index, actionCount(run.Set))
	if IsScheduled(run.Set) {
		b.Spec.Origin.Schedule = run.Set.Labels[davit.ScheduleLabel]
		b.Labels[davit.ScheduleLabel] = b.Spec.Origin.Schedule
	}
	if run.Status.Origin != nil {
		b.Spec.RememberedTarget = run.Status.Origin.Target
	}
	if run.Whole {
		b.Spec.Artifacts = run.Status.Artifacts
	}
	if run.Whole && davit.HasPin(run.Set.Labels) {
		b.Labels[davit.PinnedLabel] = "true"
	}
	return b.DeepCopy()
}

// noteProtection says whether the backup is encrypted, and when its lock ends.
func noteProtection(b *davit.Backup, run Run) {
	origin := cmp.Or(run.Status.Origin, &cr.Origin{})
	isPlain := func(r cr.Receipt) bool { return r.Recipient == "" && r.Password == nil }
	switch {
	case len(b.Spec.Receipts) > 0 && !slices.ContainsFunc(b.Spec.Receipts, isPlain):
		b.Spec.Encryption = davit.EncryptionFull
	case origin.Encrypts:
		b.Spec.Encryption = davit.EncryptionUnknown
	default:
		b.Spec.Encryption = davit.EncryptionNone
	}
	// Each object was locked before the end, so no lock outlasts this one. Stores round up to a second.
	if lock, _ := location.ParseLock(origin.Lock); lock > 0 {
		b.Spec.LockedUntil = new(metav1.NewTime(run.End.Add(lock).Truncate(time.Second).Add(time.Second)))
	}
}

func isBackup(run Run, receipts []cr.Receipt) bool {
	hasArtifacts := len(run.Status.Artifacts) > 0
	hasReceipts := len(receipts) > 0
	switch {
	case PurposeOf(run.Set, run.Spec.Name) == Copies:
		return hasReceipts
	case IsScheduled(run.Set):
		return run.Whole || hasReceipts
	case IsRestore(run.Spec.Name):
		return false
	case !run.Whole:
		// Only uploads that were meant as a backup are of no use after a failure.
		return hasReceipts && hasArtifacts && (HasRestore(run.Blueprint) || strings.HasPrefix(run.Spec.Name, "backup"))
	case HasRestore(run.Blueprint):
		return hasArtifacts || hasReceipts
	case run.Blueprint == nil:
		// Stored sets may be applied to a new cluster before their Blueprints.
		return hasArtifacts && (hasReceipts || strings.HasPrefix(run.Spec.Name, "backup"))
	}
	return hasArtifacts && hasReceipts
}

func actionCount(set *cr.ActionSet) int {
	if set.Status != nil && len(set.Status.Actions) > 0 {
		return len(set.Status.Actions)
	}
	if set.Spec != nil {
		return len(set.Spec.Actions)
	}
	return 0
}

// longestName leaves room for what SpareName and the name of a delete's set add.
const longestName = 220

// nameOf is the set's own name, unless the set has several actions.
func nameOf(set string, index, actions int) string {
	name := strings.TrimRight(set[:min(len(set), longestName)], ".-")
	if actions > 1 {
		return fmt.Sprintf("%s-%d", name, index)
	}
	return name
}

// SpareName is for a Backup whose own name another has.
func SpareName(b *davit.Backup) string { return b.Name + "-" + shortID(b) }

// Identity is equal for a Backup, its copies and its imports.
func Identity(b *davit.Backup) string {
	return fmt.Sprintf("%s/%d/%d", b.Spec.Origin.Set, b.Spec.Origin.Action, b.Spec.StartTime.UnixMicro())
}

func shortID(b *davit.Backup) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(Identity(b)+string(b.Spec.Origin.SetUID))))
}

func startOf(run Run) time.Time {
	if origin := run.Status.Origin; origin != nil && !origin.Time.IsZero() {
		return origin.Time.Time
	}
	if status := run.Set.Status; status != nil && status.StartTime != nil {
		return status.StartTime.Time
	}
	return run.Set.CreationTimestamp.Time
}

// held returns the receipts of what the action left in its stores. What a deferPhase uploads
// after a failure, such as a log, is meant to stay.
func held(run Run) []cr.Receipt {
	var receipts []cr.Receipt
	for index, phase := range run.Status.AllPhases() {
		deferred := index == len(run.Status.Phases)
		for _, receipt := range phase.Receipts {
			if run.Whole || !deferred || receipt.Deleted {
				receipts = append(receipts, receipt)
			}
		}
	}
	return stillStored(receipts)
}

// ReceiptsOf returns all receipts of an action, in order.
func ReceiptsOf(action *cr.ActionStatus) []cr.Receipt {
	var receipts []cr.Receipt
	for _, phase := range action.AllPhases() {
		receipts = append(receipts, phase.Receipts...)
	}
	return receipts
}

func sizeOf(action cr.ActionStatus, receipts []cr.Receipt) int64 {
	var size int64
	for _, receipt := range receipts {
		if !receipt.Failed {
			size += receipt.Size
		}
	}
	if len(receipts) > 0 {
		return size
	}
	for _, phase := range action.Phases {
		size += phase.Progress.SizeUploadedB
	}
	return size
}

// NewestFirst orders Backups by the moment that their data stands for. An original comes before its second copy.
func NewestFirst(x, y *davit.Backup) int {
	rank := func(b *davit.Backup) int {
		if b.IsSecondCopy() {
			return 1
		}
		return 0
	}
	return cmp.Or(y.Spec.StartTime.Compare(x.Spec.StartTime.Time), rank(x)-rank(y), strings.Compare(y.Name, x.Name))
}
