package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// cleanLater cleans up once the numbered change, the result, is durable. Until then
// the pod or journal is the only proof of that result.
func (p *phase) cleanLater(ctx context.Context, change int) {
	forget := func(status *v1alpha1.ActionSetStatus) { p.statusIn(status).Run = nil }
	if !p.mayHaveActed() {
		p.run.record.changeLazily(forget)
		return
	}
	p.run.cleanups.Go(func() {
		if p.run.record.await(ctx, change) != nil || p.clean(ctx) != nil {
			p.cleanIfNeverStarted(ctx)
			return
		}
		p.run.record.changeLazily(forget)
	})
}

// clean removes what the attempt left, or warns that it could not. It fails only when the run is abandoned.
func (p *phase) clean(ctx context.Context) error {
	if !p.mayHaveActed() {
		return nil
	}
	// This may run in a goroutine of its own, and a team can write any checkpoint.
	err := guard(p.log, p.open)
	if err == nil {
		err = p.run.retryFor(ctx, p.engine.Timeouts.Clean, p.call.Clean)
	}
	if err != nil && ctx.Err() == nil {
		p.warn(v1alpha1.ReasonLeftBehind, fmt.Sprintf("could not remove what the phase left: %v", err))
	}
	return context.Cause(ctx)
}

// cleanIfNeverStarted removes what an abandoned attempt prepared while it waited for its first checkpoint.
// The next process may never learn of that attempt, and for a set that is gone there is no next one.
func (p *phase) cleanIfNeverStarted(abandoned context.Context) {
	// A shutdown waits for this.
	const limit = 10 * time.Second
	if p.call == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(abandoned), limit)
	defer cancel()
	cause := context.Cause(abandoned)
	withdrawn := errors.Is(cause, ErrShutdown) && p.withdraw(ctx)
	if !withdrawn && !errors.Is(cause, ErrGone) {
		return
	}
	if err := guard(p.log, func() error { return p.call.Clean(ctx) }); err != nil {
		p.log.WithError(err).Warn("Could not remove what the phase left")
	}
}

// withdraw takes back a first checkpoint that the function never saw stored, and so never acted on.
// It reports whether it is now certain that the next process starts the attempt anew.
func (p *phase) withdraw(ctx context.Context) bool {
	if p.plan.Function.Resume != function.Reattach || p.checkpointed.Load() {
		return false
	}
	attempt := p.status().Attempt
	err := p.run.record.amend(ctx, func(status *v1alpha1.ActionSetStatus) {
		if own := p.statusIn(status); own.Attempt == attempt && own.Run != nil {
			own.Run.Checkpoint = ""
		}
	})
	return err == nil || errors.Is(err, ErrGone)
}

// mayHaveActed reports whether the latest attempt may have left something to stop or remove.
func (p *phase) mayHaveActed() bool {
	run := p.status().Run
	return run != nil && (p.call != nil || run.Checkpoint != "")
}

// retryFor repeats work until it succeeds or the time is up. It keeps the last quarter of the time
// for when the API server is known to answer, so that an outage cannot use up all tries.
func (r *Run) retryFor(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	try := func(limit time.Duration) error {
		bounded, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		pause := access.Backoff()
		for {
			err := guard(r.log, func() error { return work(bounded) })
			if err == nil || isPermanent(err) || access.Sleep(bounded, pause()) != nil {
				return err
			}
		}
	}
	if err := try(timeout * 3 / 4); err == nil || isPermanent(err) {
		return err
	}
	// This write waits for the API server to answer.
	r.record.markDirty()
	if err := r.record.flush(ctx); err != nil {
		return err
	}
	return try(timeout / 4)
}

func isPermanent(err error) bool {
	reason := failure.From(err).Reason
	return reason == v1alpha1.ReasonStopUnconfirmed || reason == v1alpha1.ReasonPanic
}
