package operator

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/davit/davit/internal/base/version"
)

// health serves the probes and the metrics on one port, as Kanister does.
type health struct {
	server *http.Server
	ready  atomic.Bool
}

func (o *operator) serveHealth(ctx context.Context) (*health, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.HealthAddress)
	if err != nil {
		return nil, fmt.Errorf("serve the health probes: %w; set HEALTH_CHECK_PORT to a free port", err)
	}
	mux := http.NewServeMux()
	h := &health{server: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}}
	mux.HandleFunc(o.ReadinessPath, func(w http.ResponseWriter, _ *http.Request) {
		if !h.ready.Load() {
			http.Error(w, `{"status":"waiting for the CRDs"}`, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprint(w, `{"status":"ready"}`)
	})
	if o.LivenessPath != o.ReadinessPath {
		mux.HandleFunc(o.LivenessPath, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"alive":true,"version":%q}`, version.Version)
		})
	}
	mux.Handle("/metrics", promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{}))
	if o.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	}
	go func() { _ = h.server.Serve(listener) }()
	return h, nil
}

func (h *health) close() { _ = h.server.Close() }

// gather leaves the label team off the operator's own series. Prometheus takes an empty label for none, but a
// script that reads the text does not.
func gather() ([]*dto.MetricFamily, error) {
	families, err := ctrlmetrics.Registry.Gather()
	for _, family := range families {
		for _, series := range family.GetMetric() {
			// The registry shares the labels with the series itself.
			series.Label = slices.DeleteFunc(slices.Clone(series.GetLabel()), func(label *dto.LabelPair) bool {
				return label.GetName() == "team" && label.GetValue() == ""
			})
		}
	}
	return families, err
}
