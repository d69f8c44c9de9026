package view

import (
	"cmp"
	"time"

	"github.com/davit/davit/internal/runtime/runlog"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Run is a set with its output.
type Run struct {
	Set
	// Schedule is empty for a set that someone started.
	Schedule string
	Commands []Pair
	Output   []Printed
}

// Printed is lines of one phase.
type Printed struct {
	Place, Text string
	// IsNote says that no command has printed them.
	IsNote bool
}

// RunOf describes a set, still without its output.
func RunOf(set *cr.ActionSet, suggest Suggest, now time.Time) Run {
	run := Run{Set: SetOf(set, now), Schedule: set.Labels[davit.ScheduleLabel]}
	add := func(name string, args ...string) {
		run.Commands = append(run.Commands, Pair{name, suggest(set.Namespace, args...)})
	}
	add("Describe", "describe", set.Name)
	switch run.State {
	case cr.StateFailed:
		add("Run it again", "retry", set.Name)
	case cr.StateComplete:
	default:
		add("Cancel", "cancel", set.Name)
	}
	return run
}

// Add appends lines, to the last ones if those are of the same phase.
func (r *Run) Add(lines Printed) {
	last := len(r.Output) - 1
	if last >= 0 && r.Output[last].Place == lines.Place && !r.Output[last].IsNote && !lines.IsNote {
		r.Output[last].Text += lines.Text
		return
	}
	r.Output = append(r.Output, lines)
}

// PlaceOf names the phase in which lines were printed, with its action if the set has several.
func PlaceOf(set *cr.ActionSet, place runlog.Place) string {
	if set.Status == nil || len(set.Status.Actions) < 2 || place.Action < 0 || place.Action >= len(set.Status.Actions) {
		return place.PhaseName
	}
	action := set.Status.Actions[place.Action]
	return cmp.Or(action.ID, action.Object.Name) + ": " + place.PhaseName
}
