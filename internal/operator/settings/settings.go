// Package settings puts each state of davit-config in force, and reports the outcome.
//
// It reads no cache, which would have to hold Secrets.
// config.Watch follows the one Secret and the one ConfigMap by name.
package settings

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/operator/metrics"
)

// Reconciler keeps the settings in force equal to the last good davit-config.
type Reconciler struct {
	Namespace string
	// Client writes the ConfigMap that davit config show reads.
	Client   client.Writer
	Settings *config.Live
	// LimitChanged tells the queue to read maxConcurrentPhases again.
	LimitChanged func()
	// EnqueueSets has every ActionSet reconciled again.
	EnqueueSets func(context.Context)
	Events      record.EventRecorder
	Metrics     *metrics.Metrics
	Log         *logging.Log
}

// Reconcile puts one state of davit-config in force, or rejects it whole.
func (r *Reconciler) Reconcile(ctx context.Context, object config.Object) {
	wasHolding := r.Settings.Hold() != nil
	hadTTL := r.Settings.Snapshot().FinishedSetTTL != nil

	rejection := r.Settings.Load(object)
	current := r.Settings.Snapshot()
	ApplyLogLevel(r.Log, current)
	r.LimitChanged()
	r.Metrics.ConfigLoaded(rejection)
	if wasHolding || hadTTL || current.FinishedSetTTL != nil {
		// A held set may start now, and a finished one may expire at another time.
		r.EnqueueSets(ctx)
	}

	report := r.Settings.Report()
	r.announce(object, report, rejection)
	if err := r.publish(ctx, report); err != nil && ctx.Err() == nil {
		r.Log.WithError(err).Warn("Could not publish the settings for davit config show")
	}
}

// ApplyLogLevel sets the log's level to the one in the settings.
func ApplyLogLevel(log *logging.Log, snapshot *config.Snapshot) {
	if level, err := logrus.ParseLevel(snapshot.LogLevel); err == nil {
		log.Logger.SetLevel(level)
	}
}

// announce gives the outcome of a load in the log and as events.
func (r *Reconciler) announce(object config.Object, report config.Report, rejection error) {
	subject := object.Source.Reference(r.Namespace)
	subject.UID = object.UID
	for _, warning := range report.Warnings {
		r.Log.Warn(config.Name + ": " + warning)
		r.Events.Event(subject, corev1.EventTypeWarning, "ConfigUnknownKey", warning)
	}
	if rejection != nil {
		consequence := "the last good settings stay in force"
		if report.Holding {
			consequence = "new runs are held until it is corrected"
		} else if report.Rejected.OnlyNotify && report.Source == object.Source {
			consequence = "nobody is notified until it is corrected"
		}
		message := fmt.Sprintf("Rejected %s, and %s: %v", object.Source, consequence, rejection)
		r.Log.Error(message)
		r.Events.Event(subject, corev1.EventTypeWarning, "ConfigRejected", message)
		return
	}
	message := fmt.Sprintf("Loaded the settings from %s", object.Source)
	if object.Hidden != nil {
		message += ", which hides the ConfigMap of that name"
	}
	r.Log.Info(message)
	r.Events.Event(subject, corev1.EventTypeNormal, "ConfigLoaded", message)
}

// publish overwrites the report. controllerutil.CreateOrUpdate would cost a read for each write.
func (r *Reconciler) publish(ctx context.Context, report config.Report) error {
	encoded, err := json.Marshal(report)
	if err != nil {
		return err
	}
	published := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Namespace,
			Name:      config.ReportName,
			Labels:    map[string]string{"app.kubernetes.io/managed-by": "davit"},
		},
		Data: map[string]string{config.ReportKey: string(encoded)},
	}
	_, err = access.Retry(ctx, func() (struct{}, error) {
		err := r.Client.Update(ctx, published.DeepCopy())
		if apierrors.IsNotFound(err) {
			err = r.Client.Create(ctx, published.DeepCopy())
		}
		return struct{}{}, err
	})
	return err
}
