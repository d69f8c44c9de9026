package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/retention"
	"github.com/davit/davit/internal/backup/timetable"
	"github.com/davit/davit/internal/base/duration"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/engine/blueprint"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const defaultFailedHistory = 3

// Plan is a checked Schedule. With any problem nothing is deleted, but what can
// still run does: a mistake in the retention must not stop the backups.
type Plan struct {
	*davit.Schedule
	Blueprints backup.Blueprints
	// Problems are its mistakes, as the condition Ready shows them.
	Problems []backup.Problem
	// BackupTimes and DrillTimes are nil if those cannot run.
	BackupTimes, DrillTimes *timetable.Timetable
	Policy                  retention.Policy
	// LateAfter is the default if the spec's has a mistake.
	LateAfter time.Duration
}

// New checks a Schedule.
func New(schedule *davit.Schedule, blueprints backup.Blueprints) *Plan {
	p := &Plan{Schedule: schedule, Blueprints: blueprints, LateAfter: defaultLateAfter}
	spec := schedule.Spec
	if len(validation.IsValidLabelValue(schedule.Name)) > 0 {
		p.report("InvalidName", "metadata.name: it is longer than a label's 63 characters; shorten it")
		return p
	}
	zone, err := timetable.Zone(spec.TimeZone)
	if err != nil {
		p.report("InvalidTimeZone", "spec.timeZone: %v", err)
		return p
	}
	p.BackupTimes, err = timetable.Parse(spec.Schedule, zone)
	if err != nil {
		p.report("InvalidSchedule", "spec.schedule: %v", err)
	}
	if !p.checkRuns() {
		p.BackupTimes = nil
	}
	p.checkLateAfter()
	p.Policy, err = retention.Parse(spec.Retention, zone)
	if err != nil {
		p.report("InvalidRetention", "spec.retention.%v", err)
	}
	if p.failedHistory() < 0 {
		p.report("InvalidRetention", "spec.failedHistoryLimit: it is negative; give 0 or more")
	}
	for _, action := range spec.ActionSetTemplate.Spec.Actions {
		// The slots go on without the action, so that its absence shows as failed sets.
		if p.hasAction(action.Blueprint, action.Name, "spec.actionSetTemplate") && !p.Policy.KeepsAll() {
			p.hasAction(action.Blueprint, p.DeleteAction(), "spec.retention.deleteAction")
		}
	}
	p.checkDeleteAction()
	if spec.Drill != nil {
		p.checkDrill(zone)
	}
	return p
}

func (p *Plan) report(reason, format string, args ...any) {
	p.Problems = append(p.Problems, backup.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// Err joins the problems, and is nil without any.
func (p *Plan) Err() error {
	if len(p.Problems) == 0 {
		return nil
	}
	var messages []string
	for _, problem := range p.Problems {
		messages = append(messages, problem.Message)
	}
	return errors.New(strings.Join(slices.Compact(messages), "\n"))
}

// checkRuns repeats what the CRD checks, for a Schedule that has not been stored, or was stored under an older CRD.
func (p *Plan) checkRuns() bool {
	before := len(p.Problems)
	spec := p.Spec
	policies := []string{string(davit.ForbidConcurrent), string(davit.AllowConcurrent), string(davit.ReplaceConcurrent)}
	if policy := string(spec.ConcurrencyPolicy); policy != "" && !slices.Contains(policies, policy) {
		fix := suggest.Among(policy, policies)
		p.report("InvalidConcurrencyPolicy", "spec.concurrencyPolicy: %.40q is unknown; %s", policy, fix)
	}
	if deadline := spec.StartingDeadlineSeconds; deadline != nil && *deadline < 0 {
		p.report("InvalidSchedule", "spec.startingDeadlineSeconds: it is negative; give a number of seconds")
	}
	if len(spec.ActionSetTemplate.Spec.Actions) == 0 {
		p.report("InvalidTemplate",
			"spec.actionSetTemplate.spec.actions: there is none; add the action that each slot runs")
	}
	return len(p.Problems) == before
}

func (p *Plan) hasAction(name, action, place string) bool {
	problem := backup.MissingAction(p.Blueprints(name), name, action)
	if problem != "" {
		p.report("MissingAction", "%s: %s", place, problem)
	}
	return problem == ""
}

func (p *Plan) checkDrill(zone *time.Location) {
	before := len(p.Problems)
	drill := p.Spec.Drill
	drills, err := timetable.Parse(drill.Schedule, zone)
	if err != nil {
		p.report("InvalidSchedule", "spec.drill.schedule: %v", err)
	}
	if _, err := duration.Parse(cmp.Or(string(drill.Timeout), "0s")); err != nil {
		p.report("InvalidDrill", "spec.drill.timeout: %v", err)
	}
	for _, action := range p.Spec.ActionSetTemplate.Spec.Actions {
		p.hasAction(action.Blueprint, backup.DrillAction, "spec.drill")
		if err := p.checkDrillTarget(action); err != nil {
			p.report("InvalidDrill", "%v", err)
		}
	}
	if len(p.Problems) == before {
		p.DrillTimes = drills
	}
}

func (p *Plan) drillTarget() cr.ObjectReference {
	if p.Spec.Drill.Object != nil {
		return *p.Spec.Drill.Object
	}
	return cr.ObjectReference{Kind: "Namespace", Name: p.Namespace}
}

func (p *Plan) checkDrillTarget(made cr.ActionSpec) error {
	// The drill of objects writes nothing, and a team has no other namespace for it.
	if made.Blueprint == application.ObjectsBlueprint {
		return nil
	}
	if name := backup.TargetName(made.Object); name == backup.TargetName(p.drillTarget()) {
		return fmt.Errorf("spec.drill.object: %s is the backup's own target, which a drill must not touch; "+
			"name a disposable one, such as a Namespace for drills", name)
	}
	return nil
}

// DeleteAction names the action that removes a backup.
func (p *Plan) DeleteAction() string {
	if p.Spec.Retention == nil {
		return blueprint.DeleteAction
	}
	return cmp.Or(p.Spec.Retention.DeleteAction, blueprint.DeleteAction)
}

// checkDeleteAction refuses an action that has another job. Its success would end the backup's
// record with the data still stored, and a restore would overwrite production at each expiry.
func (p *Plan) checkDeleteAction() {
	name := p.DeleteAction()
	scheduled := func(action cr.ActionSpec) bool { return action.Name == name }
	backsUp := slices.ContainsFunc(p.Spec.ActionSetTemplate.Spec.Actions, scheduled)
	if !p.Policy.KeepsAll() && (backsUp || name == backup.DrillAction || backup.IsRestore(name)) {
		p.report("InvalidRetention",
			"spec.retention.deleteAction: %q removes no backup; name the action that does", name)
	}
}

func (p *Plan) failedHistory() int {
	if limit := p.Spec.FailedHistoryLimit; limit != nil {
		return int(*limit)
	}
	return defaultFailedHistory
}
