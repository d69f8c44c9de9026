package engine

import (
	"context"
	"errors"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/render"
)

// budgets bound the templates of one action. The deferPhase has its own, since it must
// run after a phase has used up the other.
type budgets struct{ phases, deferPhase render.Budget }

// runTemplate executes a template within the action's budget.
func (a *action) runTemplate(text blueprint.Text) (string, error) {
	budget, ctx := &a.budgets.phases, a.run.stopped
	if text.Path[len(a.plan.Path)] == "deferPhase" {
		budget, ctx = &a.budgets.deferPhase, context.Background()
	} else if !a.run.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, a.run.deadline)
		defer cancel()
	}
	result, err := budget.Execute(a.engine.forTemplates(ctx), text.Path.String(), text.Template, a.params)
	if text.Mutates {
		err = errors.Join(err, a.checkPodOverride())
	}
	if err == nil {
		kept := a.budgets.phases.Bytes() + a.budgets.deferPhase.Bytes()
		return result, a.run.hold(holding{a.index, "its templates"}, kept)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		if stop := a.run.stopCause(); stop != nil {
			return "", stop
		}
	}
	return "", templateFailure(err)
}

// checkPodOverride undoes changes that made the set's podOverride too large to write out.
// Of the maps that a template can change, only this one is also read by functions.
func (a *action) checkPodOverride() error {
	err := render.CheckSize(a.params.PodOverride)
	if err == nil {
		return nil
	}
	a.params.PodOverride = a.Spec.DeepCopy().PodOverride
	return failure.From(err).At("changing .PodOverride")
}
