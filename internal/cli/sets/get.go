package sets

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type getOptions struct {
	*session.Session
	selector      string
	allNamespaces bool
	format        *console.Format

	names []string
}

// NewGetCommand returns davit get.
func NewGetCommand(s *session.Session) *cobra.Command {
	o := &getOptions{Session: s}
	cmd := &cobra.Command{
		Use:     "get [SET...]",
		Aliases: []string{"list", "ls"},
		Short:   "List ActionSets, the newest last",
		Example: `  davit get -n kanister
  davit get -A -l app=shop
  davit get backup-x7k2p -o yaml > backup.yaml`,
		ValidArgsFunction: completeSets(s, anyState),
		RunE:              session.Steps(o.validate, o.run),
	}
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "only the sets with these labels")
	session.AllNamespacesFlag(cmd, &o.allNamespaces)
	o.format = session.OutputFlag(cmd)
	return cmd
}

func (o *getOptions) validate(args []string) error {
	o.names = args
	// People are used to kubectl get actionsets.
	if len(args) > 0 && (args[0] == "actionsets" || args[0] == "actionset") {
		o.names = args[1:]
	}
	if len(o.names) > 0 && (o.selector != "" || o.allNamespaces) {
		return errors.New("names cannot be combined with -l or -A")
	}
	return nil
}

func (o *getOptions) run(ctx context.Context, _ []string) error {
	cluster, err := o.ConnectFor(ctx, o.allNamespaces)
	if err != nil {
		return err
	}
	sets, err := o.read(ctx, cluster)
	switch {
	case err != nil:
		return err
	case *o.format != "":
		return PrintList(o.Session, *o.format, sets, len(o.names) == 1)
	case len(sets) > 0:
		o.printTable(sets)
	case o.allNamespaces:
		o.Messages.Linef("No ActionSets found.")
	default:
		o.Messages.Linef("No ActionSets found in namespace %q.", cluster.Namespace)
	}
	return nil
}

func (o *getOptions) read(ctx context.Context, cluster *connect.Cluster) ([]*v1alpha1.ActionSet, error) {
	if o.allNamespaces {
		return List(ctx, cluster, metav1.NamespaceAll, o.selector)
	}
	if len(o.names) == 0 {
		return List(ctx, cluster, cluster.Namespace, o.selector)
	}
	var sets []*v1alpha1.ActionSet
	for _, name := range o.names {
		set, err := getSet(ctx, cluster, name)
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return sets, nil
}

func (o *getOptions) printTable(sets []*v1alpha1.ActionSet) {
	rows := [][]string{{"NAMESPACE", "NAME", "ACTION", "TARGET", "STATE", "TOOK", "AGE"}}
	now := time.Now()
	for _, set := range sets {
		row := view.SetRowOf(set, now)
		rows = append(rows, []string{
			row.Namespace, row.Name, console.Cell(row.Action), console.Cell(row.Target),
			string(row.State), console.Cell(row.Took), row.Age,
		})
	}
	if !o.allNamespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	o.Out.Table(rows)
}
