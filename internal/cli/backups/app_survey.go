package backups

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/cli/fetch"
	"github.com/davit/davit/internal/functions/archive"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// mostTokens keeps the set within the size of an object.
const mostTokens = 10_000

// survey fills in the plan, and all that is missing. It returns an error only if it cannot tell.
func (a *appRestore) survey(ctx context.Context) error {
	if err := a.findTarget(ctx); err != nil {
		return err
	}
	if a.objects().chosen {
		if err := a.surveyObjects(ctx); err != nil {
			return err
		}
	}
	var actions []cr.ActionSpec
	for _, p := range a.parts {
		if p.chosen && a.prepare(p) {
			actions = append(actions, p.action)
		}
	}
	for _, lack := range whatIsMissing(ctx, a.from.reader(), a.cluster.Namespace, actions, a.comes) {
		a.missf("%s", lack.what)
	}
	a.checkHolders()
	a.checkClients()
	if a.holdsSchedule() && len(a.app.only) > 0 && plan.AwaitedRestore(a.schedule) != "" {
		a.missf("an earlier restore has not completed, and this one would start clients that still lack their data; " +
			"restore all, or give --only just parts or just objects")
	}
	a.checkClasses(ctx)
	a.checkPriorities(ctx)
	a.checkRights(ctx)
	if err := a.checkNothingRuns(ctx); err != nil {
		a.missf("%v", err)
	}
	return nil
}

func (a *appRestore) missf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(a.missing, line) {
		a.missing = append(a.missing, line)
	}
}

