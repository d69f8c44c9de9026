package bundle

import "time"

// Subject names what a finding or a moment is about.
type Subject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (s Subject) String() string {
	if s.Namespace == "" {
		return s.Kind + " " + s.Name
	}
	return s.Kind + " " + s.Namespace + "/" + s.Name
}

// Severity is how much a finding matters.
type Severity string

// The severities, which sort in this order.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// Finding is a verdict with its evidence.
type Finding struct {
	// Fault is one word for the kind of finding, such as CrashLoop.
	Fault    string   `json:"fault"`
	Severity Severity `json:"severity"`
	Subject  Subject  `json:"subject"`
	// Summary is the title, and names the cause.
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence,omitempty"`
	NextStep string   `json:"nextStep"`
	Files    []string `json:"files,omitempty"`
	// Related are the other objects that the same cause affects.
	Related []Related `json:"related,omitempty"`
	// Ties are only in a collector's record. The manifest has what came of them.
	Ties Ties `json:"ties,omitzero"`
}

// Related is an object whose own finding has become part of another.
type Related struct {
	Fault   string  `json:"fault"`
	Subject Subject `json:"subject"`
	// Summary is empty if it would repeat what the verdict says already.
	Summary string `json:"summary,omitempty"`
	File    string `json:"file,omitempty"`
}

// Ties relate a finding to those of other collectors, which may run in another process.
type Ties struct {
	// Cause is the same in the findings of one fault and namespace that make one verdict.
	Cause string `json:"cause,omitempty"`
	// Follows are findings that would explain this one, and Explains those that it would explain.
	Follows  []Link `json:"follows,omitempty"`
	Explains []Link `json:"explains,omitempty"`
	// Tentative marks what is normal for a while. It counts only beside a finding that is not.
	Tentative bool `json:"tentative,omitempty"`
	// At is when it happened. The newest finding speaks for a verdict.
	At time.Time `json:"at,omitzero"`
	// Work has digests of what failed. A success of any of them after At ends the finding.
	Work []string `json:"work,omitempty"`
	// Logs may hold the decisive line. The first one that has a line is quoted.
	Logs []string `json:"logs,omitempty"`
}

// Link stands for the findings about a subject, or for those that list it in Explains.
type Link struct {
	Subject Subject `json:"subject"`
	// Fault is empty for any.
	Fault string `json:"fault,omitempty"`
}

// Successes has a time for each digest of work.
type Successes map[string]time.Time

// Add keeps the later time of each piece of work.
func (s Successes) Add(more Successes) {
	for work, at := range more {
		if at.After(s[work]) {
			s[work] = at
		}
	}
}

// History is what the collectors saw of the past.
type History struct {
	Moments   []Moment
	Successes Successes
}
