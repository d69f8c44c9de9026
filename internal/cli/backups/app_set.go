package backups

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/functions/archive"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// prepare gives a chosen part its action, or says why it has none.
func (a *appRestore) prepare(p *part) bool {
	name, isInside := p.object(a.source)
	switch {
	case p.isObjects():
	case a.isClone() && !isInside:
		a.warnf("the clone lacks %s, whose target %s is not in the namespace", p.name, p.subject.Target)
		p.chosen = false
	case errors.Is(p.lack, errNoSuchBackup) && len(a.app.only) == 0 && isInside && !a.isSaved(name):
		a.warnf("%s is not restored, as it came after these backups", p.name)
		p.chosen = false
	case p.lack != nil:
		a.missf("%s: %v; take another --before, or leave it out of --only", view.SubjectOf(p.subject), p.lack)
		return false
	}
	if !p.chosen {
		return false
	}
	made := backup.FollowUp(p.backup, p.backup.Spec.Inputs.Name)
	wanted := a.given
	if a.isClone() && !p.isObjects() {
		wanted = a.intoClone(made)
	}
	resolved, err := wanted.Resolve([]cr.ActionSpec{made}, a.sources)
	if err != nil {
		a.missf("%s: %v", p.name, err)
		return false
	}
	if len(resolved.Withheld) > 0 {
		a.warnf("the clone's %s does not get these, which could lead to the original: %s",
			p.name, strings.Join(resolved.Withheld, ", "))
	}
	p.action = resolved.Actions[0]
	if p.isObjects() {
		p.action.Object = cr.ObjectReference{Kind: "Namespace", Name: a.target}
	}
	return true
}

// intoClone asks for an action on the clone's own target, with the clone's own Secrets and ConfigMaps.
// What else could lead to the original is then withheld, as for any other target.
func (a *appRestore) intoClone(made cr.ActionSpec) request.Request {
	moved := func(refs map[string]cr.ObjectReference) map[string]cr.ObjectReference {
		refs = maps.Clone(refs)
		for key, ref := range refs {
			if ref.Namespace == a.source {
				ref.Namespace = a.target
				refs[key] = ref
			}
		}
		return refs
	}
	wanted := a.given
	wanted.Targets = []cr.ObjectReference{made.Object}
	wanted.Targets[0].Namespace = a.target
	wanted.Secrets, wanted.ConfigMaps = moved(made.Secrets), moved(made.ConfigMaps)
	if !blueprints.IsBuiltin(made.Blueprint) {
		return wanted
	}
	// These take no destination from an artifact, and find a claim or a Secret in their target's namespace.
	wanted.Artifacts = made.Artifacts
	wanted.Options = map[string]string{}
	for _, key := range []string{"claim", "tlsSecret"} {
		if value := made.Options[key]; value != "" {
			wanted.Options[key] = value
		}
	}
	return wanted
}

func (a *appRestore) tokens(verdicts ...archive.Verdict) []string {
	var tokens []string
	for _, finding := range a.preview.Objects {
		if finding.Token != "" && slices.Contains(verdicts, finding.Verdict) {
			tokens = append(tokens, finding.Token)
		}
	}
	// The unseen objects of a kind share one.
	return slices.Compact(tokens)
}

// objectsAction returns one step of the objects' restore, or all of it.
func (a *appRestore) objectsAction(step string, after ...string) cr.ActionSpec {
	action := *a.objects().action.DeepCopy()
	action.ID, action.After = cmp.Or(step, a.objects().name), after
	options := map[string]string{
		"step": step, "names": strings.Join(a.names, ","), "storageClasses": strings.Join(a.app.classes, ","),
		"databases": strings.Join(a.databases(a.parts), ","), "readyTimeout": a.app.readyTimeout.String(),
	}
	if a.app.start {
		options["start"] = "true"
	}
	if step != archive.StepStart {
		options["replace"] = strings.Join(a.tokens(archive.Different, archive.Same), ",")
		options["keep"] = strings.Join(a.tokens(archive.Kept, archive.Unseen), ",")
	} else {
		options["names"], options["databases"] = "", strings.Join(a.databases(a.data()), ",")
	}
	maps.DeleteFunc(options, func(_, value string) bool { return value == "" })
	maps.Copy(options, action.Options)
	action.Options = options
	return action
}

// waitOption is the option by which a Blueprint's restore waits for a server that has just been started.
const waitOption = "waitSeconds"

func (a *appRestore) dataAction(p *part, id string, after ...string) cr.ActionSpec {
	action := *p.action.DeepCopy()
	action.ID, action.After = id, after
	if source := a.sources.Source(action.Blueprint); source != nil && a.hasSteps {
		if _, waits := source.Actions[action.Name].Options[waitOption]; waits {
			options := map[string]string{waitOption: fmt.Sprint(int(a.app.readyTimeout.Seconds()))}
			maps.Copy(options, action.Options)
			action.Options = options
		}
	}
	return action
}

// orderedSet is a set that is being put together, with the Backup of each action.
type orderedSet struct {
	actions []cr.ActionSpec
	backups []*davit.Backup
}

func (s *orderedSet) add(action cr.ActionSpec, b *davit.Backup) {
	s.actions, s.backups = append(s.actions, action), append(s.backups, b)
}

func (s *orderedSet) ids() []string {
	var ids []string
	for _, action := range s.actions {
		ids = append(ids, action.ID)
	}
	return ids
}

// freeID tells apart two parts of one name, and a part from a step.
func (s *orderedSet) freeID(name string) string {
	taken := append(s.ids(), archive.StepPrepare, archive.StepStart, archive.StepFinish)
	id := name
	for n := 2; slices.Contains(taken, id); n++ {
		id = fmt.Sprintf("%s-%d", name, n)
	}
	return id
}

// newSet orders the actions: the objects with all held, the volumes, the databases' start, their dumps, and the rest.
func (a *appRestore) newSet() (*cr.ActionSet, []*davit.Backup) {
	var s orderedSet
	addStep := func(step string) []string {
		if !a.hasSteps {
			return s.ids()
		}
		s.add(a.objectsAction(step, s.ids()...), a.objects().backup)
		return []string{step}
	}
	addData := func(volumes bool, after []string) {
		for _, p := range a.data() {
			if p.isVolume() == volumes && p.backup != nil {
				s.add(a.dataAction(p, s.freeID(p.name), after...), p.backup)
			}
		}
	}
	if a.objects().chosen && !a.hasSteps {
		s.add(a.objectsAction(""), a.objects().backup)
	}
	after := addStep(archive.StepPrepare)
	addData(true, after)
	if len(a.databases(a.data())) > 0 {
		after = addStep(archive.StepStart)
	}
	addData(false, after)
	addStep(archive.StepFinish)

	set := request.NewSet(a.cluster.Namespace, request.Name("restore", a.target), s.actions)
	set.Spec.ServiceAccountName = a.account
	set.Labels = map[string]string{davit.RoleLabel: davit.RoleRestore}
	backup.NameBackups(set, s.backups...)
	if a.holdsSchedule() {
		set.Labels[davit.ScheduleLabel] = a.schedule.Name
		set.Annotations[davit.RestoreAnnotation] = set.Name
	}
	return set, s.backups
}