func (a *appRestore) warnf(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

func (a *appRestore) findTarget(ctx context.Context) error {
	namespace, err := a.cluster.Client.CoreV1().Namespaces().Get(ctx, a.target, metav1.GetOptions{})
	a.targetExists = err == nil
	if a.targetExists && namespace.DeletionTimestamp != nil {
		return fmt.Errorf("the namespace %s is still being deleted; restore once it is gone", a.target)
	}
	return client.IgnoreNotFound(err)
}

// openArchive reads through a pod, as a download does, so that this machine need not reach the store.
func (a *appRestore) openArchive(ctx context.Context) (archive.Archive, error) {
	b := a.objects().backup.DeepCopy()
	b.Spec.Inputs.Profile = cmp.Or(a.given.Profile, b.Spec.Inputs.Profile)
	values := b.Spec.Artifacts["objects"].KeyValue
	stored := fetch.Parts(fetch.Stored(b))
	if b.Spec.Inputs.Profile == nil || len(stored) != 1 {
		return archive.Archive{}, errors.New("it lacks its Profile or its receipt")
	}
	if a.inputs.Embedded {
		profile, err := param.ReadProfile(ctx, a.from.reader(), *b.Spec.Inputs.Profile)
		if err != nil {
			return archive.Archive{}, err
		}
		return archive.Open(ctx, &phaseenv.Env{
			Params: &param.Params{Profile: profile}, Config: a.engine.Config, Log: a.engine.Log.Entry,
			Briefing: backup.BriefingOf(b),
		}, values["path"], values["sha256"])
	}
	b.Spec.ServiceAccountName = a.account
	var content bytes.Buffer
	reading := dataOptions{Session: a.Session}
	err := reading.withPod(ctx, &selection{cluster: a.cluster, backup: b, parts: stored},
		func(ctx context.Context, pod *fetch.Pod) error { return pod.Pull(ctx, stored[0].Receipt, &content) })
	if err != nil {
		return archive.Archive{}, err
	}
	return archive.Of(ctx, values["path"], values["sha256"], content.Bytes())
}

func (a *appRestore) surveyObjects(ctx context.Context) error {
	saved, err := a.openArchive(ctx)
	if err != nil {
		return fmt.Errorf("read the objects of %s: %w", a.objects().backup.Name, err)
	}
	if a.contents, err = contentsOf(ctx, saved); err != nil {
		return err
	}
	a.addOlderParts()
	hasHolders := len(a.names) == 0 || saved.NamesHolder(a.names)
	a.hasSteps = len(a.app.only) == 0 || (len(a.data()) > 0 && hasHolders)
	wanted := archive.Request{
		Namespace: a.target, Names: a.names, Databases: a.databases(a.parts), Classes: a.app.classes,
		Start: a.app.start, Spare: a.spared(ctx), Rights: a.engine.Rights,
		Keep:    slices.DeleteFunc(slices.Clone(a.app.keep), func(name string) bool { return name == keepAll }),
		KeepAll: slices.Contains(a.app.keep, keepAll),
	}
	if a.hasSteps {
		wanted.Step = archive.StepPrepare
	}
	if !a.targetExists {
		wanted.StandIn = a.cluster.Namespace
	}
	a.preview, err = saved.Preview(ctx, a.cluster.Cluster, wanted)
	if err != nil && len(a.names) > 0 {
		return fmt.Errorf("%w\nThe parts are: %s", err, strings.Join(partNames(a.parts), ", "))
	}
	for _, refusal := range a.preview.Missing {
		a.missf("%v", a.engine.Cluster.Explained(refusal))
	}
	if count := len(a.tokens(archive.Different, archive.Same, archive.Kept)); count > mostTokens {
		a.missf("%d live objects differ, over the limit of %d; restore in parts with --only", count, mostTokens)
	}
	return err
}

// addOlderParts is for a saved workload whose backup failed that night, and that no Schedule names now.
func (a *appRestore) addOlderParts() {
	for _, holder := range a.contents.Holders() {
		isLacking := func(p *part) bool { return p.lack != nil && p.subject.Target == backup.TargetName(holder.Target) }
		isCovered := len(coversOf(a.parts[1:]).Of(holder)) > 0
		if !holder.NeedsBackup() || isCovered || slices.ContainsFunc(a.parts, isLacking) {
			continue
		}
		for _, b := range a.older {
			found := newPart(b.Spec.Subject, b, nil)
			if whyUnusable(b) == "" && len(coversOf([]*part{found}).Of(holder)) > 0 {
				found.chosen = len(a.app.only) == 0
				a.parts = append(a.parts, found)
				a.warnf("%s was not backed up with these objects, so it gets the data of %s", holder, b.Name)
				break
			}
		}
	}
}

func partNames(parts []*part) []string {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

func contentsOf(ctx context.Context, saved archive.Archive) (contents application.Contents, _ error) {
	statefulSets, setsErr := archive.Objects[appsv1.StatefulSet](ctx, saved, "statefulsets.apps")
	for _, set := range statefulSets {
		contents.Workloads = append(contents.Workloads, application.OfStatefulSet(set))
	}
	deployments, deploymentsErr := archive.Objects[appsv1.Deployment](ctx, saved, "deployments.apps")
	for _, deployment := range deployments {
		contents.Workloads = append(contents.Workloads, application.OfDeployment(deployment))
	}
	var claimsErr error
	contents.Claims, claimsErr = archive.Objects[corev1.PersistentVolumeClaim](ctx, saved, "persistentvolumeclaims")
	return contents, cmp.Or(setsErr, deploymentsErr, claimsErr)
}

// isSaved reports whether the archive has a workload or a claim, named as by objectName.
func (a *appRestore) isSaved(name string) bool {
	return slices.ContainsFunc(a.contents.Workloads, func(w *application.Workload) bool {
		return objectName(w.Kind, w.Name) == name
	}) || slices.ContainsFunc(a.contents.Claims, func(claim *corev1.PersistentVolumeClaim) bool {
		return objectName(param.KindPVC, claim.Name) == name
	})
}

// databases names the saved workloads into which some parts are loaded.
func (a *appRestore) databases(parts []*part) []string {
	var names []string
	for _, p := range parts {
		name, _ := p.object(a.source)
		if p.isDatabase(a.source) && a.isSaved(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// spared names what stays as it is beside a live database. A restore leaves the server's files and passwords.
// An older image may not start on those files, and an older Secret would lose the only copy of a password.
func (a *appRestore) spared(ctx context.Context) []string {
	var names []string
	databases := a.databases(a.parts)
	for _, holder := range a.contents.Holders() {
		if !slices.Contains(databases, holder.String()) {
			continue
		}
		traces := []cr.ObjectReference{holder.Target}
		for _, claim := range holder.Claims {
			traces = append(traces, cr.ObjectReference{Kind: param.KindPVC, Name: claim})
		}
		isLive := func(ref cr.ObjectReference) bool {
			_, err := a.from.reader().Get(ctx, param.ResourceOf(ref), a.target, ref.Name)
			return !isAbsent(err)
		}
		if slices.ContainsFunc(traces, isLive) {
			names = append(names, holder.String(), "secrets")
			a.sparesSecrets = true
		}
	}
	return names
}

func (a *appRestore) isNew(name string) bool {
	i, found := slices.BinarySearchFunc(a.preview.Objects, name, func(f archive.Finding, name string) int {
		return strings.Compare(f.String(), name)
	})
	return found && a.preview.Objects[i].Verdict == archive.New
}

// comes reports whether the restore creates an object before an action needs it.
func (a *appRestore) comes(kind string, ref cr.ObjectReference) bool {
	if backup.IsNamespace(ref) {
		return a.objects().chosen && backup.NamespaceOf(ref) == a.target
	}
	return ref.Namespace == a.target && a.isNew(objectName(kind, ref.Name))
}
