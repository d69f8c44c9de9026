package backups

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/fetch"
	"github.com/davit/davit/internal/engine"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// Every write of a set carries the status of all its actions, and its launch must fit into one Secret.
	maxBatchActions = engine.MaxTeamActions
	maxBatchBytes   = 256 << 10
	// keepVerification is how long a finished set stays, for its logs.
	keepVerification = 24 * time.Hour
)

// verdict is the word that the command prints for a Backup.
type verdict string

const (
	intact  verdict = "intact"
	lost    verdict = "LOST"
	unknown verdict = "unknown"
	deleted verdict = "deleted"
)

type finding struct {
	backup  *davit.Backup
	verdict verdict
	detail  string
}

// batch is the Backups that one set verifies, each by the action at the same place.
type batch struct {
	backups []*davit.Backup
	actions []cr.ActionSpec
	bytes   int
}

func (b *batch) set() *cr.ActionSet {
	set := fetch.NewSet(b.backups[0].Namespace, "verify-", keepVerification, b.actions...)
	set.Labels = map[string]string{davit.RoleLabel: davit.RoleVerify}
	backup.NameBackups(set, b.backups...)
	return set
}

// planVerification divides Backups among sets, and judges those that no set can verify.
// What fails a launch fails all of a set, so one set has one Profile and one namespace for its pods.
func planVerification(backups []*davit.Backup, how fetch.Access, read bool) (batches []*batch, judged []finding) {
	// A set checks a repository once, so the Backups of a repository stay together.
	backups = slices.Clone(backups)
	slices.SortStableFunc(backups, func(x, y *davit.Backup) int {
		return cmp.Compare(repositoryOf(x), repositoryOf(y))
	})
	filling := map[string]*batch{}
	for _, b := range backups {
		action, err := verifyAction(b, how, read)
		if err != nil {
			judged = append(judged, orEarlierLoss(finding{b, unknown, err.Error()}))
			continue
		}
		// An action always encodes. Until it has its ID, it is equal for all that can share a set.
		text, _ := json.Marshal(action)
		size := len(text) + len(b.Name)
		kind := b.Spec.ServiceAccountName + string(text)
		current := filling[kind]
		if current == nil || len(current.actions) == maxBatchActions || current.bytes+size > maxBatchBytes {
			current = &batch{}
			filling[kind] = current
			batches = append(batches, current)
		}
		action.ID = fmt.Sprint("backup-", len(current.actions))
		current.backups = append(current.backups, b)
		current.actions = append(current.actions, action)
		current.bytes += size
	}
	return batches, judged
}

func repositoryOf(b *davit.Backup) string {
	for _, receipt := range b.Spec.Receipts {
		if receipt.Snapshot != "" {
			return receipt.Key
		}
	}
	return ""
}

func verifyAction(b *davit.Backup, how fetch.Access, read bool) (cr.ActionSpec, error) {
	switch {
	case b.Spec.Failed:
		return cr.ActionSpec{}, errors.New("it is what a failed action left, and no whole backup")
	case backup.IsGoing(b):
		return cr.ActionSpec{}, errors.New("its deletion has begun")
	case len(fetch.Stored(b)) == 0:
		return cr.ActionSpec{}, errors.New(
			"it has no receipts to compare the store with; only a drill or a restore proves it")
	}
	action, err := how.Action("verify", b)
	if err == nil {
		action.Options[backup.ReadOption] = strconv.FormatBool(read)
	}
	return action, err
}

// findingOf reads the result of an action that has ended, or whose set has.
func findingOf(b *davit.Backup, set *cr.ActionSet, index int, read bool) finding {
	var action cr.ActionStatus
	if index < len(set.Status.Actions) {
		action = set.Status.Actions[index]
	}
	switch action.Reason {
	case cr.ReasonBackupMissing, cr.ReasonBackupDamaged:
		return finding{b, lost, fetch.Failure(set, index)}
	case cr.ReasonSucceeded:
		b = b.DeepCopy()
		backup.FoundIntact(b, read)
		return orEarlierLoss(finding{b, intact, whatPassed(&action, read)})
	default:
		return orEarlierLoss(finding{b, unknown, fetch.Failure(set, index)})
	}
}

// orEarlierLoss keeps a loss that the finding does not disprove.
func orEarlierLoss(found finding) finding {
	loss := found.backup.Status.Loss
	switch {
	case loss == nil:
		return found
	case found.verdict == intact:
		return finding{found.backup, lost, "found earlier: " + loss.Message + "; only --read can clear that"}
	}
	return finding{found.backup, lost, "found earlier: " + loss.Message + "; not verified now: " + found.detail}
}

func whatPassed(action *cr.ActionStatus, read bool) string {
	detail := "all of it exists; no data was read"
	if read {
		detail = "all of it was read"
	}
	for _, phase := range action.AllPhases() {
		for _, warning := range phase.Warnings {
			if warning.Reason == cr.ReasonBackupDamaged {
				return warning.Message
			}
		}
	}
	return detail
}
