// Package bundle stores what collectors gather under a run ID, and seals it.
//
// A bundle is a folder of a store. claim.json comes first and names the owner. Each
// collector leaves its files and then a record in parts/, so that another process
// can go on with the run. manifest.json comes last, and nothing changes after it.
package bundle

import (
	"fmt"
	"path"
	"regexp"
	"time"
)

// FormatVersion is the version of the claim, the parts and the manifest.
const FormatVersion = 1

// The bundle's own files.
const (
	ClaimFile    = "claim.json"
	ManifestFile = "manifest.json"
	ReportFile   = "report.html"
	partsFolder  = "parts"
)

var runIDSyntax = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,126}[A-Za-z0-9])?$`)

// ValidateRunID accepts only what is one path element in every store and file system.
func ValidateRunID(id string) error {
	if runIDSyntax.MatchString(id) {
		return nil
	}
	return fmt.Errorf("%w: %.140q; use 1 to 128 letters, digits, dots, dashes and underscores, with a letter or digit at each end, such as 2026-03-01T09-30-00Z",
		ErrInvalidID, id)
}

// Claim says whose run a folder is.
type Claim struct {
	Version int       `json:"version"`
	Owner   string    `json:"owner"`
	Claimed time.Time `json:"claimed"`
	// Nonce tells apart two claims of one owner.
	Nonce string `json:"nonce"`
}

// Manifest lists a whole bundle.
type Manifest struct {
	Version int       `json:"version"`
	RunID   string    `json:"runID"`
	Owner   string    `json:"owner"`
	Davit   string    `json:"davit"`
	Started time.Time `json:"started"`
	Sealed  time.Time `json:"sealed"`
	// Findings are the verdicts, the most severe first.
	Findings   []Finding `json:"findings"`
	Collectors []Result  `json:"collectors"`
	// Files is every file but the manifest.
	Files []File `json:"files"`
}

// File is one stored object. Its path is relative to the manifest.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Collector is empty for the bundle's own files.
	Collector string `json:"collector,omitempty"`
	// DroppedBytes is how much of the oldest text was over the cap.
	DroppedBytes int64 `json:"droppedBytes,omitempty"`
}

// IsBookkeeping reports whether the file is a claim, a collector's record or the report.
func (f File) IsBookkeeping() bool {
	return f.Collector == "" && (path.Base(path.Dir(f.Path)) == partsFolder || path.Base(f.Path) == ClaimFile || f.Path == ReportFile)
}

// State is how a collector ended.
type State string

// The states.
const (
	OK State = "ok"
	// Absent means that there is no such thing here, such as a metrics API.
	Absent State = "absent"
	// Partial means that some files are missing or cut short.
	Partial  State = "partial"
	Denied   State = "denied"
	TimedOut State = "timedOut"
	Failed   State = "failed"
)

// Whole reports whether the collector got all that there was.
func (s State) Whole() bool { return s == OK || s == Absent }

// Result is how one collector did.
type Result struct {
	Name    string    `json:"name"`
	State   State     `json:"state"`
	Error   string    `json:"error,omitempty"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	Gaps    []Gap     `json:"gaps,omitempty"`
	// Remarks say what was left out on purpose, which leaves the collector whole.
	Remarks []string `json:"remarks,omitempty"`
}

// Gap is a file that was left out or cut short.
type Gap struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Moment is one entry of the timeline.
type Moment struct {
	At      time.Time `json:"at"`
	Subject Subject   `json:"subject"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Warning bool      `json:"warning,omitempty"`
	// Count is how often it happened, up to At.
	Count int32 `json:"count,omitempty"`
}

// Part is all that one collector left.
type Part struct {
	Version int `json:"version"`
	// Step tells a restart, which skips the collector, from a later call, which repeats it.
	Step string `json:"step"`
	Result
	Files    []File    `json:"files,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	Moments  []Moment  `json:"moments,omitempty"`
	// Successes has the last time at which each piece of work succeeded. See Ties.Work.
	Successes Successes `json:"successes,omitempty"`
}
