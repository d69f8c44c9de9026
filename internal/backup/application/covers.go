package application

import (
	"slices"
	"strings"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Cover is an action of a Schedule.
type Cover struct {
	Schedule *davit.Schedule
	Action   cr.ActionSpec
}

// Covers has the actions of some Schedules, by the names of their targets.
type Covers map[string][]Cover

// CoversOf indexes the Schedules' actions.
func CoversOf(schedules []*davit.Schedule) Covers {
	covers := Covers{}
	for _, schedule := range schedules {
		for _, action := range schedule.Spec.ActionSetTemplate.Spec.Actions {
			target := backup.TargetName(action.Object)
			covers[target] = append(covers[target], Cover{schedule, action})
		}
	}
	return covers
}

// Of returns the actions that back up all of a holder's data, or none.
func (c Covers) Of(h Holder) []Cover {
	var whole []Cover
	for _, cover := range c[backup.TargetName(h.Target)] {
		if h.isCoveredBy(cover.Action) {
			whole = append(whole, cover)
		}
	}
	if len(whole) > 0 {
		return whole
	}
	// Each claim may be a target by itself, or be copied with one of the workloads that share it.
	for _, claim := range h.Claims {
		own := c.ofClaim(h, claim)
		if len(own) == 0 {
			return nil
		}
		whole = append(whole, own...)
	}
	return whole
}

func (c Covers) ofClaim(h Holder, claim string) []Cover {
	on := func(kind, name string) []Cover {
		return c[backup.TargetName(cr.ObjectReference{Kind: kind, Namespace: h.Target.Namespace, Name: name})]
	}
	found := slices.Clone(on(param.KindPVC, claim))
	for _, user := range append([]string{h.String()}, h.users...) {
		kind, name, _ := strings.Cut(user, "/")
		for _, cover := range on(kind, name) {
			if kind != param.KindPVC && copies(cover.Action, claim) {
				found = append(found, cover)
			}
		}
	}
	return found
}

// isCoveredBy judges an action whose target is the holder's.
func (h Holder) isCoveredBy(action cr.ActionSpec) bool {
	switch {
	case h.workload == nil:
		return true
	case action.Blueprint == VolumeBlueprint:
		lacks := func(claim string) bool { return !copies(action, claim) }
		return len(h.Claims) > 0 && !slices.ContainsFunc(h.Claims, lacks)
	}
	// A dump has no files, but nobody knows what a user's Blueprint saves.
	return !h.IsVolume() || !blueprints.IsBuiltin(action.Blueprint) || action.Blueprint == snapshotBlueprint
}

const snapshotBlueprint = blueprints.Prefix + "csi-snapshot"

// copies reports whether an action on a workload copies one of its claims.
func copies(action cr.ActionSpec, claim string) bool {
	chosen := splitClaims(action.Options[claimOption])
	return action.Blueprint == VolumeBlueprint && (len(chosen) == 0 || slices.Contains(chosen, claim))
}

func splitClaims(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// volumeArtifact is the artifact of builtin/volume. Its key for the claims has the name of the option.
const volumeArtifact = "volume"

// SavedClaims returns the claims that a backup of builtin/volume has, with commas between them.
func SavedClaims(b *davit.Backup) string {
	return b.Spec.Artifacts[volumeArtifact].KeyValue[claimOption]
}

// SetSavedClaims is for a Backup that is made from a table's row.
func SetSavedClaims(b *davit.Backup, list string) {
	b.Spec.Artifacts = map[string]cr.Artifact{volumeArtifact: {KeyValue: map[string]string{claimOption: list}}}
}

// Unsaved names the holder's claims that none of its Backups has, such as those of a new replica.
func (h Holder) Unsaved(backups []*davit.Backup) []string {
	saved := map[string]bool{}
	for _, b := range backups {
		switch {
		case !b.IsAvailable():
		case b.Spec.Subject.Blueprint != VolumeBlueprint:
			// Only builtin/volume says which claims it has read.
			return nil
		default:
			for _, claim := range splitClaims(SavedClaims(b)) {
				saved[claim] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(h.Claims), func(claim string) bool { return saved[claim] })
}
