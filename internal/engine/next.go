package engine

import (
	"slices"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type move int

const (
	// runPhase starts the phase at an index, or goes on with it.
	runPhase move = iota
	// succeed renders the artifacts.
	succeed
	// fail ends the action with the failure of the phase at an index.
	fail
	// halt ends an action that was stopped between two phases.
	halt
	rest
)

type step struct {
	move  move
	index int
}

// next depends on recorded state alone, so it gives the same answer after a restart.
func next(action *v1alpha1.ActionStatus, stopping bool) step {
	if action.Reason != "" {
		return step{move: rest}
	}
	deferred := len(action.Phases)
	i := slices.IndexFunc(action.Phases, func(p v1alpha1.Phase) bool { return p.State != v1alpha1.StateComplete })
	deferState := action.DeferPhase.State
	// Once the deferPhase has begun there is no way back, whatever spec.cancel says now.
	mayStart := !stopping && (deferState == "" || deferState == v1alpha1.StatePending)
	switch {
	case i >= 0 && action.Phases[i].State == v1alpha1.StateRunning,
		i >= 0 && action.Phases[i].State == v1alpha1.StatePending && mayStart:
		return step{runPhase, i}
	case deferState != "" && !deferState.Finished():
		return step{runPhase, deferred}
	case i >= 0 && action.Phases[i].State == v1alpha1.StateFailed:
		return step{fail, i}
	case i >= 0:
		return step{move: halt}
	case deferState == v1alpha1.StateFailed:
		return step{fail, deferred}
	}
	return step{move: succeed}
}
