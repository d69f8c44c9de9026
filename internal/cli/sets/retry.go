package sets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/runtime/owner"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type retryOptions struct {
	*session.Session
	failedOnly, dryRun, detach bool
	format                     *console.Format
}

// NewRetryCommand returns davit retry.
func NewRetryCommand(s *session.Session) *cobra.Command {
	o := &retryOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "retry SET",
		Short: "Run a failed set again, as a new set",
		Long: `Run a failed set again, as a new set, with the Blueprint as it is now. Every
action starts at its first phase, since a deferPhase may have undone what the
earlier ones did. The phases that will run are listed first.`,
		Example: `  davit retry backup-x7k2p --dry-run -n kanister
  davit retry backup-x7k2p --failed-only`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSets(s, inState(v1alpha1.StateFailed)),
		RunE:              session.Run(o.run),
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.failedOnly, "failed-only", false, "leave out the actions that succeeded")
	flags.BoolVar(&o.dryRun, "dry-run", false, "list the phases, and create nothing")
	flags.BoolVarP(&o.detach, "detach", "d", false, "create the set, and do not follow it")
	o.format = session.OutputFlag(cmd)
	return cmd
}

func (o *retryOptions) run(ctx context.Context, args []string) error {
	cluster, failed, err := Open(ctx, o.Session, args[0])
	if err != nil {
		return err
	}
	set, earlier, err := repeat(failed, o.failedOnly)
	if err != nil {
		return err
	}
	sources := request.NewBlueprints(ctx, param.APIReader{Client: cluster.Dynamic}, set.Namespace)
	err = request.CheckLaunch(set.Spec.Actions, sources)
	if err != nil {
		return fmt.Errorf("%w\nA retry keeps the set's inputs; davit run takes others", err)
	}
	plan := o.Messages
	if o.dryRun && *o.format == "" {
		plan = o.Out
	}
	for i, action := range set.Spec.Actions {
		retry := view.RetryOf(action, &earlier[i], sources.Source(action.Blueprint))
		plan.Styledf(console.Bold, "%s on %s will run again:", retry.Action, retry.Target)
		PrintPairs(plan, retry.Phases)
	}
	switch {
	case !o.dryRun:
		if err := guardRetry(ctx, o.Session, cluster, set); err != nil {
			return err
		}
		return Launch(ctx, o.Session, cluster, set, LaunchOptions{Format: *o.format, Detach: o.detach})
	case *o.format != "":
		return Print(o.Session, *o.format, set, "")
	}
	return nil
}

// repeat returns a new set like a failed one, and what became of each of its actions before.
func repeat(failed *v1alpha1.ActionSet, failedOnly bool) (*v1alpha1.ActionSet, []v1alpha1.ActionStatus, error) {
	state := request.StateOf(failed)
	if state != v1alpha1.StateFailed {
		return nil, nil, fmt.Errorf("%s is %s, and only a failed set is retried; davit run starts another",
			failed.Name, state)
	}
	spec := cmp.Or(failed.Spec, &v1alpha1.ActionSetSpec{})
	var actions []v1alpha1.ActionSpec
	var earlier []v1alpha1.ActionStatus
	var meant []string
	for i, action := range spec.Actions {
		var before v1alpha1.ActionStatus
		if i < len(failed.Status.Actions) {
			before = failed.Status.Actions[i]
		}
		if !failedOnly || before.Reason != v1alpha1.ReasonSucceeded {
			actions = append(actions, action)
			earlier = append(earlier, before)
			meant = append(meant, backup.NamedBy(failed, i))
		}
	}
	if len(actions) == 0 {
		return nil, nil, fmt.Errorf("%s has no action to run again", failed.Name)
	}
	if failedOnly {
		forgetSucceeded(actions)
	}
	set := request.NewSet(failed.Namespace, request.Name(actions[0].Name, "retry"), actions)
	set.Spec.Timeout = spec.Timeout
	set.Spec.ServiceAccountName = spec.ServiceAccountName
	set.Spec.TTLSecondsAfterFinished = spec.TTLSecondsAfterFinished
	set.Labels = withoutOwnMarks(failed.Labels)
	set.Annotations = withoutOwnMarks(failed.Annotations)
	if cmp.Or(meant...) != "" {
		request.NameBackups(set, meant)
	}
	// Without its role, a delete by another action than delete would not be held to the pins.
	if role := failed.Labels[davit.RoleLabel]; role == davit.RoleDelete || role == davit.RoleVerify {
		metav1.SetMetaDataLabel(&set.ObjectMeta, davit.RoleLabel, role)
	}
	// A Schedule that waits for the restore of its application takes the retry's end for that.
	if failed.Labels[davit.RoleLabel] == davit.RoleRestore {
		set.Labels = maps.Clone(failed.Labels)
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, davit.RestoreAnnotation,
			failed.Annotations[davit.RestoreAnnotation])
	}
	owner.Renew(set)
	owner.Disown(set)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, davit.RetryOfAnnotation, failed.Name)
	return set, earlier, nil
}

// withoutOwnMarks copies labels or annotations. Davit's own would make the new set pass for a Schedule's.
func withoutOwnMarks(marks map[string]string) map[string]string {
	kept := maps.Clone(marks)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		own := strings.HasPrefix(key, davit.KeyPrefix) && key != davit.RecalledTargetsAnnotation
		return own || key == corev1.LastAppliedConfigAnnotation
	})
	return kept
}

// forgetSucceeded removes from each after the actions that are not repeated, as they have had their turn.
func forgetSucceeded(actions []v1alpha1.ActionSpec) {
	repeated := map[string]bool{}
	for _, action := range actions {
		repeated[cmp.Or(action.ID, action.Name)] = true
	}
	for i, action := range actions {
		actions[i].After = slices.DeleteFunc(slices.Clone(action.After), func(id string) bool { return !repeated[id] })
	}
}
