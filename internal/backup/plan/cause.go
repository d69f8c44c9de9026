package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// The bounds of a cause, in characters, and of the failed actions that a set's cause names.
const (
	maxCause     = 1200
	maxLine      = 400
	mostInACause = 3
)

func cut(text string, limit int) string {
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	return string(runes[:limit-1]) + "…"
}

// Shorten keeps as much of a set's error as a fault quotes.
func Shorten(message string) string { return cut(message, maxCause) }

// CauseOfAction says why an action failed, from what the engine has masked. It is empty for one that did not.
// It gives the same for an action that has lost its phases, and has this cause as its message.
func CauseOfAction(action *cr.ActionStatus) string {
	if action.Reason == cr.ReasonSucceeded {
		return ""
	}
	for _, phase := range append(slices.Clone(action.Phases), action.DeferPhase) {
		if phase.State != cr.StateFailed || phase.Message == "" {
			continue
		}
		if line := decisiveLine(phase.LastLines); line != "" {
			return Shorten(cut(phase.Message, maxCause-2*maxLine) + ": " + cut(line, maxLine))
		}
		return Shorten(phase.Message)
	}
	return Shorten(action.Message)
}

var complaint = regexp.MustCompile(
	`(?i)\b(errors?|fatal|panic|denied|refused|failed|cannot|can't|unable|no such|not found|no space)\b`)

// emptyPipe is kando's complaint when the command before it in a pipe has failed.
const emptyPipe = "the input is empty"

// decisiveLine is the last line that complains, since hints and cleanup often follow it. Else it is the last.
func decisiveLine(lines []string) string {
	if n := len(lines); n > 1 && strings.Contains(lines[n-1], emptyPipe) {
		lines = lines[:n-1]
	}
	for _, line := range slices.Backward(lines) {
		if complaint.MatchString(line) {
			return strings.TrimSpace(line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.TrimSpace(lines[len(lines)-1])
}

// causeOf names each failed action's target and cause, one on a line.
func causeOf(set *cr.ActionSet) string {
	var causes []string
	for i := range set.Status.Actions {
		action := &set.Status.Actions[i]
		// An action that was skipped only passes on the failure of another.
		if cause := CauseOfAction(action); cause != "" && action.Reason != cr.ReasonDependencyFailed {
			causes = append(causes, backup.TargetName(action.Object)+": "+cause)
		}
	}
	if rest := len(causes) - mostInACause; rest > 0 {
		causes = append(causes[:mostInACause], fmt.Sprintf("and %d more", rest))
	}
	return cmp.Or(strings.Join(causes, "\n"), Shorten(set.Status.Error.Message))
}
