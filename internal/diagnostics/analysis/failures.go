package analysis

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func (j Judge) ofActionSet(set *v1alpha1.ActionSet) []bundle.Finding {
	switch {
	case set.Status == nil || !set.Status.State.Finished():
		return j.ofUnfinished(set)
	case set.Status.State == v1alpha1.StateFailed:
		return j.ofFailed(set)
	}
	return nil
}

// ofFailed has a finding for each action that failed of its own accord.
func (j Judge) ofFailed(set *v1alpha1.ActionSet) []bundle.Finding {
	subject := bundle.Subject{Kind: "ActionSet", Namespace: set.Namespace, Name: set.Name}
	var findings []bundle.Finding
	add := func(phase v1alpha1.Phase, action int) {
		finding := PhaseFailure(subject, phase, j.Scrub)
		finding.Ties.At = latest(&set.CreationTimestamp, set.Status.EndTime)
		finding.Ties.Work = scheduleWork(set)
		if set.Spec != nil && action < len(set.Spec.Actions) {
			spec := set.Spec.Actions[action]
			finding.Ties.Work = append(finding.Ties.Work, actionWork(set.Namespace, spec, j.Scrub))
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("It ran action %q of Blueprint %s on %s, until %s.",
				spec.Name, spec.Blueprint, targetOf(spec), stamp(finding.Ties.At)))
			finding.Ties.Follows = []bundle.Link{{Subject: stopOf(targetOf(spec), spec.Name)}}
			if absent := absentObject.FindStringSubmatch(phase.Message); absent != nil {
				input := link("", absent[1], namespaceOf(spec.Object), absent[2])
				finding.Ties.Follows = append(finding.Ties.Follows, input)
			}
		}
		findings = append(findings, finding)
	}
	for i, action := range set.Status.Actions {
		if phase, failed := failureOf(action); failed {
			add(phase, i)
		}
	}
	if len(findings) == 0 {
		add(v1alpha1.Phase{Message: set.Status.Error.Message}, 0)
	}
	return findings
}

func targetOf(action v1alpha1.ActionSpec) bundle.Subject {
	target := action.Object
	return bundle.Subject{Kind: cmp.Or(target.Kind, target.Resource), Namespace: target.Namespace, Name: target.Name}
}

// failureOf returns the first phase that failed, or one without a name for the action's own failure.
// Kanister's sets have the message only in the set's status.
func failureOf(action v1alpha1.ActionStatus) (v1alpha1.Phase, bool) {
	if action.Reason == v1alpha1.ReasonDependencyFailed {
		return v1alpha1.Phase{}, false
	}
	for _, phase := range action.AllPhases() {
		if phase.State == v1alpha1.StateFailed && phase.Message != "" {
			return *phase, true
		}
	}
	return v1alpha1.Phase{Reason: action.Reason, Message: action.Message}, action.Message != ""
}

// place matches what the engine writes before a failure's cause.
var place = regexp.MustCompile(`^((attempt \d+ of \d+|(blueprint|phase|deferPhase|container) "[^"]*"[^:]*|` +
	`pod \S+|spec\.\S+): )+`)

// PhaseFailure is the finding for a phase that has failed. Scrub is as for a Judge.
func PhaseFailure(set bundle.Subject, phase v1alpha1.Phase, scrub func(string) string) bundle.Finding {
	what := "The run failed"
	if phase.Name != "" {
		what = "Phase " + phase.Name + " failed"
	}
	message, lines, _ := strings.Cut(scrub(phase.Message), "\nlast lines of output:\n")
	line := decisiveLine(cmp.Or(scrub(strings.Join(phase.LastLines, "\n")), lines))
	first, _, _ := strings.Cut(message, "\n")
	cause, _, _ := strings.Cut(place.ReplaceAllString(first, ""), "; ")
	finding := bundle.Finding{
		Fault: FailedActionSet, Severity: bundle.Critical, Subject: set,
		Summary:  titled(what, cause),
		Evidence: []string{message},
		NextStep: fmt.Sprintf("Remove the cause, and then run: davit retry %s -n %s", set.Name, set.Namespace),
		Ties:     bundle.Ties{Cause: gist(cause)},
	}
	byCommand := phase.Reason == v1alpha1.ReasonCommandFailed
	switch {
	case line != "" && (byCommand || phase.Reason == ""):
		finding.Summary = titled(what, line)
		finding.Ties.Cause = gist(line)
	case byCommand, phase.Reason == v1alpha1.ReasonTimedOut:
		// Two commands may end in one way for different reasons.
		finding.Ties.Cause = phase.Name + ", " + gist(cause)
	case phase.Reason == v1alpha1.ReasonCancelled:
		finding.Severity = bundle.Warning
	}
	if line != "" && !strings.Contains(finding.Summary+message, line) {
		finding.Evidence = append(finding.Evidence, "Its log has: "+line)
	}
	return finding
}
