package engine

import (
	"context"
	"slices"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// recorder is what a function may write into the status of one attempt.
type recorder struct {
	phase   *phase
	attempt int32
}

// edit ignores what a function's stray goroutine says after its attempt.
func (r recorder) edit(edit func(*v1alpha1.Phase)) {
	r.phase.change(func(own *v1alpha1.Phase) {
		if own.Attempt == r.attempt && own.Run != nil {
			edit(own)
		}
	})
}

func (r recorder) Checkpoint(ctx context.Context, state []byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := r.phase.run.checkRoom("outputs", len(state)-len(r.checkpoint())); err != nil {
		return err
	}
	r.edit(func(own *v1alpha1.Phase) { own.Run.Checkpoint = string(state) })
	if err := r.phase.run.record.flush(ctx); err != nil {
		return err
	}
	r.phase.checkpointed.Store(true)
	return nil
}

func (r recorder) checkpoint() string {
	if run := r.phase.status().Run; run != nil {
		return run.Checkpoint
	}
	return ""
}

func (r recorder) Progress(transfer v1alpha1.Transfer) {
	r.edit(func(own *v1alpha1.Phase) {
		if own.State == v1alpha1.StateRunning {
			own.Progress = v1alpha1.PhaseProgress{
				ProgressPercent:    percentOf(transfer),
				Transfer:           transfer,
				LastTransitionTime: now(),
			}
		}
	})
}

// Print says where lines come from, and passes them on to the set's log.
func (r recorder) Print(block runlog.Block) {
	plan := r.phase.plan
	block.Place = runlog.Place{
		Action: r.phase.action.index, Phase: plan.Index, Attempt: r.attempt, PhaseName: plan.Name,
	}
	block.Time = time.Now()
	r.phase.run.store.Print(block)
}

func (r recorder) Warn(reason v1alpha1.Reason, message string) { r.phase.warn(reason, message) }

// warn adds a warning to the phase, once. Past maxWarnings, it adds only those with a new reason.
func (p *phase) warn(reason v1alpha1.Reason, message string) {
	warning := v1alpha1.Warning{Reason: reason, Message: truncate(p.run.masker.Mask(message), maxLineBytes)}
	known := p.status().Warnings
	sameKind := func(other v1alpha1.Warning) bool { return other.Reason == reason }
	if slices.Contains(known, warning) || (len(known) >= maxWarnings && slices.ContainsFunc(known, sameKind)) {
		return
	}
	p.change(func(own *v1alpha1.Phase) { own.Warnings = append(own.Warnings, warning) })
	p.emit(PhaseWarned, reason, warning.Message)
}

// unrecorded is the Recorder of calls that only look.
type unrecorded struct{}

func (unrecorded) Checkpoint(context.Context, []byte) error {
	return failure.New(v1alpha1.ReasonPanic, "a check tried to store state")
}

func (unrecorded) Progress(v1alpha1.Transfer) {}

func (unrecorded) Warn(v1alpha1.Reason, string) {}
