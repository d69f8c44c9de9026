package engine

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// describe writes a failure into the phase, masked and within the limits of status.
func (p *phase) describe(own *v1alpha1.Phase, err error) {
	cause := failure.From(err)
	own.Reason, own.ExitCode, own.LastLines = cause.Reason, cause.ExitCode, nil
	for _, line := range cause.LastLines {
		own.LastLines = append(own.LastLines, truncate(p.run.masker.Mask(line), maxLineBytes))
	}
	cause.LastLines = nil
	cause = p.action.inPhase(p.plan, cause)
	if p.plan.Retries > 0 && own.Attempt > 0 {
		cause = cause.At("attempt %d of %d", own.Attempt, p.plan.Retries+1)
	}
	own.Message = p.run.messageOf(cause)
}

func fullMessage(own *v1alpha1.Phase) string {
	if len(own.LastLines) == 0 {
		return own.Message
	}
	return own.Message + "\nlast lines of output:\n" + strings.Join(own.LastLines, "\n")
}

// beginStop records a failure. Stopping a command destroys the evidence of how it
// ended, so the failure is stored first.
func (p *phase) beginStop(err error) {
	p.change(func(own *v1alpha1.Phase) {
		p.describe(own, err)
		markFailed(own)
		own.Run.Stage, own.Run.Since = v1alpha1.AttemptStopping, metav1.NowMicro()
	})
}

// confirmStop ends the failed attempt and waits until it has ended, so that neither a retry nor the
// deferPhase overlaps it. Then it schedules a retry or fails the phase.
func (p *phase) confirmStop(ctx context.Context) error {
	if err := p.keepEvidence(ctx); err != nil {
		return err
	}
	var unconfirmed error
	if p.mayHaveActed() {
		if err := p.run.record.flush(ctx); err != nil {
			return err
		}
		unconfirmed = p.run.retryFor(ctx, p.engine.Timeouts.Stop, func(ctx context.Context) error {
			if err := p.open(); err != nil {
				return failure.New(v1alpha1.ReasonStopUnconfirmed, "%w", err)
			}
			return p.call.Stop(ctx)
		})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if unconfirmed != nil {
		p.warn(v1alpha1.ReasonStopUnconfirmed,
			fmt.Sprintf("what the phase started was not seen to end, and may still run: %v", unconfirmed))
		p.fail(ctx, nil)
		return nil
	}
	if status := p.status(); p.mayRetry(status) {
		p.change(func(own *v1alpha1.Phase) {
			own.Reason = v1alpha1.ReasonRetrying
			own.Run.Stage, own.Run.Since = v1alpha1.AttemptEnded, metav1.NowMicro()
		})
		p.emit(PhaseRetrying, status.Reason, fullMessage(&status))
		return nil
	}
	p.fail(ctx, nil)
	return nil
}

func (p *phase) mayRetry(status v1alpha1.Phase) bool {
	if p.obstacle() != nil {
		return false
	}
	switch status.Reason {
	case v1alpha1.ReasonTemplateFailed, v1alpha1.ReasonInvalidArgument,
		v1alpha1.ReasonInvalidBlueprint, v1alpha1.ReasonInvalidActionSet:
		// The same input would fail the same way.
		return false
	case v1alpha1.ReasonWorkloadScaled:
		// The workload has run, which no retry of this phase undoes.
		return isScaling(p.plan) && status.Attempt <= p.plan.Retries && p.mayStart()
	default:
		return status.Attempt <= p.plan.Retries && p.mayStart()
	}
}

// fail fails the phase for good. If err is nil, the failure that the phase has recorded stands.
func (p *phase) fail(ctx context.Context, err error) {
	var reason v1alpha1.Reason
	var message string
	change := p.run.record.change(func(status *v1alpha1.ActionSetStatus) {
		own := p.statusIn(status)
		if err != nil {
			if own.Message != "" {
				addError(status, fullMessage(own))
			}
			p.describe(own, err)
		}
		own.State = v1alpha1.StateFailed
		p.markEnd(own)
		reason, message = own.Reason, fullMessage(own)
		addError(status, message)
		for _, warning := range own.Warnings {
			if warning.Reason == v1alpha1.ReasonStopUnconfirmed {
				addError(status, warning.Message)
			}
		}
		p.endAttempt(own)
	})
	p.emit(PhaseFailed, reason, message)
	p.cleanLater(ctx, change)
}
