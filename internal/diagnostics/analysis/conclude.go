package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

const eventsAsEvidence = 3

// Conclude settles a manifest's findings in the light of the whole bundle. It drops
// repeats and links to files that are not there, adds each subject's newest warnings
// as evidence, and puts the most severe first. The moments must be in order of time.
func Conclude(manifest *bundle.Manifest, moments []bundle.Moment) {
	stored := map[string]bool{}
	for _, file := range manifest.Files {
		stored[file.Path] = true
	}
	history := map[bundle.Subject][]bundle.Moment{}
	for _, moment := range moments {
		history[moment.Subject] = append(history[moment.Subject], moment)
	}
	order := func(a, b bundle.Finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Subject.String(), b.Subject.String()), cmp.Compare(a.Summary, b.Summary))
	}
	slices.SortStableFunc(manifest.Findings, order)
	findings := slices.CompactFunc(manifest.Findings, func(a, b bundle.Finding) bool { return order(a, b) == 0 })
	manifest.Findings = slices.DeleteFunc(findings, func(f bundle.Finding) bool { return awaitsConsumer(f, history[f.Subject]) })
	for i := range manifest.Findings {
		finding := &manifest.Findings[i]
		finding.Files = slices.DeleteFunc(finding.Files, func(path string) bool { return !stored[path] })
		added := 0
		for _, moment := range slices.Backward(history[finding.Subject]) {
			said := slices.ContainsFunc(finding.Evidence, func(text string) bool { return strings.Contains(text, moment.Message) })
			if moment.Warning && !said && added < eventsAsEvidence {
				finding.Evidence, added = append(finding.Evidence, moment.Reason+": "+moment.Message), added+1
			}
		}
	}
}

// awaitsConsumer recognises a claim whose class binds it only once a pod uses it.
func awaitsConsumer(finding bundle.Finding, history []bundle.Moment) bool {
	return finding.Fault == UnboundClaim && len(history) > 0 && history[len(history)-1].Reason == "WaitForFirstConsumer"
}
