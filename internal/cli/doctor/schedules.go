package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/config"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func (e *exam) checkSchedules(ctx context.Context) error {
	list, err := e.SchedulesIn(e.Namespace).List(ctx, metav1.ListOptions{})
	if !e.needs(!apierrors.IsNotFound(err), "the CRDs") {
		return nil
	}
	if err != nil {
		return err
	}
	unwell := map[Result]int{}
	for i := range list.Items {
		result, fix, cause := judgeSchedule(&list.Items[i])
		if result == OK {
			continue
		}
		unwell[result]++
		if unwell[result] <= mostShown {
			e.found(result, fix, "%s: %s", list.Items[i].Name, cause)
		}
	}
	for _, result := range []Result{Failed, Warning} {
		if rest := unwell[result] - mostShown; rest > 0 {
			e.found(result, "davit schedule list -n "+e.Namespace, "%d more are not healthy", rest)
		}
	}
	if len(unwell) == 0 {
		e.found(OK, "", "%d checked", len(list.Items))
	}
	e.checkDelivery(list.Items)
	return nil
}

// checkDelivery gives a message time for a few tries.
func (e *exam) checkDelivery(schedules []davit.Schedule) {
	const patience = time.Minute
	if e.settings == nil || e.settings.Value(config.NotifyKey) == "" {
		return
	}
	isStuck := func(fault davit.Fault) bool {
		return plan.IsNews(fault) && time.Since(cmp.Or(fault.Ended, &fault.Since).Time) > patience
	}
	for _, schedule := range schedules {
		if slices.ContainsFunc(schedule.Status.Faults, isStuck) {
			e.found(Warning, "davit notify test -n "+e.Namespace,
				"notifyURL has not taken the message about %s", schedule.Name)
			return
		}
	}
}

func judgeSchedule(schedule *davit.Schedule) (result Result, fix, cause string) {
	health := meta.FindStatusCondition(schedule.Status.Conditions, davit.ConditionHealthy)
	if health == nil {
		return Warning, "try again; if that lasts, upgrade the operator and its CRDs", "its health is not known yet"
	}
	if health.Status == metav1.ConditionTrue {
		return OK, "", ""
	}
	result = Failed
	if health.Reason == string(davit.HealthSuspended) {
		result = Warning
	}
	cause, fix = plan.SplitAdvice(health.Message)
	return result, fix, fmt.Sprintf("%s: %s", health.Reason, cause)
}
