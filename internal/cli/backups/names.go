package backups

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Qualified is what kubectl puts before a Backup's name.
const Qualified = request.QualifiedBackup

// List returns the Backups of the cluster's namespace, the newest first.
func List(ctx context.Context, cluster *connect.Cluster, selector string) ([]*davit.Backup, error) {
	return request.ListBackups(ctx, cluster, selector)
}

// open connects, and returns the Backups that the names stand for, each once and in the order given.
// A name is a Backup's own, or else that of a set, which stands for all of its Backups.
func open(ctx context.Context, s *session.Session, names ...string) (*connect.Cluster, []*davit.Backup, error) {
	cluster, err := s.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	named, err := request.FindBackups(ctx, cluster, names...)
	if errors.Is(err, request.ErrNoBackup) {
		err = fmt.Errorf("%w; see %s", err, s.Suggestion("backups"))
	}
	return cluster, named, err
}

// completeBackups offers the names of the Backups, and those of their sets.
func completeBackups(s *session.Session) cobra.CompletionFunc {
	return completeFrom(s, func(backups []*davit.Backup) []string {
		names := request.NamesOf(backups)
		for _, b := range backups {
			names = append(names, b.Spec.Origin.Set)
		}
		return names
	})
}

// completeFrom offers words that are found in the Backups' summaries.
func completeFrom(s *session.Session, words func([]*davit.Backup) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return s.Complete(cmd, typed, func(ctx context.Context, cluster *connect.Cluster) []string {
			all, _ := ListSummaries(ctx, cluster, cluster.Namespace, "")
			offers := slices.Compact(slices.Sorted(slices.Values(words(all))))
			return slices.DeleteFunc(offers, func(offer string) bool { return slices.Contains(args, offer) })
		})
	}
}

// completeRestorable offers the Schedules that have backups, and then the Backups.
func completeRestorable(s *session.Session) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		schedules, _ := completeFrom(s, schedulesOf)(cmd, args, typed)
		backups, directive := completeBackups(s)(cmd, args, typed)
		return append(schedules, backups...), directive
	}
}
