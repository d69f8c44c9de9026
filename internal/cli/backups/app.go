package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/functions/archive"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// keepAll is the value of --keep that stands for every object.
const keepAll = "all"

// applicationFlags are the flags of davit restore that only an application takes.
type applicationFlags struct {
	flags               *pflag.FlagSet
	only, keep, classes []string
	namespace           string
	start               bool
	readyTimeout        time.Duration
}

func (f *applicationFlags) bind(cmd *cobra.Command) {
	f.flags = pflag.NewFlagSet("application", pflag.ContinueOnError)
	f.flags.StringSliceVar(&f.only, "only", nil, "only these `PARTS`, or objects as KIND/NAME or KIND")
	f.flags.StringSliceVar(&f.keep, "keep", nil, "leave these live `OBJECTS` as they are, as KIND/NAME, KIND or all")
	f.flags.StringVar(&f.namespace, "to-namespace", "", "make a clone in this `NAMESPACE`")
	f.flags.BoolVar(&f.start, "start", false, "let all of a clone run, so that it can reach what the original does")
	f.flags.StringSliceVar(&f.classes, "storage-class", nil, "give claims another class, as `OLD=NEW`")
	f.flags.DurationVar(&f.readyTimeout, "ready-timeout", 15*time.Minute, "how long each step waits for workloads")
	cmd.Flags().AddFlagSet(f.flags)
}

// given names one of the flags that was used, or is empty.
func (f *applicationFlags) given() (name string) {
	f.flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = "--" + flag.Name
		}
	})
	return name
}

func (f *applicationFlags) validate() error {
	for _, list := range [][]string{f.only, f.keep, f.classes} {
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
		}
	}
	isNoPair := func(pair string) bool {
		_, class, _ := strings.Cut(pair, "=")
		return class == ""
	}
	switch {
	case f.flags.Changed("to-namespace") && len(validation.IsDNS1123Label(f.namespace)) > 0:
		// An unset variable must not turn a clone into a restore over the original.
		return fmt.Errorf("--to-namespace: %q is not the name of a namespace", f.namespace)
	case f.flags.Changed("only") && (len(f.only) == 0 || slices.Contains(f.only, "")):
		return errors.New("--only has an empty name")
	case slices.Contains(f.only, "objects") && slices.ContainsFunc(f.only, func(item string) bool {
		return strings.Contains(item, "/")
	}):
		return errors.New("--only has both objects, which is all of them, and the name of one")
	case slices.ContainsFunc(f.classes, isNoPair):
		return errors.New("--storage-class takes OLD=NEW, such as gp2=gp3")
	case f.readyTimeout <= 0:
		return errors.New("--ready-timeout must be above zero")
	}
	return nil
}

// appRestore is the restore of one application.
type appRestore struct {
	*restoreOptions
	cluster *connect.Cluster
	engine  *engine.Engine
	sources *request.Blueprints
	// given is what the flags say of every action.
	given request.Request
	// account is the set's spec.serviceAccountName.
	account string
	// schedule may be nil.
	schedule *davit.Schedule
	// source is the application's namespace, and target where it goes.
	source, target string
	targetExists   bool

	// parts has the objects first. names narrows those, unless it is empty.
	parts []*part
	names []string
	// older are other backups of its Schedule, the newest first.
	older []*davit.Backup
	// hasSteps says that the objects are restored in steps, with the data in between.
	hasSteps bool
	// contents and preview are empty if no object is restored.
	contents application.Contents
	preview  archive.Preview
	// sparesSecrets says that a database is live, and so keeps its passwords.
	sparesSecrets     bool
	missing, warnings []string
}

func (a *appRestore) isClone() bool   { return a.source != a.target }
func (a *appRestore) isStopped() bool { return a.isClone() && !a.app.start }
func (a *appRestore) objects() *part  { return a.parts[0] }

// data returns the chosen parts besides the objects.
func (a *appRestore) data() []*part {
	return slices.DeleteFunc(slices.Clone(a.parts[1:]), func(p *part) bool { return !p.chosen })
}

func (o *restoreOptions) restoreApplication(ctx context.Context, cluster *connect.Cluster, chosen choice) error {
	a, err := o.newAppRestore(ctx, cluster, chosen)
	if err != nil {
		return err
	}
	if err := a.survey(ctx); err != nil {
		return err
	}
	set, backups := a.newSet()
	if err := a.printPlan(set); err != nil {
		return err
	}
	switch {
	case len(a.missing) > 0:
		return errors.New("nothing was restored, since:\n  " + strings.Join(a.missing, "\n  "))
	case o.dryRun:
		return nil
	case !o.Confirm("Restore?", o.yes):
		return errors.New("nothing was restored; answer y, or add --yes")
	}
	return a.launch(ctx, set, backups)
}

