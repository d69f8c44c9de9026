package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// restoreOptions is davit restore and its flags.
type restoreOptions struct {
	*session.Session
	inputs              *sets.Inputs
	format              *console.Format
	search              search
	before, action, to  string
	latest, force       bool
	yes, dryRun, detach bool
	// These are for a restore without an operator.
	records  catalogueFlags
	kit      string
	settings []string
	from     source
	app      applicationFlags
}

// NewRestoreCommand returns davit restore.
func NewRestoreCommand(s *session.Session) *cobra.Command {
	o := &restoreOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "restore (SCHEDULE | BACKUP | --latest) [--before TIME]",
		Short: "Bring back an application, or restore a backup",
		Long: `Bring back an application, or restore a backup. It shows its plan, and asks first.

SCHEDULE takes the newest backup of each thing that it backs up. For an
application, that is its objects, then its data, and only then its clients.
--latest does the same where there is one Schedule.

BACKUP is a Backup's name, or its set's, which stands for all Backups of that
set. It is restored with the inputs that it was made with. With --to, give the
new target's Secrets: it inherits none, and no option that names a destination.

TIME is 2026-03-01T14:30:00Z, or in this machine's zone "2026-03-01 14:30" or
2026-03-01. It chooses the newest backup that was complete before then.`,
		Example: `  davit restore shop
  davit restore shop --to-namespace shop-copy --before "2026-03-01 14:30"
  davit restore shop --only db,configmap/settings
  davit restore nightly-20260301-023000 -n kanister
  davit restore --latest --schedule nightly --to statefulset/staging/db \
    --secret postgres=staging/db
  davit restore --before "2026-03-01 14:30" --dry-run
  davit restore --latest --embedded --kit store.kit.yaml --set kandoImage=davit:1`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRestorable(s),
		RunE:              session.Steps(o.validate, o.run),
	}
	o.inputs = sets.InputFlags(cmd, s)
	o.inputs.TypedAction = o.typedAction
	flags := cmd.Flags()
	flags.BoolVar(&o.latest, "latest", false, "take the newest backup")
	flags.StringVar(&o.before, "before", "", "take the newest backup before a `TIME`")
	flags.StringVar(&o.search.schedule, "schedule", "", "choose among this Schedule's backups")
	flags.StringVar(&o.search.target, "target", "", "choose among the backups of this `TARGET`")
	originFlag(cmd, s, &o.search.origin, "choose among the backups from this installation")
	flags.StringVar(&o.action, "action", "restore", "the Blueprint's action")
	flags.StringArrayVar(&o.inputs.Artifacts, "artifact", nil, "an input, as `ARTIFACT.KEY=VALUE`")
	flags.StringVar(&o.to, "to", "", "restore into another `TARGET` than the backup's")
	flags.BoolVar(&o.force, "force", false, "try a named backup although it is lost")
	flags.BoolVar(&o.dryRun, "dry-run", false, "check and show the plan and the phases, and run nothing")
	flags.BoolVarP(&o.detach, "detach", "d", false, "create the set, and do not follow it")
	flags.BoolVar(&o.inputs.Embedded, "embedded", false, "restore in this process, with no operator; needs --kit")
	flags.StringVar(&o.kit, "kit", "", "with --embedded: the recovery kit's `FILE`")
	o.app.bind(cmd)
	o.records.bindTrust(cmd)
	sets.SettingsFlag(cmd, &o.settings)
	session.YesFlag(cmd, &o.yes)
	o.format = session.OutputFlag(cmd)
	session.CompleteFlag(cmd, "schedule", completeFrom(s, schedulesOf))
	session.CompleteFlag(cmd, "target", completeFrom(s, targetsOf))
	return cmd
}

func (o *restoreOptions) validate(args []string) error {
	if err := o.app.validate(); err != nil {
		return err
	}
	switch {
	case o.latest == (len(args) > 0 || o.before != ""):
		return errors.New("give one of a Schedule's or a backup's name, --latest and --before")
	case o.to != "" && !strings.Contains(o.to, "/"):
		return errors.New("--to takes KIND/NAME or KIND/NAMESPACE/NAME")
	case o.force && len(args) == 0:
		return errors.New("--force needs a backup's name, since --latest and --before take no lost one")
	case o.action == "" || strings.Contains(o.action, "/"):
		return errors.New("--action takes the name of an action of the Blueprint")
	case o.inputs.Embedded != (o.kit != ""):
		return errors.New("give both --embedded and --kit; with an operator, run davit recover first")
	case !o.inputs.Embedded && (o.records != catalogueFlags{} || len(o.settings) > 0):
		return errors.New("--trust-unsigned, --written-before and --set need --embedded")
	case o.inputs.Embedded && o.detach:
		return errors.New("--detach needs an operator")
	case o.before == "":
		return nil
	}
	var err error
	o.search.before, err = parseMoment(o.before)
	if err != nil {
		return fmt.Errorf("--before: %w", err)
	}
	return nil
}

