package schedules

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
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/cli/backups"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/functions/archive"
	"github.com/davit/davit/internal/runtime/param"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// What a new application's Schedule has, unless a flag says otherwise.
var (
	defaultTimes     = "30 2 * * *"
	defaultDrill     = "0 5 * * 0"
	defaultRetention = davit.Retention{KeepDaily: 7, KeepWeekly: 4, KeepMonthly: 6}
)

// none turns off what a flag would set.
const none = "none"

type protectOptions struct {
	*session.Session
	flags                            *pflag.FlagSet
	profile, copyTo, account         string
	cron, zone, drill, drillIn       string
	volumes                          string
	exclude                          []string
	retention                        func() *davit.Retention
	yes, dryRun, noBackup, unchecked bool
}

// NewProtectCommand returns davit protect.
func NewProtectCommand(s *session.Session) *cobra.Command {
	o := &protectOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "protect NAMESPACE",
		Short: "Back up an application every night: its objects, databases and volumes",
		Long: `Back up an application every night: its objects, its databases and its volumes.
It shows what it has found, and asks. Then it creates a Schedule with the name of
the namespace, and takes the first backup.

Unless a --keep flag is given, it keeps 7 daily, 4 weekly and 6 monthly backups.

Run it again after the application has changed. What no flag names then stays
as the Schedule has it.`,
		Example: `  davit protect shop --profile store
  davit protect shop --profile store --cron "0 */6 * * *" --keep-daily 14
  davit protect shop --profile store --dry-run >shop.schedule.yaml`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: s.CompleteNamespaces,
		RunE:              session.Steps(o.validate, o.run),
	}
	o.flags = cmd.Flags()
	o.flags.StringVarP(&o.profile, "profile", "p", "", "the Profile, as `[NAMESPACE/]NAME`")
	o.flags.StringVar(&o.cron, "cron", defaultTimes, "when to back up, as a cron `LINE`")
	o.flags.StringVar(&o.zone, "time-zone", "", "the `ZONE` of the cron lines (default: UTC)")
	o.flags.StringVar(&o.drill, "drill", defaultDrill, "when to rehearse the restore, as a cron `LINE`, or none")
	o.flags.StringVar(&o.drillIn, "drill-namespace", "", "the `NAMESPACE` of the drills' pods")
	o.flags.StringVar(&o.copyTo, "copy-to", "", "the Profile for a second copy, as `[NAMESPACE/]NAME`, or none")
	o.flags.StringVar(&o.volumes, "volumes", "stop", "the `WAY` to copy a workload's claims: stop, snapshot or live")
	o.flags.StringSliceVar(&o.exclude, "exclude", nil, "the `KINDS` of objects to leave out")
	o.flags.StringVar(&o.account, "service-account", "",
		"in a team's namespace, act as the service account `NAME` (default: davit)")
	o.flags.BoolVar(&o.dryRun, "dry-run", false, "print the Schedule as YAML, and create nothing")
	o.flags.BoolVar(&o.noBackup, "no-backup", false, "leave the first backup to the timetable")
	o.flags.BoolVar(&o.unchecked, "skip-checks", false, "go on even if its sets cannot launch yet")
	o.retention = retentionFlags(cmd)
	session.YesFlag(cmd, &o.yes)
	session.CompleteFlag(cmd, "profile", s.CompleteProfiles)
	session.CompleteFlag(cmd, "copy-to", s.CompleteProfiles)
	return cmd
}

func (o *protectOptions) validate(args []string) error {
	hasKeepFlag := false
	o.flags.Visit(func(flag *pflag.Flag) { hasKeepFlag = hasKeepFlag || strings.HasPrefix(flag.Name, "keep-") })
	switch {
	case hasKeepFlag && o.retention() == nil:
		return errors.New("the --keep flags replace all rules, so give at least one above zero")
	case len(validation.IsDNS1123Label(strings.TrimPrefix(args[0], "namespace/"))) > 0:
		return fmt.Errorf("%q is not the name of a namespace", args[0])
	case !slices.Contains([]string{"stop", application.SnapshotOption, application.LiveOption}, o.volumes):
		return errors.New("--volumes takes stop, snapshot or live")
	case o.drill == none && o.drillIn != "":
		return errors.New("--drill-namespace needs a drill")
	}
	return nil
}

