package v1alpha1

import (
	"iter"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AllPhases yields the action's phases, and then its deferPhase if it has one.
func (a *ActionStatus) AllPhases() iter.Seq2[int, *Phase] {
	return func(yield func(int, *Phase) bool) {
		for i := range a.Phases {
			if !yield(i, &a.Phases[i]) {
				return
			}
		}
		if a.DeferPhase.State != "" {
			yield(len(a.Phases), &a.DeferPhase)
		}
	}
}

// PhaseAt returns the phase that AllPhases yields with that index.
func (a *ActionStatus) PhaseAt(index int) *Phase {
	if index == len(a.Phases) {
		return &a.DeferPhase
	}
	return &a.Phases[index]
}

// AllPhases yields the phases of every action. The status may be nil.
func (s *ActionSetStatus) AllPhases() iter.Seq[*Phase] {
	return func(yield func(*Phase) bool) {
		if s == nil {
			return
		}
		for i := range s.Actions {
			for _, phase := range s.Actions[i].AllPhases() {
				if !yield(phase) {
					return
				}
			}
		}
	}
}

// SetConditions makes the conditions Complete and Failed agree with the state.
func (s *ActionSetStatus) SetConditions(reason Reason, message string) {
	set := func(kind string, holds bool) {
		// With an observedGeneration, kubectl wait would ignore the condition: every
		// write of a status that is no subresource raises the generation.
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: string(reason)}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		if holds || !s.State.Finished() {
			condition.Message = message
		}
		meta.SetStatusCondition(&s.Conditions, condition)
	}
	set(ConditionComplete, s.State == StateComplete)
	set(ConditionFailed, s.State == StateFailed)
}

// ServiceAccountName returns that of the spec, which may be absent.
func (s *ActionSet) ServiceAccountName() string {
	if s.Spec == nil {
		return ""
	}
	return s.Spec.ServiceAccountName
}
