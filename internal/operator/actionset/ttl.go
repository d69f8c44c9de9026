package actionset

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/runtime/owner"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// expire deletes a set that is cleaned up once its TTL has passed.
func (r *Reconciler) expire(ctx context.Context, set *v1alpha1.ActionSet) (reconcile.Result, error) {
	expiry, expires := expiryOf(set, r.Settings.Snapshot().FinishedSetTTL)
	if !expires || set.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	if wait := time.Until(expiry); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if backup.IsScheduled(set) && !r.IsNoted(set) {
		// The set is all that says how it ended. Looking again costs no request.
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	if manager := managerOf(set); manager != "" {
		r.Events.Eventf(set, corev1.EventTypeNormal, "NotExpired",
			"The TTL does not delete this set: %s shows that it would be created and run again; "+
				"remove it at its source", manager)
		return reconcile.Result{}, nil
	}
	unchanged := client.Preconditions{UID: &set.UID, ResourceVersion: &set.ResourceVersion}
	if err := r.Client.Delete(ctx, set.DeepCopy(), unchanged); err != nil {
		return reconcile.Result{}, ignoreChanged(err)
	}
	r.Log.WithField(logging.FieldActionSet, set.Name).Info("Deleted the ActionSet at the end of its TTL")
	return reconcile.Result{}, nil
}

// expiryOf returns when a finished set is to be deleted, if ever.
func expiryOf(set *v1alpha1.ActionSet, defaultTTL *time.Duration) (time.Time, bool) {
	var ttl time.Duration
	switch {
	case isKeptForSchedule(set):
		return time.Time{}, false
	case set.Spec != nil && set.Spec.TTLSecondsAfterFinished != nil:
		ttl = time.Duration(*set.Spec.TTLSecondsAfterFinished) * time.Second
	case defaultTTL != nil && !holdsArtifacts(set):
		ttl = *defaultTTL
	default:
		return time.Time{}, false
	}
	// A copy of an old set gets its whole time in this cluster.
	from := slices.MaxFunc([]time.Time{backup.EndOf(set), set.CreationTimestamp.Time}, time.Time.Compare)
	return from.Add(ttl), ttl >= 0
}

// isKeptForSchedule reports whether a Schedule still needs the set: for a result
// that it may not have read yet, or as the only record of a backup.
func isKeptForSchedule(set *v1alpha1.ActionSet) bool {
	if set.Labels[davit.ScheduleLabel] == "" {
		return false
	}
	return !backup.IsScheduled(set) || backup.AwaitsRecord(set)
}

// holdsArtifacts reports whether the set may be a backup's only record. The
// artifacts of an action that is known to have failed are only templates.
func holdsArtifacts(set *v1alpha1.ActionSet) bool {
	return slices.ContainsFunc(set.Status.Actions, func(action v1alpha1.ActionStatus) bool {
		return len(action.Artifacts) > 0 && (action.Reason == "" || action.Reason == v1alpha1.ReasonSucceeded)
	})
}

// managerOf names the tool that would create the set again, or is empty. The labels
// of a Schedule's set come from its template, and say nothing of the set itself.
func managerOf(set *v1alpha1.ActionSet) string {
	if set.Labels[davit.ScheduleLabel] != "" {
		return ""
	}
	return owner.Manager(set)
}
