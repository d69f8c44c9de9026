//go:build bench

package schedule

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"gopkg.in/check.v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// Each Schedule has a workload of its own, and ten Backups. The operator writes their status, and is then stopped.
func (*ScheduleBench) TestStatusOfManySchedules(c *check.C) {
	const schedules, backupsOfOne = 2000, 10
	ctx := context.Background()
	op := e2e.Install(c, e2e.Options{})
	op.Scale(c, 0)
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range schedules {
		name := fmt.Sprint("db-", i)
		action := cr.ActionSpec{
			Name: "backup", Blueprint: "builtin/postgres",
			Object: cr.ObjectReference{Kind: "Deployment", Namespace: op.Target, Name: name},
		}
		writers.Go(func() error { return storeDatabase(ctx, op, action) })
		for day := range backupsOfOne {
			writers.Go(func() error { return storeBackup(ctx, op, name, action, day) })
		}
	}
	c.Assert(writers.Wait(), check.IsNil)
	op.Scale(c, 1)
	e2e.Eventually(c, "each Schedule to have its status", func() error {
		counts := op.Kubectl(c, "get", "-n", op.Namespace, "schedules.davit.dev", "-o",
			"jsonpath={.items[*].status.backups}")
		return e2e.Unless(strings.Count(counts, "10") == schedules, "%d have", strings.Count(counts, "10"))
	})
	op.Scale(c, 0)

	program := e2e.Build(c, "./cmd/davit")
	with := fmt.Sprintf(", with %d Schedules and %d Backups", schedules, schedules*backupsOfOne)
	var commands, pages []float64
	for range 5 {
		start := time.Now()
		// It exits with 1, since the Schedules have no Profile.
		table, _ := exec.CommandContext(ctx, program, "--kubeconfig", op.Kubeconfig, "status", "-A").Output()
		commands = append(commands, time.Since(start).Seconds())
		c.Assert(strings.Count(string(table), "\n"+op.Target+" "), check.Equals, schedules)
		pages = append(pages, timeFirstOverview(c, program, op.Kubeconfig))
	}
	e2e.Figure(c, "davit status -A"+with, e2e.Median(commands), 3, "s")
	e2e.Figure(c, "the first overview of davit ui"+with, e2e.Median(pages), 3, "s")
}

// storeDatabase creates a Deployment without pods, which Davit takes for one that it has stopped, and its Schedule.
func storeDatabase(ctx context.Context, op *e2e.Operator, action cr.ActionSpec) error {
	name := action.Object.Name
	labels := map[string]string{"app": name}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: op.Target, Name: name, Annotations: map[string]string{davit.HeldAnnotation: "1"},
		},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Paused: true, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "postgres:17"}}},
			},
		},
	}
	template := davit.ActionSetTemplate{Spec: cr.ActionSetSpec{Actions: []cr.ActionSpec{action}}}
	return errors.Join(op.Client.Create(ctx, deployment), op.Client.Create(ctx, &davit.Schedule{
		ObjectMeta: metav1.ObjectMeta{Namespace: op.Namespace, Name: name},
		Spec:       davit.ScheduleSpec{Schedule: "@yearly", ActionSetTemplate: template},
	}))
}

func timeFirstOverview(c *check.C, program, kubeconfig string) float64 {
	ui := exec.Command(program, "--kubeconfig", kubeconfig, "ui")
	printed, err := ui.StdoutPipe()
	c.Assert(err, check.IsNil)
	c.Assert(ui.Start(), check.IsNil)
	defer func() { _, _ = ui.Process.Kill(), ui.Wait() }()
	url, err := bufio.NewReader(printed).ReadString('\n')
	c.Assert(err, check.IsNil)
	start := time.Now()
	answer, err := http.Get(strings.TrimSpace(url) + "?content")
	c.Assert(err, check.IsNil)
	defer answer.Body.Close()
	page, _ := io.ReadAll(answer.Body)
	c.Assert(strings.Contains(string(page), "more are not listed"), check.Equals, true)
	return time.Since(start).Seconds()
}
