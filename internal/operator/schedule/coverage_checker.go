package schedule

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// coveragePause is the time between two looks at an application. The operator watches none of its objects.
	coveragePause = 15 * time.Minute
	// mostUncovered bounds the names in status.
	mostUncovered = 50
)

// CoverageChecker keeps status.coverageCheck, from which the Scheduler derives the condition Covered.
type CoverageChecker struct {
	Dependencies
	// Schedules returns those of the namespace, since another may back up what this one does not.
	Schedules func() []*davit.Schedule

	// looks has the latest look of each Schedule. It is not stored, so that an equal result costs no write.
	looks sync.Map
}

type look struct {
	inputs string
	at     time.Time
}

// Reconcile implements reconcile.Reconciler.
func (c *CoverageChecker) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	schedule, err := c.read(ctx, request)
	if schedule == nil || application.NamespaceOf(schedule) == "" {
		c.looks.Delete(request.Name)
		return reconcile.Result{}, err
	}
	result := &davit.CoverageCheck{Time: metav1.NewTime(c.Now())}
	own := look{inputs: inputsOf(schedule), at: c.Now()}
	stored, _ := c.looks.Load(request.Name)
	if last, _ := stored.(look); last.inputs == own.inputs && own.at.Sub(last.at) < coveragePause {
		return reconcile.Result{RequeueAfter: coveragePause - own.at.Sub(last.at)}, nil
	}
	result.Uncovered, err = c.uncovered(ctx, schedule)
	if err != nil {
		result.Problem = fmt.Sprintf("%.*s", plan.MaxMessage, err)
	}
	if !isSameCoverage(schedule.Status.CoverageCheck, result) {
		keep := func(status *davit.ScheduleStatus) { status.CoverageCheck = result }
		if err := c.storeResult(ctx, request.NamespacedName, keep); err != nil {
			return reconcile.Result{}, err
		}
	}
	c.looks.Store(request.Name, own)
	return reconcile.Result{RequeueAfter: coveragePause}, nil
}

// inputsOf changes with all that calls for a look at once: an edit, a backup and a restore.
func inputsOf(schedule *davit.Schedule) string {
	status := schedule.Status
	return fmt.Sprintln(schedule.UID, schedule.Generation, status.Restored, status.LastSuccess, status.LastFailure)
}

func isSameCoverage(old, found *davit.CoverageCheck) bool {
	return old != nil && old.Problem == found.Problem && slices.Equal(old.Uncovered, found.Uncovered)
}

func (c *CoverageChecker) uncovered(ctx context.Context, schedule *davit.Schedule) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, launchCheckTimeout)
	defer cancel()
	e, err := c.Inventory.EngineAs(schedule.Spec.ActionSetTemplate.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	contents, err := application.Read(ctx, e.Cluster.Client, application.NamespaceOf(schedule))
	if err != nil {
		return nil, e.Cluster.Explained(err)
	}
	covers := application.CoversOf(c.Schedules())
	var names []string
	for _, holder := range contents.Holders() {
		if holder.NeedsBackup() && len(covers.Of(holder)) == 0 {
			names = append(names, holder.String())
		}
	}
	return names[:min(len(names), mostUncovered)], nil
}
