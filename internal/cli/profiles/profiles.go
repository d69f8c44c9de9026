// Package profiles has the commands that make Profiles, their keys and their recovery kits.
package profiles

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/kit"
	"github.com/davit/davit/internal/cli/session"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// NewProfileCommand returns davit profile.
func NewProfileCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use: "profile", Aliases: []string{"profiles"}, Short: "Make Profiles, their keys and their recovery kits",
		Example: `  davit profile create store --bucket backups --kit store.kit.yaml -n kanister`,
	}
	cmd.AddCommand(
		newCreateCommand(s),
		newEncryptCommand(s),
		newRotateCommand(s),
		newKitCommand(s),
		newDownloadCommand(s),
	)
	return cmd
}

// kitOptions are those of each command that writes a kit.
type kitOptions struct {
	*session.Session
	path string
}

func (o *kitOptions) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.path, "kit", "", "the new `FILE` for the recovery kit")
}

func (o *kitOptions) validate([]string) error {
	if o.path == "" {
		return errors.New("give --kit, with a new file for the recovery kit")
	}
	return kit.CheckFree(o.path)
}

func (o *kitOptions) write(k *kit.Kit) error {
	if err := k.Write(o.path); err != nil {
		return err
	}
	o.Messages.Linef("Wrote the recovery kit %s. Keep it outside the cluster: without it, nobody can read the backups.",
		o.path)
	return nil
}

func readProfile(ctx context.Context, s *session.Session, name string) (*connect.Cluster, *cr.Profile, error) {
	cluster, err := s.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	profile, err := cluster.Profiles(cluster.Namespace).Get(ctx, name, metav1.GetOptions{})
	return cluster, profile, connect.Explain(err, cluster.Namespace)
}

func recipientFlag(cmd *cobra.Command, recipients *[]string) {
	cmd.Flags().StringArrayVar(recipients, "recipient", nil, "one more public `KEY` of age that can open the backups")
}
