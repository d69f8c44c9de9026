package backup

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/functions/catalog"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// DrillAction is the only action that a drill runs. A restore action may take its
// destination from the artifacts, and so overwrite production.
const DrillAction = "drill"

// Purpose is what an action does to a backup.
type Purpose int

// The purposes. Uses stands for a restore, and for any action that Davit knows nothing of.
const (
	Uses Purpose = iota
	Drills
	Verifies
	Copies
	Deletes
)

// PurposeOf tells the purpose by the set's role, and else by the action's name.
func PurposeOf(set *cr.ActionSet, action string) Purpose {
	switch role := set.Labels[davit.RoleLabel]; {
	case role == davit.RoleBackup:
		return Uses
	case role == davit.RoleVerify:
		return Verifies
	case role == davit.RoleCopy:
		return Copies
	case role == davit.RoleDelete || action == blueprint.DeleteAction:
		return Deletes
	case action == DrillAction:
		return Drills
	}
	return Uses
}

// IsRestore reports whether an action's name says that it restores.
func IsRestore(action string) bool { return strings.HasPrefix(action, "restore") }

// IsScheduled reports whether the set is a backup of a Schedule.
func IsScheduled(set *cr.ActionSet) bool { return set.Labels[davit.RoleLabel] == davit.RoleBackup }

// MayBackUp reports whether an action could make a Backup. The Blueprint may be nil.
func MayBackUp(set *cr.ActionSet, action string, source *cr.Blueprint) bool {
	if IsScheduled(set) || PurposeOf(set, action) == Copies {
		return true
	}
	if source == nil || IsRestore(action) || PurposeOf(set, action) != Uses {
		return false
	}
	return HasRestore(source) || len(source.Actions[action].OutputArtifacts) > 0
}

// HasRestore reports whether the Blueprint, which may be nil, has an action that restores.
func HasRestore(source *cr.Blueprint) bool {
	return source != nil && slices.ContainsFunc(slices.Collect(maps.Keys(source.Actions)), IsRestore)
}

// IsFinished reports whether the set is complete or failed.
func IsFinished(set *cr.ActionSet) bool { return set.Status != nil && set.Status.State.Finished() }

// IsComplete reports whether all of the set succeeded.
func IsComplete(set *cr.ActionSet) bool {
	return set.Status != nil && set.Status.State == cr.StateComplete
}

// Succeeded reports whether an action of a finished set did. Kanister gave actions no reason.
func Succeeded(set *cr.ActionSet, action *cr.ActionStatus) bool {
	return action.Reason == cr.ReasonSucceeded || IsComplete(set)
}

// MustBeRecorded reports whether the list of Backups has yet to take in an action that bears on it.
func MustBeRecorded(set *cr.ActionSet, action *cr.ActionStatus) bool {
	mayHaveStored := action.Origin != nil || len(action.Artifacts) > 0 || IsScheduled(set)
	return action.Recorded == nil && (mayHaveStored || PurposeOf(set, action.Name) != Uses)
}

// AwaitsRecord reports whether a finished set has such an action.
func AwaitsRecord(set *cr.ActionSet) bool {
	return IsFinished(set) && slices.ContainsFunc(set.Status.Actions, func(action cr.ActionStatus) bool {
		return MustBeRecorded(set, &action)
	})
}

// EndOf is when a set finished, as far as its status tells; Kanister kept no end time.
func EndOf(set *cr.ActionSet) time.Time {
	switch status := set.Status; {
	case status.EndTime != nil:
		return status.EndTime.Time
	case status.Progress.LastTransitionTime != nil:
		return status.Progress.LastTransitionTime.Time
	}
	return set.CreationTimestamp.Time
}

// ByEnd orders finished sets, the oldest first.
func ByEnd(x, y *cr.ActionSet) int {
	return cmp.Or(EndOf(x).Compare(EndOf(y)), strings.Compare(x.Name, y.Name))
}

// NameBackups notes on a set which Backup each of its actions means.
func NameBackups(set *cr.ActionSet, backups ...*davit.Backup) {
	names := make([]string, len(backups))
	for i, b := range backups {
		names[i] = b.Name
	}
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, davit.BackupAnnotation, strings.Join(names, ","))
}

// NamedBy returns the name that NameBackups noted for an action, or "".
func NamedBy(set *cr.ActionSet, action int) string {
	names := strings.Split(set.Annotations[davit.BackupAnnotation], ",")
	if action >= len(names) {
		return ""
	}
	return names[action]
}

// FollowUp returns what runs another action of the backup's Blueprint, with its inputs and artifacts.
func FollowUp(b *davit.Backup, action string) cr.ActionSpec {
	spec := b.Spec.Inputs
	spec.Name = action
	spec.Artifacts = b.Spec.Artifacts
	return *spec.DeepCopy()
}

// DeleteSet returns a set, still without a name, that removes a backup's data whether or not
// its target still exists. The Blueprint may be nil.
func DeleteSet(b *davit.Backup, action string, source *cr.Blueprint) *cr.ActionSet {
	spec := FollowUp(b, action)
	switch {
	case b.IsSecondCopy() && b.Spec.Inputs.Profile != nil:
		spec = withParts(ListedAction(deleteCopyAction, b, *b.Spec.Inputs.Profile), b)
	case source != nil:
		spec = OnlyUsed(spec, source)
	}
	set := &cr.ActionSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: b.Namespace,
			Labels:    map[string]string{davit.RoleLabel: davit.RoleDelete},
			Annotations: map[string]string{
				davit.RecalledTargetsAnnotation: "[" + cmp.Or(b.Spec.RememberedTarget, "{}") + "]",
			},
		},
		Spec: &cr.ActionSetSpec{Actions: []cr.ActionSpec{spec}},
	}
	if b.IsSecondCopy() {
		delete(set.Annotations, davit.RecalledTargetsAnnotation)
	}
	NameBackups(set, b)
	return set
}

// OnlyUsed leaves an action the options that it takes, and the Secrets and ConfigMaps that it reads.
// A launch fails on any that is gone, as the application's own may be by the time of a delete.
func OnlyUsed(action cr.ActionSpec, source *cr.Blueprint) cr.ActionSpec {
	inputs := blueprint.InputsOf(source, action.Name, catalog.All())
	narrowed := inputs.Narrow(action)
	for _, kind := range blueprint.ObjectKinds {
		maps.DeleteFunc(kind.Of(&narrowed), func(key string, _ cr.ObjectReference) bool {
			return !inputs.Uses(kind, key)
		})
	}
	return narrowed
}
