package analysis

import (
	"cmp"
	"slices"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// cause is what the findings of one verdict have in common.
type cause struct {
	fault, namespace, text string
}

func causeOf(finding bundle.Finding) cause {
	// The findings of network checks, and of earlier releases, have no ties.
	text := cmp.Or(finding.Ties.Cause, finding.Subject.String()+" "+finding.Summary)
	return cause{finding.Fault, finding.Subject.Namespace, text}
}

// group makes one verdict of each cause and its effects. The first finding of a cause speaks for it.
func group(findings []bundle.Finding) []bundle.Finding {
	roots := rootsOf(findings)
	members := map[cause][]bundle.Finding{}
	var causes []cause
	for i, finding := range findings {
		key := causeOf(finding)
		if roots[i] != i {
			continue
		}
		if members[key] == nil {
			causes = append(causes, key)
		}
		members[key] = append(members[key], finding)
	}
	for i, finding := range findings {
		if key := causeOf(findings[roots[i]]); roots[i] != i {
			members[key] = append(members[key], finding)
		}
	}
	var verdicts []bundle.Finding
	for _, key := range causes {
		if slices.ContainsFunc(members[key], func(f bundle.Finding) bool { return !f.Ties.Tentative }) {
			verdicts = append(verdicts, merge(members[key]))
		}
	}
	return verdicts
}

// rootsOf returns for each finding the index of the one that explains it in the end, which may be its own.
func rootsOf(findings []bundle.Finding) []int {
	// known has the first finding that a link stands for, and explainers the first that claims to explain it.
	known, explainers := map[bundle.Link]int{}, map[bundle.Link]int{}
	for i, finding := range slices.Backward(findings) {
		known[bundle.Link{Subject: finding.Subject}] = i
		known[bundle.Link{Subject: finding.Subject, Fault: finding.Fault}] = i
		for _, effect := range finding.Ties.Explains {
			explainers[effect] = i
		}
	}
	parentOf := func(i int) int {
		for _, link := range findings[i].Ties.Follows {
			if parent, found := known[link]; found {
				return parent
			}
			if parent, found := explainers[link]; found {
				return parent
			}
		}
		if parent, found := explainers[bundle.Link{Subject: findings[i].Subject, Fault: findings[i].Fault}]; found {
			return parent
		}
		return i
	}
	roots := make([]int, len(findings))
	for i := range findings {
		roots[i] = i
		path := []int{i}
		for next := parentOf(i); next != roots[i]; next = parentOf(next) {
			// Objects can own each other. Findings in such a circle stand alone.
			if slices.Contains(path, next) {
				roots[i] = i
				break
			}
			roots[i] = next
			path = append(path, next)
		}
	}
	return roots
}

func merge(members []bundle.Finding) bundle.Finding {
	verdict := members[0]
	listed := map[bundle.Subject]bool{verdict.Subject: true}
	said := map[cause]bool{causeOf(verdict): true}
	for _, member := range members[1:] {
		verdict.Severity = min(verdict.Severity, member.Severity)
		if listed[member.Subject] {
			continue
		}
		related := bundle.Related{Fault: member.Fault, Subject: member.Subject}
		if !said[causeOf(member)] {
			related.Summary = member.Summary
		}
		if len(member.Files) > 0 {
			related.File = member.Files[0]
		}
		verdict.Related = append(verdict.Related, related)
		listed[member.Subject] = true
		said[causeOf(member)] = true
	}
	return verdict
}
