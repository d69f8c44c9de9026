package operator

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/operator/lane"
	"github.com/davit/davit/internal/operator/metrics"
	"github.com/davit/davit/internal/operator/notifier"
)

func (s *space) newNotifierLane() *lane.Lane {
	l := s.leader
	reconciler := notifier.New(notifier.Dependencies{
		Client: s.mirror.Client(),
		Live:   l.api,
		Sender: l.sender,
		Home:   l.Namespace,
		Events: s.events,
		Log:    s.log.Entry,
		Now:    time.Now,
	}, s.Namespace)
	return s.newLane("notify", reconciler, 1, time.Minute, s.schedules)
}

// wakeNotifiers has all that is still to be told tried with the settings in force.
func (l *leader) wakeNotifiers() {
	if l.settings.Snapshot().NotifyURL != "" {
		select {
		case l.hasURL <- struct{}{}:
		default:
		}
	}
	for _, s := range l.spaces() {
		for _, schedule := range s.listSchedules() {
			if len(schedule.Status.Faults) > 0 {
				s.lanes.notifier.Add(schedule.Name)
			}
		}
	}
}

// answerNotifyTests opens no watch until there is a URL to try.
func (l *leader) answerNotifyTests(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-l.hasURL:
	}
	tester := &notifier.Tester{
		Namespace:  l.Namespace,
		ConfigMaps: l.cluster.Client.CoreV1().ConfigMaps(l.Namespace),
		Sender:     l.sender,
		Log:        l.log.Entry,
	}
	tester.Run(ctx)
}

var pendingNotifications = prometheus.NewDesc("davit_notifications_pending",
	"The messages that notifyURL has yet to take.", []string{metrics.TeamLabel}, nil)

// collectPending counts from the Schedules, so it is right after a restart.
func (s *space) collectPending(samples chan<- prometheus.Metric) {
	if !s.schedules.IsLoaded() {
		return
	}
	hasURL := s.leader.settings.Snapshot().NotifyURL != ""
	var pending float64
	for _, schedule := range s.listSchedules() {
		for _, fault := range schedule.Status.Faults {
			if hasURL && plan.IsNews(fault) {
				pending++
			}
		}
	}
	samples <- prometheus.MustNewConstMetric(pendingNotifications, prometheus.GaugeValue, pending, s.team)
}
