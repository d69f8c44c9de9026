package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// BackupRow is a Backup in a list.
type BackupRow struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Target    string `json:"target"`
	Origin    string `json:"origin"`
	State     string `json:"state"`
	Age       string `json:"age"`
	Size      string `json:"size,omitempty"`
	Encrypted string `json:"encrypted"`
	Proof     string `json:"proof"`
	Note      string `json:"note,omitempty"`
}

// BackupRowOf sums a Backup up in one row.
func BackupRowOf(b *davit.Backup, now time.Time) BackupRow {
	row := BackupRow{
		Namespace: b.Namespace,
		Name:      b.Name,
		Target:    b.Spec.Subject.Target,
		Origin:    OriginOf(b),
		State:     StateOf(b),
		Age:       Age(b.Spec.StartTime.Time, now),
		Proof:     proofOf(b.Status.Proof, now),
		Encrypted: cmp.Or(encryptions[b.Spec.Encryption], "no"),
		Note:      noteOf(b, now),
	}
	if b.Spec.Size > 0 {
		row.Size = Size(b.Spec.Size)
	}
	return row
}

var encryptions = map[davit.EncryptionState]string{davit.EncryptionFull: "yes", davit.EncryptionUnknown: "unknown"}

// Unchecked is the state of a Backup that the operator has not looked at yet.
const Unchecked = "Unchecked"

// StateOf is a Backup's state as commands show and take it.
func StateOf(b *davit.Backup) string { return cmp.Or(string(b.Status.State), Unchecked) }

// OriginOf names the installation that a Backup comes from, as --origin takes it.
func OriginOf(b *davit.Backup) string { return cmp.Or(b.Spec.Origin.Installation, "unknown") }

// Origins returns the origins of Backups, each once.
func Origins(backups []*davit.Backup) []string {
	origins := map[string]bool{}
	for _, b := range backups {
		origins[OriginOf(b)] = true
	}
	return slices.Sorted(maps.Keys(origins))
}

func proofOf(proof *davit.Proof, now time.Time) string {
	switch {
	case proof == nil:
		return "none"
	case proof.Passed():
		took := time.Duration(proof.Seconds) * time.Second
		return fmt.Sprintf("restored in %s, %s ago", took, Age(proof.Time.Time, now))
	}
	return fmt.Sprintf("FAILED %s ago", Age(proof.Time.Time, now))
}

func noteOf(b *davit.Backup, now time.Time) string {
	var notes []string
	if backup.IsGoing(b) {
		notes = append(notes, "being deleted")
	}
	if b.Status.Loss != nil {
		notes = append(notes, strings.ToLower(string(b.Status.Loss.Reason)))
	}
	if b.IsPinned() {
		notes = append(notes, "pinned")
	}
	if b.IsLocked(now) {
		notes = append(notes, "locked")
	}
	if b.IsSecondCopy() {
		notes = append(notes, "second copy")
	}
	// A Backup that is being made has no custody yet, and is no copy.
	if b.Status.Custody.Kind != "" && b.IsForeign() {
		notes = append(notes, strings.ToLower(string(b.Custody())))
	}
	return strings.Join(notes, ", ")
}

// SubjectOf says in one line what a backup is of.
func SubjectOf(subject davit.Subject) string {
	words := []string{subject.Blueprint, subject.Action, "of", subject.Target}
	for _, key := range slices.Sorted(maps.Keys(subject.Options)) {
		words = append(words, key+"="+subject.Options[key])
	}
	return strings.Join(words, " ")
}

// Moment writes a time, and how long ago it was.
func Moment(at, now time.Time) string {
	return at.UTC().Format(time.RFC3339) + ", " + Age(at, now) + " ago"
}

// Backup is a Backup in full. Its texts are empty where there is nothing to say.
type Backup struct {
	BackupRow
	Subject  string `json:"subject"`
	Taken    string `json:"taken"`
	Schedule string `json:"schedule,omitempty"`
	Set      string `json:"set"`
	Custody  string `json:"custody"`
	Lock     string `json:"lock,omitempty"`
	Loss     string `json:"loss,omitempty"`
	Deletion string `json:"deletion,omitempty"`
	Drill    string `json:"drill,omitempty"`
	Verified string `json:"verified,omitempty"`
	Record   string `json:"record"`
	// Inputs are the flags of davit run that would give its action the same inputs.
	Inputs    []Pair `json:"inputs,omitempty"`
	Artifacts []Pair `json:"artifacts,omitempty"`
	// Receipts name each object and snapshot, with its size and checksum. Without any, NoReceipts says why.
	Receipts   []Pair `json:"receipts,omitempty"`
	NoReceipts string `json:"noReceipts,omitempty"`
}

