package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/rbac"
	"github.com/davit/davit/internal/cli/connect"
)

func (e *exam) checkOperator(ctx context.Context) error {
	if lease := e.Claim(ctx); lease != nil {
		return e.checkClaim(ctx, lease)
	}
	pods, err := e.OperatorPods(ctx, e.Namespace)
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		e.failedWith(cmp.Or(e.RequireOperator(ctx), errors.New("the operator has no pod; install the chart")))
		return nil
	}
	e.operator = &pods[0]
	leader, err := e.Leader(ctx)
	if err != nil {
		return err
	}
	leads := func(pod corev1.Pod) bool { return pod.Name == leader && connect.NotReady(&pod) == "" }
	e.working = slices.ContainsFunc(pods, leads)
	unready := 0
	for i, pod := range pods {
		if why := connect.NotReady(&pods[i]); why != "" && pod.DeletionTimestamp == nil {
			unready++
			result := map[bool]Result{true: Warning, false: Failed}[e.working]
			e.found(result, fmt.Sprintf("see kubectl describe pod %s -n %s, and its log", pod.Name, e.Namespace),
				"the pod %s is not ready: %s", pod.Name, why)
		}
	}
	if e.working {
		e.found(OK, "", "%s is ready and leads", leader)
	} else if unready == 0 {
		e.found(Failed, "try again in 15 seconds; then see the operator's log", "no ready replica holds the lease")
	}
	return nil
}

func (e *exam) checkRights(ctx context.Context) error {
	if e.Claim(ctx) != nil {
		return e.checkTeamRights(ctx)
	}
	if !e.needs(e.operator != nil, "the operator's pod") {
		return nil
	}
	own := access.RightsOf(e.Namespace, rbac.OperatorMinimum)
	namespaces := []string{e.Namespace}
	for _, variable := range e.operator.Spec.Containers[0].Env {
		if variable.Name == "DAVIT_TARGET_NAMESPACES" {
			namespaces = append(namespaces, strings.Fields(strings.ReplaceAll(variable.Value, ",", " "))...)
		}
	}
	healthy := true
	for _, namespace := range namespaces {
		rights := access.RightsOf(namespace, rbac.PhasesMinimum)
		if namespace == e.Namespace {
			rights = append(own, rights...)
		}
		lacking, err := e.lacking(ctx, access.Account{Namespace: e.Namespace, Name: e.operator.Spec.ServiceAccountName}, rights)
		if err != nil {
			return err
		}
		if len(lacking) > 0 {
			healthy = false
			e.found(Failed, "run helm upgrade, which restores the chart's roles; with rbac.create=false, add them to your own",
				"in namespace %q the operator may not %s", namespace, strings.Join(lacking, ", "))
		}
	}
	if healthy {
		e.found(OK, "", "phases can run in %s", strings.Join(namespaces, ", "))
	}
	return nil
}

func (e *exam) lacking(ctx context.Context, of access.Account, rights []access.Right) ([]string, error) {
	account := connect.AccountRights{Cluster: e.Cluster, Account: of}
	lacking := make([]string, len(rights))
	var reviews errgroup.Group
	reviews.SetLimit(16)
	for i, right := range rights {
		reviews.Go(func() error {
			allowed, err := account.Allowed(ctx, right)
			if !allowed {
				lacking[i] = right.Verb + " " + right.Resource
			}
			return err
		})
	}
	err := reviews.Wait()
	return slices.DeleteFunc(lacking, func(text string) bool { return text == "" }), err
}
