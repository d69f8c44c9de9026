// Package cli is the davit command.
package cli

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/davit/davit/internal/base/version"
	"github.com/davit/davit/internal/cli/backups"
	"github.com/davit/davit/internal/cli/blueprints"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/diagnostics"
	"github.com/davit/davit/internal/cli/doctor"
	"github.com/davit/davit/internal/cli/operator"
	"github.com/davit/davit/internal/cli/profiles"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/schedules"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/cli/status"
)

// commands lists the commands, by the group under which help shows them.
func commands(s *session.Session) map[string][]*cobra.Command {
	return map[string][]*cobra.Command{
		groupRun: {
			sets.NewRunCommand(s),
			sets.NewGetCommand(s),
			sets.NewDescribeCommand(s),
			sets.NewLogsCommand(s),
			sets.NewWaitCommand(s),
			sets.NewCancelCommand(s),
			sets.NewRetryCommand(s),
		},
		groupBackups: {
			schedules.NewProtectCommand(s),
			status.NewStatusCommand(s),
			status.NewUICommand(s),
			schedules.NewScheduleCommand(s),
			backups.NewBackupsCommand(s),
			backups.NewRestoreCommand(s),
			profiles.NewProfileCommand(s),
			backups.NewRecoverCommand(s),
		},
		groupWrite: {
			blueprints.NewBlueprintsCommand(s),
			blueprints.NewValidateCommand(s),
			blueprints.NewFunctionsCommand(s),
			blueprints.NewSchemaCommand(s),
		},
		groupOperate: {
			doctor.NewDoctorCommand(s),
			operator.NewIdleCommand(s),
			diagnostics.NewAgentCommand(s),
			diagnostics.NewCollectCommand(s),
			operator.NewConfigCommand(s),
			operator.NewNotifyCommand(s),
			operator.NewCRDsCommand(),
			operator.NewOperatorCommand(s),
		},
	}
}

const (
	groupRun     = "Run actions:"
	groupBackups = "Keep backups:"
	groupWrite   = "Write Blueprints:"
	groupOperate = "Look after a cluster:"
)

// Main runs the command line, whose first word is the program, and returns the exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// client-go logs errors that it also returns.
	klog.SetLogger(logr.Discard())
	s := &session.Session{In: stdin, Out: console.NewStream(stdout), Messages: console.NewStream(stderr), Program: []string{"davit"}}
	words := args[1:]
	switch filepath.Base(args[0]) {
	case "kubectl_complete-davit":
		words = append([]string{cobra.ShellCompRequestCmd}, words...)
	case "kubectl-davit":
		s.Program = []string{"kubectl", "davit"}
	}
	root := newRoot(s)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := request.CheckRepeats(cmd, words); err != nil {
			return session.UsageErrorf("%w", err)
		}
		return nil
	}
	root.SetArgs(words)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return s.Report(root.ExecuteContextC(ctx))
}

// Tree returns the commands and their flags, to look at and not to run.
func Tree() *cobra.Command {
	return newRoot(&session.Session{Program: []string{"davit"}})
}

func newRoot(s *session.Session) *cobra.Command {
	root := &cobra.Command{
		Use:   "davit",
		Short: "Back up, restore and maintain stateful applications on Kubernetes",
		Long: `Back up, restore and maintain stateful applications on Kubernetes.

Exit codes: 0 success, 1 failure, 2 wrong usage, 3 gave up waiting,
130 interrupted.`,
		Example: `  davit protect shop --profile store
  davit restore shop
  davit validate blueprint.yaml
  davit run postgres backup statefulset/shop/db --profile store -n kanister`,
		Version:       version.JSON(),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: strings.Join(s.Program, " ")},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	s.Flags = connect.AddFlags(root)
	session.CompleteFlag(root, "namespace", s.CompleteNamespaces)
	session.CompleteFlag(root, "context", s.CompleteContexts)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return session.UsageErrorf("%w", err) })

	grouped := commands(s)
	for _, group := range []string{groupRun, groupBackups, groupWrite, groupOperate} {
		if len(grouped[group]) > 0 {
			root.AddGroup(&cobra.Group{ID: group, Title: group})
		}
		for _, cmd := range grouped[group] {
			cmd.GroupID = group
			root.AddCommand(cmd)
		}
	}
	markUsageErrors(root)
	return root
}

// markUsageErrors gives wrong arguments their exit code. Left alone, cobra
// answers a mistyped subcommand with help and success.
func markUsageErrors(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		markUsageErrors(child)
	}
	if !cmd.Runnable() {
		cmd.Args, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return session.UsageErrorf("unknown command %q; did you mean %q?", args[0], near[0])
			}
			return session.UsageErrorf("unknown command %q", args[0])
		}
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return session.UsageErrorf("%w; usage: %s", err, cmd.UseLine())
			}
			return nil
		}
	}
}
