package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Run executes one ActionSet in this process.
type Run struct {
	engine  *Engine
	set     *v1alpha1.ActionSet
	store   Store
	record  *record
	masker  *redact.Masker
	log     *logging.Log
	secrets secretReads
	held    holdings

	// stopped ends when the phases must stop, and its cause says why. It is only a signal and bounds no call.
	stopped context.Context
	stop    context.CancelCauseFunc
	// deleted ends when the set is deleted. Unlike stopped, it also limits the deferPhases.
	deleted context.Context
	delete  context.CancelFunc
	// deadline is zero without spec.timeout.
	deadline time.Time

	// actions is set before any of them runs.
	actions  []*action
	cleanups sync.WaitGroup
}

// NewRun prepares to launch a set, or to go on with it. The set is not changed.
func (e *Engine) NewRun(set *v1alpha1.ActionSet, store Store) *Run {
	r := &Run{engine: e, set: set, store: store, masker: redact.New()}
	fields := kanisterLogFields(set)
	fields[logging.FieldActionSet] = set.Name
	r.log = e.Log.With(fields).Masked(r.masker)
	r.stopped, r.stop = context.WithCancelCause(context.Background())
	r.deleted, r.delete = context.WithCancel(context.Background())

	status := &v1alpha1.ActionSetStatus{}
	if set.Status != nil {
		status = set.Status.DeepCopy()
	}
	if !IsLaunched(set) {
		status.Run = nil
	} else if status.Run.Stop != "" {
		r.Stop(status.Run.Stop)
	}
	r.record = newRecord(store, status, r.writeDelay, r.Stop)
	r.StopIfRequested(set)
	return r
}

// IsLaunched reports whether Davit launched this very object.
func IsLaunched(set *v1alpha1.ActionSet) bool {
	return set.Status != nil && set.Status.Run != nil && set.Status.Run.UID == set.UID
}

// Execute takes the set to its final state and cleans up after it. When ctx ends
// it returns an error and leaves commands running, for the next Execute to rejoin.
func (r *Run) Execute(ctx context.Context) error {
	defer r.releaseMemory()
	outer := ctx
	ctx, abandon := context.WithCancelCause(r.engine.forTemplates(ctx))
	var writer sync.WaitGroup
	writer.Go(func() { abandon(r.record.write(ctx)) })
	err := guard(r.log, func() error { return r.execute(ctx) })
	abandon(err)
	r.cleanups.Wait()
	writer.Wait()
	// An abandoned run keeps its locks, as its commands go on.
	if err == nil || errors.Is(err, ErrGone) {
		r.engine.Queue.Forget(r.set.UID)
		r.removeUnrecordedLaunch(outer, errors.Is(err, ErrGone))
	}
	return err
}

// execute launches or resumes the set, runs its actions and stores its final state.
func (r *Run) execute(ctx context.Context) error {
	var state v1alpha1.State
	if r.set.Status != nil {
		state = r.set.Status.State
	}
	if r.engine.Cluster.Team && IsLaunched(r.set) && len(r.set.Status.Actions) > MaxTeamActions {
		return ErrForged
	}
	if NeedsLocks(r.set) {
		if err := r.confirmLocks(ctx); err != nil {
			return err
		}
	}
	r.engine.Queue.Recover(r.set)
	var err error
	launched := IsLaunched(r.set)
	switch {
	case launched && r.set.Status.Run.Version > FormatVersion:
		return ErrNewerFormat
	case launched:
		err = r.resume(ctx)
	case state.Finished():
		// A copy of a finished set can bring a finalizer along, which this write removes.
		r.record.markDirty()
		return r.record.flush(ctx)
	case state == "" || state == v1alpha1.StatePending:
		err = r.launch(ctx)
	default:
		err = r.refuseForeignRun()
	}
	if refused, ok := errors.AsType[*refusal](err); ok && ctx.Err() == nil {
		return r.finish(ctx, func(*v1alpha1.ActionSetStatus) v1alpha1.Reason { return refused.reason })
	}
	if err != nil {
		return err
	}
	if !state.Finished() {
		if err := r.runActions(ctx); err != nil {
			return err
		}
		if err := r.finish(ctx, finalReason); err != nil {
			return err
		}
	}
	return r.release(ctx)
}

func (r *Run) confirmLocks(ctx context.Context) error {
	if r.engine.ConfirmLocks == nil {
		return nil
	}
	return r.engine.ConfirmLocks(ctx)
}

// runActions runs each action in a goroutine of its own, and returns when all have ended.
func (r *Run) runActions(ctx context.Context) error {
	if !r.deadline.IsZero() {
		wait := time.Until(r.deadline)
		if IsLaunched(r.set) {
			wait = max(wait, r.engine.Timeouts.Rejoin)
		}
		timer := time.AfterFunc(wait, func() { r.Stop(v1alpha1.ReasonTimedOut) })
		defer timer.Stop()
	}
	var running sync.WaitGroup
	for _, a := range r.actions {
		running.Go(func() {
			err := guard(a.log, func() error { return a.execute(ctx) })
			if err != nil && ctx.Err() == nil {
				a.end(failure.From(err))
			}
			if ctx.Err() == nil {
				// The Inventory takes in later what it has missed here.
				_ = guard(a.log, func() error { return a.report(ctx) })
			}
			if ctx.Err() == nil {
				_ = a.endTurn(ctx) // It fails only when ctx ends.
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// finish stores the final state, and reports it only once it is durable.
func (r *Run) finish(ctx context.Context, decide func(*v1alpha1.ActionSetStatus) v1alpha1.Reason) error {
	r.record.change(func(status *v1alpha1.ActionSetStatus) { setFinalState(status, decide(status)) })
	if err := r.record.flush(ctx); err != nil {
		return err
	}
	var final *v1alpha1.ActionSetStatus
	r.record.read(func(status *v1alpha1.ActionSetStatus) { final = status.DeepCopy() })
	message := fmt.Sprintf("Updated ActionSet '%s' Status->%s", r.set.Name, final.State)
	r.log.Info(message)
	r.engine.Observer.Observe(Event{Kind: SetFinished, Set: r.set, Message: message, Status: final})
	return nil
}

// release waits for every cleanup, removes the frozen launch, and makes the write that drops the finalizer.
func (r *Run) release(ctx context.Context) error {
	r.cleanups.Wait()
	if err := r.removeFrozen(ctx); err != nil {
		return err
	}
	if IsLaunched(r.set) {
		// A resumed set may still have its finalizer though nothing has changed. Only a write removes it.
		r.record.markDirty()
	}
	return r.record.flush(ctx)
}

// guard calls work under failure.Guard. It logs the stack of a panic, since status keeps only the message.
func guard(log *logging.Log, work func() error) error {
	err := failure.Guard(work)
	if stack := failure.Stack(err); stack != "" {
		log.WithError(err).WithField("stack", stack).Error("Recovered from a panic")
	}
	return err
}
