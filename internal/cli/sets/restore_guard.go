package sets

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// CheckNothingRuns refuses to restore an application beside a backup, which would save half of the restore,
// or beside another restore.
func CheckNothingRuns(ctx context.Context, s *session.Session, cluster *connect.Cluster, namespace string) error {
	roles := fmt.Sprintf("%s in (%s,%s)", davit.RoleLabel, davit.RoleBackup, davit.RoleRestore)
	runs, err := List(ctx, cluster, cluster.Namespace, roles)
	isInTarget := func(action v1alpha1.ActionSpec) bool { return backup.NamespaceOf(action.Object) == namespace }
	for _, set := range runs {
		if !backup.IsFinished(set) && set.Spec != nil && slices.ContainsFunc(set.Spec.Actions, isInTarget) {
			return fmt.Errorf("the %s %s still runs in %s; wait for it, or end it with %s",
				set.Labels[davit.RoleLabel], set.Name, namespace, s.Suggestion("cancel", set.Name))
		}
	}
	return err
}

// HoldSchedule has a restore's Schedule wait for the set, and then go on unless it is to be suspended.
// So that needs no process of the user's.
func HoldSchedule(ctx context.Context, cluster *connect.Cluster, set *v1alpha1.ActionSet, suspend bool) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}},"spec":{"suspend":%t}}`,
		davit.RestoreAnnotation, set.Annotations[davit.RestoreAnnotation], suspend)
	name := set.Labels[davit.ScheduleLabel]
	_, err := cluster.Schedules().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("nothing was restored, since the Schedule cannot be told to wait: %w", err)
	}
	return nil
}

// guardRetry does for the retry of an application's restore what davit restore has done for the first try.
func guardRetry(ctx context.Context, s *session.Session, cluster *connect.Cluster, set *v1alpha1.ActionSet) error {
	if set.Labels[davit.RoleLabel] != davit.RoleRestore {
		return nil
	}
	if err := CheckNothingRuns(ctx, s, cluster, backup.NamespaceOf(set.Spec.Actions[0].Object)); err != nil {
		return err
	}
	if set.Annotations[davit.RestoreAnnotation] == "" {
		return nil
	}
	schedule, err := cluster.Schedules().Get(ctx, set.Labels[davit.ScheduleLabel], metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case plan.AwaitedRestore(schedule) != "":
		return nil
	}
	// The Schedule has gone on since. It may have seen the first ID complete, so it gets a new one.
	set.Annotations[davit.RestoreAnnotation] = set.Name
	return HoldSchedule(ctx, cluster, set, schedule.Spec.Suspend)
}
