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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/cli/view"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type listOptions struct {
	*session.Session
	filters
	everywhere bool
	selector   string
	format     *console.Format
}

// filters choose Backups by their fields. An empty one chooses all.
type filters struct{ schedule, target, blueprint, state, origin string }

var states = []string{
	string(davit.BackupAvailable), string(davit.BackupLost), string(davit.BackupDeleting),
	string(davit.BackupDeleted), string(davit.BackupFailed), view.Unchecked,
}

func newListCommand(s *session.Session) *cobra.Command {
	o := &listOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "backups",
		Short: "List backups, the newest first",
		Example: `  davit backups -n kanister
  davit backups -A --state lost
  davit backups --schedule nightly --target statefulset/shop/db -o name`,
		Args: cobra.NoArgs,
		RunE: session.Steps(o.validate, o.run),
	}
	flags := cmd.Flags()
	session.AllNamespacesFlag(cmd, &o.everywhere)
	flags.StringVarP(&o.selector, "selector", "l", "", "only those with these labels")
	flags.StringVar(&o.schedule, "schedule", "", "only those of this Schedule")
	flags.StringVar(&o.target, "target", "", "only those of this `TARGET`")
	flags.StringVar(&o.blueprint, "blueprint", "", "only those of this Blueprint")
	flags.StringVar(&o.state, "state", "", "only those in this `STATE`, such as available or lost")
	originFlag(cmd, s, &o.origin, "only those from this installation")
	o.format = session.OutputFlag(cmd)
	session.CompleteFlag(cmd, "schedule", completeFrom(s, schedulesOf))
	session.CompleteFlag(cmd, "target", completeFrom(s, targetsOf))
	session.CompleteFlag(cmd, "state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func targetsOf(backups []*davit.Backup) []string {
	targets := make([]string, len(backups))
	for i, b := range backups {
		targets[i] = b.Spec.Subject.Target
	}
	return targets
}

func (o *listOptions) validate([]string) error {
	isState := func(state string) bool { return strings.EqualFold(state, o.state) }
	if o.state != "" && !slices.ContainsFunc(states, isState) {
		return fmt.Errorf("--state: %.40q is unknown; use one of: %s", o.state, strings.Join(states, ", "))
	}
	if o.target != "" && !strings.Contains(o.target, "/") {
		return errors.New("--target takes KIND/NAME or KIND/NAMESPACE/NAME")
	}
	if _, err := labels.Parse(o.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	return nil
}

func (o *listOptions) run(ctx context.Context, _ []string) error {
	cluster, err := o.ConnectFor(ctx, o.everywhere)
	if err != nil {
		return err
	}
	all, err := o.read(ctx, cluster)
	if err != nil {
		return err
	}
	chosen := o.filters
	chosen.target, err = spellTarget(cluster, o.target, all)
	if err != nil {
		return err
	}
	listed := filter(all, chosen.fit)
	switch {
	case *o.format != "":
		return printBackups(o.Session, *o.format, listed)
	case len(listed) > 0:
		o.Out.Table(tableOf(listed, o.everywhere, time.Now()))
	case len(all) > 0 || o.selector != "":
		o.Messages.Linef("No backups match.")
	case o.everywhere:
		o.Messages.Linef("No backups found.")
	default:
		o.Messages.Linef("No backups found in namespace %q. For those in a store, run: %s",
			cluster.Namespace, o.Suggestion("backups", "import", "--profile", "NAME"))
	}
	return nil
}

// read takes whole objects only if they are to be printed.
func (o *listOptions) read(ctx context.Context, cluster *connect.Cluster) ([]*davit.Backup, error) {
	namespace := cluster.Namespace
	if o.everywhere {
		namespace = metav1.NamespaceAll
	}
	if *o.format == "" || *o.format == console.Name {
		return ListSummaries(ctx, cluster, namespace, o.selector)
	}
	all, err := kubeclient.ListAll[*davit.Backup](ctx, cluster.Backups(namespace).List, o.selector)
	slices.SortFunc(all, backup.NewestFirst)
	return all, connect.Explain(err, namespace)
}

// spellTarget writes a typed target as Backups have it. One that is so already is taken
// as it is, since the cluster may no longer know its kind.
func spellTarget(cluster *connect.Cluster, typed string, backups []*davit.Backup) (string, error) {
	if typed == "" || slices.Contains(targetsOf(backups), typed) {
		return typed, nil
	}
	target, err := request.Target(typed, cluster.Namespace, sets.KindMapper(cluster))
	if err != nil {
		return "", session.UsageErrorf("--target: %w", err)
	}
	return backup.TargetName(target), nil
}

func (f filters) fit(b *davit.Backup) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return is(f.schedule, b.Spec.Origin.Schedule) &&
		is(f.target, b.Spec.Subject.Target) &&
		is(f.blueprint, b.Spec.Subject.Blueprint) &&
		is(f.origin, view.OriginOf(b)) &&
		(f.state == "" || strings.EqualFold(f.state, view.StateOf(b)))
}

func tableOf(backups []*davit.Backup, withNamespace bool, now time.Time) [][]string {
	withOrigin := mixesOrigins(backups)
	cells := func(row view.BackupRow) []string {
		var cells []string
		if withNamespace {
			cells = append(cells, row.Namespace)
		}
		cells = append(cells, row.Name, row.Target)
		if withOrigin {
			cells = append(cells, row.Origin)
		}
		return append(cells, row.State, row.Age, console.Cell(row.Size), row.Encrypted, row.Proof, row.Note)
	}
	rows := [][]string{cells(view.BackupRow{
		Namespace: "NAMESPACE", Name: "NAME", Target: "TARGET", Origin: "ORIGIN", State: "STATE",
		Age: "AGE", Size: "SIZE", Encrypted: "ENCRYPTED", Proof: "PROOF", Note: "NOTE",
	})}
	for _, b := range backups {
		rows = append(rows, cells(view.BackupRowOf(b, now)))
	}
	return rows
}

// mixesOrigins reports whether any one namespace has Backups from several installations.
func mixesOrigins(backups []*davit.Backup) bool {
	origins := map[string]string{}
	for _, b := range backups {
		if cmp.Or(origins[b.Namespace], view.OriginOf(b)) != view.OriginOf(b) {
			return true
		}
		origins[b.Namespace] = view.OriginOf(b)
	}
	return false
}

// backupList is what kubectl prints for several objects.
type backupList struct {
	metav1.TypeMeta
	Items []davit.Backup `json:"items"`
}

func printBackups(s *session.Session, format console.Format, backups []*davit.Backup) error {
	list := backupList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"},
		Items:    make([]davit.Backup, len(backups)),
	}
	names := make([]string, len(backups))
	for i, b := range backups {
		list.Items[i] = presentable(b)
		names[i] = Qualified + b.Name
	}
	return s.Out.Print(format, list, names...)
}

// presentable is the Backup as kubectl would print it.
func presentable(b *davit.Backup) davit.Backup {
	shown := *b
	shown.TypeMeta = metav1.TypeMeta{APIVersion: davit.GroupVersion.String(), Kind: "Backup"}
	shown.ManagedFields = nil
	return shown
}