func (o *restoreOptions) newAppRestore(
	ctx context.Context, cluster *connect.Cluster, chosen choice,
) (*appRestore, error) {
	objects := chosen.parts[0].backup
	a := &appRestore{
		restoreOptions: o, cluster: cluster, sources: o.blueprints(ctx, cluster), parts: chosen.parts,
		older: chosen.older, warnings: chosen.warnings,
		source: backup.NamespaceOf(objects.Spec.Inputs.Object), account: o.inputs.ServiceAccount,
	}
	a.target = cmp.Or(o.app.namespace, a.source)
	a.names = chooseOnly(a.parts, o.app.only)
	o.inputs.From = objects.Name
	var err error
	a.given, err = o.inputs.Parse(cluster, []string{"restore"}, nil)
	if err := cmp.Or(err, a.checkFlags()); err != nil {
		return nil, session.UsageErrorf("%w", err)
	}
	if a.account == "" && !o.inputs.Embedded {
		a.account = cluster.InheritAccount(ctx, objects.Spec.ServiceAccountName)
	}
	a.engine, err = o.newEngine(ctx, cluster, a.account)
	if err == nil && !o.inputs.Embedded {
		a.schedule, err = o.from.schedule(ctx, objects.Spec.Origin.Schedule)
	}
	return a, err
}

func (a *appRestore) checkFlags() error {
	given := a.given
	switch {
	case a.to != "" || a.action != "restore" ||
		len(given.Options)+len(given.Secrets)+len(given.ConfigMaps)+len(given.Artifacts) > 0:
		return errors.New("--to, --action, --option, --secret, --configmap and --artifact are for one backup; " +
			"name one, or for a clone use --to-namespace")
	case a.app.namespace == a.source:
		return fmt.Errorf("--to-namespace: %s is the application's own; leave the flag out to restore in place",
			a.source)
	case a.inputs.Embedded && a.account != "":
		return errors.New("an embedded run has your own rights, so it takes no --service-account; use --as")
	case !a.objects().chosen && (a.app.start || len(a.app.keep)+len(a.app.classes) > 0):
		return errors.New("--start, --keep and --storage-class are about objects, and --only has none")
	}
	return nil
}

func (a *appRestore) launch(ctx context.Context, set *cr.ActionSet, backups []*davit.Backup) error {
	options := sets.LaunchOptions{Format: *a.format, Detach: a.detach}
	if a.inputs.Embedded {
		if err := a.createNamespace(ctx); err != nil {
			return err
		}
		_, err := sets.RunEmbedded(ctx, a.Session, a.engine, set, options, backups...)
		return err
	}
	if err := cmp.Or(a.checkAgain(ctx, a.cluster, backups), a.checkNothingRuns(ctx)); err != nil {
		return err
	}
	// The Schedule waits before the namespace is there, or it could save that one while it is empty.
	if err := a.holdSchedule(ctx, set); err != nil {
		return err
	}
	if err := a.createNamespace(ctx); err != nil {
		return err
	}
	err := sets.Launch(ctx, a.Session, a.cluster, set, options)
	switch {
	case err != nil && a.holdsSchedule():
		a.Messages.Linef("\nThe Schedule %s takes no backup until a restore has completed.", a.schedule.Name)
	case err == nil && !a.detach:
		a.adviseNext(backups)
	}
	return err
}

func (a *appRestore) createNamespace(ctx context.Context) error {
	if a.targetExists {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.target}}
	_, err := a.cluster.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create the namespace: %w", err)
	}
	a.Messages.Linef("namespace/%s created", a.target)
	return nil
}

func (a *appRestore) holdsSchedule() bool { return a.schedule != nil && a.hasSteps && !a.isClone() }

// resumesSchedule is for the whole application only, since the rest of it may still be missing otherwise.
func (a *appRestore) resumesSchedule() bool { return a.holdsSchedule() && len(a.app.only) == 0 }

func (a *appRestore) holdSchedule(ctx context.Context, set *cr.ActionSet) error {
	if !a.holdsSchedule() {
		return nil
	}
	return sets.HoldSchedule(ctx, a.cluster, set, a.schedule.Spec.Suspend && !a.resumesSchedule())
}

func (a *appRestore) checkNothingRuns(ctx context.Context) error {
	if a.inputs.Embedded {
		return nil
	}
	return sets.CheckNothingRuns(ctx, a.Session, a.cluster, a.target)
}

func (a *appRestore) adviseNext(backups []*davit.Backup) {
	name := a.objects().backup.Spec.Origin.Schedule
	switch {
	case a.isStopped() && a.hasSteps:
		a.Messages.Linef("\nOnly the clone's databases run. Once its settings lead nowhere else, start the rest:\n  %s",
			a.Suggestion(a.startCommand()...))
	case a.isClone() || !a.hasSteps:
	case a.schedule == nil:
		a.Messages.Linef("\nNo Schedule backs it up. Protect it again:\n  %s", a.Suggestion("protect", a.target))
	case slices.ContainsFunc(backups, (*davit.Backup).IsForeign):
		a.Messages.Linef("\nOnce the old cluster has stopped, let retention apply to its backups:\n  %s",
			a.Suggestion("backups", "adopt", "--schedule", name))
	}
}

// startCommand takes the same objects as this restore, whatever has been saved by then, and keeps the user's edits.
func (a *appRestore) startCommand() []string {
	saved := a.objects().backup.Spec
	words := []string{"restore", saved.Origin.Set}
	if saved.Origin.Schedule != "" {
		end := saved.EndTime.Add(time.Second).UTC().Format(time.RFC3339)
		words = []string{"restore", saved.Origin.Schedule, "--before", end}
	}
	words = append(words, "--to-namespace", a.target, "--only", "objects", "--keep", keepAll, "--start")
	for _, pair := range a.app.classes {
		words = append(words, "--storage-class", pair)
	}
	return words
}
