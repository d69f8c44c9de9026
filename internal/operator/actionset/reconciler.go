package actionset

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/operator/metrics"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// ErrLeaseLost is the cause with which the leader's context ends when another replica may be acting.
var ErrLeaseLost = errors.New("the lease was lost")

// Dependencies are what the reconciler works with. Its clients act as the operator.
type Dependencies struct {
	// Namespace holds the sets.
	Namespace string
	// Team says that it is not the operator's own.
	Team bool
	// Draining says that the namespace is no longer enrolled, so only the sets that have started go on.
	Draining bool
	// Client reads from the cache, and writes to the API server.
	Client client.Client
	// Live and Reader read from the API server.
	Live   client.Reader
	Reader param.Reader
	// Metadata patches and lists sets without receiving their bodies.
	Metadata   metadata.Interface
	Namespaces corev1client.NamespacesGetter
	// EngineFor returns the engine that has the rights of a set's run.
	EngineFor func(*v1alpha1.ActionSet) (*engine.Engine, error)
	// Enqueue has a set reconciled. It does not block.
	Enqueue func(name string)
	// IsNoted reports whether the Schedule of a backup's finished set can do without it.
	IsNoted  func(*v1alpha1.ActionSet) bool
	Queue    *engine.Queue
	Settings *config.Live
	// SchemaErr says what the served CRDs lack, or returns nil.
	SchemaErr func() error
	Events    record.EventRecorder
	Metrics   *metrics.Metrics
	Log       *logging.Log
}

// Reconciler decides whether a set runs, waits or expires. It must have one worker.
type Reconciler struct {
	Dependencies
	runs     *runs
	recovery *recovery
	gate     *gate
}

// New returns a reconciler whose runs last until Close, or until ctx ends with ErrLeaseLost.
func New(ctx context.Context, deps Dependencies) *Reconciler {
	r := &Reconciler{Dependencies: deps, recovery: newRecovery(deps), gate: newGate(deps)}
	r.runs = newRuns(ctx, deps)
	return r
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// Nothing changes a set in place, so the cache's own copy will do.
	set := &v1alpha1.ActionSet{}
	err := r.Client.Get(ctx, request.NamespacedName, set, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		r.runs.setDeleted(request.Name)
		r.releaseLocks(request.Name, nil)
		r.gate.leave(request.Name)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	r.releaseLocks(set.Name, set)
	hasRun := r.runs.update(set)
	if hasRun {
		return reconcile.Result{}, nil
	}
	if IsCleanedUp(set) {
		r.gate.leave(set.Name)
		if set.Status.State == v1alpha1.StateComplete {
			r.Metrics.Succeeded(r.team(), set.Status.Actions, backup.EndOf(set))
		}
		return r.expire(ctx, set)
	}
	if why := r.whyHeld(set); why != nil {
		r.gate.leave(set.Name)
		return reconcile.Result{}, r.hold(ctx, set, why)
	}
	if r.Draining && !isUnderWay(set) {
		return reconcile.Result{}, nil
	}
	if err := r.recovery.restoreQueue(ctx, r.gate); err != nil {
		return reconcile.Result{}, err
	}
	ended, admitted := r.gate.enter(set)
	if !admitted {
		return reconcile.Result{}, r.hold(ctx, set, errNoRoom)
	}
	r.runs.start(set, ended)
	return reconcile.Result{}, nil
}

// team is the label of the namespace's metrics.
func (r *Reconciler) team() string {
	if r.Team {
		return r.Namespace
	}
	return ""
}

// IsIdle reports whether no set needs an operator for its deferPhase or its cleanup.
func (r *Reconciler) IsIdle(ctx context.Context) bool {
	var sets v1alpha1.ActionSetList
	if r.Client.List(ctx, &sets, client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	return !slices.ContainsFunc(sets.Items, func(set v1alpha1.ActionSet) bool { return isUnderWay(&set) })
}

// releaseLocks frees the locks and places of sets with that name, if they were deleted
// or finished while no run had them. The current set of that name may be nil.
func (r *Reconciler) releaseLocks(name string, current *v1alpha1.ActionSet) {
	for _, uid := range r.Queue.SetsNamed(r.Namespace, name) {
		unfinished := current != nil && current.UID == uid && !IsCleanedUp(current)
		if !unfinished && !r.runs.isActive(uid) {
			r.Queue.Forget(uid)
		}
	}
}

// EnqueueAll has every set reconciled again, after a change in what holds or expires sets.
func (r *Reconciler) EnqueueAll(ctx context.Context) {
	var sets v1alpha1.ActionSetList
	if err := r.Client.List(ctx, &sets, client.UnsafeDisableDeepCopy); err != nil {
		return // The cache fails only when the operator stops.
	}
	for i := range sets.Items {
		r.Enqueue(sets.Items[i].Name)
	}
}

// IsRunning reports whether this process runs the set.
func (r *Reconciler) IsRunning(set types.UID) bool { return r.runs.isActive(set) }

// ConfirmLocks is for engine.Engine's field of that name.
func (r *Reconciler) ConfirmLocks(ctx context.Context) error { return r.recovery.confirmLocks(ctx) }

// Close returns once no run acts any more. No reconcile may be under way.
func (r *Reconciler) Close(ctx context.Context) { r.runs.close(ctx) }

// ignoreChanged drops the error of a write that lost to another. That change brings the set back to Reconcile.
func ignoreChanged(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
