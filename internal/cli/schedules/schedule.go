// Package schedules has the commands of davit schedule.
package schedules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/cli/backups"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/runtime/param"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const qualifiedSchedule = request.QualifiedSchedule

var scheduleType = metav1.TypeMeta{APIVersion: davit.GroupVersion.String(), Kind: "Schedule"}

func NewScheduleCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use: "schedule", Aliases: []string{"schedules"}, Short: "Run backups on a timetable, and keep the right ones",
		Example: `  davit schedule list -n kanister`,
	}
	cmd.AddCommand(
		newScheduleCreateCommand(s),
		newScheduleListCommand(s),
		newTriggerCommand(s),
		newPreviewCommand(s),
		newPruneCommand(s),
		newSuspendCommand(s, "suspend", "Start no more sets, drills or deletes", true),
		newSuspendCommand(s, "resume", "End a suspension, or the wait for a restore", false),
	)
	return cmd
}

func openSchedule(ctx context.Context, s *session.Session, name string) (*connect.Cluster, *davit.Schedule, error) {
	cluster, err := s.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	name = request.ScheduleName(name)
	found, err := cluster.Schedules().Get(ctx, name, metav1.GetOptions{})
	return cluster, found, connect.Explain(err, cluster.Namespace)
}

// retentionFlags gives a command restic's flags. The function returns nil if none was used.
func retentionFlags(cmd *cobra.Command) func() *davit.Retention {
	var r davit.Retention
	cmd.Flags().Int32Var(&r.KeepLast, "keep-last", 0, "keep the newest `N` backups")
	counts := map[string]*int32{
		"hourly": &r.KeepHourly, "daily": &r.KeepDaily, "weekly": &r.KeepWeekly,
		"monthly": &r.KeepMonthly, "yearly": &r.KeepYearly,
	}
	for flag, count := range counts {
		cmd.Flags().Int32Var(count, "keep-"+flag, 0, "keep `N` "+flag+" backups")
	}
	cmd.Flags().StringVar(&r.KeepWithin, "keep-within", "", "keep all within a `SPAN` of the newest; 6m is six months")
	cmd.Flags().StringVar(&r.DeleteAction, "delete-action", "", "the `ACTION` that removes a backup (default: delete)")
	return func() *davit.Retention {
		if r == (davit.Retention{}) {
			return nil
		}
		return &r
	}
}

type createOptions struct {
	*session.Session
	drill       string
	drillTarget string
	copyTo      string
	dryRun      bool
	unchecked   bool
	format      *console.Format
	retention   func() *davit.Retention
	inputs      *sets.Inputs
	spec        davit.ScheduleSpec
}

func newScheduleCreateCommand(s *session.Session) *cobra.Command {
	o := &createOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "create NAME BLUEPRINT ACTION TARGET... --cron LINE",
		Short: "Create a Schedule",
		Example: `  davit schedule create nightly postgres backup statefulset/shop/db \
    --cron "30 2 * * *" --profile store --keep-daily 7 --keep-monthly 6 \
    --drill @weekly --drill-target namespace/drills`,
		Args: cobra.MinimumNArgs(4),
	}
	o.inputs = sets.InputFlags(cmd, s)
	flags := cmd.Flags()
	flags.StringVar(&o.spec.Schedule, "cron", "", "when to run, as a cron `LINE`")
	flags.StringVar(&o.spec.TimeZone, "time-zone", "", "the `ZONE` of the cron lines (default: UTC)")
	flags.StringVar((*string)(&o.spec.ConcurrencyPolicy), "concurrency", "", "Forbid (the default), Allow or Replace")
	flags.StringVar((*string)(&o.spec.ActionSetTemplate.Spec.Timeout), "timeout", "",
		"stop each run after this `DURATION` (default: "+string(plan.DefaultTimeout)+")")
	flags.BoolVar(&o.spec.Suspend, "suspend", false, "create it suspended")
	flags.BoolVar(&o.spec.AdoptImported, "adopt-imported", false,
		"let retention remove the imported backups of this name")
	flags.StringVar(&o.drill, "drill", "", "when to rehearse a restore, as a cron `LINE`")
	flags.StringVar(&o.drillTarget, "drill-target", "", "the drill's `TARGET` (default: the namespace of -n)")
	flags.StringVar(&o.copyTo, "copy-to", "", "the Profile for a second copy of each backup, as `[NAMESPACE/]NAME`")
	session.CompleteFlag(cmd, "copy-to", s.CompleteProfiles)
	flags.BoolVar(&o.dryRun, "dry-run", false, "check and print the Schedule, and create nothing")
	flags.BoolVar(&o.unchecked, "skip-checks", false, "create it even if its sets cannot launch yet")
	o.retention = retentionFlags(cmd)
	o.format = session.OutputFlag(cmd)
	cmd.RunE = session.Steps(o.validate, o.run)
	return cmd
}

func (o *createOptions) validate([]string) error {
	if o.spec.Schedule == "" || (o.drillTarget != "" && o.drill == "") {
		return errors.New(`give --cron, such as --cron "30 2 * * *"; --drill-target also needs --drill`)
	}
	return nil
}

