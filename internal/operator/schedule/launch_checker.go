package schedule

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup/plan"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const launchCheckTimeout = 2 * time.Minute

// LaunchChecker keeps status.launchCheck, from which the Scheduler derives the condition Ready.
type LaunchChecker struct{ Dependencies }

// Reconcile implements reconcile.Reconciler.
func (c *LaunchChecker) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	schedule, err := c.read(ctx, request)
	if schedule == nil {
		return reconcile.Result{}, err
	}
	checked := plan.New(schedule, c.Inventory.Blueprints(ctx))
	inputs := checked.CheckInputs()
	due, needed := checked.NextCheck(inputs)
	if !needed || len(checked.Problems) > 0 {
		return reconcile.Result{}, nil
	}
	if left := due.Sub(c.Now()); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	result := &davit.LaunchCheck{Inputs: inputs}
	if err := c.check(ctx, checked); err != nil {
		result.Problem = fmt.Sprintf("%.*s", plan.MaxMessage, err)
	}
	result.Time = metav1.NewTime(c.Now())
	err = c.storeResult(ctx, request.NamespacedName, func(status *davit.ScheduleStatus) { status.LaunchCheck = result })
	return reconcile.Result{}, err
}

func (c *LaunchChecker) check(ctx context.Context, checked *plan.Plan) error {
	if err := c.Settings.Hold(); err != nil {
		return fmt.Errorf("its sets would be held: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, launchCheckTimeout)
	defer cancel()
	e, err := c.Inventory.EngineAs(checked.ServiceAccountName())
	if err != nil {
		return err
	}
	return checked.CheckLaunch(ctx, *e)
}
