package analysis

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

const (
	eventsAsEvidence = 3
	logEndBytes      = 32 << 10
)

// Logs reads the end of a file of the bundle.
type Logs interface {
	End(ctx context.Context, name string, limit int64) (string, error)
}

// Conclude turns a manifest's findings into verdicts, in the light of the whole bundle. It drops
// what is over, makes one verdict of each cause, adds evidence from logs and events, and puts the
// most severe first. The history's moments must be in order of time.
func Conclude(ctx context.Context, manifest *bundle.Manifest, history bundle.History, logs Logs) error {
	stored := map[string]bool{}
	for _, file := range manifest.Files {
		stored[file.Path] = true
	}
	events := map[bundle.Subject][]bundle.Moment{}
	for _, moment := range history.Moments {
		events[moment.Subject] = append(events[moment.Subject], moment)
	}
	findings := slices.DeleteFunc(manifest.Findings, func(f bundle.Finding) bool {
		return awaitsConsumer(f, events[f.Subject]) || succeededSince(f, history.Successes)
	})
	absent := func(path string) bool { return !stored[path] }
	for i := range findings {
		findings[i].Files = slices.DeleteFunc(findings[i].Files, absent)
		findings[i].Ties.Logs = slices.DeleteFunc(findings[i].Ties.Logs, absent)
	}
	slices.SortStableFunc(findings, func(a, b bundle.Finding) int {
		return cmp.Or(b.Ties.At.Compare(a.Ties.At), byRank(a, b))
	})
	manifest.Findings = []bundle.Finding{}
	for _, verdict := range group(findings) {
		if err := quoteLog(ctx, &verdict, logs); err != nil {
			return err
		}
		addWarnings(&verdict, events[verdict.Subject])
		verdict.Ties = bundle.Ties{}
		manifest.Findings = append(manifest.Findings, verdict)
	}
	slices.SortStableFunc(manifest.Findings, byRank)
	return nil
}

func byRank(a, b bundle.Finding) int {
	return cmp.Or(
		cmp.Compare(a.Severity, b.Severity),
		cmp.Compare(a.Subject.String(), b.Subject.String()),
		cmp.Compare(a.Summary, b.Summary),
	)
}

// awaitsConsumer recognises a claim whose class binds it only once a pod that uses it has a node.
func awaitsConsumer(finding bundle.Finding, events []bundle.Moment) bool {
	waits := []string{"WaitForFirstConsumer", "WaitForPodScheduled"}
	return finding.Fault == UnboundClaim && len(events) > 0 && slices.Contains(waits, events[len(events)-1].Reason)
}

func succeededSince(finding bundle.Finding, successes bundle.Successes) bool {
	return slices.ContainsFunc(finding.Ties.Work, func(work string) bool {
		return successes[work].After(finding.Ties.At)
	})
}

func quoteLog(ctx context.Context, verdict *bundle.Finding, logs Logs) error {
	for _, name := range verdict.Ties.Logs {
		end, err := logs.End(ctx, name, logEndBytes)
		if err != nil {
			return err
		}
		// The kubelet answers with this in place of a log that it has removed.
		if line := decisiveLine(end); line != "" && !strings.HasPrefix(line, "unable to retrieve container logs") {
			verdict.Summary = titled(strings.TrimSuffix(verdict.Summary, "."), line)
			return nil
		}
	}
	return nil
}

// toldByEvents are the faults to which events add something. The others quote theirs already.
var toldByEvents = []string{CrashLoop, OOMKill, PullError, UnboundClaim, UnreadyNode, BlockedBudget}

func addWarnings(verdict *bundle.Finding, events []bundle.Moment) {
	if !slices.Contains(toldByEvents, verdict.Fault) {
		return
	}
	limit := len(verdict.Evidence) + eventsAsEvidence
	for _, event := range slices.Backward(events) {
		said := verdict.Summary + strings.Join(verdict.Evidence, "\n")
		// These only repeat the container's state.
		echoes := event.Reason == "BackOff" || strings.HasPrefix(event.Message, "Error: ")
		if event.Warning && !echoes && !strings.Contains(said, event.Message) && len(verdict.Evidence) < limit {
			verdict.Evidence = append(verdict.Evidence, event.Reason+": "+event.Message)
		}
	}
}
