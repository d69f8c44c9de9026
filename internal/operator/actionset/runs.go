package actionset

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const (
	// restartPause follows a run that ended with an error.
	restartPause = time.Minute
	// These two add up to less than the 30 seconds that a pod gets to stop.
	finalCleanupTimeout = 20 * time.Second
	finalWriteTimeout   = 5 * time.Second
)

// runs gives each unfinished set one goroutine.
type runs struct {
	namespace  string
	namespaces corev1client.NamespacesGetter
	engineFor  func(*v1alpha1.ActionSet) (*engine.Engine, error)
	newStore   func(*v1alpha1.ActionSet) *setStore
	enqueue    func(name string)
	events     record.EventRecorder
	log        *logging.Log

	// ctx is the context of all runs, which outlive the reconcile that starts them.
	ctx context.Context
	// abandon ends ctx. Commands go on, for the next leader to attach to.
	abandon    context.CancelCauseFunc
	goroutines sync.WaitGroup

	mu sync.Mutex
	// byName has the latest set of each name. An earlier one may still be cleaning up.
	byName map[string]*trackedRun
	// active has the sets whose goroutine has not ended.
	active map[types.UID]*trackedRun
}

// trackedRun is guarded by runs.mu. Its store belongs to its goroutine until that ends.
type trackedRun struct {
	// latest is the newest copy of the set that the cache has shown.
	latest *v1alpha1.ActionSet
	// run is nil before the engine has the set, and afterwards.
	run     *engine.Run
	store   *setStore
	deleted bool
}

func newRuns(ctx context.Context, deps Dependencies) *runs {
	runCtx, abandon := context.WithCancelCause(context.WithoutCancel(ctx))
	// Without the lease, runs stop at once. On a clean stop, close decides when.
	context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), ErrLeaseLost) {
			abandon(ErrLeaseLost)
		}
	})
	return &runs{
		namespace:  deps.Namespace,
		namespaces: deps.Namespaces,
		engineFor:  deps.EngineFor,
		newStore:   func(set *v1alpha1.ActionSet) *setStore { return newSetStore(deps, set) },
		enqueue:    deps.Enqueue,
		events:     deps.Events,
		log:        deps.Log,
		ctx:        runCtx,
		abandon:    abandon,
		byName:     map[string]*trackedRun{},
		active:     map[types.UID]*trackedRun{},
	}
}

// update shows the cache's copy of a set to its run. It returns true if the set
// has a run, or if the copy is older than what a run that has ended knew.
func (r *runs) update(set *v1alpha1.ActionSet) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	tracked := r.byName[set.Name]
	switch {
	case tracked == nil:
		return false
	case tracked.latest.UID != set.UID:
		// The set was deleted, and another has taken its name.
		r.setDeletedLocked(set.Name)
		return false
	case r.active[set.UID] != nil:
		tracked.latest = set
		if tracked.run != nil {
			tracked.run.StopIfRequested(set)
		}
		return true
	case tracked.deleted || isOlder(set.ResourceVersion, tracked.store.resourceVersion):
		return true
	}
	delete(r.byName, set.Name)
	return false
}

