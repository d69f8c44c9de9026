//go:build e2e

package diagnostics

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

var screenshot = flag.String("screenshot", "", "where to keep a picture of the report")

// VerdictsSuite has an operator of its own, so that every set in its namespace is planted.
type VerdictsSuite struct {
	op *e2e.Operator
}

var _ = check.Suite(&VerdictsSuite{})

// application is a workload and its Service. The two texts add fields to its pod and to its container.
func application(kind, name string, replicas int, pod, container string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {terminationGracePeriodSeconds: 0,
      containers: [{name: app, image: %[6]q, command: [sleep, 1d], %[5]s}], %[4]s}
`, kind, name, replicas, pod, container, e2e.Busybox) + service(name, name)
}

func service(name, app string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Service
metadata: {name: %s}
spec: {selector: {app: %s}, ports: [{port: 80}]}
`, name, app)
}

func faultyApplications() string {
	const mount = `volumeMounts: [{name: data, mountPath: /data}]`
	return application("Deployment", "billing", 2, "", `envFrom: [{secretRef: {name: billing-db}}]`) +
		application("Deployment", "search", 1, `volumes: [{name: data, configMap: {name: synonyms}}]`, mount) +
		application("Deployment", "media", 1,
			`volumes: [{name: data, hostPath: {path: /absent, type: Directory}}]`, mount) +
		application("Deployment", "web", 1, "", `readinessProbe: {tcpSocket: {port: 81}, periodSeconds: 1}`) +
		application("Deployment", "worker", 1, `serviceAccountName: worker`, "") +
		application("StatefulSet", "queue", 1, `priorityClassName: absent`, "") +
		service("front", "frnot") +
		// Runs stop these two.
		application("Deployment", "orders", 1, "", "") + application("Deployment", "stock", 1, "", "")
}

func named(name string) e2e.Edit { return func(set *v1alpha1.ActionSet) { set.Name = name } }

const refusal = "pg_dump: error: connection to <b>db</b> refused"

func (s *VerdictsSuite) blueprint(c *check.C, script string) string {
	return s.op.Blueprint(c, `phases: [`+e2e.ExecPhase("dump", "db", script)+`]`)
}

// plantFailures makes three sets fail of one cause, and one fail and then succeed.
func (s *VerdictsSuite) plantFailures(c *check.C) {
	op := s.op
	op.AppPod(c, "db", e2e.Busybox)
	dump := s.blueprint(c, `echo "$(date +%T) `+refusal+`"; echo so long; exit 1`)
	flaky := s.blueprint(c, `[ -e /dev/shm/tried ] || ! touch /dev/shm/tried`)
	failed := op.Start(c, flaky, named("flaky-1")).WaitFailed(c)
	for _, name := range []string{"dump-1", "dump-2", "dump-3"} {
		op.Start(c, dump, named(name)).WaitFailed(c)
	}
	// Times in status are whole seconds, and only a later success ends a failure.
	e2e.Eventually(c, "the next second", func() error {
		return e2e.Unless(time.Since(failed.Status.EndTime.Time) > time.Second, "it has not come")
	})
	op.Start(c, flaky, named("flaky-2")).WaitComplete(c)
}

// stop starts a run that scales a Deployment to zero, and then runs a script.
func (s *VerdictsSuite) stop(c *check.C, name, script string) *e2e.Set {
	target := s.op.Action(c, `object: {kind: Deployment, namespace: "${TARGET}", name: `+name+`}`)
	phases := `phases: [{name: stop, func: ScaleWorkload, args: {replicas: 0}}, ` +
		e2e.ExecPhase("load", "db", script) + `]`
	return s.op.Run(c, phases, target, named("restore-"+name))
}

const schedule = `
---
apiVersion: davit.dev/v1alpha1
kind: Schedule
metadata: {name: %s}
spec:
  schedule: "0 0 29 2 *"
  actionSetTemplate:
    spec:
      actions:
      - {name: run, blueprint: %s, object: {kind: Namespace, name: default}, options: {password: Pl4nted13}}
`

// plantDelays works in the target namespace, where no operator would mend a status. Since a test
// cannot wait for half an hour, the hung run is a running one with its times set back.
func (s *VerdictsSuite) plantDelays(c *check.C, running *e2e.Set) {
	op, past := s.op, metav1.NewTime(time.Now().Add(-3*time.Hour))
	hung := running.DeepCopy()
	hung.ObjectMeta = metav1.ObjectMeta{Namespace: op.Target, Name: "hourly-1", Labels: map[string]string{
		davit.ScheduleLabel: "hourly", davit.RoleLabel: davit.RoleBackup,
	}}
	hung.Spec.Actions[0].Object.Name = "another"
	hung.Status.Actions[0].Turn = nil
	phase := &hung.Status.Actions[0].Phases[1]
	phase.StartTime = &past
	phase.Progress.LastTransitionTime = &past
	phase.Run.Since = metav1.NewMicroTime(past.Time)
	teststore.NoError(c, op.Client.Create(ctx, hung))

	waits := `{"backups": 0, "conditions": [{"type": "OnTime", "status": "False", "reason": "SlotWaiting", ` +
		`"message": "hourly-1 still runs", "lastTransitionTime": %q}]}`
	for name, status := range map[string]string{"hourly": waits, "nightly": `{"backups": 0, "nextRunTime": %q}`} {
		op.ApplyIn(c, op.Target, fmt.Sprintf(schedule, name, "any"))
		op.Kubectl(c, "patch", "schedules.davit.dev", name, "-n", op.Target, "--subresource=status", "--type=merge",
			"-p", fmt.Sprintf(`{"status": `+status+`}`, past.Format(time.RFC3339)))
	}
}

