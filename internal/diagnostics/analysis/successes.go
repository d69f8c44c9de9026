package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Successes returns the work that an object shows to have succeeded. Backups and Schedules
// count too, since a set that succeeded may be gone. Scrub is as for a Judge.
func Successes(object *unstructured.Unstructured, scrub func(string) string) bundle.Successes {
	switch kindOf(object) {
	case kindActionSet:
		if set, err := decode[v1alpha1.ActionSet](object); err == nil {
			return successesOfSet(set, scrub)
		}
	case kindBackup:
		backup, err := decode[davit.Backup](object)
		if err == nil && !backup.Spec.Failed && backup.Spec.CopyOf == nil {
			return bundle.Successes{actionWork(backup.Namespace, backup.Spec.Inputs, scrub): backup.Spec.EndTime.Time}
		}
	case kindSchedule:
		if schedule, err := decode[davit.Schedule](object); err == nil {
			backup := cmp.Or(schedule.Status.LastSuccess, &davit.Outcome{})
			drill := cmp.Or(schedule.Status.LastProvenRestore, &davit.Outcome{})
			return bundle.Successes{
				bundle.Digest(schedule.Namespace, schedule.Name, davit.RoleBackup): backup.Time.Time,
				bundle.Digest(schedule.Namespace, schedule.Name, davit.RoleDrill):  drill.Time.Time,
			}
		}
	}
	return nil
}

func successesOfSet(set *v1alpha1.ActionSet, scrub func(string) string) bundle.Successes {
	if set.Spec == nil || set.Status == nil || !set.Status.State.Finished() {
		return nil
	}
	successes := bundle.Successes{}
	at := latest(&set.CreationTimestamp, set.Status.EndTime)
	complete := set.Status.State == v1alpha1.StateComplete
	for i, action := range set.Spec.Actions {
		if complete || i < len(set.Status.Actions) && set.Status.Actions[i].Reason == v1alpha1.ReasonSucceeded {
			successes[actionWork(set.Namespace, action, scrub)] = at
		}
	}
	for _, work := range scheduleWork(set) {
		if complete {
			successes[work] = at
		}
	}
	return successes
}

// scheduleWork stands for a Schedule's backups or drills, whatever its template was at the time.
func scheduleWork(set *v1alpha1.ActionSet) []string {
	schedule, role := set.Labels[davit.ScheduleLabel], set.Labels[davit.RoleLabel]
	if schedule == "" || role != davit.RoleBackup && role != davit.RoleDrill {
		return nil
	}
	return []string{bundle.Digest(set.Namespace, schedule, role)}
}

// actionWork stands for an action on a target, with its Profile and options. Secrets
// stay out of the digest, from which a short one could be guessed.
func actionWork(namespace string, action v1alpha1.ActionSpec, scrub func(string) string) string {
	profile := cmp.Or(action.Profile, &v1alpha1.ObjectReference{})
	target := strings.ToLower(targetOf(action).String())
	words := []string{namespace, action.Blueprint, action.Name, target, profile.Name}
	add := func(values map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			words = append(words, scrub(key+"="+values[key]))
		}
	}
	add(action.Options)
	// A restore or a drill of any backup makes up for one that failed. To delete or copy another backup does not.
	if !strings.Contains(action.Name, "restore") && action.Name != "drill" {
		for _, name := range slices.Sorted(maps.Keys(action.Artifacts)) {
			add(action.Artifacts[name].KeyValue)
			words = append(words, action.Artifacts[name].KopiaSnapshot)
		}
	}
	return bundle.Digest(words...)
}
