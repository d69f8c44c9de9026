package actionset

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/operator/metrics"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Observer turns what runs do into Kubernetes events and metrics. The events' reasons are Kanister's.
type Observer struct {
	// Blueprints should read from the cache, since Observe must not block.
	Blueprints client.Reader
	Events     record.EventRecorder
	Metrics    *metrics.Metrics
	Queue      *engine.Queue
}

// busyActions is how many actions a namespace may run at once before its phases' starts and ends get no event.
// Status and the log have them too, and in a burst their events cost the API server as much as all else.
const busyActions = 16

// Observe implements engine.Observer.
func (o *Observer) Observe(event engine.Event) {
	o.Metrics.Observe(event)
	phase := "Phase"
	if event.Deferred {
		phase = "deferPhase"
	}
	normal := func(reason string) { o.Events.Event(event.Set, corev1.EventTypeNormal, reason, event.Message) }
	warning := func(reason string) { o.Events.Event(event.Set, corev1.EventTypeWarning, reason, event.Message) }
	routine := func(reason string) {
		if running, _ := o.Queue.LoadIn(event.Set.Namespace); running <= busyActions {
			normal(reason)
		}
	}
	switch event.Kind {
	case engine.ActionStarted:
		normal("Started Action")
	case engine.ActionWaiting:
		// A burst of sets would get one for each that queues.
		if event.Reason == v1alpha1.ReasonLocked {
			normal(string(event.Reason))
		}
	case engine.PhaseStarted:
		routine("Started " + phase)
	case engine.PhaseCompleted:
		routine("Ended " + phase)
	case engine.PhaseSkipped:
		normal("Skipped " + phase)
	case engine.PhaseRetrying:
		warning("Retrying " + phase)
	case engine.PhaseWarned:
		warning(string(event.Reason))
	case engine.SetRefused:
		warning("Error")
	case engine.PhaseFailed, engine.ActionFailed:
		warning(o.reportFailure(event))
	case engine.SetFinished:
		if event.Status.State == v1alpha1.StateComplete {
			normal("Update Complete")
		}
	}
}

// reportFailure puts a failure on its Blueprint too, and returns the event's reason.
func (o *Observer) reportFailure(event engine.Event) string {
	switch {
	case event.Blueprint == "":
		return "Blueprint not specified"
	case event.Kind == engine.ActionFailed && strings.Contains(event.Message, "].blueprint: "):
		return "Error"
	}
	reason := "ActionSetFailed Action: " + event.Action
	// Only a cache that is still filling can make this wait.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var blueprint v1alpha1.Blueprint
	key := client.ObjectKey{Namespace: event.Set.Namespace, Name: event.Blueprint}
	if err := o.Blueprints.Get(ctx, key, &blueprint); err == nil {
		o.Events.Event(&blueprint, corev1.EventTypeWarning, reason, event.Message)
	}
	return reason
}