// collect returns the bundle's folder, and its files.
func (s *VerdictsSuite) collect(c *check.C, namespaces ...string) (string, files) {
	dir := c.MkDir()
	s.op.Davit(c, 0, append([]string{"collect", "--dir", dir, "--run-id", "case-1234"}, namespaces...)...)
	return filepath.Join(dir, "case-1234"), download(c, local(c, dir), "case-1234")
}

// verdicts has a line for each, with its fault and its objects. It cuts the random ends off their names.
func (s sealed) verdicts() []string {
	lines := []string{}
	for _, finding := range s.Findings {
		subjects := []bundle.Subject{finding.Subject}
		for _, related := range finding.Related {
			subjects = append(subjects, related.Subject)
		}
		var names []string
		for _, subject := range subjects {
			if subject.Kind == "Pod" || subject.Kind == "ReplicaSet" {
				subject.Name, _, _ = strings.Cut(subject.Name, "-")
			}
			names = append(names, subject.Kind+"/"+subject.Name)
		}
		slices.Sort(names)
		lines = append(lines, finding.Fault+" "+strings.Join(names, " "))
	}
	slices.Sort(lines)
	return lines
}

var plantedFaults = []string{
	"CannotCreatePods Deployment/worker ReplicaSet/worker Service/worker",
	"CannotCreatePods Service/queue StatefulSet/queue",
	"FailedActionSet ActionSet/dump-1 ActionSet/dump-2 ActionSet/dump-3",
	"FailedMount Pod/media Service/media",
	"FailingReadiness Pod/web Service/web",
	"HungRun ActionSet/hourly-1 Schedule/hourly",
	"LateSchedule Schedule/nightly",
	"LeftAtZero ActionSet/restore-orders Deployment/orders Service/orders",
	"MissingConfigMap Pod/search Service/search",
	"MissingSecret Pod/billing Pod/billing Service/billing",
	"NoEndpoints Service/front",
}

func (s *VerdictsSuite) TestEachPlantedFaultGetsOneVerdict(c *check.C) {
	k := e2e.Connect(c)
	faulty, healthy := k.NewNamespace(c), k.NewNamespace(c)
	k.ApplyIn(c, faulty, faultyApplications())
	k.ApplyIn(c, healthy, application("Deployment", "shop", 1, "", `readinessProbe: {exec: {command: ["true"]}}`))
	s.op = e2e.Install(c, e2e.Options{Target: faulty})
	op := s.op
	op.Apply(c, fmt.Sprintf(schedule, "leap", s.blueprint(c, "true")))
	op.Kubectl(c, "rollout", "status", "deployment/shop", "-n", healthy)
	_, got := s.collect(c, healthy, op.Namespace)
	c.Check(got.verify(c).verdicts(), check.DeepEquals, []string{})
	contains(c, got.only(c, "objects/*/schedules.davit.dev.yaml"), "name: leap", "password: '***'")
	contains(c, got.only(c, "objects/*/blueprints.cr.kanister.io.yaml"), "func: KubeExec")

	s.plantFailures(c)
	failing := s.stop(c, "orders", "echo no space left on device; exit 1")
	running := s.stop(c, "stock", "sleep 3600")
	failing.WaitFailed(c)
	running.Await(c, "its command", func() bool { return running.Phase("load").Run != nil })
	s.plantDelays(c, running)

	var folder string
	// A container may be unready for a while, so this is the last verdict to come.
	e2e.Eventually(c, "the verdict on readiness", func() error {
		_, got = s.collect(c, faulty, "--resources", "pods", "-l", "app=web")
		return e2e.Unless(len(got.verify(c).Findings) > 0, "there is none")
	})
	e2e.Eventually(c, "one verdict for each fault", func() error {
		folder, got = s.collect(c, faulty, op.Namespace)
		verdicts := got.verify(c).verdicts()
		return e2e.Unless(slices.Equal(verdicts, plantedFaults), "there are:\n%s", strings.Join(verdicts, "\n"))
	})
	for _, finding := range got.verify(c).Findings {
		contains(c, got[finding.Files[0]], "Name:  "+finding.Subject.Name+"\n")
		c.Check(strings.Count(got[finding.Files[0]], "\nKind:  "), check.Equals, 1)
	}

	seen := browse(c, k, folder, "deployments.apps/orders.txt", *screenshot)
	contains(c, seen.Verdicts,
		"The Secret billing-db does not exist.", "The ConfigMap synonyms does not exist.", "/absent is not a directory",
		"Container app of Deployment web fails its readiness probe", `serviceaccount "worker" not found`,
		"no PriorityClass with name absent", "no pod has the labels app=frnot", "has shown no progress for 3h",
		"no operator has served its slot", "deployment/orders --replicas=1",
		"Phase load failed: no space left on device")
	c.Check(strings.Count(seen.Verdicts, refusal), check.Equals, 1)
	contains(c, seen.Linked, "Name:  orders", davit.StoppedByAnnotation)

	// The run that has stopped stock lies in a namespace that is not collected now.
	_, got = s.collect(c, faulty, "--resources", "deployments")
	c.Check(got.verify(c).faults(), check.DeepEquals, []string{"CannotCreatePods worker", "LeftAtZero orders"})
	running.Cancel(c)
	running.WaitFailed(c)
}
