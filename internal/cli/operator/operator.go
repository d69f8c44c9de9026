// Package operator has the commands that run the operator and look at it.
package operator

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/base/crds"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/functions/catalog"
	"github.com/davit/davit/internal/operator"
)

func NewOperatorCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "operator",
		Short: "Run the operator",
		Long: `Run the operator, which runs the ActionSets of its own namespace and of its teams.
The Helm chart starts it, and sets it up through the environment.`,
		Example: "  POD_NAMESPACE=kanister davit operator",
		Args:    cobra.NoArgs,
		RunE:    session.Run(operatorOptions{s}.run),
	}
}

type operatorOptions struct{ *session.Session }

func (o operatorOptions) run(ctx context.Context, _ []string) error {
	restConfig, namespace, err := o.Config()
	if err != nil {
		return err
	}
	options, err := operator.OptionsFromEnv(os.Getenv, namespace)
	if err != nil {
		return err
	}
	if o.Namespace() != "" && o.Namespace() != options.Namespace {
		return session.UsageErrorf("-n and POD_NAMESPACE name different namespaces; drop one")
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return operator.Run(ctx, restConfig, options, catalog.All(), o.Messages.Writer)
}

func NewCRDsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print the CustomResourceDefinitions of this release",
		Example: "  davit crds | kubectl apply --server-side --force-conflicts -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			definitions, err := crds.All()
			if err != nil {
				return err
			}
			for _, definition := range definitions {
				if _, err := cmd.OutOrStdout().Write(definition.YAML); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
