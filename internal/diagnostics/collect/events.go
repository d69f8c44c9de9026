package collect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// Events collects a namespace's events, and puts them on the timeline.
func (c *Cluster) Events(namespace string) bundle.Collector {
	scope := Scope{Namespace: namespace}
	return collector(scope.title("events"), func(ctx context.Context, out *bundle.Output) error {
		return out.Stream(scope.file("events", "events")+".txt", func(w io.Writer) error {
			for event, err := range items[*corev1.Event](ctx, metav1.ListOptions{}, c.Client.CoreV1().Events(namespace).List) {
				if err != nil {
					return err
				}
				moment := momentOf(event)
				out.Note(moment)
				if _, err := fmt.Fprintln(w, eventLine(moment)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func momentOf(event *corev1.Event) bundle.Moment {
	series := cmp.Or(event.Series, &corev1.EventSeries{Count: event.Count})
	about := event.InvolvedObject
	moment := bundle.Moment{
		Subject: bundle.Subject{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name},
		Reason:  event.Reason, Message: event.Message, Warning: event.Type == corev1.EventTypeWarning, Count: series.Count,
	}
	// Which of these is set depends on the API that the event's source uses.
	for _, at := range []time.Time{event.CreationTimestamp.Time, event.EventTime.Time, event.LastTimestamp.Time, series.LastObservedTime.Time} {
		if !at.IsZero() {
			moment.At = at.UTC()
		}
	}
	return moment
}

// history holds the events of a namespace's objects.
type history map[types.UID][]bundle.Moment

// Limits of the events that are held for the describe text.
const (
	eventsPerObject   = 10
	objectsPerHistory = 5000
)

// eventsOf returns none if they cannot be read, which the events collector reports.
func (c *Cluster) eventsOf(ctx context.Context, namespace string, uid types.UID) []bundle.Moment {
	// The events of what has no namespace are kept in default.
	namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	all, _ := remembered(&c.histories, namespace, func() (history, error) { return c.readHistory(ctx, namespace), nil })
	return all[uid]
}

func (c *Cluster) readHistory(ctx context.Context, namespace string) history {
	all := history{}
	for event, err := range items[*corev1.Event](ctx, metav1.ListOptions{}, c.Client.CoreV1().Events(namespace).List) {
		if err != nil || len(all) == objectsPerHistory {
			break
		}
		about := event.InvolvedObject.UID
		all[about] = bundle.Notable(append(all[about], momentOf(event)), eventsPerObject)
	}
	return all
}
