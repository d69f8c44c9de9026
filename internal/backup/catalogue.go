package backup

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// The catalogue is a folder under a Profile's prefix, with one record for each backup.
const (
	Folder        = "davit-catalogue"
	RecordVersion = 2
	// MaxRecordBytes is more than a Backup can hold.
	MaxRecordBytes = 2 << 20
)

// unscheduled is the folder of the backups that no Schedule made. No Schedule can have this name.
const unscheduled = "_unscheduled"

// Record is what it takes to restore a backup, besides its Profile and the application's Secrets.
type Record struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Keeper is the installation that wrote the record. After an adoption it is not the origin.
	Keeper string            `json:"keeper,omitempty"`
	Spec   davit.BackupSpec  `json:"spec"`
	Pinned bool              `json:"pinned,omitempty"`
	State  davit.BackupState `json:"state"`
	Loss   *davit.Loss       `json:"loss,omitempty"`
	Proof  *davit.Proof      `json:"proof,omitempty"`
	// Only a signed record has these: a Blueprint is code, and either may hold a secret.
	Definitions

	// An object of format 1 stands for a whole set. atHome marks the actions whose data
	// lies in the same store, and ownsPath the one whose record replaces the object.
	atHome, ownsPath bool
}

// Definitions are the objects that made a backup, as JSON. Each may be absent.
type Definitions struct {
	Blueprint json.RawMessage `json:"blueprint,omitempty"`
	Schedule  json.RawMessage `json:"schedule,omitempty"`
}

// DefinitionsOf leaves out what only one cluster knows, and a Blueprint that is compiled in. Both may be nil.
func DefinitionsOf(source *cr.Blueprint, schedule *davit.Schedule) Definitions {
	var found Definitions
	// They came from JSON, so they encode.
	if source != nil && !blueprints.IsBuiltin(source.Name) {
		found.Blueprint, _ = json.Marshal(cr.Blueprint{
			TypeMeta:   metav1.TypeMeta{APIVersion: cr.GroupVersion.String(), Kind: "Blueprint"},
			ObjectMeta: metav1.ObjectMeta{Name: source.Name},
			Actions:    source.Actions,
		})
	}
	if schedule != nil {
		found.Schedule, _ = json.Marshal(davit.Schedule{
			TypeMeta:   metav1.TypeMeta{APIVersion: davit.GroupVersion.String(), Kind: "Schedule"},
			ObjectMeta: metav1.ObjectMeta{Name: schedule.Name},
			Spec:       schedule.Spec,
		})
	}
	return found
}

// HasRecord reports whether a backup belongs into the catalogue.
func HasRecord(b *davit.Backup) bool {
	return IsReachable(b) && !b.Spec.Failed && (len(b.Spec.Artifacts) > 0 || len(b.Spec.Receipts) > 0)
}

// RecordPath is where a backup's record is, below the Profile's prefix. The suffix tells apart
// the backups that two clusters make for one slot under one prefix.
func RecordPath(b *davit.Backup) string {
	stored := b.Status.Record.Path
	if strings.HasPrefix(path.Clean(stored), Folder+"/") && path.Ext(stored) == ".json" {
		return stored
	}
	return fmt.Sprintf("%s/%s/%s.%s.json", Folder, cmp.Or(b.Spec.Origin.Schedule, unscheduled), b.Name, shortID(b))
}

// Revision changes whenever the record would. It needs no more of the Backup than the operator's cache has.
func Revision(b *davit.Backup) string {
	var drill string
	if b.Status.Proof != nil {
		drill = b.Status.Proof.Drill
	}
	var loss davit.LossReason
	if b.Status.Loss != nil {
		loss = b.Status.Loss.Reason
	}
	facts := fmt.Sprintln(RecordVersion, b.UID, b.Generation, b.IsPinned(), b.Status.State, loss, drill)
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(facts)))
}

// EncodeRecord is for a Profile without a key. It describes a backup without what people put
// secrets into: the pod override and annotations, options with telling names, and the target's spec.
func EncodeRecord(b *davit.Backup, keeper string) ([]byte, error) {
	record := newRecord(b, keeper)
	inputs := &record.Spec.Inputs
	inputs.PodOverride = nil
	inputs.PodAnnotations = nil
	maps.DeleteFunc(inputs.Options, redact.LooksSecret)
	record.Spec.RememberedTarget = param.IdentityOf(record.Spec.RememberedTarget)
	encoded, err := json.MarshalIndent(record, "", "  ")
	return append(encoded, '\n'), err
}

func newRecord(b *davit.Backup, keeper string) Record {
	return Record{
		Version: RecordVersion,
		Name:    b.Name,
		Keeper:  keeper,
		Spec:    *b.Spec.DeepCopy(),
		Pinned:  b.IsPinned(),
		State:   b.Status.State,
		Loss:    b.Status.Loss,
		Proof:   b.Status.Proof,
	}
}

// ParseRecords reads and checks one object of the catalogue. One of format 1 can hold several backups.
func ParseRecords(text []byte) ([]Record, error) {
	var record Record
	var format struct {
		Version int `json:"version"`
	}
	err := utiljson.Unmarshal(text, &format)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case format.Version > RecordVersion:
		const newer = "it has format %d, and this release reads up to %d; use a newer davit"
		return nil, fmt.Errorf(newer, format.Version, RecordVersion)
	case format.Version == 1:
		return parseFormat1(text)
	}
	if err := utiljson.Unmarshal(text, &record); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if err := record.check(); err != nil {
		return nil, err
	}
	return []Record{record}, nil
}

var errIncomplete = errors.New("it is damaged: its version, name, Schedule, start or action is missing or invalid")

func (r Record) check() error {
	valid := r.Version >= 1 &&
		!r.Spec.StartTime.IsZero() &&
		r.Spec.Inputs.Name != "" &&
		len(validation.IsDNS1123Subdomain(r.Name)) == 0 &&
		len(validation.IsValidLabelValue(r.Spec.Origin.Schedule)) == 0
	if !valid {
		return errIncomplete
	}
	return nil
}
