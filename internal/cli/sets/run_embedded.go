package sets

import (
	"context"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/cli/follow"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// SettingsFlag gives a command --set, for EmbeddedEngine.
func SettingsFlag(cmd *cobra.Command, settings *[]string) {
	cmd.Flags().StringArrayVar(settings, "set", nil, "with --embedded: a setting of davit-config, as `KEY=VALUE`")
}

// EmbeddedEngine returns the engine of --embedded, with the values of --set.
func EmbeddedEngine(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, set []string,
) (*engine.Engine, error) {
	settings, err := request.Pairs(set)
	if err != nil {
		return nil, session.UsageErrorf("--set: %w", err)
	}
	return embedded.NewEngine(ctx, cluster, reader, settings)
}

func (o *runOptions) embeddedEngine(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader,
) (*engine.Engine, error) {
	return EmbeddedEngine(ctx, cluster, reader, o.settings)
}

// runEmbedded is --embedded.
func (o *runOptions) runEmbedded(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, set *v1alpha1.ActionSet, options LaunchOptions,
) error {
	e, err := o.embeddedEngine(ctx, cluster, reader)
	if err != nil {
		return err
	}
	set, err = RunEmbedded(ctx, o.Session, e, set, options)
	if err == nil {
		o.suggestEmbeddedRestore(ctx, reader, set)
	}
	return err
}

// RunEmbedded is Launch in this process. It returns the finished set.
func RunEmbedded(
	ctx context.Context, s *session.Session, e *engine.Engine, set *v1alpha1.ActionSet, options LaunchOptions,
	known ...*davit.Backup,
) (*v1alpha1.ActionSet, error) {
	// A closed pipe must not end the process before the deferPhase.
	signal.Ignore(syscall.SIGPIPE)
	interrupted, stop := session.Interruptible(ctx)
	defer stop()
	s.Messages.Linef("actionset/%s runs in this process", set.Name)
	display := follow.NewDisplay(s.Messages, set)
	set, err := embedded.Run(interrupted, *e, set, display, known...)
	display.Close()
	if err != nil {
		return nil, err
	}
	err = conclude(s, set, display.Failure(), options)
	switch view.ReasonOf(set) {
	case v1alpha1.ReasonCancelled:
		return set, &session.ExitError{Code: session.ExitInterrupted}
	case v1alpha1.ReasonForbidden:
		s.Messages.Linef("In an embedded run the operator is you: grant the right to the user of your kubeconfig.")
	default:
	}
	return set, err
}

func (o *runOptions) suggestEmbeddedRestore(ctx context.Context, reader param.Reader, set *v1alpha1.ActionSet) {
	action := restoringAction(ctx, reader, set)
	parent, err := request.ParentOfSet(set)
	if action == "" || err != nil {
		return
	}
	if o.save != "" {
		path := o.save
		if !strings.Contains(path, "/") {
			path = "./" + path
		}
		o.Messages.Linef("\nRestore with:\n  %s", o.embeddedSuggestion(action, "--from", path))
		return
	}
	o.Messages.Linef("\nWithout --save, no file keeps these artifacts. Restore with:")
	sources := request.NewBlueprints(ctx, reader, set.Namespace)
	for _, restore := range parent.Actions {
		inputs := sources.Inputs(restore.Blueprint, action)
		if inputs != nil {
			restore = inputs.Narrow(restore)
		}
		args := []string{restore.Blueprint, action, request.ShowTarget(restore.Object)}
		o.Messages.Linef("  %s", o.embeddedSuggestion(append(args, request.Flags(restore)...)...))
	}
}

// embeddedSuggestion is another embedded run, with the files and settings of this one.
func (o *runOptions) embeddedSuggestion(args ...string) string {
	words := []string{"run", "--embedded"}
	for _, file := range o.files {
		words = append(words, "-f", file)
	}
	for _, setting := range o.settings {
		key, value, _ := strings.Cut(setting, "=")
		// A proxy's URL may hold a password.
		if strings.HasSuffix(key, "Proxy") && strings.Contains(value, "@") {
			setting = key + "=***"
		}
		words = append(words, "--set", setting)
	}
	return o.Suggestion(append(words, args...)...)
}
