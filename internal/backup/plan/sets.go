package plan

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/owner"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// SlotName ends the name of a slot's set. The API server refuses a second set of
// that name, which is what makes one slot one set.
func SlotName(slot time.Time) string { return slot.UTC().Format("20060102-150405") }

// TriggerName ends the name of a set that someone asked for.
func TriggerName(now time.Time) string { return SlotName(now) + "-" + strings.ToLower(rand.Text()[:4]) }

// DefaultTimeout ends a Schedule's set that has no timeout of its own. Nobody watches such a set,
// and one that hangs holds up all later ones. It leaves room for a long wait in the queue.
const DefaultTimeout cr.Duration = "12h"

func (p *Plan) newSet(name, role string, spec cr.ActionSetSpec) *cr.ActionSet {
	spec.Timeout = cmp.Or(spec.Timeout, DefaultTimeout)
	// A target that is gone must not cost the others their backups.
	spec.Independent = true
	spec.ServiceAccountName = p.ServiceAccountName()
	return &cr.ActionSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   p.Namespace,
			Name:        name,
			Labels:      map[string]string{davit.ScheduleLabel: p.Name, davit.RoleLabel: role},
			Annotations: map[string]string{},
		},
		Spec: &spec,
	}
}

// ServiceAccountName is that of all the Schedule's sets.
func (p *Plan) ServiceAccountName() string { return p.Spec.ActionSetTemplate.Spec.ServiceAccountName }

// BackupSet returns the set that the template describes.
func (p *Plan) BackupSet(suffix string) *cr.ActionSet {
	template := p.Spec.ActionSetTemplate.DeepCopy()
	set := p.newSet(p.Name+"-"+suffix, davit.RoleBackup, template.Spec)
	for key, value := range template.Metadata.Labels {
		set.Labels[key] = cmp.Or(set.Labels[key], value)
	}
	maps.Copy(set.Annotations, template.Metadata.Annotations)
	owner.Renew(set)
	return set
}

// DrillSet returns the set that rehearses the restore of backups, one in each action.
func (p *Plan) DrillSet(suffix string, of []*davit.Backup) (*cr.ActionSet, error) {
	spec := cr.ActionSetSpec{Timeout: p.Spec.Drill.Timeout}
	for _, b := range of {
		if err := p.checkDrillTarget(b.Spec.Inputs); err != nil {
			return nil, err
		}
		// The backup's Secrets, options and overrides lead to production.
		inherited := backup.FollowUp(b, backup.DrillAction)
		drill := p.drillAction()
		drill.Blueprint = inherited.Blueprint
		drill.Artifacts = inherited.Artifacts
		drill.Profile = inherited.Profile
		spec.Actions = append(spec.Actions, drill)
	}
	set := p.newSet(p.drillName(suffix), davit.RoleDrill, spec)
	backup.NameBackups(set, of...)
	return set, nil
}

// drillAction is what a drill takes from the Schedule.
func (p *Plan) drillAction() cr.ActionSpec {
	drill := p.Spec.Drill.DeepCopy()
	return cr.ActionSpec{
		Name: backup.DrillAction, Object: p.drillTarget(),
		Options: drill.Options, Secrets: drill.Secrets, ConfigMaps: drill.ConfigMaps, PodOverride: drill.PodOverride,
	}
}

// drillName ends as no backup's set does, so that it differs from those of a Schedule with a longer name.
func (p *Plan) drillName(suffix string) string { return p.Name + "-" + suffix + "-drill" }

// Newest returns the newest available backup of each action of the template, and whether each action has one.
// It is given the Schedule's Backups, the newest first. If none fits the template, it returns the newest of any.
func (p *Plan) Newest(backups []*davit.Backup) (newest []*davit.Backup, ofEach bool) {
	ofEach = true
	for _, action := range p.Spec.ActionSetTemplate.Spec.Actions {
		subject := backup.SubjectOf(action, p.Blueprints(action.Blueprint))
		i := slices.IndexFunc(backups, func(b *davit.Backup) bool {
			return b.IsAvailable() && backup.SameData(b.Spec.Subject, subject)
		})
		if i < 0 {
			ofEach = false
		} else if !slices.Contains(newest, backups[i]) {
			newest = append(newest, backups[i])
		}
	}
	if i := slices.IndexFunc(backups, (*davit.Backup).IsAvailable); len(newest) == 0 && i >= 0 {
		return backups[i : i+1], false
	}
	return newest, ofEach
}

// DeleteSet returns the set of one try to remove a backup's data. It takes the whole Backup, not the cache's.
func (p *Plan) DeleteSet(of *davit.Backup, try int) *cr.ActionSet {
	set := backup.DeleteSet(of, p.DeleteAction(), p.Blueprints(of.Spec.Subject.Blueprint))
	set.Name = tryName(of.Name, davit.RoleDelete, try)
	set.Labels[davit.ScheduleLabel] = p.Name
	set.Spec.ServiceAccountName = p.ServiceAccountName()
	set.Spec.Timeout = cmp.Or(p.Spec.ActionSetTemplate.Spec.Timeout, DefaultTimeout)
	return set
}

// isRunning is false for a held copy, which waits for a person and must hold up nothing.
func isRunning(set *cr.ActionSet) bool {
	heldCopy := set.Status != nil && set.Status.State == cr.StatePending &&
		set.Annotations[davit.LaunchedAnnotation] != "" && !engine.IsLaunched(set)
	return !backup.IsFinished(set) && !heldCopy
}
