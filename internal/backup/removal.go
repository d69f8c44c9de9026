package backup

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Removal says how a backup can go. The zero value means that its delete action can run.
type Removal struct {
	// Heir names a newer Backup that holds all of its objects now. Then only its records go.
	Heir string
	// Refusal says why it cannot go.
	Refusal *Problem
}

// Removal decides how a backup can go by a delete action. The Backups for which goes
// is true are going as well, so they need not be spared.
func (g *Guard) Removal(b *davit.Backup, action string, goes func(*davit.Backup) bool) Removal {
	if b.IsSecondCopy() {
		return g.removalOfCopy(b)
	}
	source := g.Blueprints(b.Spec.Subject.Blueprint)
	if missing := MissingAction(source, b.Spec.Subject.Blueprint, action); missing != "" {
		return Removal{Refusal: &Problem{"MissingAction", fmt.Sprintf("%s is not deleted: %s", b.Name, missing)}}
	}
	index := g.placeIndex(b.Spec.Subject.Blueprint, source, action)
	var sharer string
	for _, other := range index.at[index.places.of(b.Spec.Subject.Target, b.Spec.Artifacts)] {
		switch {
		case other.backup == b || !mayBeOneStore(b.Spec.Location, other.location):
		case other.backup == nil:
			sharer = cmp.Or(sharer, other.name)
		case other.backup.IsSecondCopy():
		case isHeir(other.backup, b):
			return Removal{Heir: other.name}
		case !goes(other.backup) && !isHeir(b, other.backup):
			sharer = cmp.Or(sharer, other.name)
		case !goes(other.backup) && other.backup.Status.State != davit.BackupLost:
			// It is older, and the object still has its content.
			sharer = cmp.Or(sharer, other.name)
		}
	}
	if sharer == "" {
		return Removal{}
	}
	const format = "%s is not deleted: to the action %q its artifacts equal those of %s, which is kept; " +
		"give each backup a path of its own, and output it as an artifact"
	return Removal{Refusal: &Problem{"SameArtifacts", fmt.Sprintf(format, b.Name, action, sharer)}}
}

// removalOfCopy needs no Blueprint, since a second copy is deleted by its receipts.
func (g *Guard) removalOfCopy(b *davit.Backup) Removal {
	for _, other := range g.Backups {
		if other != b && isProtected(other) && isHeir(other, b) {
			return Removal{Heir: other.Name}
		}
	}
	return Removal{}
}

// isHeir reports whether a backup wrote each object of another, and did so later.
func isHeir(heir, of *davit.Backup) bool {
	for _, earlier := range of.Spec.Receipts {
		rewrote := func(later cr.Receipt) bool { return sameObject(later, earlier) && earlier.Time.Before(&later.Time) }
		if !slices.ContainsFunc(heir.Spec.Receipts, rewrote) {
			return false
		}
	}
	return len(of.Spec.Receipts) > 0
}

// mayBeOneStore errs towards yes: an endpoint can be renamed, and restic ignores the prefix.
func mayBeOneStore(x, y *cr.Location) bool { return x == nil || y == nil || x.Bucket == y.Bucket }

// MissingAction says how to get a Blueprint's action, and is "" if it is there. The Blueprint may be nil.
func MissingAction(source *cr.Blueprint, name, action string) string {
	if source == nil {
		return fmt.Sprintf("there is no Blueprint %q; apply it to this namespace", name)
	}
	if _, has := source.Actions[action]; has {
		return ""
	}
	known := strings.Join(slices.Sorted(maps.Keys(source.Actions)), ", ")
	return fmt.Sprintf("the Blueprint %q has no action %q; add it (it has: %s)", name, action, known)
}

// placeIndex has what one Blueprint has stored, by the place that its delete action would see.
type placeIndex struct {
	places places
	at     map[string][]occupant
}

// occupant is a Backup, or an action that has artifacts and is none.
type occupant struct {
	name     string
	location *cr.Location
	backup   *davit.Backup
}

func (g *Guard) placeIndex(name string, source *cr.Blueprint, action string) *placeIndex {
	key := [2]string{name, action}
	if index := g.places[key]; index != nil {
		return index
	}
	index := &placeIndex{places: placesOf(source.Actions[action]), at: map[string][]occupant{}}
	add := func(target string, artifacts map[string]cr.Artifact, who occupant) {
		place := index.places.of(target, artifacts)
		index.at[place] = append(index.at[place], who)
	}
	for _, b := range g.Backups {
		if b.Spec.Subject.Blueprint == name && isProtected(b) {
			add(b.Spec.Subject.Target, b.Spec.Artifacts, occupant{b.Name, b.Spec.Location, b})
		}
	}
	for _, set := range g.Sets {
		if !IsFinished(set) {
			continue
		}
		for _, ran := range set.Status.Actions {
			unlisted := ran.Recorded == nil || ran.Recorded.Backup == ""
			stored := len(ran.Artifacts) > 0 && Succeeded(set, &ran) && !IsRestore(ran.Name)
			if ran.Blueprint == name && unlisted && stored && PurposeOf(set, ran.Name) == Uses {
				add(TargetName(ran.Object), ran.Artifacts, occupant{name: set.Name, location: LocationOf(&ran)})
			}
		}
	}
	if g.places == nil {
		g.places = map[[2]string]*placeIndex{}
	}
	g.places[key] = index
	return index
}

// LocationOf returns where an action's Profile pointed, if that was kept.
func LocationOf(action *cr.ActionStatus) *cr.Location {
	if action.Origin == nil {
		return nil
	}
	return action.Origin.Location
}

// CheckLocation refuses to look for a backup in another place than it went to. A delete could
// hit something else there, and would report success with the backup still stored.
func CheckLocation(b *davit.Backup, now *cr.Location) error {
	was := b.Spec.Location
	switch {
	case was == nil:
		return nil
	case now == nil:
		return fmt.Errorf("it went to %s, and has no Profile now; name one in its spec.inputs.profile", place(*was))
	case place(*now) != place(*was):
		const format = "it went to %s, but its Profile now points to %s; " +
			"point that back, or name a Profile for the old place in the Backup's spec.inputs.profile"
		return fmt.Errorf(format, place(*was), place(*now))
	}
	return nil
}

func place(l cr.Location) string {
	text := fmt.Sprintf("%s %s", l.Type, path.Join(l.Bucket, l.Prefix))
	if l.Endpoint != "" {
		text += " at " + strings.TrimRight(l.Endpoint, "/")
	}
	return text
}
