package schedules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// protection is the plan for one application.
type protection struct {
	*protectOptions
	cluster   *connect.Cluster
	namespace string
	contents  application.Contents
	// earlier is the Schedule as it is stored, or nil. schedule is what it is to be.
	earlier, schedule *davit.Schedule

	// covered, uncovered and dropped are the rows of the plan.
	covered, uncovered, dropped [][]string
	// stopped names the workloads that a backup stops.
	stopped  []string
	refusals []error
}

func (p *protection) read(ctx context.Context) error {
	client := p.cluster.Client
	if _, err := client.CoreV1().Namespaces().Get(ctx, p.namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no namespace %q; check the name", p.namespace)
	}
	var err error
	if p.contents, err = application.Read(ctx, client, p.namespace); err != nil {
		return err
	}
	p.contents.Pods, err = kubeclient.ListAll[*corev1.Pod](ctx, client.CoreV1().Pods(p.namespace).List, "")
	if err != nil {
		return err
	}
	earlier, err := p.cluster.Schedules().Get(ctx, p.namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case application.NamespaceOf(earlier) != p.namespace:
		return fmt.Errorf("the Schedule %s exists, and is not this application's; give it another name, or delete it",
			earlier.Name)
	case plan.AwaitedRestore(earlier) != "":
		return fmt.Errorf("the application may be incomplete: %s", plan.AwaitedRestore(earlier))
	}
	p.earlier = earlier
	return nil
}

// build starts from the stored Schedule, so that only what a flag names, and what the application has, changes.
func (p *protection) build(ctx context.Context) error {
	p.schedule = &davit.Schedule{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster.Namespace, Name: p.namespace},
		Spec:       davit.ScheduleSpec{Retention: new(defaultRetention)},
	}
	if p.earlier != nil {
		p.schedule = p.earlier.DeepCopy()
	}
	spec := &p.schedule.Spec
	if p.sets("cron") {
		spec.Schedule = p.cron
	}
	if p.sets("time-zone") {
		spec.TimeZone = p.zone
	}
	if p.sets("service-account") {
		spec.ActionSetTemplate.Spec.ServiceAccountName = p.account
	}
	spec.Retention = cmp.Or(p.retention(), spec.Retention)
	if err := p.buildActions(ctx); err != nil {
		return err
	}
	if err := p.buildDrill(); err != nil {
		return err
	}
	switch p.copyTo {
	case "":
	case none:
		spec.CopyTo = nil
	default:
		return setCopyTo(ctx, p.cluster, spec, p.copyTo, p.unchecked)
	}
	return nil
}

// sets reports whether a flag's value counts. Its default does only for a new Schedule.
func (p *protection) sets(flag string) bool { return p.earlier == nil || p.flags.Changed(flag) }

func (p *protection) buildDrill() error {
	spec := &p.schedule.Spec
	switch {
	case !p.sets("drill"):
	case p.drill == none:
		spec.Drill = nil
	default:
		spec.Drill = cmp.Or(spec.Drill, &davit.Drill{})
		spec.Drill.Schedule = p.drill
	}
	// A drill's pod needs the image of its server, and a pull Secret is good only in its own namespace.
	needsPullSecret := slices.ContainsFunc(p.contents.Workloads, func(w *application.Workload) bool {
		return len(w.Pod.ImagePullSecrets) > 0
	})
	switch {
	case spec.Drill == nil && p.drillIn != "":
		return session.UsageErrorf("--drill-namespace: the Schedule has no drill; add --drill")
	case p.drillIn != "":
		spec.Drill.Object = &cr.ObjectReference{Kind: "Namespace", Name: p.drillIn}
	case spec.Drill != nil && spec.Drill.Object == nil && needsPullSecret:
		spec.Drill.Object = &cr.ObjectReference{Kind: "Namespace", Name: p.namespace}
	}
	return nil
}

func (p *protection) buildActions(ctx context.Context) error {
	template := &p.schedule.Spec.ActionSetTemplate.Spec
	rest := template.Actions
	// take returns the stored action that fits, or the zero value.
	take := func(fits func(cr.ActionSpec) bool) (action cr.ActionSpec) {
		if i := slices.IndexFunc(rest, fits); i >= 0 {
			action = rest[i]
			rest = slices.Delete(slices.Clone(rest), i, i+1)
		}
		return action
	}
	objects := p.objectsAction(take(func(a cr.ActionSpec) bool { return a.Blueprint == application.ObjectsBlueprint }))
	actions := []cr.ActionSpec{objects}
	holders := p.contents.Holders()
	for _, holder := range holders {
		if why := cmp.Or(holder.Exempt, holder.Obstacle); why != "" {
			p.uncovered = append(p.uncovered, []string{"  " + holder.String(), why})
			continue
		}
		earlier := take(func(a cr.ActionSpec) bool { return isFor(a, holder, holders) })
		actions = append(actions, p.actionOf(ctx, holder, earlier))
	}
	for _, action := range rest {
		target := backup.TargetName(action.Object)
		if p.isOutdated(action, holders) {
			p.dropped = append(p.dropped, []string{"  " + target, action.Blueprint})
			continue
		}
		actions = append(actions, action)
		p.covered = append(p.covered, []string{"  " + target, action.Blueprint, "as the Schedule has it"})
	}
	template.Actions = actions
	nameActions(actions)
	return p.setProfile(actions)
}

