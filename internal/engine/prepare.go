package engine

import (
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// prepare reads the Blueprint and what the spec names.
func (a *action) prepare(ctx context.Context, recalled *param.Target) []fault {
	var faults []fault
	var factsErr error
	var reading sync.WaitGroup
	reading.Go(func() {
		factsErr = guard(a.log, func() error { return a.readEarlyFacts(ctx, recalled) })
	})
	source, err := a.readSource(ctx)
	if err != nil {
		faults = append(faults, fault{err: err})
	} else {
		inventory := a.engine.Inventory
		a.keepsOrigin = inventory != nil && inventory.KeepsOrigin(a.run.set, a.Spec.Name, source)
		faults = a.compile()
		for _, hazard := range a.plan.Hazards() {
			faults = append(faults, fault{hazard.Phase, a.at(hazard.Path, hazard.Err)})
		}
	}
	reading.Wait()
	if source != nil {
		faults = append(faults, a.resolveInputs(source)...)
	}

	if factsErr != nil {
		faults = append(faults, a.faultInSpec(factsErr))
	}
	for _, missing := range a.missing {
		// An earlier action may create a Secret, but the store is checked before anything runs.
		if len(a.Spec.After) == 0 || !apierrors.IsNotFound(missing.Err) || missing.Path[0] == "Profile" {
			faults = append(faults, a.faultInSpec(missing.Err))
		}
	}
	// What this cannot find fails only the templates that read it.
	a.readServers(ctx)
	if err := checkPreferredVersion(a.Spec.PreferredVersion); err != nil {
		faults = append(faults, a.faultInSpec(err))
	}
	if err := a.checkTeamProfile(); err != nil {
		faults = append(faults, a.faultInSpec(err))
	}
	if len(faults) == 0 {
		a.showFirstCount()
	}
	return faults
}

// readSource reads the Blueprint and sets a.Source to the action in it.
func (a *action) readSource(ctx context.Context) (*v1alpha1.Blueprint, *failure.Error) {
	if a.Spec.Blueprint == "" {
		return nil, failure.InvalidActionSet("no Blueprint is named").
			WithFix("name one in the namespace %q", a.run.set.Namespace).At("spec.actions[%d].blueprint", a.index)
	}
	source, err := param.ReadBlueprint(ctx, a.reader(), a.run.set.Namespace, a.Spec.Blueprint)
	if err != nil {
		return nil, failure.From(err).At("spec.actions[%d].blueprint", a.index)
	}
	var found bool
	a.Source, found = source.Actions[a.Spec.Name]
	if !found {
		return nil, failure.New(v1alpha1.ReasonNotFound,
			"the Blueprint %q has no action %q", a.Spec.Blueprint, a.Spec.Name).
			WithFix("%s", suggest.Among(a.Spec.Name, slices.Sorted(maps.Keys(source.Actions)))).
			At("spec.actions[%d].name", a.index)
	}
	return source, nil
}

func (a *action) compile() []fault {
	plan, problems := blueprint.Compile(a.Spec.Name, a.Source, a.engine.Functions)
	a.plan = plan
	faults := make([]fault, len(problems))
	for i, problem := range problems {
		faults[i] = fault{problem.Phase, a.at(problem.Path, problem.Err)}
	}
	return faults
}

// pendingStatus returns the status of the action before any phase has run.
func (a *action) pendingStatus() v1alpha1.ActionStatus {
	status := v1alpha1.ActionStatus{
		Name: a.Spec.Name, ID: a.Spec.ID, Object: a.Spec.Object, Blueprint: a.Spec.Blueprint,
		Artifacts: a.Source.OutputArtifacts,
	}
	if a.plan == nil {
		return status
	}
	status.Origin = a.origin()
	for _, phase := range a.plan.Phases {
		pending := v1alpha1.Phase{Name: phase.Name, State: v1alpha1.StatePending}
		if phase.Deferred {
			status.DeferPhase = pending
		} else {
			status.Phases = append(status.Phases, pending)
		}
	}
	return status
}

// origin returns the action's target and store as they are now, or nil if it keeps no origin.
func (a *action) origin() *v1alpha1.Origin {
	if !a.keepsOrigin {
		return nil
	}
	origin := &v1alpha1.Origin{Time: metav1.NowMicro(), Target: param.Remember(a.Facts.Target)}
	if a.Facts.Profile != nil {
		origin.Location = &a.Facts.Profile.Location
		origin.Encrypts, origin.Lock = a.Facts.Profile.Encrypts(), a.Facts.Profile.Lock
	}
	return origin
}