func (o *protectOptions) run(ctx context.Context, args []string) error {
	cluster, err := o.Connect(ctx)
	if err != nil {
		return err
	}
	if !o.unchecked {
		if err := cluster.RequireOperator(ctx); err != nil {
			return err
		}
	}
	p := &protection{protectOptions: o, cluster: cluster, namespace: strings.TrimPrefix(args[0], "namespace/")}
	if err := p.read(ctx); err != nil {
		return err
	}
	if err := p.build(ctx); err != nil {
		return err
	}
	sources := backups.NewBlueprints(ctx, cluster)
	checked := plan.New(p.schedule, sources.Find)
	p.printPlan(checked)
	err = cmp.Or(errors.Join(p.refusals...), sources.Err(), checked.Err())
	if err == nil && !o.unchecked {
		err = p.check(ctx, checked)
	}
	if err != nil {
		return fmt.Errorf("nothing was changed, since:\n%w", err)
	}
	if o.dryRun {
		return p.printYAML()
	}
	if err := p.store(ctx); err != nil {
		return err
	}
	return p.backUp(ctx, checked)
}

// check finds now what would fail the first backup.
func (p *protection) check(ctx context.Context, checked *plan.Plan) error {
	reader := param.APIReader{Client: p.cluster.Dynamic}
	e, err := sets.PreviewEngine(ctx, p.cluster, reader, checked.ServiceAccountName())
	if err != nil {
		return err
	}
	// No role of the chart has this right but those that can save a namespace.
	right := access.Right{Verb: "list", Resource: "serviceaccounts", Namespace: p.namespace}
	if allowed, err := e.Rights.Allowed(ctx, right); err == nil && !allowed && !e.Cluster.Team {
		return fmt.Errorf("the operator may not read the objects of %s; "+
			"upgrade the chart with rbac.allNamespaces=true, or enrol the namespace as a team's", p.namespace)
	}
	options := p.schedule.Spec.ActionSetTemplate.Spec.Actions[0].Options
	if err := archive.CheckKinds(ctx, p.cluster.Client.Discovery(), options["kinds"], options["exclude"]); err != nil {
		return err
	}
	return checkSchedule(ctx, p.cluster, checked, p.dryRun)
}

// printYAML leaves out all that the API server or the operator has added, and each empty field of a reference.
func (p *protection) printYAML() error {
	clean := davit.Schedule{
		TypeMeta:   scheduleType,
		ObjectMeta: metav1.ObjectMeta{Namespace: p.schedule.Namespace, Name: p.schedule.Name},
		Spec:       p.schedule.Spec,
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&clean)
	if err != nil {
		return err
	}
	actions, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "actionSetTemplate", "spec", "actions")
	drill, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "drill")
	dropEmpty([]any{actions, drill})
	return p.Out.Print(console.YAML, fields)
}

// dropEmpty spares the maps in which a user's empty value means something.
func dropEmpty(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropEmpty(item)
		}
	case map[string]any:
		for key, nested := range value {
			switch {
			case nested == "":
				delete(value, key)
			case !slices.Contains([]string{"options", "podOverride", "podLabels", "podAnnotations"}, key):
				dropEmpty(nested)
			}
		}
	}
}

func (p *protection) isChanged() bool {
	return p.earlier == nil || !equality.Semantic.DeepEqual(p.earlier.Spec, p.schedule.Spec)
}

