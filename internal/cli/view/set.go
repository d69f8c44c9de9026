package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// SetRow is a set in a list.
type SetRow struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Action and Target are those of the first action. Target ends in "+N" if N more follow.
	Action string         `json:"action,omitempty"`
	Target string         `json:"target,omitempty"`
	State  v1alpha1.State `json:"state"`
	Took   string         `json:"took,omitempty"`
	Age    string         `json:"age"`
}

// SetRowOf sums a set up in one row.
func SetRowOf(set *v1alpha1.ActionSet, now time.Time) SetRow {
	row := SetRow{
		Namespace: set.Namespace,
		Name:      set.Name,
		State:     request.StateOf(set),
		Age:       Age(set.CreationTimestamp.Time, now),
	}
	if set.Status != nil {
		row.Took = Took(set.Status.StartTime, set.Status.EndTime, now)
	}
	if set.Spec == nil || len(set.Spec.Actions) == 0 {
		return row
	}
	first := set.Spec.Actions[0]
	row.Action = first.Name
	row.Target = first.Object.Name
	if first.Object.Namespace != "" && first.Object.Namespace != first.Object.Name {
		row.Target = first.Object.Namespace + "/" + first.Object.Name
	}
	if len(set.Spec.Actions) > 1 {
		row.Target += fmt.Sprintf(" +%d", len(set.Spec.Actions)-1)
	}
	return row
}

// Set is a set in full.
type Set struct {
	Name      string         `json:"name"`
	Namespace string         `json:"namespace"`
	State     v1alpha1.State `json:"state"`
	// Detail is the reason of a failure, or says that the set is being stopped.
	Detail string `json:"detail,omitempty"`
	// Held says why the operator does not launch the set.
	Held       string    `json:"held,omitempty"`
	Started    time.Time `json:"started,omitzero"`
	StartedAgo string    `json:"startedAgo,omitempty"`
	Took       string    `json:"took,omitempty"`
	Timeout    string    `json:"timeout,omitempty"`
	Actions    []Action  `json:"actions,omitempty"`
	Error      string    `json:"error,omitempty"`
}