func (o *restoreOptions) run(ctx context.Context, args []string) error {
	cluster, chosen, err := o.choose(ctx, args)
	if err != nil {
		return err
	}
	if chosen.parts != nil {
		return o.restoreApplication(ctx, cluster, chosen)
	}
	if o.app.given() != "" {
		return session.UsageErrorf("%s is for an application, which davit protect makes; "+
			"for one backup, use --to and --option", o.app.given())
	}
	set, err := o.newSet(ctx, cluster, chosen.backups)
	if err != nil {
		return err
	}
	e, previewErr := o.newEngine(ctx, cluster, set.ServiceAccountName())
	if previewErr != nil && o.inputs.Embedded {
		return previewErr
	}
	planned := restorePlan{set: set, sources: o.blueprints(ctx, cluster), secrets: &secretNoter{}}
	if previewErr == nil {
		planned, previewErr = planRestore(ctx, *e, set)
	}
	planned.print(o.planStream(), chosen.backups)
	// These come last, so that they stand next to the question.
	for _, warning := range chosen.warnings {
		o.Messages.Warnf("%s", warning)
	}
	if o.dryRun {
		return cmp.Or(previewErr, o.printPhases(set, planned.previews))
	}
	if previewErr != nil {
		// The user may lack rights that the operator has, and the operator makes the same checks.
		o.Messages.Warnf("the plan lacks what the phases do, and the restore may be refused: %v", previewErr)
	}
	if !o.Confirm("Restore?", o.yes) {
		return errors.New("nothing was restored; answer y, or add --yes")
	}
	if o.inputs.Embedded {
		_, err := sets.RunEmbedded(ctx, o.Session, e, set, sets.LaunchOptions{Format: *o.format}, chosen.backups...)
		return err
	}
	if err := o.checkAgain(ctx, cluster, chosen.backups); err != nil {
		return err
	}
	return sets.Launch(ctx, o.Session, cluster, set, sets.LaunchOptions{Format: *o.format, Detach: o.detach})
}

// checkAgain is for after the question, since retention went on while that stood.
func (o *restoreOptions) checkAgain(ctx context.Context, cluster *connect.Cluster, backups []*davit.Backup) error {
	for _, b := range backups {
		latest, err := readAgain(ctx, cluster, b)
		if err != nil {
			return err
		}
		if err := checkRestorable(latest, o.force); err != nil {
			return err
		}
	}
	return nil
}

// newEngine returns the engine that previews the restore, and with --embedded runs it.
func (o *restoreOptions) newEngine(
	ctx context.Context, cluster *connect.Cluster, serviceAccountName string,
) (*engine.Engine, error) {
	if o.inputs.Embedded {
		return sets.EmbeddedEngine(ctx, cluster, o.from.reader(), o.settings)
	}
	return sets.PreviewEngine(ctx, cluster, o.from.reader(), serviceAccountName)
}

func (o *restoreOptions) blueprints(ctx context.Context, cluster *connect.Cluster) *request.Blueprints {
	return request.NewBlueprints(ctx, o.from.reader(), cluster.Namespace)
}

// planStream is stdout only where the plan is the command's result.
func (o *restoreOptions) planStream() *console.Stream {
	if o.dryRun && *o.format == "" {
		return o.Out
	}
	return o.Messages
}

func (o *restoreOptions) printPhases(set *v1alpha1.ActionSet, previews []engine.ActionPreview) error {
	if previews == nil {
		return nil
	}
	o.planStream().Linef("")
	return sets.PrintPreviews(o.Session, *o.format, set, previews)
}

// newSet returns the set that restores the backups, or all that it lacks.
func (o *restoreOptions) newSet(
	ctx context.Context, cluster *connect.Cluster, backups []*davit.Backup,
) (*v1alpha1.ActionSet, error) {
	if len(backups) > 1 && o.to != "" {
		return nil, session.UsageErrorf("these would all be restored into %s at once: %s; name one of them",
			o.to, strings.Join(request.NamesOf(backups), ", "))
	}
	parent, err := request.ParentOfBackups(backups)
	if err != nil {
		return nil, err
	}
	o.inputs.From = parent.Name
	wanted, err := o.inputs.Parse(cluster, strings.Fields(o.action+" "+o.to), nil)
	if err != nil {
		return nil, session.UsageErrorf("%w", err)
	}
	reader := o.from.reader()
	set, refusal := o.inputs.NewSetFrom(ctx, cluster, reader, wanted, parent)
	var actions []v1alpha1.ActionSpec
	if refusal == nil {
		actions = set.Spec.Actions
	} else {
		// Which Secrets and ConfigMaps would be inherited is not known. All else can still be looked for.
		for i := range parent.Actions {
			parent.Actions[i].Secrets = nil
			parent.Actions[i].ConfigMaps = nil
		}
		actions = wanted.Actions(parent.Actions)
	}
	return set, errors.Join(refusal, findMissing(ctx, reader, cluster.Namespace, actions))
}

func (o *restoreOptions) typedAction(
	ctx context.Context, cluster *connect.Cluster, args []string,
) (name, action string) {
	all, _ := ListSummaries(ctx, cluster, cluster.Namespace, "")
	for _, b := range all {
		named := len(args) == 0 || args[0] == b.Name || args[0] == b.Spec.Origin.Set
		if named && (filters{schedule: o.search.schedule}).fit(b) {
			return b.Spec.Subject.Blueprint, o.action
		}
	}
	return "", ""
}
