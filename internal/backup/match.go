package backup

import (
	"slices"

	"github.com/davit/davit/internal/runtime/phaseenv"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Match returns the Backups that an action could mean by its artifacts, the newest first.
// Of these, one that its set names is the only match. The location may be nil.
func Match(backups []*davit.Backup, named string, action cr.ActionSpec, where *cr.Location) []*davit.Backup {
	var matches []*davit.Backup
	for _, b := range backups {
		elsewhere := where != nil && b.Spec.Location != nil && where.Bucket != b.Spec.Location.Bucket
		if elsewhere || b.Spec.Failed {
			continue
		}
		fits := means(action.Artifacts, b.Spec.Artifacts)
		if b.Name == named && (fits || len(action.Artifacts) == 0 || len(b.Spec.Artifacts) == 0) {
			return []*davit.Backup{b}
		}
		if fits {
			matches = append(matches, b)
		}
	}
	// A second copy may have the artifacts and the bucket's name of its original.
	isElsewhere := func(b *davit.Backup) bool {
		return where != nil && b.Spec.Location != nil && place(*b.Spec.Location) != place(*where)
	}
	if here := slices.DeleteFunc(slices.Clone(matches), isElsewhere); len(here) > 0 {
		matches = here
	}
	slices.SortFunc(matches, NewestFirst)
	return matches
}

// means reports whether the given artifacts share a value with a backup's, and differ in none.
// A restore that is written by hand may give only the keys that it needs, add some, or rename an artifact.
func means(given, made map[string]cr.Artifact) bool {
	anyShared, anyNamed := false, false
	for name, artifact := range given {
		same, named := made[name]
		if !named {
			continue
		}
		shares, differs := compare(artifact, same)
		if differs {
			return false
		}
		anyNamed = true
		anyShared = anyShared || shares
	}
	if anyNamed {
		return anyShared
	}
	return mayMean(given, made)
}

// mayMean is means for any one pair of artifacts, whatever their names.
func mayMean(given, made map[string]cr.Artifact) bool {
	for _, x := range given {
		for _, y := range made {
			shares, differs := compare(x, y)
			if shares && !differs {
				return true
			}
		}
	}
	return false
}

func compare(given, made cr.Artifact) (shares, differs bool) {
	for key, value := range given.KeyValue {
		stored, has := made.KeyValue[key]
		if has && value != "" {
			shares = shares || stored == value
			differs = differs || stored != value
		}
	}
	if given.KopiaSnapshot != "" && made.KopiaSnapshot != "" {
		shares = shares || given.KopiaSnapshot == made.KopiaSnapshot
		differs = differs || given.KopiaSnapshot != made.KopiaSnapshot
	}
	return shares, differs
}

// BriefingOf returns what an action that reads a backup must know of it.
func BriefingOf(b *davit.Backup) phaseenv.Briefing {
	return phaseenv.Briefing{Receipts: b.Spec.Receipts, Plain: b.MadeWithoutKey()}
}

// UsesProfile reports whether a backup's Profile is the one that a reference names.
func UsesProfile(b *davit.Backup, profile *cr.ObjectReference) bool {
	own := b.Spec.Inputs.Profile
	return own != nil && profile != nil && own.Name == profile.Name && own.Namespace == profile.Namespace
}
