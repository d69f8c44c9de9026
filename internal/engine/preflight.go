package engine

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// preflight finds, without side effects, what would fail a phase or an artifact
// whatever the phases before it do. Nobody wants to learn of a typo in the
// deferPhase with the database locked.
type preflight struct {
	engine    *Engine
	run       *Run
	action    *action
	questions errgroup.Group
	asked     map[string]bool

	mu     sync.Mutex
	faults []fault
}

func (a *action) newPreflight() *preflight {
	return &preflight{engine: a.engine, run: a.run, action: a, asked: map[string]bool{}}
}

// preflight returns the faults of the action, in the order of its phases.
func (a *action) preflight(ctx context.Context) []fault {
	p := a.newPreflight()
	p.questions.SetLimit(concurrentReads)
	inPlace := true
	for _, phase := range a.plan.Phases {
		if err := p.checkPhase(ctx, phase, inPlace); err != nil {
			p.report(phase, err)
		}
		inPlace = inPlace && phase.Function.InPlace
	}
	if _, err := a.plan.RenderArtifacts(p.partialRenderer(len(a.plan.Phases), map[string]bool{})); err != nil {
		p.report(nil, err)
	}
	_ = p.questions.Wait()
	// Probes cost more, and would only repeat these faults.
	if len(p.faults) == 0 {
		p.probeAll(ctx)
		_ = p.questions.Wait()
	}
	slices.SortStableFunc(p.faults, func(x, y fault) int { return p.order(x) - p.order(y) })
	return p.faults
}

func (p *preflight) order(f fault) int {
	if f.phase == nil {
		return len(p.action.plan.Phases)
	}
	return f.phase.Index
}

func (p *preflight) report(phase *blueprint.Phase, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, fault{phase, p.action.inPhase(phase, failure.From(err))})
}

// checkPhase returns a fault that keeps it from checking further, and reports the others itself.
// inPlace says that all earlier phases work in place, so the cluster is now as this phase will find it.
func (p *preflight) checkPhase(ctx context.Context, phase *blueprint.Phase, inPlace bool) error {
	runs, err := p.surelyRuns(phase)
	if err != nil || !runs {
		return err
	}
	if _, err := phase.RenderObjects(p.partialRenderer(phase.Index, map[string]bool{})); err != nil {
		return err
	}
	pending := map[string]bool{}
	args, err := phase.RenderArgs(p.partialRenderer(phase.Index, pending))
	if err != nil {
		return err
	}
	for _, hazard := range phase.RenderedHazards(args) {
		p.report(phase, p.action.at(hazard.Path, hazard.Err))
	}
	problems := phase.Function.Args.Problems(args, func(name string) bool { return pending[name] })
	if len(problems) > 0 {
		return p.action.at(phase.Path.Key("args", problems[0].Arg), problems[0].Err)
	}
	call, err := phase.Function.Open(p.action.newPhaseEnv(phase, p.action.log, unrecorded{}), nil)
	if err != nil {
		return err
	}
	// What a command says matters neither to Rights nor to Check.
	delete(pending, "command")
	rights, err := call.Rights(args)
	if err != nil && len(pending) == 0 {
		return err
	}
	p.checkRights(ctx, phase, rights)
	checksItself := p.isAlone() && !p.run.isPreview()
	if !checksItself && inPlace && len(pending) == 0 {
		p.checkCall(ctx, phase, call, args)
	}
	return nil
}

// checkRights asks for each right, except those that still hold a template.
func (p *preflight) checkRights(ctx context.Context, phase *blueprint.Phase, rights []access.Right) {
	for _, right := range rights {
		if !strings.Contains(right.Namespace+right.Resource+right.Group+right.Name, "{{") {
			p.ask(phase, right.String()+right.Name, func() error { return p.checkRight(ctx, right) })
		}
	}
}

// checkCall runs the function's own check, once for all phases that differ only in their command.
func (p *preflight) checkCall(ctx context.Context, phase *blueprint.Phase, call function.Call, args v1alpha1.JSONMap) {
	subject := maps.Clone(args)
	delete(subject, "command")
	key, _ := json.Marshal(subject)
	p.ask(phase, phase.Func+string(key), func() error {
		err := call.Check(ctx, args)
		if phase.Index > 0 && apierrors.IsNotFound(err) {
			// An earlier command may create it.
			return nil
		}
		return err
	})
}

// isAlone reports whether the set has only one phase. That phase makes the same checks as it starts,
// before anything has been changed, so checking ahead would only cost requests.
func (p *preflight) isAlone() bool {
	return len(p.run.set.Spec.Actions) == 1 && len(p.action.plan.Phases) == 1
}

// surelyRuns is false for a phase that its condition may skip, since its templates need not render then.
func (p *preflight) surelyRuns(phase *blueprint.Phase) (bool, error) {
	if phase.Condition.Template == nil {
		return true, nil
	}
	result, err := p.partialRenderer(phase.Index, map[string]bool{})(phase.Condition)
	if err != nil || !p.isKnown(phase.Condition.Template) {
		return false, err
	}
	return p.action.truthOf(phase, result)
}

// ask puts a question to the cluster, once for each key.
func (p *preflight) ask(phase *blueprint.Phase, key string, question func() error) {
	if p.asked[key] {
		return
	}
	p.asked[key] = true
	p.questions.Go(func() error {
		if err := guard(p.action.log, question); err != nil {
			p.report(phase, err)
		}
		return nil
	})
}

func (p *preflight) checkRight(ctx context.Context, right access.Right) error {
	allowed, err := p.engine.Rights.Allowed(ctx, right)
	if err != nil {
		// If the right is missing, the call itself will fail.
		p.action.log.WithError(err).Debug("Could not review a right")
		return nil
	}
	if !allowed {
		return access.Denied(right)
	}
	return nil
}
