package actionset

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// recovery tells a new leader's queue which actions hold locks and places.
type recovery struct {
	namespace string
	team      bool
	cache     client.Reader
	reader    param.Reader
	metadata  metadata.Interface
	queue     *engine.Queue
	enqueue   func(name string)

	// restored needs no lock, since only the reconciler's one worker uses it.
	restored bool

	// confirming guards confirmed. Unlike a mutex, it lets a cancelled run stop waiting.
	confirming *semaphore.Weighted
	confirmed  bool
}

func newRecovery(deps Dependencies) *recovery {
	return &recovery{
		namespace:  deps.Namespace,
		team:       deps.Team,
		cache:      deps.Client,
		reader:     deps.Reader,
		metadata:   deps.Metadata,
		queue:      deps.Queue,
		enqueue:    deps.Enqueue,
		confirming: semaphore.NewWeighted(1),
	}
}

// restoreQueue fills the queue from the cache, once. That comes before the
// first run starts, so that no run overtakes one that resumes later.
func (r *recovery) restoreQueue(ctx context.Context, gate *gate) error {
	if r.restored {
		return nil
	}
	var list v1alpha1.ActionSetList
	if err := r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if err := r.confirming.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.confirming.Release(1)
	var sets []*v1alpha1.ActionSet
	for i := range list.Items {
		set := &list.Items[i]
		if r.team && isUnderWay(set) {
			gate.expect(set)
			// It may have been held before, and so not come to the gate by itself.
			r.enqueue(set.Name)
		}
		// A run of another namespace may have had the locks confirmed, which is more recent than the cache.
		if !r.confirmed || !engine.NeedsLocks(set) {
			sets = append(sets, set)
		}
	}
	r.recoverTurns(sets)
	r.restored = true
	return nil
}

// recoverTurns takes no more of a team's actions than the gate can have let pass. The rest are forged,
// and by the thousand they would keep the queue of all teams busy.
func (r *recovery) recoverTurns(sets []*v1alpha1.ActionSet) {
	room := 2 * engine.MaxTeamActions
	var kept []*v1alpha1.ActionSet
	for _, set := range sets {
		if r.team && isUnderWay(set) {
			if len(set.Status.Actions) > room {
				continue
			}
			room -= len(set.Status.Actions)
		}
		kept = append(kept, set)
	}
	r.queue.Recover(kept...)
}

// confirmLocks asks the API server who holds locks, once. The cache's first list may lack the
// last writes of the former leader. Every run with a lock waits here, so none changes meanwhile.
func (r *recovery) confirmLocks(ctx context.Context) error {
	if err := r.confirming.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.confirming.Release(1)
	if r.confirmed {
		return nil
	}
	sets, err := access.Retry(ctx, func() ([]*v1alpha1.ActionSet, error) { return r.readSetsWithLocks(ctx) })
	if err != nil {
		return err
	}
	r.recoverTurns(sets)
	r.confirmed = true
	for _, set := range sets {
		// It may have been deleted since it was read.
		r.enqueue(set.Name)
	}
	return nil
}

// readSetsWithLocks lists only metadata, and reads in full the few sets that have the finalizer.
func (r *recovery) readSetsWithLocks(ctx context.Context) ([]*v1alpha1.ActionSet, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.metadata.Resource(actionSets).Namespace(r.namespace).List(ctx, options)
	})
	var sets []*v1alpha1.ActionSet
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		listed, ok := item.(*metav1.PartialObjectMetadata)
		if !ok || !slices.Contains(listed.Finalizers, davit.CleanupFinalizer) {
			return nil
		}
		set, err := readSet(ctx, r.reader, listed)
		if access.IsAbsent(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if engine.NeedsLocks(set) {
			sets = append(sets, set)
		}
		return nil
	})
	return sets, err
}
