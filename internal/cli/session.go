package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitTimedOut    = 3
	exitInterrupted = 130
)

// session is what all commands share.
type session struct {
	// Flags are the global flags, and give s.Connect(ctx).
	connect.Flags
	in io.Reader
	// out takes data, and messages everything else.
	out, messages *console.Stream
	// program is what the user typed to get here: davit, or kubectl and davit.
	program []string
}

// exitError ends the program with a code. Without a cause, all has been said.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// errReported fails a command that has already said why.
var errReported = &exitError{code: exitFailed}

func usageErrorf(format string, args ...any) error {
	return &exitError{code: exitUsage, cause: fmt.Errorf(format, args...)}
}

// report prints the error and returns the exit code.
func (s *session) report(cmd *cobra.Command, err error) int {
	exit, ok := errors.AsType[*exitError](err)
	switch {
	case err == nil:
		return 0
	case !ok && errors.Is(err, errInterrupted):
		return exitInterrupted
	case !ok:
		exit = &exitError{code: exitFailed, cause: err}
	}
	if exit.cause != nil {
		fmt.Fprintln(s.messages, s.messages.Paint(console.Red, "Error:"), console.Clean(err.Error()))
	}
	if exit.code == exitUsage {
		s.messages.Linef("See '%s --help'.", cmd.CommandPath())
	}
	return exit.code
}

var errInterrupted = errors.New("interrupted")

// interruptible returns a context that Ctrl-C, SIGTERM or a hang-up ends with errInterrupted.
// A second signal ends the program.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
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
			cancel(errInterrupted)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// outputFlag gives a command -o. Print the result with s.out.Print unless the format is empty.
func outputFlag(cmd *cobra.Command) *console.Format {
	format := new(console.Format)
	cmd.Flags().VarP(format, "output", "o", "print for scripts")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"json", "yaml", "name"}, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is mistyped.
	}
}

// suggestion is a command for the user to run next, on the same cluster and namespace.
func (s *session) suggestion(args ...string) string {
	words := append(append([]string{}, s.program...), args...)
	for _, flag := range [][2]string{{"-n", s.Namespace}, {"--context", s.Context}, {"--kubeconfig", s.Kubeconfig}} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return console.Command(words...)
}
