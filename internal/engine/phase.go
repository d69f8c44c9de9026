package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// phase takes one phase through its attempts. Each method moves the stored stage
// on, and returns an error only when the run is abandoned.
type phase struct {
	engine *Engine
	run    *Run
	action *action
	plan   *blueprint.Phase
	log    *logging.Log
	// call is the current attempt, once this process has opened it.
	call function.Call
	// checkpointed says that the call has seen a checkpoint stored, and so may have acted.
	checkpointed atomic.Bool
	// began is when the first attempt began. Status keeps only whole seconds.
	began time.Time
}

func (a *action) newPhase(index int) *phase {
	plan := a.plan.Phases[index]
	p := &phase{
		engine: a.engine, run: a.run, action: a,
		plan: plan, log: a.log.With(map[string]string{logging.FieldPhase: plan.Name}),
	}
	if start := p.status().StartTime; start != nil {
		p.began = start.Time
	}
	return p
}

// statusIn returns the phase's entry in a status.
func (p *phase) statusIn(status *v1alpha1.ActionSetStatus) *v1alpha1.Phase {
	return status.Actions[p.action.index].PhaseAt(p.plan.Index)
}

func (p *phase) status() (copied v1alpha1.Phase) {
	p.run.record.read(func(status *v1alpha1.ActionSetStatus) { p.statusIn(status).DeepCopyInto(&copied) })
	return copied
}

// change edits the phase's status, and returns the number of the change.
func (p *phase) change(edit func(*v1alpha1.Phase)) int {
	return p.run.record.change(func(status *v1alpha1.ActionSetStatus) { edit(p.statusIn(status)) })
}

func (p *phase) emit(kind EventKind, reason v1alpha1.Reason, message string) {
	event := Event{
		Kind: kind, Reason: reason, Message: message,
		Phase: p.plan.Name, Func: p.plan.Func, Deferred: p.plan.Deferred,
	}
	if (kind == PhaseCompleted || kind == PhaseFailed) && !p.began.IsZero() {
		event.Took = time.Since(p.began)
	}
	p.action.emit(event)
}

func (p *phase) markEnd(own *v1alpha1.Phase) {
	own.EndTime = now()
	if !p.began.IsZero() {
		own.Milliseconds = time.Since(p.began).Milliseconds()
	}
}

func (p *phase) title() string { return noun(p.plan.Deferred) + " " + p.plan.Name }

// execute does what the stored stage calls for, until the phase has finished.
func (p *phase) execute(ctx context.Context) error {
	defer func() {
		// For a phase that has finished, cleanLater sees to this.
		if ctx.Err() != nil && !p.status().State.Finished() {
			p.cleanIfNeverStarted(ctx)
		}
	}()
	for ctx.Err() == nil {
		var err error
		status := p.status()
		switch {
		case status.State.Finished():
			return nil
		case status.State == v1alpha1.StatePending && !p.plan.Deferred && p.run.stopCause() != nil:
			return nil // The stop is the run's result, and this phase stays pending.
		case status.Run == nil:
			err = p.start(ctx)
		case status.Run.Stage == v1alpha1.AttemptRunning:
			err = p.rejoin(ctx, status)
		case status.Run.Stage == v1alpha1.AttemptStopping:
			err = p.confirmStop(ctx)
		default:
			err = p.retry(ctx, status)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// start skips the phase or begins its first attempt, as its condition says.
func (p *phase) start(ctx context.Context) error {
	if obstacle := p.obstacle(); obstacle != nil {
		p.fail(ctx, obstacle)
		return nil // The failure is in status.
	}
	runs, err := p.conditionHolds(ctx)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		p.fail(ctx, err)
	case !runs:
		p.skip()
	case p.mayStart():
		return p.attempt(ctx)
	}
	return nil
}

func (p *phase) conditionHolds(ctx context.Context) (runs bool, err error) {
	condition := p.plan.Condition
	if condition.Template == nil {
		return true, nil
	}
	// The objects of a phase that is skipped need not exist.
	if condition.Touches(branchOf(p.plan)...) || condition.Touches("CurrentPhase") {
		_ = p.action.readObjects(ctx, p.plan)
	}
	result, err := p.action.render(condition)
	if err != nil {
		return false, err
	}
	return p.action.truthOf(p.plan, result)
}

func (p *phase) skip() {
	p.action.publish(p.plan, &param.Phase{}, nil)
	p.change(func(own *v1alpha1.Phase) {
		own.State = v1alpha1.StateComplete
		own.Reason = v1alpha1.ReasonSkipped
		own.EndTime = now()
		own.Progress = v1alpha1.PhaseProgress{ProgressPercent: "100", LastTransitionTime: now()}
	})
	p.emit(PhaseSkipped, v1alpha1.ReasonSkipped, "Skipped "+p.title())
}

// obstacle returns why a resumed action cannot go on with this phase, or nil.
func (p *phase) obstacle() *failure.Error {
	if p.action.restoreErr != nil || p.plan.Deferred {
		return p.action.restoreErr
	}
	return p.action.refused
}

// mayStart is false once the run has been told to stop, except for the deferPhase.
func (p *phase) mayStart() bool { return p.plan.Deferred || p.run.stopCause() == nil }

func (p *phase) complete(ctx context.Context, outputs function.Outputs) {
	p.action.setOutput(p.plan, outputs)
	change := p.change(func(own *v1alpha1.Phase) {
		own.State = v1alpha1.StateComplete
		own.Reason = v1alpha1.ReasonSucceeded
		p.markEnd(own)
		own.Output = outputs
		own.Message, own.ExitCode, own.LastLines = "", nil, nil
		own.Progress.ProgressPercent, own.Progress.LastTransitionTime = "100", now()
		p.endAttempt(own)
	})
	p.emit(PhaseCompleted, v1alpha1.ReasonSucceeded, "Completed "+p.title())
	p.cleanLater(ctx, change)
}

// retry removes what the last attempt left, waits, and begins the next.
func (p *phase) retry(ctx context.Context, status v1alpha1.Phase) error {
	if err := p.run.record.flush(ctx); err != nil {
		return err
	}
	if err := p.clean(ctx); err != nil {
		return err
	}
	p.backOff(ctx, status.Run.Since.Add(p.plan.Backoff))
	switch {
	case p.obstacle() != nil:
		p.fail(ctx, p.obstacle())
	case ctx.Err() == nil && p.mayStart():
		return p.attempt(ctx)
	case ctx.Err() == nil:
		p.fail(ctx, p.run.stopCause())
	}
	return context.Cause(ctx)
}

// backOff waits until the next attempt is due. A stop ends the wait, but for the deferPhase only a deletion does.
func (p *phase) backOff(ctx context.Context, until time.Time) {
	interrupt := p.run.stopped
	if p.plan.Deferred {
		interrupt = p.run.deleted
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	detach := context.AfterFunc(interrupt, cancel)
	defer detach()
	_ = access.Sleep(waiting, time.Until(until))
}
