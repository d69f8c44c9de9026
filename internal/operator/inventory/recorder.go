package inventory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Recorder takes in the sets that finished without the Inventory: those of an earlier release or of
// Kanister, copies, and those that were refused at their launch. It takes all of them in one
// reconcile, the oldest first, so that a backup is there before its drill and its delete.
type Recorder struct{ Inventory *Inventory }

// NeedsRecorder leaves a set to its run for as long as that may write to it.
func NeedsRecorder(set *cr.ActionSet) bool {
	if !backup.IsFinished(set) || slices.Contains(set.Finalizers, davit.CleanupFinalizer) {
		return false
	}
	hasBackup := func(action cr.ActionStatus) bool { return action.Recorded != nil && action.Recorded.Backup != "" }
	return backup.AwaitsRecord(set) || (davit.HasPin(set.Labels) && slices.ContainsFunc(set.Status.Actions, hasBackup))
}

// Reconcile implements reconcile.Reconciler.
func (r *Recorder) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if r.Inventory.await(ctx) != nil {
		return reconcile.Result{RequeueAfter: retryUnavailable}, nil //nolint:nilerr // The cache reports the cause.
	}
	all, err := r.Inventory.Sets(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	waiting := slices.DeleteFunc(slices.Clone(all), func(set *cr.ActionSet) bool { return !NeedsRecorder(set) })
	slices.SortFunc(waiting, func(x, y *cr.ActionSet) int {
		return cmp.Or(cmp.Compare(stageOf(x), stageOf(y)), backup.ByEnd(x, y))
	})
	seriesOf := backup.Series(all)
	for _, set := range waiting {
		// What comes after a set may depend on it.
		if err := client.IgnoreNotFound(r.recordSet(ctx, set.Name, seriesOf(set))); err != nil {
			return reconcile.Result{}, fmt.Errorf("record the set %s: %w", set.Name, err)
		}
	}
	return reconcile.Result{}, nil
}

// stageOf puts the sets that act on backups last, as they may have ended in the same second as those.
func stageOf(set *cr.ActionSet) int {
	for _, action := range set.Status.Actions {
		if backup.PurposeOf(set, action.Name) != backup.Uses {
			return 1
		}
	}
	return 0
}

func (r *Recorder) recordSet(ctx context.Context, name, series string) error {
	inv := r.Inventory
	set := &cr.ActionSet{}
	if err := inv.Live.Get(ctx, inv.key(name), set); err != nil || !NeedsRecorder(set) {
		return err
	}
	recorded := set.DeepCopy()
	for i := range recorded.Status.Actions {
		action := &recorded.Status.Actions[i]
		if inv.Concerns(set, i, action) {
			result, err := r.recordAction(ctx, set, i, series)
			if err != nil {
				return err
			}
			action.Recorded = result
		}
		if action.Recorded == nil || !davit.HasPin(set.Labels) {
			continue
		}
		// A pin has one place, so that one unpin lifts it.
		if b := inv.get(action.Recorded.Backup); b != nil && !b.Spec.Failed {
			if err := inv.pin(ctx, b); err != nil {
				return err
			}
		}
		if action.Recorded.Backup != "" {
			delete(recorded.Labels, davit.PinnedLabel)
		}
	}
	return inv.Client.Patch(ctx, recorded, client.MergeFromWithOptions(set, client.MergeFromWithOptimisticLock{}))
}

func (r *Recorder) recordAction(
	ctx context.Context, set *cr.ActionSet, index int, series string,
) (*cr.Recorded, error) {
	status := set.Status.Actions[index]
	spec := cr.ActionSpec{}
	if set.Spec != nil && len(set.Spec.Actions) == len(set.Status.Actions) {
		spec = set.Spec.Actions[index]
	}
	// The spec can be edited after the run, so the status says what ran.
	spec.Name = status.Name
	spec.Blueprint = status.Blueprint
	spec.Object = status.Object
	where := backup.LocationOf(&status)
	if status.Origin == nil && spec.Profile != nil {
		profile, err := r.readProfile(ctx, set, *spec.Profile)
		if access.IsTransient(err) {
			return nil, err
		}
		if err == nil {
			where = &profile.Location
		}
	}
	recorded, err := r.Inventory.record(ctx, ending{
		ActionRef:    engine.ActionRef{Set: set, Index: index, Spec: spec, Location: where},
		ActionResult: engine.ActionResult{Status: status, Whole: wasWhole(set, &status)},
		time:         backup.EndOf(set),
		custody:      backup.CustodyOf(set),
		series:       series,
		late:         true,
	})
	if apierrors.IsInvalid(err) || access.IsTooLarge(err) {
		// Trying again cannot help, and would hold up all retention.
		r.Inventory.Events.Eventf(set, corev1.EventTypeWarning, "NotListed",
			"The API server refuses its Backup: %v", err)
		return &cr.Recorded{}, nil
	}
	return recorded, err
}

func (r *Recorder) readProfile(ctx context.Context, set *cr.ActionSet, ref cr.ObjectReference) (*cr.Profile, error) {
	e, err := r.Inventory.EngineAs(set.ServiceAccountName())
	if err != nil {
		return nil, err
	}
	return param.Read[cr.Profile](ctx, e.Reader, param.Profiles, ref)
}

// wasWhole finds again what the engine would have said in engine.ActionResult.
func wasWhole(set *cr.ActionSet, action *cr.ActionStatus) bool {
	if backup.Succeeded(set, action) {
		return true
	}
	incomplete := func(phase cr.Phase) bool { return phase.State != cr.StateComplete }
	for _, artifact := range action.Artifacts {
		texts := append(slices.Collect(maps.Values(artifact.KeyValue)), artifact.KopiaSnapshot)
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "{{") }) {
			return false
		}
	}
	deferFailed := action.DeferPhase.State == cr.StateFailed && action.DeferPhase.Reason != cr.ReasonWorkloadScaled
	return deferFailed && !slices.ContainsFunc(action.Phases, incomplete)
}

func (inv *Inventory) pin(ctx context.Context, b *davit.Backup) error {
	if b.IsPinned() {
		return nil
	}
	pinned := b.DeepCopy()
	metav1.SetMetaDataLabel(&pinned.ObjectMeta, davit.PinnedLabel, "true")
	return client.IgnoreNotFound(inv.Client.Patch(ctx, pinned, client.MergeFrom(b)))
}

// retryUnavailable is how often a reconciler looks whether the Backups can be read again.
const retryUnavailable = 15 * time.Second