func (p *protection) store(ctx context.Context) (err error) {
	happened := "unchanged"
	schedules := p.cluster.Schedules()
	switch {
	case !p.isChanged():
	case !p.Confirm("Protect?", p.yes):
		return errors.New("nothing was changed; answer y, or add --yes")
	case p.earlier == nil:
		happened = "created"
		_, err = schedules.Create(ctx, p.schedule, metav1.CreateOptions{})
	default:
		happened = "updated"
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
			// The operator writes status at any time. Only a change of the spec makes the plan stale.
			live, err := schedules.Get(ctx, p.schedule.Name, metav1.GetOptions{})
			if err == nil && live.Generation != p.earlier.Generation {
				err = errors.New("the Schedule has been edited meanwhile; run this again")
			}
			if err == nil {
				live.Spec = p.schedule.Spec
				_, err = schedules.Update(ctx, live, metav1.UpdateOptions{})
			}
			return err
		})
	}
	if err == nil {
		p.Out.Linef("schedule/%s %s", p.schedule.Name, happened)
	}
	return connect.Explain(err, p.cluster.Namespace)
}

// backUp takes a backup unless each action and claim has had one, since a Schedule alone protects nothing.
func (p *protection) backUp(ctx context.Context, checked *plan.Plan) error {
	all, err := backups.List(ctx, p.cluster, davit.ScheduleLabel+"="+p.schedule.Name)
	if err != nil {
		return err
	}
	profile := p.schedule.Spec.ActionSetTemplate.Spec.Actions[0].Profile
	all = slices.DeleteFunc(all, func(b *davit.Backup) bool { return !backup.UsesProfile(b, profile) })
	newest, ofEach := checked.Newest(all)
	switch {
	case p.schedule.Spec.Suspend:
		p.Messages.Warnf("it is suspended, so it takes no backup; once the application is whole, run %s",
			p.Suggestion("schedule", "resume", p.schedule.Name))
		return nil
	case (ofEach && !p.hasUnsavedClaim(newest)) || p.noBackup:
		p.Messages.Linef("The next backup is at %s.", checked.BackupTimes.Next(time.Now()).Format(time.RFC3339))
		return nil
	case !p.isChanged() && !p.Confirm("Some parts have no backup. Take one now?", p.yes):
		return errors.New("no backup was taken; answer y, or add --yes")
	}
	set := checked.BackupSet(plan.TriggerName(time.Now()))
	if err := sets.Launch(ctx, p.Session, p.cluster, set, sets.LaunchOptions{}); err != nil {
		return err
	}
	return p.awaitRecords(ctx, set.Name)
}

// hasUnsavedClaim reports whether a workload has gained a claim since the backups of its action.
func (p *protection) hasUnsavedClaim(backups []*davit.Backup) bool {
	return slices.ContainsFunc(p.contents.Holders(), func(holder application.Holder) bool {
		own := slices.DeleteFunc(slices.Clone(backups), func(b *davit.Backup) bool {
			return b.Spec.Subject.Target != backup.TargetName(holder.Target) ||
				b.Spec.Subject.Blueprint != holder.Blueprint
		})
		return len(own) > 0 && len(holder.Unsaved(own)) > 0
	})
}

// awaitRecords returns once the store alone is enough, since only its records say what it holds.
func (p *protection) awaitRecords(ctx context.Context, set string) error {
	var lacking *davit.Backup
	const pause = 200 * time.Millisecond
	err := wait.PollUntilContextTimeout(ctx, pause, time.Minute, true, func(ctx context.Context) (bool, error) {
		all, err := backups.List(ctx, p.cluster, davit.ScheduleLabel+"="+p.schedule.Name)
		lacking = nil
		for _, b := range all {
			if b.Spec.Origin.Set == set && backup.HasRecord(b) && b.Status.Record.Revision == "" {
				lacking = b
			}
		}
		return lacking == nil, err
	})
	if lacking != nil {
		return fmt.Errorf("the store has no record of %s yet, so a kit could not recover it: %s",
			lacking.Name, cmp.Or(lacking.Status.Record.Error, "the operator is still trying"))
	}
	return err
}
