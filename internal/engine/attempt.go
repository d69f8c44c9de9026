package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// open makes p.call the latest attempt, with the state that it saved.
func (p *phase) open() error {
	if p.call != nil {
		return nil
	}
	status := p.status()
	fn, unknown := p.engine.Functions.Find(status.Run.Func)
	if unknown != nil {
		return unknown
	}
	p.checkpointed.Store(status.Run.Checkpoint != "")
	var err error
	p.call, err = fn.Open(p.newEnv(status.Attempt), []byte(status.Run.Checkpoint))
	return err
}

// newEnv returns the environment of one attempt.
func (p *phase) newEnv(attempt int32) *phaseenv.Env {
	own := recorder{phase: p, attempt: attempt}
	env := p.action.newPhaseEnv(p.plan, p.log, own)
	env.Receipts = own
	env.Print = own.Print
	env.Log = p.log.TellingWarnings(func(text string) {
		own.Print(runlog.Block{Kind: runlog.Warning, Text: truncate(text, maxLineBytes) + "\n"})
	})
	env.ID = p.idOf(attempt)
	env.PhaseID = p.idOf(0)
	return env
}

// idOf returns the ID of an attempt, or of the phase for attempt 0. Pods and journals are named after it,
// so it is a stored format: a later release must find what this one named.
func (p *phase) idOf(attempt int32) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d/%d", p.run.set.UID, p.action.index, p.plan.Index, attempt))
	return hex.EncodeToString(sum[:10])
}

// endAttempt keeps the attempt's record for as long as there may be something to clean.
func (p *phase) endAttempt(own *v1alpha1.Phase) {
	if own.Run != nil {
		own.Run.Stage, own.Run.Since = v1alpha1.AttemptEnded, metav1.NowMicro()
	}
}

// attempt begins a new attempt.
func (p *phase) attempt(ctx context.Context) error {
	since := time.Now()
	p.call = nil
	if p.began.IsZero() {
		p.began = since
	}
	p.run.record.change(func(status *v1alpha1.ActionSetStatus) {
		status.Progress.RunningPhase = p.plan.Name
		own := p.statusIn(status)
		own.State = v1alpha1.StateRunning
		own.Reason = v1alpha1.ReasonRunning
		own.StartTime = new(metav1.NewTime(p.began))
		own.Attempt++
		own.Progress = v1alpha1.PhaseProgress{ProgressPercent: "0", LastTransitionTime: now()}
		own.Run = &v1alpha1.AttemptRecord{
			Stage: v1alpha1.AttemptRunning,
			Since: metav1.NewMicroTime(since),
			Func:  p.plan.Func,
		}
		own.Warnings = slices.DeleteFunc(own.Warnings, isGap)
	})
	p.emit(PhaseStarted, v1alpha1.ReasonRunning, "Executing "+p.title())
	return p.runAttempt(ctx, since, 0, p.invoke)
}

// invoke starts the function.
func (p *phase) invoke(ctx context.Context) (function.Outputs, error) {
	if err := p.action.readObjects(ctx, p.plan); err != nil {
		return nil, err
	}
	args, err := p.plan.RenderArgs(p.action.render)
	if err != nil {
		return nil, err
	}
	if p.plan.Function.Resume != function.Reattach {
		// The attempt must be stored before it acts. A function that reattaches does that with its first checkpoint.
		if err := p.run.record.flush(ctx); err != nil {
			return nil, err
		}
	}
	if err := p.open(); err != nil {
		return nil, err
	}
	return p.call.Start(ctx, args)
}

// rejoin goes on with an attempt that another process began.
func (p *phase) rejoin(ctx context.Context, status v1alpha1.Phase) error {
	p.log.Info("Rejoining " + p.title())
	work := func(ctx context.Context) (function.Outputs, error) { return p.resumeCall(ctx, status.Run) }
	return p.runAttempt(ctx, status.Run.Since.Time, p.engine.Timeouts.Rejoin, work)
}

// resumeCall reattaches to the function, starts it anew or fails, as the function's Resume allows.
func (p *phase) resumeCall(ctx context.Context, stored *v1alpha1.AttemptRecord) (function.Outputs, error) {
	resume := p.plan.Function.Resume
	switch {
	case p.obstacle() != nil:
		return nil, p.obstacle()
	case resume == function.Interrupt:
		return nil, failure.New(v1alpha1.ReasonInterrupted,
			"the operator restarted while %s ran, so its outcome is unknown", p.plan.Func).
			WithFix("check what it did before running it again")
	case resume == function.Reattach && stored.Checkpoint != "":
		if err := p.open(); err != nil {
			return nil, err
		}
		outputs, err := p.call.Rejoin(ctx)
		if !errors.Is(err, function.ErrNotStarted) {
			return outputs, err
		}
	}
	if stop := p.run.stopCause(); stop != nil && !p.plan.Deferred {
		return nil, stop
	}
	return p.invoke(ctx)
}

// phaseWork starts or rejoins an attempt, and waits for its outputs.
type phaseWork func(context.Context) (function.Outputs, error)

// runAttempt runs the attempt within its limits and records how it ended.
func (p *phase) runAttempt(ctx context.Context, since time.Time, grace time.Duration, work phaseWork) error {
	bounded, cancel := p.limit(ctx, since, grace)
	defer cancel()
	var outputs function.Outputs
	err := guard(p.log, func() (err error) {
		outputs, err = p.whileScaledDown(bounded, work)
		if err != nil {
			return err
		}
		outputs, err = p.accept(outputs)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil:
		p.complete(ctx, outputs)
	case bounded.Err() != nil:
		_ = p.run.stopCause() // Records a stop of the whole run together with the phase's.
		p.beginStop(interruption(context.Cause(bounded), err))
	default:
		p.beginStop(err)
	}
	return nil
}

// accept checks that the outputs can be stored. It passes them through JSON,
// so that templates see the same types before and after a restart.
func (p *phase) accept(outputs function.Outputs) (function.Outputs, error) {
	if slices.ContainsFunc(p.status().Warnings, isGap) {
		if err := p.action.lostOutput(p.plan, outputs); err != nil {
			return nil, err
		}
	}
	if err := p.action.checkOutputs(outputs); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(outputs)
	if err != nil {
		return nil, err
	}
	if err := p.run.checkRoom("outputs", len(encoded)); err != nil {
		return nil, err
	}
	var stored map[string]any
	err = utiljson.Unmarshal(encoded, &stored)
	return stored, err
}

func isGap(warning v1alpha1.Warning) bool { return warning.Reason == v1alpha1.ReasonOutputGap }
