package schedule

import (
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/operator/inventory"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Dependencies are what the reconcilers get from the operator.
type Dependencies struct {
	// Client reads from the namespace's cache, and writes.
	Client client.Client
	// Live reads from the API server.
	Live      client.Reader
	Inventory *inventory.Inventory
	Settings  *config.Live
	Events    record.EventRecorder
	Log       *logrus.Entry
	Metrics   *Metrics
	Now       func() time.Time
}

const scheduleIndex = "schedule"

// SetIndexers are what the cache needs to find a Schedule's sets.
func SetIndexers() toolscache.Indexers {
	return toolscache.Indexers{scheduleIndex: func(set any) ([]string, error) {
		return Of(set.(client.Object)), nil
	}}
}

// Of names the Schedule of a set or a Backup, if it has one.
func Of(object client.Object) []string {
	name := object.GetLabels()[davit.ScheduleLabel]
	if b, isBackup := object.(*davit.Backup); isBackup {
		name = b.Spec.Origin.Schedule
	}
	if name == "" {
		return nil
	}
	return []string{name}
}

// Uses reports whether a Schedule runs a Blueprint.
func Uses(schedule *davit.Schedule, blueprint string) bool {
	names := func(action cr.ActionSpec) bool { return action.Blueprint == blueprint }
	return slices.ContainsFunc(schedule.Spec.ActionSetTemplate.Spec.Actions, names)
}

// read returns the cache's Schedule. It is nil if that is gone, or going.
func (d Dependencies) read(ctx context.Context, request reconcile.Request) (*davit.Schedule, error) {
	var schedule davit.Schedule
	if err := d.Client.Get(ctx, request.NamespacedName, &schedule); err != nil || schedule.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &schedule, nil
}

// storeResult writes the result of a check into status, even if the Schedule has changed meanwhile.
func (d Dependencies) storeResult(ctx context.Context, key client.ObjectKey, set func(*davit.ScheduleStatus)) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var live davit.Schedule
		if err := d.Live.Get(ctx, key, &live); err != nil {
			return err
		}
		set(&live.Status)
		return d.Client.Status().Update(ctx, &live)
	}))
}
