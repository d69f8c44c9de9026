// Package session is what all commands share: the streams, the global flags, exit codes and completion.
package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
)

// The exit codes.
const (
	ExitFailed      = 1
	ExitUsage       = 2
	ExitTimedOut    = 3
	ExitInterrupted = 130
)

// Session is what all commands share.
type Session struct {
	// Flags are the global flags.
	*connect.Flags
	In io.Reader
	// Out takes data, and Messages everything else.
	Out, Messages *console.Stream
	// Program is what the user typed to get here: davit, or kubectl and davit.
	Program []string
}

// Connect reaches the cluster, for a command that works with an operator. Without -n, and if no
// operator serves the context's namespace, it takes that of the cluster's only one and says so.
func (s *Session) Connect(ctx context.Context) (*connect.Cluster, error) {
	cluster, err := s.Flags.Connect(ctx)
	if err != nil || s.Namespace() != "" {
		return cluster, err
	}
	only := cluster.OnlyOperator(ctx)
	if only == "" {
		return cluster, nil
	}
	s.Messages.Linef("Using the operator's namespace %q, as no operator serves %q.", only, cluster.Namespace)
	s.UseNamespace(only)
	return s.Flags.Connect(ctx)
}

// ConnectFor is Connect unless the command needs no operator's namespace, as with --embedded or -A.
func (s *Session) ConnectFor(ctx context.Context, anywhere bool) (*connect.Cluster, error) {
	if anywhere {
		return s.Flags.Connect(ctx)
	}
	return s.Connect(ctx)
}

// ExitError ends the program with a code. Without a cause, all has been said.
type ExitError struct {
	Code  int
	Cause error
}

func (e *ExitError) Error() string {
	if e.Cause == nil {
		return fmt.Sprintf("exit code %d", e.Code)
	}
	return e.Cause.Error()
}

func (e *ExitError) Unwrap() error { return e.Cause }

// ErrReported fails a command that has already said why.
var ErrReported = &ExitError{Code: ExitFailed}

func UsageErrorf(format string, args ...any) error {
	return &ExitError{Code: ExitUsage, Cause: fmt.Errorf(format, args...)}
}

// Report prints the error and returns the exit code.
func (s *Session) Report(cmd *cobra.Command, err error) int {
	exit, ok := errors.AsType[*ExitError](err)
	switch {
	case err == nil:
		return 0
	case !ok && errors.Is(err, ErrInterrupted):
		return ExitInterrupted
	case !ok:
		exit = &ExitError{Code: ExitFailed, Cause: err}
	}
	if exit.Cause != nil {
		fmt.Fprintln(s.Messages, s.Messages.Paint(console.Red, "Error:"), console.Clean(err.Error()))
	}
	if exit.Code == ExitUsage {
		s.Messages.Linef("See '%s --help'.", cmd.CommandPath())
	}
	return exit.Code
}

var ErrInterrupted = errors.New("interrupted")

// Interruptible returns a context that Ctrl-C, SIGTERM or a hang-up ends with ErrInterrupted.
// A second signal ends the program.
func Interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case <-signals:
			cancel(ErrInterrupted)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// OutputFlag gives a command -o. Print the result with s.Out.Print unless the format is empty.
func OutputFlag(cmd *cobra.Command) *console.Format {
	format := new(console.Format)
	cmd.Flags().VarP(format, "output", "o", "print for scripts")
	CompleteFlag(cmd, "output", cobra.FixedCompletions([]string{"json", "yaml", "name"}, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is mistyped.
	}
}

// Suggestion is a command for the user to run next, on the same cluster and namespace.
func (s *Session) Suggestion(args ...string) string {
	words := append(append([]string{}, s.Program...), args...)
	return console.Command(append(words, s.Words()...)...)
}

// SuggestionIn is Suggestion for another namespace. With "", it names none.
func (s *Session) SuggestionIn(namespace string, args ...string) string {
	flags := s.Words()
	if s.Namespace() != "" {
		flags = flags[2:]
	}
	if namespace != "" {
		flags = append([]string{"-n", namespace}, flags...)
	}
	return console.Command(slices.Concat(s.Program, args, flags)...)
}

// AllNamespacesFlag gives a list -A.
func AllNamespacesFlag(cmd *cobra.Command, all *bool) {
	cmd.Flags().BoolVarP(all, "all-namespaces", "A", false, "list those of every namespace")
}
