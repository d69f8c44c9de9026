package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type options struct {
	*session.Session
	names  []string
	format *console.Format
}

func NewDoctorCommand(s *session.Session) *cobra.Command {
	o := &options{Session: s}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to fix it",
		Long: `Check the CRDs, the operator, its rights and configuration, leftovers of
Kanister, the Blueprints, the Profiles and the Schedules' health. Each finding
comes with its fix. The exit code is 1 if a check failed, and -o name lists those.

Only --profile changes anything: it has the operator run a set whose pods write,
read and delete one small object under the Profile's prefix.`,
		Example: "  davit doctor -n kanister\n  davit doctor -n kanister --profile store",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringSliceVarP(&o.names, "profile", "p", nil, "try the store of the Profile `[NAMESPACE/]NAME`")
	session.CompleteFlag(cmd, "profile", s.CompleteProfiles)
	o.format = session.OutputFlag(cmd)
	cmd.RunE = session.Run(o.run)
	return cmd
}

func (o *options) run(ctx context.Context, _ []string) error {
	cluster, err := o.Connect(ctx)
	if err != nil {
		return err
	}
	profiles := make([]v1alpha1.ObjectReference, len(o.names))
	for i, name := range o.names {
		profiles[i], err = request.Reference(name, cluster.Namespace)
		if err != nil {
			return session.UsageErrorf("--profile: %w", err)
		}
	}
	ctx, stop := session.Interruptible(ctx)
	defer stop()
	var findings []Finding
	var failed []string
	Examine(ctx, cluster, profiles, func(finding Finding) {
		findings = append(findings, finding)
		if finding.Result == Failed {
			failed = append(failed, finding.Check)
		}
		if *o.format == "" {
			printFinding(o.Out, finding)
		}
	})
	err = context.Cause(ctx)
	if err == nil && *o.format != "" {
		err = o.Out.Print(*o.format, findings, slices.Compact(failed)...)
	}
	if err == nil && len(failed) > 0 {
		return session.ErrReported
	}
	return err
}

var resultStyles = map[Result]console.Style{
	OK: console.Green, Warning: console.Yellow, Failed: console.Red, Skipped: console.Faint,
}

func printFinding(out *console.Stream, finding Finding) {
	const indent = "         "
	text := out.Flow(finding.Check+": "+finding.Message, indent)
	fmt.Fprintln(out, out.Paint(resultStyles[finding.Result], string(finding.Result))+text[len(finding.Result):])
	if finding.Fix != "" {
		// A fix may be a command to copy, so it is not broken into lines.
		out.Linef("%sfix: %s", indent, finding.Fix)
	}
}
