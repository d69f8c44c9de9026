//go:build bench

package schedule

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"
	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// The name puts this row last, since removing its namespaces keeps the cluster busy.
func (*ScheduleBench) TestWithFiveHundredTeams(c *check.C) {
	// Each Schedule wakes once a minute, so the idle time must be longer.
	const teams, each, idle = 500, 4, 65 * time.Second
	op := e2e.Install(c, e2e.Options{Values: `tenants: {selector: "${NAMESPACE}"}`})
	defer op.Kubectl(c, "delete", "namespaces", "-l", op.Namespace, "--wait=false")
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range teams {
		writers.Go(func() error { return createTeam(op, fmt.Sprint(op.Namespace, "-", i), each) })
	}
	c.Assert(writers.Wait(), check.IsNil)
	awaitReady := func() {
		e2e.Eventually(c, "every Schedule to be ready", func() error {
			time.Sleep(2 * time.Second)
			ready := regexp.MustCompile(`(?m)^davit_schedule_ready\{.*\} 1$`).FindAllString(op.Get(c, "/metrics"), -1)
			return e2e.Unless(len(ready) == teams*each, "%d are", len(ready))
		})
	}
	awaitReady()
	e2e.Figure(c, fmt.Sprintf("peak memory while %d teams are enrolled", teams), op.PeakMemory(c), 300, "MiB")

	op.Restart(c)
	began := time.Now()
	awaitReady()
	fmt.Printf("from a restart until every Schedule is served: %.0f s\n", time.Since(began).Seconds())
	time.Sleep(20 * time.Second)
	before := len(op.Requests(c))
	time.Sleep(idle)
	var requests float64
	for _, request := range op.Requests(c)[before:] {
		if request.Verb != "watch" && request.ObjectRef.Resource != "leases" {
			c.Log(request)
			requests++
		}
	}
	e2e.Figure(c, fmt.Sprintf("requests of %d idle Schedules of %d teams in %s", teams*each, teams, idle),
		requests, 0, "")
	e2e.Figure(c, fmt.Sprintf("peak memory with %d idle teams", teams), op.PeakMemory(c), 300, "MiB")
}

func createTeam(op *e2e.Operator, namespace string, schedules int) error {
	objects := []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: namespace, Labels: map[string]string{op.Namespace: "yes"},
		}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}},
		&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "davit"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "edit"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: "davit"}},
		},
		&cr.Blueprint{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "app"},
			Actions: map[string]cr.BlueprintAction{"run": {Phases: []cr.BlueprintPhase{{
				Name: "act", Func: "KubeTask", Args: cr.JSONMap{"image": e2e.Busybox, "command": []any{"true"}},
			}}}},
		},
	}
	template := op.Team(namespace).NewSet("app").Spec
	for i := range schedules {
		objects = append(objects, &davit.Schedule{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("idle-", i)},
			Spec: davit.ScheduleSpec{
				Schedule: "@yearly", ActionSetTemplate: davit.ActionSetTemplate{Spec: *template},
			},
		})
	}
	for _, object := range objects {
		if err := client.IgnoreAlreadyExists(op.Client.Create(context.Background(), object)); err != nil {
			return err
		}
	}
	return nil
}
