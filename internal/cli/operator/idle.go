package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/davit/davit/internal/base/claim"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type idleOptions struct {
	*session.Session
}

func NewIdleCommand(s *session.Session) *cobra.Command {
	o := &idleOptions{Session: s}
	return &cobra.Command{
		Use:   "idle",
		Short: "Check that no set needs the operator",
		Long: `Exit 1 if a set is running or being cleaned up. Without its operator, such a set
could leave an application stopped. The chart runs this before an uninstall.`,
		Example: "  davit idle -n kanister",
		Args:    cobra.NoArgs,
		RunE:    session.Run(o.run),
	}
}

func (o *idleOptions) run(ctx context.Context, _ []string) error {
	cluster, err := o.Connect(ctx)
	if err != nil {
		return err
	}
	// Only an operator with teams, and its admin, may list the claims.
	teams, err := claim.ListOf(ctx, cluster.Client.CoordinationV1(), cluster.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("list the teams' namespaces: %w", err)
	}
	var busy []string
	for _, namespace := range append([]string{cluster.Namespace}, teams...) {
		sets, err := kubeclient.ListAll[*v1alpha1.ActionSet](ctx, cluster.Sets(namespace).List, "")
		if err != nil {
			return fmt.Errorf("list the sets: %w", err)
		}
		for _, set := range sets {
			if slices.Contains(set.Finalizers, davit.CleanupFinalizer) {
				busy = append(busy, strings.TrimPrefix(namespace+"/"+set.Name, cluster.Namespace+"/"))
			}
		}
	}
	if len(busy) > 0 {
		return fmt.Errorf("these sets still need the operator: %s; wait for them, or end them with davit cancel",
			strings.Join(busy, ", "))
	}
	o.Messages.Linef("No set needs the operator.")
	return nil
}
