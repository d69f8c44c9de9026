package schedules

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/cli/backups"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type triggerOptions struct {
	*session.Session
	drill  bool
	detach bool
	format *console.Format
}

func newTriggerCommand(s *session.Session) *cobra.Command {
	o := &triggerOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "trigger NAME",
		Short: "Run a Schedule's set now, and follow it",
		Long: `Run a Schedule's set now, and follow it. It counts as one of the Schedule's
backups. It runs while the Schedule is suspended too, and beside any running set.`,
		Example: `  davit schedule trigger nightly
  davit schedule trigger nightly --drill`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: s.CompleteSchedules,
	}
	cmd.Flags().BoolVar(&o.drill, "drill", false, "rehearse the restore of the newest backup instead")
	cmd.Flags().BoolVarP(&o.detach, "detach", "d", false, "create the set, and do not follow it")
	o.format = session.OutputFlag(cmd)
	cmd.RunE = session.Run(o.run)
	return cmd
}

func (o *triggerOptions) run(ctx context.Context, args []string) error {
	cluster, found, err := openSchedule(ctx, o.Session, args[0])
	if err != nil {
		return err
	}
	sources := backups.NewBlueprints(ctx, cluster)
	checked := plan.New(found, sources.Find)
	suffix := plan.TriggerName(time.Now())
	set := checked.BackupSet(suffix)
	switch awaited := plan.AwaitedRestore(found); {
	case !o.drill && awaited != "":
		return fmt.Errorf("a backup now could hold half an application: %s", awaited)
	case o.drill && found.Spec.Drill == nil:
		return fmt.Errorf("the Schedule %q has no spec.drill; add one", found.Name)
	case o.drill && checked.DrillTimes == nil, len(set.Spec.Actions) == 0:
		return cmp.Or(sources.Err(), checked.Err())
	case o.drill:
		set, err = o.drillSet(ctx, cluster, checked, suffix)
		if err != nil {
			return err
		}
	}
	return sets.Launch(ctx, o.Session, cluster, set, sets.LaunchOptions{Format: *o.format, Detach: o.detach})
}

func (o *triggerOptions) drillSet(
	ctx context.Context, cluster *connect.Cluster, checked *plan.Plan, suffix string,
) (*v1alpha1.ActionSet, error) {
	all, err := backups.List(ctx, cluster, "")
	if err != nil {
		return nil, err
	}
	newest, ofEach := checked.Newest(backups.OfSchedule(all, checked.Name))
	if len(newest) == 0 {
		return nil, fmt.Errorf("the Schedule %q has no available backup yet; trigger one first", checked.Name)
	}
	if !ofEach {
		o.Messages.Warnf("not every action of the Schedule has an available backup, so the drill tries only %s",
			strings.Join(request.NamesOf(newest), ", "))
	}
	return checked.DrillSet(suffix, newest)
}