func (o *createOptions) run(ctx context.Context, args []string) error {
	cluster, err := o.Connect(ctx)
	if err != nil {
		return err
	}
	wanted, err := o.inputs.Parse(cluster, args[1:], nil)
	if err != nil {
		return session.UsageErrorf("%w", err)
	}
	o.spec.ActionSetTemplate.Spec.Actions, o.spec.Retention = wanted.Actions(nil), o.retention()
	o.spec.ActionSetTemplate.Spec.ServiceAccountName = o.inputs.ServiceAccount
	if o.drill != "" {
		o.spec.Drill = &davit.Drill{Schedule: o.drill}
	}
	if o.drillTarget != "" {
		where, err := o.inputs.Parse(cluster, []string{wanted.Blueprint, backup.DrillAction, o.drillTarget}, nil)
		if err != nil {
			return session.UsageErrorf("--drill-target: %w", err)
		}
		o.spec.Drill.Object = &where.Targets[0]
	}
	if o.copyTo != "" {
		if err := setCopyTo(ctx, cluster, &o.spec, o.copyTo, o.unchecked); err != nil {
			return err
		}
	}
	created := &davit.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: args[0]}, Spec: o.spec}
	sources := backups.NewBlueprints(ctx, cluster)
	checked := plan.New(created, sources.Find)
	if err := cmp.Or(sources.Err(), checked.Err()); err != nil {
		return err
	}
	if !o.unchecked {
		if err := checkSchedule(ctx, cluster, checked, o.dryRun); err != nil {
			return fmt.Errorf("%w\nNothing was created. --skip-checks leaves these checks to the operator", err)
		}
	}
	if o.dryRun {
		*o.format = cmp.Or(*o.format, "yaml")
	} else {
		created, err = cluster.Schedules().Create(ctx, created, metav1.CreateOptions{})
		if err != nil {
			return connect.Explain(err, cluster.Namespace)
		}
	}
	if !o.spec.Suspend {
		o.Messages.Linef("The first run is at %s.", checked.BackupTimes.Next(time.Now()).Format(time.RFC3339))
	}
	return printSchedule(o.Session, *o.format, created, "created")
}

// setCopyTo takes the flag --copy-to.
func setCopyTo(
	ctx context.Context, cluster *connect.Cluster, spec *davit.ScheduleSpec, name string, unchecked bool,
) error {
	ref, err := request.Reference(name, cluster.Namespace)
	if err != nil {
		return session.UsageErrorf("--copy-to: %w", err)
	}
	spec.CopyTo = &davit.ProfileReference{Name: ref.Name}
	if ref.Namespace != cluster.Namespace {
		spec.CopyTo.Namespace = ref.Namespace
	}
	if own := spec.ActionSetTemplate.Spec.Actions[0].Profile; own == nil || *own == ref {
		return session.UsageErrorf("--copy-to needs --profile, and must name another Profile than that")
	}
	_, err = cluster.Profiles(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && !unchecked {
		return fmt.Errorf("--copy-to: %w", connect.Explain(err, ref.Namespace))
	}
	return nil
}

// checkSchedule finds now what would fail the first slot.
func checkSchedule(ctx context.Context, cluster *connect.Cluster, checked *plan.Plan, dry bool) error {
	if !dry {
		if err := cluster.RequireOperator(ctx); err != nil {
			return err
		}
	}
	e, err := sets.PreviewEngine(ctx, cluster, param.APIReader{Client: cluster.Dynamic}, checked.ServiceAccountName())
	if err != nil {
		return err
	}
	return checked.CheckLaunch(ctx, *e)
}

func presentableSchedule(shown davit.Schedule) davit.Schedule {
	shown.TypeMeta, shown.ManagedFields = scheduleType, nil
	return shown
}

func printSchedule(s *session.Session, format console.Format, shown *davit.Schedule, happened string) error {
	if format != "" {
		return s.Out.Print(format, presentableSchedule(*shown), qualifiedSchedule+shown.Name)
	}
	s.Out.Linef("schedule/%s %s", shown.Name, happened)
	return nil
}

type suspendOptions struct {
	*session.Session
	format  *console.Format
	verb    string
	suspend bool
}

func newSuspendCommand(s *session.Session, verb, short string, suspend bool) *cobra.Command {
	o := &suspendOptions{Session: s, verb: verb, suspend: suspend}
	cmd := &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Example:           "  davit schedule " + verb + " nightly",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: s.CompleteSchedules,
	}
	o.format = session.OutputFlag(cmd)
	cmd.RunE = session.Run(o.run)
	return cmd
}

func (o *suspendOptions) run(ctx context.Context, args []string) error {
	cluster, found, err := openSchedule(ctx, o.Session, args[0])
	if err != nil {
		return err
	}
	patch := []byte(`{"spec":{"suspend":true}}`)
	if !o.suspend {
		patch = fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}},"spec":{"suspend":false}}`,
			davit.RestoreAnnotation)
	}
	found, err = cluster.Schedules().Patch(ctx, found.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return err
	}
	return printSchedule(o.Session, *o.format, found, strings.TrimSuffix(o.verb, "e")+"ed")
}
