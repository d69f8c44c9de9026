package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Protection says how well something is protected.
type Protection string

// The states, in the order of an overview.
const (
	Unprotected Protection = "unprotected"
	Lost        Protection = "lost"
	Failing     Protection = "failing"
	Late        Protection = "late"
	// Gone has backups, but neither a target nor a Schedule.
	Gone      Protection = "gone"
	Protected Protection = "protected"
	Exempt    Protection = "exempt"
)

var protections = []Protection{Unprotected, Lost, Failing, Late, Gone, Protected, Exempt}

func (p Protection) rank() int { return slices.Index(protections, p) }

// NeedsAttention is true of the states for which davit status fails.
func (p Protection) NeedsAttention() bool { return p.rank() <= Late.rank() }

// Overview says what is protected. Its JSON is the output of davit status.
type Overview struct {
	Time  time.Time `json:"time"`
	Items []Item    `json:"items"`
	// Notes say what could not be read.
	Notes []string `json:"notes,omitempty"`
}

// Item is something with data: a workload, a claim, a namespace's objects, or another target of a Schedule.
type Item struct {
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	Claims    []string   `json:"claims,omitempty"`
	State     Protection `json:"state"`
	Why       string     `json:"why,omitempty"`
	Schedule  *Named     `json:"schedule,omitempty"`
	Blueprint string     `json:"blueprint,omitempty"`

	LastBackup  *LastBackup  `json:"lastBackup,omitempty"`
	LastProof   *LastProof   `json:"lastProof,omitempty"`
	LastFailure *LastFailure `json:"lastFailure,omitempty"`
	// Next is the command that mends or explains its state, and Restore the one that brings it back.
	Next    string `json:"next,omitempty"`
	Restore string `json:"restore,omitempty"`
}

// Named is one of Davit's objects.
type Named struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// LastBackup is the newest backup that can be restored.
type LastBackup struct {
	Named
	Time      time.Time `json:"time"`
	Bytes     int64     `json:"bytes,omitempty"`
	Encrypted bool      `json:"encrypted"`
	Copied    bool      `json:"copied"`
}

// LastProof is the latest drill.
type LastProof struct {
	Backup  string    `json:"backup"`
	Time    time.Time `json:"time"`
	Passed  bool      `json:"passed"`
	Seconds int64     `json:"seconds"`
}

// LastFailure is the latest backup that failed. Its set is in the Schedule's namespace.
type LastFailure struct {
	Set   string    `json:"set"`
	Time  time.Time `json:"time"`
	Cause string    `json:"cause,omitempty"`
}

// Count is how many items have a state.
type Count struct {
	State Protection
	Count int
}

// Counts leaves out the states that no item has.
func (o Overview) Counts() []Count {
	all := make([]Count, len(protections))
	for _, item := range o.Items {
		all[item.State.rank()] = Count{item.State, all[item.State.rank()].Count + 1}
	}
	return slices.DeleteFunc(all, func(c Count) bool { return c.Count == 0 })
}

// Troubled counts the items that need attention.
func (o Overview) Troubled() (count int) {
	for _, item := range o.Items {
		if item.State.NeedsAttention() {
			count++
		}
	}
	return count
}

// Search returns the items that have each word, in any case.
func (o Overview) Search(query string) Overview {
	words := strings.Fields(strings.ToLower(query))
	o.Items = slices.DeleteFunc(slices.Clone(o.Items), func(item Item) bool {
		text := strings.ToLower(fmt.Sprintln(item.Namespace+"/"+item.Name, item.Claims, item.Blueprint, item.Why,
			cmp.Or(item.Schedule, &Named{}).Name))
		// "protected" must not find the unprotected.
		lacks := func(word string) bool { return word != string(item.State) && !strings.Contains(text, word) }
		return slices.ContainsFunc(words, lacks)
	})
	return o
}

// Ago says when the backup was taken. It may be nil.
func (b *LastBackup) Ago(now time.Time) string {
	if b == nil {
		return "none"
	}
	return Age(b.Time, now) + " ago"
}

// Took is how long the drill's restore took.
func (p *LastProof) Took() time.Duration { return time.Duration(p.Seconds) * time.Second }

// Text says what the drill has shown. It may be nil.
func (p *LastProof) Text(now time.Time) string {
	if p == nil {
		return proofOf(nil, now)
	}
	proof := &davit.Proof{Result: davit.ProofFailed, Time: metav1.NewTime(p.Time), Seconds: p.Seconds}
	if p.Passed {
		proof.Result = davit.ProofPassed
	}
	return proofOf(proof, now)
}
