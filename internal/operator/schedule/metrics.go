package schedule

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/operator/metrics"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func gauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("davit_schedule_"+name, help, []string{"schedule", metrics.TeamLabel}, nil)
}

var (
	backupAge    = gauge("backup_age_seconds", "Time since the newest backup began.")
	proofAge     = gauge("proof_age_seconds", "Time since a drill last passed.")
	overdue      = gauge("overdue_seconds", "Time since the first slot that no backup has followed; 0 while suspended.")
	drillFailed  = gauge("drill_failed", "1 if the latest drill failed.")
	pruneFailing = gauge("pruning_failing", "1 while an expired backup's delete fails or is refused.")
	copyFailing  = gauge("copy_failing", "1 while the second copy of a backup has failed.")
	ready        = gauge("ready", "1 while the condition Ready is true.")
)

// Metrics tells Prometheus how old each Schedule's backups and proofs are at the moment of a scrape.
type Metrics struct {
	team string

	mu        sync.Mutex
	schedules map[string]facts
}

type facts struct {
	backup, proof, due               time.Time
	drillFailed, pruneFailing, ready bool
	copyFailing                      bool
}

// NewMetrics returns those of one namespace. The team is empty for the operator's own.
func NewMetrics(team string) *Metrics { return &Metrics{team: team, schedules: map[string]facts{}} }

func (m *Metrics) observe(round *plan.Round) {
	status := round.Status
	f := facts{ready: meta.IsStatusConditionTrue(status.Conditions, davit.ConditionReady)}
	f.pruneFailing = len(round.Problems) == 0 && meta.IsStatusConditionFalse(status.Conditions, davit.ConditionPruning)
	f.copyFailing = meta.IsStatusConditionFalse(status.Conditions, davit.ConditionCopied)
	// With several targets, the one whose backup is the oldest counts.
	newest, ofEach := round.Newest(round.Backups)
	if len(newest) > 0 {
		f.backup = slices.MaxFunc(newest, backup.NewestFirst).Spec.StartTime.Time
	}
	since := round.CreationTimestamp.Time
	if ofEach && len(newest) > 0 {
		since = f.backup
	} else if status.LastSuccess != nil {
		since = status.LastSuccess.Time.Time
	}
	if round.BackupTimes != nil && !round.Spec.Suspend {
		f.due = round.BackupTimes.Next(since)
	}
	if status.LastProvenRestore != nil {
		f.proof = status.LastProvenRestore.Time.Time
	}
	// A drill of several backups can prove one in the second in which it fails another.
	failed := status.LastFailedDrill
	f.drillFailed = round.Spec.Drill != nil && failed != nil && (failed.Time.After(f.proof) || hasFailedProof(newest))
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known := m.schedules[round.Name]
	if known || m.team == "" || len(m.schedules) < metrics.MaxTeamSeries {
		m.schedules[round.Name] = f
	}
}

func hasFailedProof(backups []*davit.Backup) bool {
	return slices.ContainsFunc(backups, func(b *davit.Backup) bool {
		return b.Status.Proof != nil && !b.Status.Proof.Passed()
	})
}

func (m *Metrics) forget(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.schedules, name)
}

// Describe is a prometheus.Collector's, for the Metrics of all namespaces.
func Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		backupAge, proofAge, overdue, drillFailed, pruneFailing, copyFailing, ready,
	} {
		descriptions <- description
	}
}

// Collect is a prometheus.Collector's.
func (m *Metrics) Collect(samples chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, f := range m.schedules {
		send := func(description *prometheus.Desc, value float64) {
			samples <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, name, m.team)
		}
		if !f.backup.IsZero() {
			send(backupAge, secondsSince(f.backup))
		}
		if !f.proof.IsZero() {
			send(proofAge, secondsSince(f.proof))
		}
		send(overdue, secondsSince(f.due))
		send(drillFailed, oneIf(f.drillFailed))
		send(pruneFailing, oneIf(f.pruneFailing))
		send(copyFailing, oneIf(f.copyFailing))
		send(ready, oneIf(f.ready))
	}
}

// secondsSince is 0 for a time that is unset or still to come.
func secondsSince(moment time.Time) float64 {
	if moment.IsZero() {
		return 0
	}
	return max(0, time.Since(moment).Seconds())
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