// BackupOf describes a Backup.
func BackupOf(b *davit.Backup, now time.Time) Backup {
	shown := Backup{
		BackupRow: BackupRowOf(b, now),
		Subject:   SubjectOf(b.Spec.Subject),
		Taken:     Moment(b.Spec.StartTime.Time, now),
		Schedule:  b.Spec.Origin.Schedule,
		Set:       b.Spec.Origin.Set,
		Custody:   custodies[b.Custody()],
		Lock:      lockOf(b, now),
		Deletion:  deletionOf(b.Status.Deletion),
		Verified:  verificationOf(b.Status.Verified, now),
		Record:    recordOf(b),
		Inputs:    InputsOf(b.Spec.Inputs),
	}
	if loss := b.Status.Loss; loss != nil {
		shown.Loss = fmt.Sprintf("%s: %s (found %s ago)", loss.Reason, loss.Message, Age(loss.Time.Time, now))
	}
	if proof := b.Status.Proof; proof != nil {
		shown.Drill = proof.Drill
		if !proof.Passed() && proof.EverPassed() {
			shown.Drill += "; an earlier one passed " + Age(proof.LastPassed.Time, now) + " ago"
		}
	}
	for _, pair := range request.ArtifactValues(b.Spec.Artifacts) {
		shown.Artifacts = append(shown.Artifacts, Pair{pair[0], pair[1]})
	}
	for _, receipt := range b.Spec.Receipts {
		shown.Receipts = append(shown.Receipts, Pair{backup.Describe(receipt), factsOf(receipt)})
	}
	switch {
	case len(shown.Receipts) > 0:
	case b.Spec.Location == nil:
		shown.NoReceipts = "its action had no Profile"
	default:
		shown.NoReceipts = "its data was stored by an earlier release, or not through Davit's kando or restic functions"
	}
	return shown
}

func lockOf(b *davit.Backup, now time.Time) string {
	switch {
	case !b.IsLocked(now):
		return ""
	case slices.ContainsFunc(b.Spec.Receipts, func(r v1alpha1.Receipt) bool { return r.Snapshot != "" }):
		return backup.LockOf(b) + ", but NOT its volumes, which restic cannot lock"
	}
	return backup.LockOf(b)
}

var custodies = map[davit.CustodyKind]string{
	davit.CustodyMade:     "made here",
	davit.CustodyAdopted:  "adopted",
	davit.CustodyImported: "imported, and never pruned until it is adopted",
	davit.CustodyCopied:   "copied, and never pruned until it is adopted",
}

// InputsOf lists the flags of davit run that give an action its inputs.
func InputsOf(action v1alpha1.ActionSpec) []Pair {
	var inputs []Pair
	for flag := range slices.Chunk(request.Flags(action), 2) {
		inputs = append(inputs, Pair{flag[0], flag[1]})
	}
	return inputs
}

func factsOf(receipt v1alpha1.Receipt) string {
	facts := Size(receipt.Size)
	if receipt.SHA256 != "" {
		facts += ", sha256 " + receipt.SHA256
	}
	if receipt.Failed {
		facts += ", of an attempt that failed"
	}
	return facts
}

func deletionOf(deletion *davit.Deletion) string {
	switch {
	case deletion == nil:
		return ""
	case deletion.Set == "":
		return deletion.Error
	case deletion.Error == "":
		return "by the set " + deletion.Set
	}
	return fmt.Sprintf("the set %s did not delete it: %s", deletion.Set, deletion.Error)
}

func verificationOf(verified *davit.Verification, now time.Time) string {
	switch {
	case verified == nil:
		return ""
	case verified.Read:
		return "read whole " + Age(verified.Time.Time, now) + " ago"
	}
	return "found in its store " + Age(verified.Time.Time, now) + " ago"
}

func recordOf(b *davit.Backup) string {
	record := b.Status.Record
	switch {
	case record.Error != "":
		return "not up to date: " + record.Error
	case record.Path != "":
		return record.Path
	case b.Spec.Failed:
		return "none, as its action failed"
	case !backup.IsReachable(b):
		return "none, as it has no store that the operator reaches"
	case !backup.HasRecord(b):
		return "none, as it has no artifacts or receipts"
	case b.IsForeign():
		return "left to the installation that made it"
	}
	return "not written yet"
}
