package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/davit/davit/internal/base/duration"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/param"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// MaxActions is the most actions that one set may have.
const MaxActions = 1000

// checkSpec checks the fields that belong to no action, and sets the deadline. For each action it returns
// the recorded target that the set gives in place of the live one, or nil.
func (r *Run) checkSpec() ([]*param.Target, error) {
	spec := r.set.Spec
	switch {
	case spec == nil:
		return nil, failure.InvalidActionSet("the set has no spec").WithFix("add spec.actions")
	case len(spec.Actions) > MaxActions:
		return nil, failure.InvalidActionSet("%d actions pass the limit of %d", len(spec.Actions), MaxActions).
			WithFix("split the set").At("spec.actions")
	case spec.TTLSecondsAfterFinished != nil && *spec.TTLSecondsAfterFinished < 0:
		return nil, failure.InvalidActionSet("it is negative").
			WithFix("give 0 or more seconds").At("spec.ttlSecondsAfterFinished")
	}
	if err := r.checkAccount(); err != nil {
		return nil, err
	}
	if spec.Timeout != "" {
		timeout, err := duration.Parse(string(spec.Timeout))
		if err != nil {
			return nil, failure.InvalidActionSet("%w", err).WithFix("give a number with a unit").At("spec.timeout")
		}
		if timeout > 0 {
			r.deadline = time.Now().Add(timeout)
		}
	}
	recalled := make([]*param.Target, len(spec.Actions))
	if text, ok := r.set.Annotations[davit.RecalledTargetsAnnotation]; ok {
		err := json.Unmarshal([]byte(text), &recalled)
		if err != nil || len(recalled) != len(spec.Actions) {
			return nil, failure.InvalidActionSet("it is no list of one target for each action").
				WithFix("remove it to use the live targets").At("annotation %s", davit.RecalledTargetsAnnotation)
		}
	}
	return recalled, nil
}
