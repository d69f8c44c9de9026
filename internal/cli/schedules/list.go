package schedules

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type listOptions struct {
	*session.Session
	format     *console.Format
	everywhere bool
}

func newScheduleListCommand(s *session.Session) *cobra.Command {
	o := &listOptions{Session: s}
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls", "get"},
		Short:   "List Schedules",
		Example: `  davit schedule list -n kanister`,
		Args:    cobra.NoArgs,
	}
	session.AllNamespacesFlag(cmd, &o.everywhere)
	o.format = session.OutputFlag(cmd)
	cmd.RunE = session.Run(o.run)
	return cmd
}

func (o *listOptions) run(ctx context.Context, _ []string) error {
	cluster, err := o.ConnectFor(ctx, o.everywhere)
	if err != nil {
		return err
	}
	namespace := cluster.Namespace
	if o.everywhere {
		namespace = metav1.NamespaceAll
	}
	list, err := cluster.SchedulesIn(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return connect.Explain(err, cluster.Namespace)
	}
	var names []string
	rows := [][]string{{"NAMESPACE", "NAME", "SCHEDULE", "NEXT", "BACKUPS", "SUCCESS", "FAILURE", "PROVEN", "HEALTH"}}
	for i, item := range list.Items {
		list.Items[i] = presentableSchedule(item)
		names = append(names, qualifiedSchedule+item.Name)
		row := view.ScheduleRowOf(&item, time.Now())
		rows = append(rows, []string{
			item.Namespace, row.Name, row.Cron, console.Cell(row.Next), strconv.Itoa(row.Backups),
			console.Cell(row.LastSuccess), console.Cell(row.LastFailure), console.Cell(row.LastProvenRestore),
			console.Cell(string(row.Health)),
		})
		for _, problem := range row.Problems {
			o.Messages.Warnf("%s: %s", o.nameOf(&item), problem)
		}
	}
	switch {
	case *o.format != "":
		list.TypeMeta, list.ListMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, metav1.ListMeta{}
		return o.Out.Print(*o.format, list, names...)
	case len(names) == 0 && o.everywhere:
		o.Messages.Linef("No Schedules found.")
	case len(names) == 0:
		o.Messages.Linef("No Schedules found in namespace %q.", cluster.Namespace)
	case o.everywhere:
		o.Out.Table(rows)
	default:
		for i := range rows {
			rows[i] = rows[i][1:]
		}
		o.Out.Table(rows)
	}
	return nil
}

func (o *listOptions) nameOf(schedule *davit.Schedule) string {
	if o.everywhere {
		return schedule.Namespace + "/" + schedule.Name
	}
	return schedule.Name
}
