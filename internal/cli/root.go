// Package cli is the davit command.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/version"
)

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:          "davit",
		Short:        "Back up, restore and maintain stateful applications on Kubernetes",
		Version:      version.JSON(),
		SilenceUsage: true,
	}
	root.AddCommand(newOperatorCommand(), newCRDsCommand())
	return root
}
