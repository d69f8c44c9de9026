package status

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/cli/web"
)

type statusOptions struct {
	*session.Session
	everywhere bool
	file       string
	format     *console.Format
}

// NewStatusCommand returns davit status.
func NewStatusCommand(s *session.Session) *cobra.Command {
	o := &statusOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is protected, and what is not",
		Long: `Show each database, each workload with claims and each other claim, the
unprotected first. It covers one namespace, and those that its Schedules back up.

It exits with 1 if anything is unprotected, lost, failing or late. The annotation
davit.dev/exempt on a workload or a claim says why that needs no backup.`,
		Example: `  davit status -A
  davit status -n shop -o json
  davit status -A --html backups.html`,
		Args: cobra.NoArgs,
		RunE: session.Steps(o.validate, o.run),
	}
	session.AllNamespacesFlag(cmd, &o.everywhere)
	cmd.Flags().StringVar(&o.file, "html", "", "also write the overview to this `FILE`, as one page")
	o.format = session.OutputFlag(cmd)
	return cmd
}

func (o *statusOptions) validate([]string) error {
	if *o.format == console.Name {
		return errors.New("use -o json or -o yaml")
	}
	return nil
}

func (o *statusOptions) run(ctx context.Context, _ []string) error {
	cluster, err := o.ConnectFor(ctx, o.everywhere)
	if err != nil {
		return err
	}
	overview, err := reader{cluster, o.everywhere, o.SuggestionIn}.Overview(ctx)
	if err != nil {
		return err
	}
	if *o.format != "" {
		err = o.Out.Print(*o.format, overview)
	} else {
		o.print(overview)
	}
	if err == nil && o.file != "" {
		err = o.writePage(overview, scopeOf(cluster, o.everywhere))
	}
	if err == nil && overview.Troubled() > 0 {
		return session.ErrReported
	}
	return err
}

func scopeOf(cluster *connect.Cluster, everywhere bool) string {
	// The address may have a login in it.
	host := cluster.REST.Host[strings.LastIndex(cluster.REST.Host, "@")+1:]
	if everywhere {
		return host
	}
	return host + ", namespace " + cluster.Namespace
}

func (o *statusOptions) writePage(overview view.Overview, scope string) error {
	var page bytes.Buffer
	if err := web.WriteReport(&page, overview, scope); err != nil {
		return err
	}
	if err := os.WriteFile(o.file, page.Bytes(), 0o600); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	o.Messages.Linef("The page is in %s.", o.file)
	return nil
}

func (o *statusOptions) print(overview view.Overview) {
	for _, note := range overview.Notes {
		o.Messages.Linef("%s", note)
	}
	if len(overview.Items) == 0 {
		o.Messages.Linef("No database, claim or Schedule was found.")
		return
	}
	now := overview.Time
	rows := [][]string{
		{"NAMESPACE", "NAME", "STATE", "SCHEDULE", "LAST BACKUP", "PROOF", "ENCRYPTED", "COPIED", "LAST FAILURE"},
	}
	for _, item := range overview.Items {
		encrypted, copied, failure := "-", "-", "-"
		if b := item.LastBackup; b != nil {
			encrypted, copied = view.YesOrNo(b.Encrypted), view.YesOrNo(b.Copied)
		}
		if item.LastFailure != nil {
			failure = view.Age(item.LastFailure.Time, now) + " ago"
		}
		rows = append(rows, []string{
			console.Cell(item.Namespace), item.Name, string(item.State),
			console.Cell(cmp.Or(item.Schedule, &view.Named{}).Name),
			item.LastBackup.Ago(now), item.LastProof.Text(now), encrypted, copied, failure,
		})
	}
	o.Out.Table(rows)
	o.printCauses(overview)
	var counts []string
	for _, count := range overview.Counts() {
		counts = append(counts, fmt.Sprintf("%d %s", count.Count, count.State))
	}
	o.Out.Styledf(console.Bold, "\n%s.", strings.Join(counts, ", "))
}

// printCauses says each cause once, with all that it applies to.
func (o *statusOptions) printCauses(overview view.Overview) {
	type cause struct{ why, next string }
	var causes []cause
	names := map[cause][]string{}
	for _, item := range overview.Items {
		own := cause{item.Why, item.Next}
		if failure := item.LastFailure; !item.State.NeedsAttention() && failure != nil && failure.Cause != "" {
			own = cause{why: "it last failed " + view.Age(failure.Time, overview.Time) + " ago: " + failure.Cause}
		} else if !item.State.NeedsAttention() {
			continue
		}
		if names[own] == nil {
			causes = append(causes, own)
		}
		names[own] = append(names[own], strings.TrimPrefix(item.Namespace+"/"+item.Name, "/"))
	}
	for _, own := range causes {
		o.Out.Styledf(console.Bold, "\n%s", strings.Join(names[own], ", "))
		o.Out.Linef("%s", o.Out.Flow(own.why, "  "))
		if own.next != "" {
			o.Out.Linef("  Next: %s", own.next)
		}
	}
}