// isFor reports whether a stored action is a holder's. One workload may be both a database and a volume.
func isFor(action cr.ActionSpec, holder application.Holder, all []application.Holder) bool {
	hasTwin := slices.ContainsFunc(all, func(other application.Holder) bool {
		return other.Target == holder.Target && other.Blueprint != holder.Blueprint
	})
	return backup.TargetName(action.Object) == backup.TargetName(holder.Target) &&
		(!hasTwin || holder.IsVolume() == (action.Blueprint == application.VolumeBlueprint))
}

// isOutdated judges a stored action that no holder has taken. One on any other kind of target is the user's own.
func (p *protection) isOutdated(action cr.ActionSpec, holders []application.Holder) bool {
	target := backup.TargetName(action.Object)
	kind, _, _ := strings.Cut(target, "/")
	if action.Object.Namespace != p.namespace || !slices.Contains([]string{"statefulset", "deployment", "pvc"}, kind) {
		return false
	}
	exists := slices.ContainsFunc(p.contents.Workloads, func(w *application.Workload) bool {
		return strings.EqualFold(w.Kind, kind) && w.Name == action.Object.Name
	}) || (kind == "pvc" && slices.ContainsFunc(p.contents.Claims, func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Name == action.Object.Name
	}))
	isExempt := slices.ContainsFunc(holders, func(h application.Holder) bool {
		return backup.TargetName(h.Target) == target && !h.NeedsBackup()
	})
	return !exists || isExempt || action.Blueprint == application.VolumeBlueprint
}

func (p *protection) objectsAction(earlier cr.ActionSpec) cr.ActionSpec {
	action := *earlier.DeepCopy()
	action.Name, action.Blueprint = "backup", application.ObjectsBlueprint
	action.Object = cr.ObjectReference{Kind: "Namespace", Name: p.namespace}
	if p.flags.Changed("exclude") {
		action.Options = labels.Merge(action.Options, labels.Set{"exclude": strings.Join(p.exclude, ",")})
	}
	how := "all objects, and the CRDs of its custom resources"
	if len(action.Options) > 0 {
		how = "the objects, with " + labels.Set(action.Options).String()
	}
	p.covered = append(p.covered, []string{"  objects", action.Blueprint, how})
	return action
}

func (p *protection) actionOf(ctx context.Context, holder application.Holder, earlier cr.ActionSpec) cr.ActionSpec {
	action, err := holder.Action(earlier)
	isSaid := action.Options[application.SnapshotOption] != "" || action.Options[application.LiveOption] != ""
	if err == nil && action.Blueprint == application.VolumeBlueprint && p.flags.Changed("volumes") &&
		(!holder.IsAnnotated() || !isSaid) {
		delete(action.Options, application.SnapshotOption)
		delete(action.Options, application.LiveOption)
		if p.volumes != "stop" {
			action.Options[p.volumes] = "true"
		}
	}
	var user string
	if err == nil {
		user, err = holder.Check(ctx, param.APIReader{Client: p.cluster.Dynamic}, action)
	}
	if err != nil {
		p.refusals = append(p.refusals, err)
	}
	if holder.Stops(action) {
		p.stopped = append(p.stopped, holder.String())
	}
	p.covered = append(p.covered, []string{"  " + holder.String(), action.Blueprint, howOf(holder, action, user)})
	return action
}

// nameActions gives each action an id, so that a run shows which part it is at.
func nameActions(actions []cr.ActionSpec) {
	for i := range actions {
		name := application.PartName(backup.SubjectOf(actions[i], nil))
		isTaken := func(id string) bool {
			return slices.ContainsFunc(actions, func(other cr.ActionSpec) bool { return other.ID == id })
		}
		for n, id := 2, name; actions[i].ID == ""; n, id = n+1, fmt.Sprintf("%s-%d", name, n) {
			if !isTaken(id) {
				actions[i].ID = id
			}
		}
	}
}

// setProfile gives the flag's Profile to every action. Without the flag, new actions get that of the objects.
func (p *protection) setProfile(actions []cr.ActionSpec) error {
	var given *cr.ObjectReference
	if p.profile != "" {
		ref, err := request.Reference(p.profile, p.cluster.Namespace)
		if err != nil {
			return session.UsageErrorf("--profile: %w", err)
		}
		given = &ref
	}
	if cmp.Or(given, actions[0].Profile) == nil {
		return session.UsageErrorf("give --profile; davit profile create makes one")
	}
	for i := range actions {
		actions[i].Profile = cmp.Or(given, actions[i].Profile, actions[0].Profile)
	}
	return nil
}
