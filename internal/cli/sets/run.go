package sets

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/internal/cli/blueprints"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type runOptions struct {
	*session.Session
	inputs                  *Inputs
	name, save              string
	labels, files, settings []string
	timeout                 time.Duration
	dryRun, detach          bool
	format                  *console.Format
}

// NewRunCommand returns davit run.
func NewRunCommand(s *session.Session) *cobra.Command {
	o := &runOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "run [BLUEPRINT] ACTION [TARGET...]",
		Short: "Run an action and follow it",
		Long: `Run an action of a Blueprint, and follow it. The exit code is the result.

A TARGET is KIND/NAME in the namespace of -n, or KIND/NAMESPACE/NAME. BLUEPRINT
can be left out with --from, and if the files of -f hold only one.

Ctrl-C leaves the run to the operator. With --embedded there is no operator:
this process runs the phases with your rights, and Ctrl-C cancels them.`,
		Example: `  # Back up, with the operator in the namespace kanister
  davit run postgres backup statefulset/shop/db --profile store -n kanister

  # Restore that backup
  davit run restore --from backup-x7k2p -n kanister

  # See what would run
  davit run postgres backup statefulset/shop/db --profile store --dry-run

  # Back up and restore with no operator and no CRDs
  davit run --embedded -f db.yaml backup sts/db --profile store --save set.yaml
  davit run --embedded -f db.yaml restore --from set.yaml`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeRun(s),
		RunE:              session.Steps(o.validate, o.run),
	}
	o.inputs = InputFlags(cmd, s)
	flags := cmd.Flags()
	flags.StringVar(&o.inputs.From, "from", "",
		"take artifacts and inputs from a complete `SET`, its file, or a Backup")
	flags.StringArrayVar(&o.inputs.Artifacts, "artifact", nil, "an input, as `ARTIFACT.KEY=VALUE`")
	flags.StringArrayVar(&o.labels, "label", nil, "a label of the set, as `KEY=VALUE`")
	flags.StringVar(&o.name, "name", "", "the set's name (default: ACTION-xxxxx)")
	flags.DurationVar(&o.timeout, "timeout", 0, "stop the phases after this long")
	flags.BoolVarP(&o.detach, "detach", "d", false, "create the set, and do not follow it")
	flags.BoolVar(&o.dryRun, "dry-run", false, "check and render the phases, and run nothing")
	flags.BoolVar(&o.inputs.Embedded, "embedded", false, "run in this process, with no operator")
	flags.StringArrayVarP(&o.files, "filename", "f", nil,
		"Blueprints, Profiles, Secrets and ConfigMaps: a `FILE`, folder or -")
	SettingsFlag(cmd, &o.settings)
	flags.StringVar(&o.save, "save", "", "write the finished set to a new `FILE`")
	o.format = session.OutputFlag(cmd)
	session.CompleteFlag(cmd, "from", completeSets(s, inState(v1alpha1.StateComplete)))
	return cmd
}

func (o *runOptions) validate([]string) error {
	switch {
	case len(o.files) > 0 && !o.inputs.Embedded && !o.dryRun:
		return errors.New("the operator cannot read the files of -f; add --embedded, or apply them with kubectl")
	case len(o.settings) > 0 && !o.inputs.Embedded:
		return errors.New("--set needs --embedded; the operator's settings are in davit-config")
	case o.detach && o.inputs.Embedded:
		return errors.New("an embedded run ends with this process, so it cannot --detach")
	case o.save != "" && (o.detach || o.dryRun):
		return errors.New("--save needs a finished set, which --detach and --dry-run do not give")
	case o.timeout < 0:
		return errors.New("--timeout is negative")
	case o.name != "" && len(validation.IsDNS1123Subdomain(o.name)) > 0:
		return session.UsageErrorf("--name %q is no name of an object; use lower-case letters, digits, - and .", o.name)
	}
	return nil
}

func (o *runOptions) run(ctx context.Context, args []string) error {
	files, err := embedded.ReadFiles(o.files, o.In)
	if err != nil {
		return err
	}
	err = blueprints.CheckFiles(o.Session, files.Objects)
	if err != nil {
		return err
	}
	cluster, err := o.ConnectFor(ctx, o.inputs.Embedded)
	if err != nil {
		return err
	}
	wanted, err := o.inputs.Parse(cluster, args, files.Blueprints())
	if err != nil {
		return session.UsageErrorf("%w", err)
	}
	reader := files.Over(param.APIReader{Client: cluster.Dynamic})
	set, err := o.newSet(ctx, cluster, reader, wanted)
	if err != nil {
		return err
	}
	if o.dryRun {
		return o.preview(ctx, cluster, reader, set)
	}
	save, err := createSaveFile(o.save)
	if err != nil {
		return err
	}
	defer save.close()
	options := LaunchOptions{Format: *o.format, Detach: o.detach, save: save}
	if o.inputs.Embedded {
		return o.runEmbedded(ctx, cluster, reader, set, options)
	}
	err = CheckNames(ctx, cluster, set, wanted.Targets)
	if err != nil {
		return err
	}
	return Launch(ctx, o.Session, cluster, set, options)
}

func (o *runOptions) newSet(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, wanted request.Request,
) (*v1alpha1.ActionSet, error) {
	set, err := o.inputs.NewSet(ctx, cluster, reader, wanted)
	if err != nil {
		return nil, err
	}
	set.Name = cmp.Or(o.name, set.Name)
	if o.timeout > 0 {
		set.Spec.Timeout = v1alpha1.Duration(o.timeout.String())
	}
	set.Labels, err = request.Pairs(o.labels)
	if err != nil {
		return nil, session.UsageErrorf("--label: %w", err)
	}
	return set, nil
}