// Action is one action of a set.
type Action struct {
	Name      string   `json:"name"`
	Blueprint string   `json:"blueprint"`
	ID        string   `json:"id,omitempty"`
	Target    string   `json:"target"`
	After     []string `json:"after,omitempty"`
	WaitsFor  string   `json:"waitsFor,omitempty"`
	// Inputs are the flags of davit run that would give the action its inputs.
	Inputs []Pair `json:"inputs,omitempty"`
	// Launched says that the action has a status, of which the other fields tell.
	Launched bool `json:"launched"`
	// Backup names the Backup that the action made.
	Backup    string    `json:"backup,omitempty"`
	Phases    []Phase   `json:"phases,omitempty"`
	Outputs   []Pair    `json:"outputs,omitempty"`
	Artifacts Artifacts `json:"artifacts,omitzero"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// Phase is one phase of an action.
type Phase struct {
	Name     string `json:"name"`
	Deferred bool   `json:"deferred,omitempty"`
	// State is "not run" for a phase that a finished set never reached.
	State    string          `json:"state"`
	Reason   v1alpha1.Reason `json:"reason,omitempty"`
	Attempts int             `json:"attempts"`
	Took     string          `json:"took,omitempty"`
	Moved    string          `json:"moved,omitempty"`
	// From and To are its place on the set's time axis, from 0 to 1. Both are 0 until it starts.
	From float64 `json:"-"`
	To   float64 `json:"-"`
}

// Artifacts are what one action made.
type Artifacts struct {
	// Target tells the action from the others, and is empty if the set has no other.
	Target string `json:"target,omitempty"`
	Values []Pair `json:"values,omitempty"`
}

// SetOf describes a set.
func SetOf(set *v1alpha1.ActionSet, now time.Time) Set {
	spec := cmp.Or(set.Spec, &v1alpha1.ActionSetSpec{})
	status := cmp.Or(set.Status, &v1alpha1.ActionSetStatus{})
	shown := Set{
		Name:      set.Name,
		Namespace: set.Namespace,
		State:     request.StateOf(set),
		Held:      HeldBecause(set),
		Took:      Took(status.StartTime, status.EndTime, now),
		Timeout:   string(spec.Timeout),
		Error:     status.Error.Message,
	}
	switch {
	case status.State == v1alpha1.StateFailed:
		shown.Detail = string(ReasonOf(set))
	case status.State.Finished():
	case set.DeletionTimestamp != nil:
		shown.Detail = "being deleted"
	case spec.Cancel:
		shown.Detail = "being cancelled"
	}
	if status.StartTime != nil {
		shown.Started = status.StartTime.UTC()
		shown.StartedAgo = Age(shown.Started, now)
	}
	for i, given := range spec.Actions {
		action := actionOf(given)
		if i < len(status.Actions) {
			action.addStatus(set, &status.Actions[i], now)
		}
		shown.Actions = append(shown.Actions, action)
	}
	return shown
}

func actionOf(spec v1alpha1.ActionSpec) Action {
	return Action{
		Name:      spec.Name,
		Blueprint: spec.Blueprint,
		ID:        spec.ID,
		Target:    request.ShowTarget(spec.Object),
		After:     spec.After,
		Inputs:    InputsOf(spec),
	}
}

func (a *Action) addStatus(set *v1alpha1.ActionSet, status *v1alpha1.ActionStatus, now time.Time) {
	a.Launched = true
	a.Backup = request.BackupMadeBy(set, status)
	if status.Waiting != nil {
		a.WaitsFor = status.Waiting.Message
	}
	for i, phase := range status.AllPhases() {
		shown := Phase{
			Name:     phase.Name,
			Deferred: i == len(status.Phases),
			State:    string(phase.State),
			Reason:   phase.Reason,
			Attempts: int(phase.Attempt),
			Took:     Took(phase.StartTime, phase.EndTime, now),
			Moved:    Moved(phase.Progress.Transfer),
		}
		shown.From, shown.To = spanOf(set.Status, phase, now)
		// A start has whole seconds, and no phase begins before the one before it has ended.
		if i > 0 && a.Phases[i-1].To > shown.From {
			shown.From, shown.To = a.Phases[i-1].To, min(1, shown.To+a.Phases[i-1].To-shown.From)
		}
		if phase.State == v1alpha1.StatePending && set.Status.State.Finished() {
			shown.State = "not run"
		}
		a.Phases = append(a.Phases, shown)
		for _, key := range slices.Sorted(maps.Keys(phase.Output)) {
			a.Outputs = append(a.Outputs, Pair{phase.Name + "." + key, fmt.Sprint(phase.Output[key])})
		}
		for _, warning := range phase.Warnings {
			a.Warnings = append(a.Warnings, fmt.Sprintf("%s: %s: %s", phase.Name, warning.Reason, warning.Message))
		}
	}
	// Until an action has succeeded, its artifacts are templates.
	if status.Reason == v1alpha1.ReasonSucceeded || set.Status.State == v1alpha1.StateComplete {
		a.Artifacts = ArtifactsOf(set, status)
	}
}

func spanOf(status *v1alpha1.ActionSetStatus, phase *v1alpha1.Phase, now time.Time) (from, to float64) {
	if status.StartTime == nil || phase.StartTime == nil {
		return 0, 0
	}
	end, phaseEnd := now, now
	if status.EndTime != nil {
		end = status.EndTime.Time
	}
	if phase.EndTime != nil {
		phaseEnd = phase.StartTime.Add(time.Duration(phase.Milliseconds) * time.Millisecond)
	}
	whole := max(end.Sub(status.StartTime.Time), time.Second).Seconds()
	at := func(moment time.Time) float64 {
		return min(max(moment.Sub(status.StartTime.Time).Seconds()/whole, 0), 1)
	}
	return at(phase.StartTime.Time), at(phaseEnd)
}

// ArtifactsOf lists what one action of a set made.
func ArtifactsOf(set *v1alpha1.ActionSet, action *v1alpha1.ActionStatus) Artifacts {
	var artifacts Artifacts
	if len(set.Status.Actions) > 1 {
		artifacts.Target = request.ShowTarget(action.Object)
	}
	for _, pair := range request.ArtifactValues(action.Artifacts) {
		artifacts.Values = append(artifacts.Values, Pair{pair[0], pair[1]})
	}
	return artifacts
}

// Result says how a finished set ended, such as "failed in 3s (Cancelled)".
func Result(set *v1alpha1.ActionSet, now time.Time) string {
	result := string(set.Status.State)
	if set.Status.StartTime != nil {
		result += " in " + Took(set.Status.StartTime, set.Status.EndTime, now)
	}
	if set.Status.State == v1alpha1.StateFailed && ReasonOf(set) != "" {
		result += " (" + string(ReasonOf(set)) + ")"
	}
	return result
}

// Event is a Kubernetes Event about a set.
type Event struct {
	Age     string `json:"age"`
	Type    string `json:"type"`
	Message string `json:"message"`
}

// EventsOf lists events, the oldest first.
func EventsOf(events []corev1.Event, now time.Time) []Event {
	// A name ends in the event's time in nanoseconds; its fields have only seconds.
	byName := func(a, b corev1.Event) int { return cmp.Compare(a.Name, b.Name) }
	var shown []Event
	for _, event := range slices.SortedFunc(slices.Values(events), byName) {
		shown = append(shown, Event{Age: Age(event.LastTimestamp.Time, now), Type: event.Type, Message: event.Message})
	}
	return shown
}

// LogLine is a line that a phase printed.
type LogLine struct {
	Time      time.Time `json:"time,omitzero"`
	Phase     string    `json:"phase"`
	Pod       string    `json:"pod,omitempty"`
	Container string    `json:"container,omitempty"`
	Text      string    `json:"text"`
}
