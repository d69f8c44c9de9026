package backups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/cli/view"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type describeOptions struct {
	*session.Session
	format *console.Format
}

func newDescribeCommand(s *session.Session) *cobra.Command {
	o := &describeOptions{Session: s}
	cmd := &cobra.Command{
		Use:               "describe NAME...",
		Short:             "Show what a backup holds, where it is from, and why it is kept",
		Example:           "  davit backups describe nightly-20260301-023000 -n kanister",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeBackups(s),
		RunE:              session.Run(o.run),
	}
	o.format = session.OutputFlag(cmd)
	return cmd
}

func (o *describeOptions) run(ctx context.Context, args []string) error {
	cluster, named, err := open(ctx, o.Session, args...)
	switch {
	case err != nil:
		return err
	case *o.format != "" && len(named) == 1:
		return o.Out.Print(*o.format, presentable(named[0]), Qualified+named[0].Name)
	case *o.format != "":
		return printBackups(o.Session, *o.format, named)
	}
	survey := sync.OnceValues(func() (*Survey, error) { return ReadSurvey(ctx, cluster) })
	for i, b := range named {
		if i > 0 {
			o.Out.Linef("")
		}
		retention, err := retentionOf(ctx, cluster, b, survey)
		if err != nil {
			retention = "unknown: " + err.Error()
		}
		printDescription(o.Out, view.BackupOf(b, time.Now()), retention)
	}
	return nil
}

// retentionOf says why a backup is kept, or that it is not.
func retentionOf(
	ctx context.Context, cluster *connect.Cluster, b *davit.Backup, readSurvey func() (*Survey, error),
) (string, error) {
	switch {
	case b.Spec.Failed || b.Status.State == davit.BackupDeleted:
		return "", nil
	case b.Spec.Origin.Schedule == "":
		return "keep: no Schedule made it", nil
	}
	schedule, err := findSchedule(ctx, cluster, b.Spec.Origin.Schedule)
	if err != nil {
		return "", err
	}
	if schedule == nil {
		return "keep: its Schedule is not here", nil
	}
	survey, err := readSurvey()
	if err != nil {
		return "", err
	}
	retention, err := survey.Retention(schedule, time.Now())
	if errors.Is(err, errMistake) {
		return "keep: " + errMistake.Error(), nil
	}
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(retention.Verdicts, func(verdict plan.Verdict) bool { return verdict.Backup.UID == b.UID })
	if i < 0 {
		return "", fmt.Errorf("it %w", errGone)
	}
	verdict := view.VerdictOf(retention.Verdicts[i])
	text := verdict.Verdict + ": " + strings.Join(verdict.Why, ", ")
	if verdict.Goes() && retention.Hold != nil {
		text += "; but " + retention.Hold.Message
	}
	return text, nil
}

func printDescription(out *console.Stream, b view.Backup, retention string) {
	for _, field := range []view.Pair{
		{Name: "Name", Value: b.Name},
		{Name: "Namespace", Value: b.Namespace},
		{Name: "State", Value: b.State},
		{Name: "Note", Value: b.Note},
		{Name: "Loss", Value: b.Loss},
		{Name: "Deletion", Value: b.Deletion},
		{Name: "Subject", Value: b.Subject},
		{Name: "Taken", Value: b.Taken},
		{Name: "Size", Value: b.Size},
		{Name: "Encrypted", Value: b.Encrypted},
		{Name: "Lock", Value: b.Lock},
		{Name: "Origin", Value: b.Origin},
		{Name: "Schedule", Value: b.Schedule},
		{Name: "Set", Value: b.Set},
		{Name: "Custody", Value: b.Custody},
		{Name: "Proof", Value: b.Proof},
		{Name: "Drill", Value: b.Drill},
		{Name: "Verified", Value: b.Verified},
		{Name: "Record", Value: b.Record},
		{Name: "Retention", Value: retention},
	} {
		sets.PrintField(out, field.Name, field.Value)
	}
	sets.PrintInputs(out, b.Inputs)
	if len(b.Artifacts) > 0 {
		out.Linef("\nArtifacts:")
		sets.PrintPairs(out, b.Artifacts)
	}
	out.Linef("\nReceipts:")
	sets.PrintPairs(out, b.Receipts)
	if b.NoReceipts != "" {
		out.Linef("  None: %s. So only a drill can show that it restores.", b.NoReceipts)
	}
}
