package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// concurrentReads bounds the requests of one launch.
const concurrentReads = 16

// launch reads, checks and freezes everything. If any action has a fault, no action runs,
// unless they are independent.
func (r *Run) launch(ctx context.Context) error {
	status := &v1alpha1.ActionSetStatus{StartTime: now()}
	err := r.prepare(ctx, status)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		status.Run, err = r.freeze(ctx, r.actions)
	}
	if ctx.Err() != nil || errors.Is(err, ErrSuperseded) || errors.Is(err, ErrGone) {
		return errors.Join(context.Cause(ctx), err)
	}
	if err == nil {
		status.State = v1alpha1.StateRunning
		status.SetConditions(v1alpha1.ReasonRunning, "")
		for i, a := range r.actions {
			a.recordTurn(&status.Actions[i])
		}
	} else if _, recorded := errors.AsType[*refusal](err); !recorded {
		err = r.refuse(status, failure.From(err))
	}
	r.record.change(func(current *v1alpha1.ActionSetStatus) { *current = *status })
	if err != nil {
		return err
	}
	for _, a := range r.actions {
		if a.startsAtLaunch {
			a.emitStarted()
		}
	}
	return nil
}

// prepare builds the actions and lists them in status. It returns a refusal if none may run.
func (r *Run) prepare(ctx context.Context, status *v1alpha1.ActionSetStatus) error {
	recalled, err := r.checkSpec()
	if err != nil {
		return err
	}
	order, unordered := Order(r.set.Spec.Actions)
	if unordered != nil {
		return unordered
	}
	for i, spec := range r.set.Spec.Actions {
		r.actions = append(r.actions, r.newAction(i, frozenAction{Spec: spec}))
	}
	r.link(order)
	reading, cancel := r.untilStopped(ctx)
	defer cancel()
	faults, err := r.checkActions(reading, recalled)
	for _, a := range r.actions {
		status.Actions = append(status.Actions, a.pendingStatus())
	}
	if stop := r.stopCause(); stop != nil {
		return stop
	}
	if err != nil {
		return err
	}
	var refused error
	for i, a := range r.actions {
		if len(faults[i]) == 0 {
			continue
		}
		a.recordFaults(status, faults[i], true)
		a.emitFault(faults[i][0])
		a.startsAtLaunch = false
		// An action whose Blueprint could not be read has nothing to freeze.
		a.plan = cmp.Or(a.plan, &blueprint.Action{})
		if refused == nil {
			refused = &refusal{faults[i][0].err.Reason}
		}
	}
	anyMayRun := slices.ContainsFunc(faults, func(own []fault) bool { return len(own) == 0 })
	if r.set.Spec.Independent && anyMayRun && !r.isPreview() {
		return nil
	}
	return refused
}

// checkActions returns each action's faults. Between reading and checking, the actions
// join the queue, in their order, since what can be checked depends on whose turn it is.
func (r *Run) checkActions(ctx context.Context, recalled []*param.Target) ([][]fault, error) {
	faults := make([][]fault, len(r.actions))
	forEachValid := func(step func(*action) []fault) error {
		var group errgroup.Group
		group.SetLimit(concurrentReads)
		for i, a := range r.actions {
			if len(faults[i]) > 0 {
				continue
			}
			group.Go(func() error {
				return guard(a.log, func() error {
					faults[i] = step(a)
					return nil
				})
			})
		}
		return group.Wait()
	}
	if err := forEachValid(func(a *action) []fault { return a.prepare(ctx, recalled[a.index]) }); err != nil {
		return nil, err
	}
	for i, a := range r.actions {
		if len(faults[i]) > 0 || r.isPreview() {
			continue
		}
		if a.isExclusive() {
			if err := r.confirmLocks(ctx); err != nil {
				return nil, err
			}
		}
		if len(a.earlier) == 0 {
			a.joinQueue()
		}
	}
	return faults, forEachValid(func(a *action) []fault { return a.checkAtLaunch(ctx) })
}

// checkAtLaunch runs the preflight checks. For an action that waits for others, it ignores
// the faults that those may cure. The checks run again when its turn comes.
func (a *action) checkAtLaunch(ctx context.Context) []fault {
	behindOthers := len(a.earlier) > 0
	if a.entry == nil {
		behindOthers = behindOthers || a.engine.Queue.isLocked(a.run.set.Namespace, a.neededLocks())
	} else {
		wait := a.engine.Queue.waitOf(a.entry)
		a.startsAtLaunch = wait == nil
		behindOthers = wait != nil && wait.Reason == v1alpha1.ReasonLocked
	}
	if behindOthers {
		return slices.DeleteFunc(a.preflight(ctx), a.mayBeTransient)
	}
	if a.entry != nil && a.isExclusive() {
		// The lock's last holder may have ended only after the first reading.
		if faults := a.readAgain(ctx); len(faults) > 0 {
			return faults
		}
	}
	return a.preflight(ctx)
}
