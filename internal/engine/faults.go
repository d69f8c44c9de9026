package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// fault is a failure at launch, with the phase that it belongs to, if any.
type fault struct {
	phase *blueprint.Phase
	err   *failure.Error
}

// refusal ends a set of which nothing runs. The status already has the details.
type refusal struct{ reason v1alpha1.Reason }

func (r *refusal) Error() string { return "refused: " + string(r.reason) }

// refuse records and reports why nothing of the set runs.
func (r *Run) refuse(status *v1alpha1.ActionSetStatus, cause *failure.Error) *refusal {
	message := r.messageOf(cause)
	addError(status, message)
	r.log.WithField("error", message).Error("Nothing of the ActionSet runs")
	r.engine.Observer.Observe(Event{Kind: SetRefused, Set: r.set, Message: message, Reason: cause.Reason})
	return &refusal{cause.Reason}
}

// recordFaults fails the action and the phase that each fault belongs to.
// At the launch, a fault that belongs to no phase is shown on the first one.
func (a *action) recordFaults(status *v1alpha1.ActionSetStatus, faults []fault, atLaunch bool) {
	own := &status.Actions[a.index]
	for i, f := range faults {
		message := a.run.messageOf(f.err)
		addError(status, message)
		if i == 0 {
			own.Reason, own.Message = f.err.Reason, message
		}
		var phase *v1alpha1.Phase
		if f.phase != nil {
			phase = own.PhaseAt(f.phase.Index)
		} else if atLaunch && len(own.Phases) > 0 {
			phase = &own.Phases[0]
		}
		if phase != nil && phase.State != v1alpha1.StateFailed {
			phase.State, phase.Reason, phase.Message = v1alpha1.StateFailed, f.err.Reason, message
		}
	}
}

func (a *action) emitFault(f fault) {
	a.emit(Event{Kind: ActionFailed, Message: a.run.messageOf(f.err), Reason: f.err.Reason})
}

func (a *action) faultInSpec(err error) fault {
	cause := failure.From(err)
	cause.Place = strings.TrimSuffix(fmt.Sprintf("spec.actions[%d].%s", a.index, cause.Place), ".")
	return fault{err: cause}
}

// changeable are the branches of the templates' data that other actions may change before this one's turn.
var changeable = []string{"Object", "StatefulSet", "Deployment", "DeploymentConfig", "Servers", "Secrets", "ConfigMaps"}

// mayBeTransient reports whether a fault that the launch found may be gone once the
// actions ahead have ended. One of them may have stopped the target, or may create it.
func (a *action) mayBeTransient(f fault) bool {
	texts := a.plan.ArtifactTexts
	if f.phase != nil {
		texts = f.phase.Texts
	}
	readsChangeable := func(text blueprint.Text) bool {
		return slices.ContainsFunc(changeable, func(branch string) bool { return text.Touches(branch) })
	}
	switch f.err.Reason {
	case v1alpha1.ReasonNotFound, v1alpha1.ReasonClaimInUse, v1alpha1.ReasonError:
		return true
	case v1alpha1.ReasonTemplateFailed:
		return slices.ContainsFunc(texts, func(text blueprint.Text) bool {
			return strings.HasSuffix(f.err.Place, text.Path.String()) && readsChangeable(text)
		})
	case v1alpha1.ReasonInvalidArgument:
		return slices.ContainsFunc(texts, readsChangeable)
	default:
		return false
	}
}

// messageOf returns a failure's text as status may keep it: masked and within the size limit.
func (r *Run) messageOf(cause *failure.Error) string {
	return truncate(r.masker.Mask(r.engine.Cluster.Explained(cause).Error()), maxMessageBytes)
}

// at places a failure in the Blueprint.
func (a *action) at(path blueprint.Path, err *failure.Error) *failure.Error {
	return err.At("blueprint %q, %s", a.Spec.Blueprint, path)
}

// inPhase places a failure at a phase, unless it has a closer place already.
func (a *action) inPhase(phase *blueprint.Phase, err *failure.Error) *failure.Error {
	if phase == nil {
		return err
	}
	if !strings.HasPrefix(err.Place, fmt.Sprintf("blueprint %q, ", a.Spec.Blueprint)) {
		err = a.at(phase.Path, err)
	}
	return err.At("%s %q", noun(phase.Deferred), phase.Name)
}
