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
	healthy      = gauge("healthy", "1 while the condition Healthy is true.")
	backupFailed = gauge("backup_failed", "1 from a failed backup until one completes.")
	lateAfter    = gauge("late_after_seconds", "The Schedule's lateAfter, if it sets one.")
)

// Metrics tells Prometheus how old each Schedule's backups and proofs are at the moment of a scrape.
type Metrics struct {
	team string

	mu        sync.Mutex
	schedules map[string]facts
}

type facts struct {
	backup, proof, due                 time.Time
	drillFailed, pruneFailing, ready   bool
	copyFailing, backupFailed, healthy bool
	lateAfter                          time.Duration
}

// NewMetrics returns those of one namespace. The team is empty for the operator's own.
func NewMetrics(team string) *Metrics { return &Metrics{team: team, schedules: map[string]facts{}} }

func (m *Metrics) observe(round *plan.Round) {
	status := round.Status
	f := facts{ready: meta.IsStatusConditionTrue(status.Conditions, davit.ConditionReady)}
	f.pruneFailing = len(round.Problems) == 0 && meta.IsStatusConditionFalse(status.Conditions, davit.ConditionPruning)
	f.healthy = meta.IsStatusConditionTrue(status.Conditions, davit.ConditionHealthy)
	f.backupFailed = plan.Suffers(round.Schedule, davit.HealthBackupFailed)
	f.drillFailed = plan.Suffers(round.Schedule, davit.HealthDrillFailed)
	f.copyFailing = plan.Suffers(round.Schedule, davit.HealthCopyFailed)
	// With several targets, the one whose backup is the oldest counts.
	if newest, _ := round.Newest(round.Backups); len(newest) > 0 {
		f.backup = slices.MaxFunc(newest, backup.NewestFirst).Spec.StartTime.Time
	}
	if status.AwaitedSlot != nil && !round.Spec.Suspend {
		f.due = status.AwaitedSlot.Time
	}
	if status.LastProvenRestore != nil {
		f.proof = status.LastProvenRestore.Time.Time
	}
	if round.Spec.LateAfter != "" {
		f.lateAfter = round.LateAfter
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known := m.schedules[round.Name]
	if known || m.team == "" || len(m.schedules) < metrics.MaxTeamSeries {
		m.schedules[round.Name] = f
	}
}

func (m *Metrics) forget(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.schedules, name)
}

// Describe is a prometheus.Collector's, for the Metrics of all namespaces.
func Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		backupAge, proofAge, overdue, drillFailed, pruneFailing, copyFailing, ready, healthy, backupFailed, lateAfter,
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
		if f.lateAfter > 0 {
			send(lateAfter, f.lateAfter.Seconds())
		}
		send(healthy, oneIf(f.healthy))
		send(backupFailed, oneIf(f.backupFailed))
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
