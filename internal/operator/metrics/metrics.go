// Package metrics declares what the operator tells Prometheus.
package metrics

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// MaxTargets bounds the series of the last success. Past it, the stalest gives way.
const MaxTargets = 2000

// MaxTeamSeries is MaxTargets for each team. It also bounds the Schedules of a team that have series.
const MaxTeamSeries = 200

// TeamLabel holds the namespace of a team. It is empty for the operator's own. Prometheus
// itself sets the label namespace, to that of the operator's pod.
const TeamLabel = "team"

// Metrics are one operator's. They are safe for concurrent use.
type Metrics struct {
	runs, resolutions, configLoads *prometheus.CounterVec
	notifications                  *prometheus.CounterVec
	phaseSeconds                   *prometheus.HistogramVec
	lastSuccess                    *prometheus.GaugeVec

	mu sync.Mutex
	// successes has the targets of each team.
	successes map[string]map[target]time.Time
}

// target holds the label values of a last success.
type target [6]string

// New registers the metrics.
func New(registry prometheus.Registerer, queue *engine.Queue) *Metrics {
	factory := promauto.With(registry)
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "davit_phases_running", Help: "Phases that run now."},
		func() float64 {
			running, _ := queue.Load()
			return float64(running)
		})
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "davit_phases_queued", Help: "Phases that wait for their turn."},
		func() float64 {
			_, queued := queue.Load()
			return float64(queued)
		})
	return &Metrics{
		runs: counter("davit_runs_total", "ActionSets that have finished.", "result", "complete", "failed"),
		resolutions: counter("kanister_action_set_resolutions_total", "Actions that have finished.",
			"resolution", "success", "failure"),
		configLoads: counter("davit_config_loads_total", "Loads of davit-config.", "result", "loaded", "rejected"),
		notifications: counter("davit_notifications_total", "Tries to post to notifyURL.",
			"result", "delivered", "failed"),
		phaseSeconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "davit_phase_duration_seconds",
			Help:    "How long phases took, retries included.",
			Buckets: prometheus.ExponentialBuckets(0.05, 4, 11),
		}, []string{"func", "result"}),
		lastSuccess: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "davit_last_success_timestamp_seconds",
			Help: "When a set with this action last became complete.",
		}, []string{"blueprint", "action", "target_kind", "target_namespace", "target_name", TeamLabel}),
		successes: map[string]map[target]time.Time{},
	}
}

// Observe implements engine.Observer.
func (m *Metrics) Observe(event engine.Event) {
	switch {
	case event.Kind == engine.PhaseCompleted:
		m.phaseSeconds.WithLabelValues(event.Func, "complete").Observe(event.Took.Seconds())
	case event.Kind == engine.PhaseFailed && event.Took > 0:
		m.phaseSeconds.WithLabelValues(event.Func, "failed").Observe(event.Took.Seconds())
	case event.Kind == engine.SetFinished:
		m.runs.WithLabelValues(string(event.Status.State)).Inc()
		if len(event.Status.Actions) == 0 && event.Status.State == v1alpha1.StateFailed {
			m.resolutions.WithLabelValues("failure").Inc()
		}
		for _, action := range event.Status.Actions {
			resolution := "failure"
			if action.Reason == v1alpha1.ReasonSucceeded {
				resolution = "success"
			}
			m.resolutions.WithLabelValues(resolution).Inc()
		}
	}
}

// Succeeded notes a stored set that is complete, so the metric outlasts a restart.
func (m *Metrics) Succeeded(team string, actions []v1alpha1.ActionStatus, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.successes[team] == nil {
		m.successes[team] = map[target]time.Time{}
	}
	successes, limit := m.successes[team], MaxTeamSeries
	if team == "" {
		limit = MaxTargets
	}
	for _, action := range actions {
		key := targetOf(team, action)
		if at.After(successes[key]) {
			successes[key] = at
			m.lastSuccess.WithLabelValues(key[:]...).Set(float64(at.Unix()))
		}
		if len(successes) > limit {
			m.dropStalest(successes, key)
		}
	}
}

func targetOf(team string, action v1alpha1.ActionStatus) target {
	object := action.Object
	kind := strings.ToLower(cmp.Or(object.Kind, object.Resource))
	key := target{action.Blueprint, action.Name, kind, object.Namespace, object.Name, team}
	for i, value := range key {
		// No real name is longer, but anyone who may create a set can write its status.
		key[i] = fmt.Sprintf("%.253s", value)
	}
	return key
}

// Forget drops the series of a team that this operator no longer serves.
func (m *Metrics) Forget(team string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range m.successes[team] {
		m.lastSuccess.DeleteLabelValues(key[:]...)
	}
	delete(m.successes, team)
}

func (m *Metrics) dropStalest(successes map[target]time.Time, stalest target) {
	for key, at := range successes {
		if at.Before(successes[stalest]) {
			stalest = key
		}
	}
	delete(successes, stalest)
	m.lastSuccess.DeleteLabelValues(stalest[:]...)
}

// ConfigLoaded counts one load, which err rejected unless it is nil.
func (m *Metrics) ConfigLoaded(err error) {
	result := "loaded"
	if err != nil {
		result = "rejected"
	}
	m.configLoads.WithLabelValues(result).Inc()
}

// Notified counts one try to post a message, which failed with err unless that is nil.
func (m *Metrics) Notified(err error) {
	result := "delivered"
	if err != nil {
		result = "failed"
	}
	m.notifications.WithLabelValues(result).Inc()
}