func isOlder(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// setDeleted tells the set's run, if any, that the set no longer exists.
func (r *runs) setDeleted(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setDeletedLocked(name)
}

func (r *runs) setDeletedLocked(name string) {
	tracked := r.byName[name]
	if tracked == nil {
		return
	}
	tracked.deleted = true
	if tracked.run != nil {
		tracked.run.Stop(v1alpha1.ReasonDeleted)
	}
	delete(r.byName, name)
}

func (r *runs) isActive(set types.UID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.active[set] != nil
}

// start launches or resumes the set in a new goroutine, which calls ended once the engine is done.
func (r *runs) start(set *v1alpha1.ActionSet, ended func()) {
	tracked := &trackedRun{latest: set, store: r.newStore(set)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byName[set.Name] = tracked
	r.active[set.UID] = tracked
	r.goroutines.Go(func() {
		// A team can write any status, and none may end the process.
		err := failure.Guard(func() error { return r.execute(tracked, set) })
		ended()
		r.pauseAfterError(set, err)
		r.finish(tracked, set, err)
	})
}

func (r *runs) execute(tracked *trackedRun, set *v1alpha1.ActionSet) error {
	// A launch from a stale copy does no harm, since its first write fails. A resumed
	// run acts before it writes, so it must start from the live set.
	if !isPending(set) {
		live, err := tracked.store.reload(r.ctx)
		if err != nil {
			return err
		}
		if IsCleanedUp(live) {
			return nil
		}
		set = live
	}
	// Whose rights a run has follows from its namespace and its spec. Its author can write its status.
	e, err := r.engineFor(set)
	if err != nil {
		return err
	}
	tracked.store.actAs(e.Cluster)
	closeLog := tracked.store.runLog.open(r.ctx, set)
	defer closeLog()
	run := e.NewRun(set, tracked.store)
	r.attach(tracked, run)
	err = run.Execute(r.ctx)
	leftAlone := errors.Is(err, engine.ErrNewerFormat) || errors.Is(err, engine.ErrForged)
	if leftAlone && set.DeletionTimestamp != nil {
		return tracked.store.removeFinalizer(r.ctx)
	}
	return err
}

// attach passes on what happened to the set before its run existed.
func (r *runs) attach(tracked *trackedRun, run *engine.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tracked.run = run
	run.StopIfRequested(tracked.latest)
	if tracked.deleted {
		run.Stop(v1alpha1.ReasonDeleted)
	}
}

// pauseAfterError keeps a run that cannot go on from being restarted in a tight loop.
func (r *runs) pauseAfterError(set *v1alpha1.ActionSet, err error) {
	if err == nil || r.ctx.Err() != nil || errors.Is(err, engine.ErrGone) || errors.Is(err, engine.ErrSuperseded) {
		return
	}
	log := r.log.WithField(logging.FieldActionSet, set.Name)
	log.WithError(err).Error("Could not go on with the ActionSet; trying again in a minute")
	r.events.Event(set, corev1.EventTypeWarning, "Error", err.Error())
	_ = access.Sleep(r.ctx, restartPause) // It fails only when the runs are abandoned.
}

// finish gives the set back to the reconciler.
func (r *runs) finish(tracked *trackedRun, set *v1alpha1.ActionSet, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(err, engine.ErrGone) {
		tracked.deleted = true
	}
	tracked.run = nil
	delete(r.active, set.UID)
	r.enqueue(set.Name)
}

// close returns once no run acts any more.
func (r *runs) close(ctx context.Context) {
	r.mu.Lock()
	unfinished := slices.Collect(maps.Values(r.active))
	r.mu.Unlock()
	if len(unfinished) > 0 && r.ctx.Err() == nil && r.isNamespaceTerminating(ctx) {
		r.cleanUpForGood(ctx, unfinished)
	}
	if errors.Is(context.Cause(ctx), ErrLeaseLost) {
		r.abandon(ErrLeaseLost)
	} else {
		r.abandon(engine.ErrShutdown)
	}
	r.goroutines.Wait()
}

// cleanUpForGood is for when the namespace is being deleted. Its sets will not be
// resumed, and a finalizer that is left would block that deletion for ever.
func (r *runs) cleanUpForGood(ctx context.Context, unfinished []*trackedRun) {
	r.log.Warn("The namespace is being deleted; cleaning up what can be in " + finalCleanupTimeout.String())
	for _, tracked := range unfinished {
		r.setDeleted(tracked.latest.Name)
	}
	deadline := time.AfterFunc(finalCleanupTimeout, func() { r.abandon(nil) })
	defer deadline.Stop()
	r.goroutines.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalWriteTimeout)
	defer cancel()
	for _, tracked := range unfinished {
		// The store logs a failure, and there is no time left to do more.
		_ = tracked.store.removeFinalizer(ctx)
	}
}

func (r *runs) isNamespaceTerminating(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	namespace, err := r.namespaces.Namespaces().Get(ctx, r.namespace, metav1.GetOptions{})
	return err == nil && namespace.DeletionTimestamp != nil
}
