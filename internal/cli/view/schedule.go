package view

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup/plan"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// ScheduleRow is a Schedule in a list.
type ScheduleRow struct {
	Name    string `json:"name"`
	Cron    string `json:"cron"`
	Next    string `json:"next,omitempty"`
	Backups int    `json:"backups"`
	// Health is the reason of the condition Healthy, and is empty until the operator has judged it.
	Health davit.Health `json:"health,omitempty"`
	// These say how long ago it was, and are empty for never.
	LastSuccess       string `json:"lastSuccess,omitempty"`
	LastFailure       string `json:"lastFailure,omitempty"`
	LastProvenRestore string `json:"lastProvenRestore,omitempty"`
	// Problems are the messages of the conditions that do not hold.
	Problems []string `json:"problems,omitempty"`
}

// ScheduleRowOf sums a Schedule up in one row.
func ScheduleRowOf(of *davit.Schedule, now time.Time) ScheduleRow {
	row := ScheduleRow{
		Name:              of.Name,
		Cron:              of.Spec.Schedule,
		Next:              nextRun(of, now),
		Backups:           int(of.Status.Backups),
		LastSuccess:       ago(of.Status.LastSuccess, now),
		LastFailure:       ago(of.Status.LastFailure, now),
		LastProvenRestore: ago(of.Status.LastProvenRestore, now),
	}
	for _, condition := range of.Status.Conditions {
		isHealth := condition.Type == davit.ConditionHealthy
		if isHealth {
			row.Health = davit.Health(condition.Reason)
		}
		if condition.Status == metav1.ConditionFalse && (!isHealth || needsItsMessage(row.Health)) {
			row.Problems = append(row.Problems, condition.Message)
		}
	}
	return row
}

// needsItsMessage is false for the reasons that the row, or another condition, explains.
func needsItsMessage(health davit.Health) bool {
	return health == davit.HealthBackupFailed || health == davit.HealthBackupLate || health == davit.HealthDrillFailed
}

func nextRun(of *davit.Schedule, now time.Time) string {
	next := of.Status.NextRunTime
	switch {
	case of.Spec.Suspend:
		return "suspended"
	case next == nil:
		return ""
	case now.Sub(next.Time) > time.Minute:
		return Age(next.Time, now) + " late"
	}
	return "in " + Age(now, next.Time)
}

func ago(outcome *davit.Outcome, now time.Time) string {
	if outcome == nil {
		return ""
	}
	return Age(outcome.Time.Time, now) + " ago"
}

// What retention does with a backup.
const (
	Keep    = "keep"
	Delete  = "delete"
	Refused = "refused"
	// Forget removes only its records, since a newer backup has written all of its objects.
	Forget = "forget"
)

// Verdict is what retention does with one backup, and why.
type Verdict struct {
	Name    string    `json:"name"`
	Time    time.Time `json:"time"`
	Verdict string    `json:"verdict"`
	Why     []string  `json:"why"`
}

// Goes reports whether the backup leaves the list.
func (v Verdict) Goes() bool { return v.Verdict == Delete || v.Verdict == Forget }

// VerdictOf puts a decision of retention into words.
func VerdictOf(decision plan.Verdict) Verdict {
	b := decision.Backup
	verdict := Verdict{Name: b.Name, Time: b.Spec.StartTime.UTC(), Verdict: Keep, Why: decision.Keep}
	switch {
	case decision.Removal.Refusal != nil:
		verdict.Verdict = Refused
		verdict.Why = []string{decision.Removal.Refusal.Message}
	case decision.Removal.Heir != "":
		verdict.Verdict = Forget
		verdict.Why = []string{"no rule keeps it", "its objects are those of " + decision.Removal.Heir + " now"}
	case decision.Expires():
		verdict.Verdict = Delete
		verdict.Why = []string{"no rule keeps it"}
	}
	return verdict
}
