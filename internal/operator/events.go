package operator

import (
	"fmt"
	"math"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// eventSource is Kanister's, since people filter by it.
const eventSource = "Kanister Controller"

// newRecorder returns a recorder of events, and the function that stops it.
//
// By default a recorder allows an object 25 events, and merges similar ones
// after ten. That would lose the end of a run with a dozen phases.
func newRecorder(core corev1client.EventsGetter, scheme *runtime.Scheme) (record.EventRecorder, func()) {
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		BurstSize:    math.MaxInt32,
		MaxEvents:    math.MaxInt32,
		LRUCacheSize: 512,
	}))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events(metav1.NamespaceAll)})
	return broadcaster.NewRecorder(scheme, corev1.EventSource{Component: eventSource}), broadcaster.Shutdown
}

// A team's events come at most this fast, since all namespaces share one line to the API server.
const (
	teamEventsPerSecond = 5
	teamEventBurst      = 300
)

// limitedRecorder drops the events that come too fast.
type limitedRecorder struct {
	record.EventRecorder
	limiter *rate.Limiter
}

func limitEvents(events record.EventRecorder) record.EventRecorder {
	return limitedRecorder{events, rate.NewLimiter(teamEventsPerSecond, teamEventBurst)}
}

func (r limitedRecorder) Event(object runtime.Object, kind, reason, message string) {
	if r.limiter.Allow() {
		r.EventRecorder.Event(object, kind, reason, message)
	}
}

func (r limitedRecorder) Eventf(object runtime.Object, kind, reason, format string, args ...any) {
	r.Event(object, kind, reason, fmt.Sprintf(format, args...))
}
