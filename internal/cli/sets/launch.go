package sets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/follow"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// LaunchOptions say what to do once a set is created.
type LaunchOptions struct {
	Format console.Format
	// Detach leaves the set to itself.
	Detach bool
	// save takes the finished set. It may be nil.
	save *saveFile
}

// Launch creates a set and follows it. Its error is the command's result.
func Launch(
	ctx context.Context, s *session.Session, cluster *connect.Cluster, set *v1alpha1.ActionSet, options LaunchOptions,
) error {
	err := cluster.RequireOperator(ctx)
	if err != nil {
		return err
	}
	if lease := cluster.Claim(ctx); lease != nil && lease.Annotations[davit.ProblemAnnotation] != "" {
		return fmt.Errorf("the operator starts nothing in namespace %q: %s",
			cluster.Namespace, lease.Annotations[davit.ProblemAnnotation])
	}
	// From here on, Ctrl-C must not leave a run whose name the user has not seen.
	interrupted, stop := session.Interruptible(ctx)
	defer stop()
	set, err = cluster.Sets(cluster.Namespace).Create(ctx, set, metav1.CreateOptions{})
	if err != nil {
		return connect.Explain(err, cluster.Namespace)
	}
	if options.Detach {
		return Print(s, options.Format, set, "created")
	}
	s.Messages.Linef("actionset/%s created", set.Name)
	return attach(interrupted, s, cluster, set, options)
}

// attach follows a set that exists, until it has finished or ctx is interrupted.
func attach(
	ctx context.Context, s *session.Session, cluster *connect.Cluster, set *v1alpha1.ActionSet, options LaunchOptions,
) error {
	display := follow.NewDisplay(s.Messages, set)
	set, log, err := follow.Run(ctx, cluster, set, display)
	display.Close()
	if errors.Is(err, session.ErrInterrupted) {
		s.Messages.Linef("\nThe run goes on without this command.\nReattach:  %s\nCancel:    %s",
			s.Suggestion("wait", set.Name, "--follow"), s.Suggestion("cancel", set.Name))
	}
	if err != nil {
		return err
	}
	if problem := log.Problem(set); problem != nil {
		s.Messages.Warnf("output may be missing: %v", problem)
	}
	err = conclude(s, set, display.Failure(), options)
	made := backupsMadeBy(set)
	for _, name := range made {
		s.Messages.Linef("backup/%s recorded", name)
	}
	if errors.Is(err, session.ErrReported) && view.ReasonOf(set) != v1alpha1.ReasonCancelled {
		s.Messages.Linef("\nTry again with:\n  %s", s.Suggestion("retry", set.Name))
	}
	if err != nil {
		return err
	}
	action := restoringAction(ctx, param.APIReader{Client: cluster.Dynamic}, set)
	if action != "" {
		s.Messages.Linef("\nRestore with:\n  %s", s.Suggestion(restoreCommand(set, made, action)...))
	}
	return nil
}

// backupsMadeBy names a finished set's Backups, but not what a failed action left.
func backupsMadeBy(set *v1alpha1.ActionSet) []string {
	var names []string
	for _, action := range set.Status.Actions {
		name := request.BackupMadeBy(set, &action)
		if name != "" && backup.Succeeded(set, &action) {
			names = append(names, name)
		}
	}
	return names
}

func restoreCommand(set *v1alpha1.ActionSet, backups []string, action string) []string {
	if len(backups) == 0 {
		return []string{"run", action, "--from", set.Name}
	}
	words := []string{"restore", set.Name}
	savesObjects := func(own v1alpha1.ActionStatus) bool { return own.Blueprint == application.ObjectsBlueprint }
	if backup.IsScheduled(set) && slices.ContainsFunc(set.Status.Actions, savesObjects) {
		return []string{"restore", set.Labels[davit.ScheduleLabel]}
	}
	if len(backups) == 1 {
		words[1] = backups[0]
	}
	if action != "restore" {
		words = append(words, "--action", action)
	}
	return words
}

// conclude reports a finished set, and returns session.ErrReported if it failed.
func conclude(s *session.Session, set *v1alpha1.ActionSet, failure string, options LaunchOptions) error {
	unsaved := options.save.write(set)
	if unsaved != nil && options.Format == "" {
		// This may be the only record of a backup.
		options.Format = console.YAML
	}
	err := errors.Join(unsaved, Print(s, options.Format, set, view.Result(set, time.Now())))
	if err != nil {
		return err
	}
	if set.Status.State == v1alpha1.StateFailed {
		s.Messages.Styledf(console.Red, "%s", s.Messages.Flow("Error: "+failure, ""))
		return session.ErrReported
	}
	if options.Format == "" {
		for i := range set.Status.Actions {
			printArtifacts(s.Out, view.ArtifactsOf(set, &set.Status.Actions[i]))
		}
	}
	return nil
}

// restoringAction names the action that takes a complete set's artifacts back, if there is one.
func restoringAction(ctx context.Context, reader param.Reader, set *v1alpha1.ActionSet) string {
	made := slices.IndexFunc(set.Status.Actions, func(action v1alpha1.ActionStatus) bool {
		return len(action.Artifacts) > 0
	})
	if made < 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, connect.Patience)
	defer cancel()
	action := set.Status.Actions[made]
	source, err := param.ReadBlueprint(ctx, reader, set.Namespace, action.Blueprint)
	if err != nil || strings.HasPrefix(action.Name, "restore") {
		return ""
	}
	// For backupSchema, restoreSchema is a better guess than restore.
	names := []string{strings.Replace(action.Name, "backup", "restore", 1)}
	names = append(names, slices.Sorted(maps.Keys(source.Actions))...)
	for _, name := range names {
		_, exists := source.Actions[name]
		if exists && strings.HasPrefix(name, "restore") {
			return name
		}
	}
	return ""
}
