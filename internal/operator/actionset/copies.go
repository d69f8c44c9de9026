package actionset

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/owner"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// A copy of a set may come without its status, from Velero or kubectl replace. It
// would look new and run again. So a launch also marks the set with an annotation.

// wipedGeneration is the least generation of a set that has lost its status. Status is no
// subresource, so the set's creation, its first status and the loss each count one.
const wipedGeneration = 3

const (
	markInterval = time.Hour
	// markPause keeps the marking of a long history from slowing the runs.
	markPause = 50 * time.Millisecond
	// schemaPause is the wait before the marking asks again whether the CRDs are upgraded.
	schemaPause = 2 * time.Second
)

// mayHaveRun reports whether a set that looks new may have run already, here or as another object.
func mayHaveRun(set *v1alpha1.ActionSet) bool {
	if !isPending(set) || engine.IsLaunched(set) {
		return false
	}
	if isMarked(set) {
		return true
	}
	// A held set has a state and the mark. So removing the mark overrules the signs below.
	if set.Status != nil && set.Status.State != "" {
		return false
	}
	return set.Labels[owner.RestoredLabel] != "" ||
		slices.Contains(set.Finalizers, davit.CleanupFinalizer) ||
		set.Generation >= wipedGeneration
}

func isMarked(set *v1alpha1.ActionSet) bool { return set.Annotations[davit.LaunchedAnnotation] != "" }

func copyError(set *v1alpha1.ActionSet) error {
	return fmt.Errorf("the set seems to have run before, and to have lost its status in a copy or a replace; "+
		"delete it, or run it on purpose with: kubectl annotate actionset %s -n %s %s-",
		set.Name, set.Namespace, davit.LaunchedAnnotation)
}

// withLaunchMark returns a copy of the annotations that has the set's mark.
func withLaunchMark(set *v1alpha1.ActionSet, annotations map[string]string) map[string]string {
	marked := map[string]string{}
	maps.Copy(marked, annotations)
	marked[davit.LaunchedAnnotation] = string(set.UID)
	if isPending(set) {
		// A copy that runs again makes another backup, which has no proof and no record yet.
		for _, note := range backup.Notes1 {
			delete(marked, note)
		}
	}
	return marked
}

// MarkRegularly marks the finished sets that another operator ran, so that their copies are held too.
// It returns when ctx ends.
func (r *Reconciler) MarkRegularly(ctx context.Context) {
	for ctx.Err() == nil {
		if err := r.markFinished(ctx); err != nil && ctx.Err() == nil {
			r.Log.WithError(err).Warn("Could not mark the finished ActionSets as launched")
		}
		_ = access.Sleep(ctx, markInterval) // It fails only when ctx ends.
	}
}

func (r *Reconciler) markFinished(ctx context.Context) error {
	// Under an old schema, any write would prune a set's status.
	for r.SchemaErr() != nil {
		if err := access.Sleep(ctx, schemaPause); err != nil {
			return err
		}
	}
	var sets v1alpha1.ActionSetList
	if err := r.Client.List(ctx, &sets, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range sets.Items {
		set := &sets.Items[i]
		if !IsCleanedUp(set) || isMarked(set) {
			continue
		}
		// The UID keeps the patch from a new set of the same name. An optimistic lock would
		// also fail on any edit since the list, and leave the set unmarked for an hour.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%[1]q}}}`, set.UID, davit.LaunchedAnnotation)
		err := r.Client.Patch(ctx, set.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
		if ignoreChanged(err) != nil && ctx.Err() == nil {
			log := r.Log.WithField(logging.FieldActionSet, set.Name)
			log.WithError(err).Warn("Could not mark the ActionSet as launched")
		}
		if err := access.Sleep(ctx, markPause); err != nil {
			return err
		}
	}
	return nil
}
