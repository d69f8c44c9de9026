package inventory

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/davit/davit/internal/operator/metrics"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

var (
	backupsMetric = prometheus.NewDesc("davit_backups",
		"The Backups in each state.", []string{"state", metrics.TeamLabel}, nil)
	uncataloguedMetric = prometheus.NewDesc("davit_backups_uncatalogued",
		"The Backups whose record in the store could not be brought up to date.", []string{metrics.TeamLabel}, nil)
)

// Describe is a prometheus.Collector's, for all inventories.
func Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- backupsMetric
	descriptions <- uncataloguedMetric
}

// Collect is a prometheus.Collector's. It counts at each scrape, so it is right after a restart.
func (inv *Inventory) Collect(team string, samples chan<- prometheus.Metric) {
	if inv.Err() != nil {
		return
	}
	counts := map[davit.BackupState]float64{}
	var uncatalogued float64
	for _, b := range inv.All() {
		counts[b.Status.State]++
		if b.Status.Record.Error != "" {
			uncatalogued++
		}
	}
	for _, state := range []davit.BackupState{
		davit.BackupAvailable, davit.BackupLost, davit.BackupDeleting, davit.BackupDeleted, davit.BackupFailed,
	} {
		count := counts[state]
		samples <- prometheus.MustNewConstMetric(backupsMetric, prometheus.GaugeValue, count, string(state), team)
	}
	samples <- prometheus.MustNewConstMetric(uncataloguedMetric, prometheus.GaugeValue, uncatalogued, team)
}
