package analysis

import (
	"fmt"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// pod is a replica of the Deployment web, created a minute ago.
func pod(name, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {%s}, status: {%s}, metadata: {name: %s,
		creationTimestamp: %s, labels: {app: web, pod-template-hash: x1},
		ownerReferences: [{kind: ReplicaSet, name: web-x1, controller: true}]}}`, spec, status, name, ago(time.Minute))
}

func container(fields string) string { return `containerStatuses: [{name: app, ` + fields + `}]` }

func misconfigured(message string) string {
	return container(fmt.Sprintf(`state: {waiting: {reason: CreateContainerConfigError, message: %q}}`, message))
}

func workloadOf(kind, annotations string, replicas int, status string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web, annotations: {%s}},
		spec: {replicas: %d, template: {metadata: {labels: {app: web}}}}, status: {%s}}`,
		kind, annotations, replicas, status)
}

const (
	service = `{apiVersion: v1, kind: Service, metadata: {name: svc},
		spec: {selector: {app: web}, ports: [{port: 80}]}}`
	isReady = `conditions: [{type: Ready, status: "True"}]`
)

var (
	lacksSecret = misconfigured(`secret "db" not found`)
	backsOff    = container(`state: {waiting: {reason: CrashLoopBackOff}}`)
)

func (*AnalysisSuite) TestContainers(c *check.C) {
	ended := func(how string, age time.Duration) string {
		const format = `restartCount: 3, ready: true, lastState: {terminated: {%s, finishedAt: %s}}`
		return pod("a", "", container(fmt.Sprintf(format, how, ago(age))))
	}
	checkRows(c, []row{
		{about: "a recent crash", objects: of(ended("exitCode: 1", time.Minute)), want: "CrashLoop a: .*"},
		{about: "an old crash", objects: of(ended("exitCode: 1", 3*time.Hour))},
		{about: "a recent OOM kill", objects: of(ended("reason: OOMKilled", time.Hour)), want: "OOMKill a: .*"},
		{about: "an old OOM kill", objects: of(ended("reason: OOMKilled", 48*time.Hour))},
		{
			about:   "a start",
			objects: of(pod("a", "", container(`state: {waiting: {reason: ContainerCreating}}`)), service),
		},
		{
			about: "an init container's image",
			objects: of(pod("a", "", `initContainerStatuses: [{image: x,
				state: {waiting: {reason: ImagePullBackOff}}}]`)),
			want: "PullError a: The image x cannot be pulled.",
		},
		{
			about:   "replicas that crash",
			objects: of(pod("a", "", backsOff), pod("b", "", backsOff), service),
			logs:    map[string]string{"logs/shop/a/app.previous.log": "open /etc/x: no such file\nso long\n"},
			want:    "CrashLoop a b svc: Container app of Deployment web keeps crashing: open /etc/x: no such file",
		},
		{
			about: "two applications that crash",
			objects: of(pod("a", "", backsOff),
				`{apiVersion: v1, kind: Pod, metadata: {name: b}, status: {`+backsOff+`}}`),
			want: "CrashLoop a: .*\nCrashLoop b: .*",
		},
		{
			about:   "a missing Secret",
			objects: of(pod("a", "", lacksSecret), pod("b", "", lacksSecret), service),
			want:    "MissingSecret a b svc: The Secret db does not exist.",
		},
		{
			about:   "a missing key",
			objects: of(pod("a", "", misconfigured("couldn't find key url in ConfigMap shop/app"))),
			want:    `MissingConfigMap a: The ConfigMap app has no key "url".`,
		},
		{
			about: "a pod that waits for its claim",
			objects: of(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
				status: {phase: Pending}}`,
				pod("a", `volumes: [{persistentVolumeClaim: {claimName: data}}]`, `conditions: [{type: PodScheduled,
					reason: Unschedulable, message: "pod has unbound immediate PersistentVolumeClaims. more"}]`),
				service),
			events: warned("data", "ProvisioningFailed", "no such class"),
			want:   "UnboundClaim data a svc: Claim data is Pending, and has no volume: no such class",
		},
	})
}

func (*AnalysisSuite) TestMounts(c *check.C) {
	pending := of(pod("a", `volumes: [{name: v, secret: {secretName: tls}}]`, "phase: Pending"), service)
	failed := func(why string) map[string][]bundle.Moment {
		return warned("a", "FailedMount", `MountVolume.SetUp failed for volume "v" : `+why)
	}
	mounted := of(pod("a", "", `phase: Pending, conditions: [{type: PodReadyToStartContainers, status: "True"}]`))
	vague := bundle.Moment{Reason: "FailedMount", Message: "Unable to attach or mount volumes"}
	checkRows(c, []row{
		{
			about: "a volume that fails", objects: pending, events: failed("exit status 32"),
			want: "FailedMount a svc: Volume v of Deployment web cannot be mounted: exit status 32",
		},
		{
			about: "a missing ConfigMap, and the timeout that follows", objects: pending,
			events: map[string][]bundle.Moment{"a": append(failed(`configmap "app" not found`)["a"], vague)},
			want:   "MissingConfigMap a svc: The ConfigMap app does not exist.",
		},
		{
			about: "a missing item", objects: pending, events: failed("references non-existent secret key: crt"),
			want: `MissingSecret a svc: The Secret tls has no key "crt".`,
		},
		{about: "a busy kubelet", objects: pending, events: failed("failed to sync secret cache: timed out")},
		{about: "a failure that is over", objects: mounted, events: failed("exit status 32")},
	})
}

func (*AnalysisSuite) TestReadiness(c *check.C) {
	unready := func(age time.Duration, probe string) []string {
		return of(pod("a", `containers: [{name: app, readinessProbe: {`+probe+`}}]`,
			container(`started: true, state: {running: {startedAt: `+ago(age)+`}}`)), service)
	}
	events := warned("a", "Unhealthy", "Readiness probe failed: statuscode: 503")
	checkRows(c, []row{
		{
			about: "a probe that fails", objects: unready(time.Hour, ""), events: events,
			want: "FailingReadiness a svc: Container app of Deployment web fails its readiness probe: statuscode: 503",
		},
		{about: "a container that has just begun", objects: unready(time.Second, ""), events: events},
		{about: "a probe that waits", objects: unready(5*time.Minute, "initialDelaySeconds: 600")},
	})
}

func (*AnalysisSuite) TestServices(c *check.C) {
	serviceWith := func(spec string) string {
		return `{apiVersion: v1, kind: Service, metadata: {name: svc}, spec: {` + spec + `}}`
	}
	named := serviceWith(`selector: {app: web}, ports: [{port: 80, targetPort: http}]`)
	longUnready := pod("a", "", `conditions: [{type: Ready, status: "False", lastTransitionTime: `+ago(time.Hour)+`}]`)
	checkRows(c, []row{
		{about: "a ready pod", objects: of(service, pod("a", "", isReady))},
		{about: "no selector", objects: of(serviceWith(""))},
		{about: "pods on their way", objects: of(service, workloadOf("Deployment", "", 1, ""))},
		{about: "one of two is ready", objects: of(service, pod("b", "", isReady), longUnready)},
		{about: "a port that exists", objects: of(named, pod("a", `containers: [{ports: [{name: http}]}]`, isReady))},
		{about: "unready pods count", objects: of(serviceWith(`selector: {app: web}, publishNotReadyAddresses: true`),
			longUnready)},
		{about: "no pod matches", objects: of(service), want: "NoEndpoints svc: .* no pod has the labels app=web."},
		{about: "no pod is ready", objects: of(service, longUnready), want: "NoEndpoints svc: .* is ready."},
		{about: "a wrong port", objects: of(named, pod("a", "", isReady)), want: `NoEndpoints svc: .* named "http".`},
		{
			about: "a user's zero", objects: of(service, workloadOf("Deployment", "", 0, "")),
			want: "NoEndpoints svc: .* Deployment web has no pods.",
		},
	})
}

func (*AnalysisSuite) TestCreatingPods(c *check.C) {
	const quota = `pods "web-1" is forbidden: exceeded quota: small, requested: cpu=1`
	const failure = `conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate,
		message: '` + quota + `'}]`
	refused := warned("web", "FailedCreate", "create Pod web-1 in StatefulSet web failed error: "+quota)
	job := func(status string) string {
		return `{apiVersion: batch/v1, kind: Job, metadata: {name: web}, status: {` + status + `}}`
	}
	checkRows(c, []row{
		{
			about: "a Deployment",
			objects: of(service, workloadOf("Deployment", "", 1, failure), `{apiVersion: apps/v1, kind: ReplicaSet,
				metadata: {name: rs, ownerReferences: [{kind: Deployment, name: web, controller: true}]},
				status: {`+failure+`}}`),
			want: "CannotCreatePods web rs svc: Deployment web cannot create pods: exceeded quota: small, .*",
		},
		{
			about: "a StatefulSet", objects: of(workloadOf("StatefulSet", "", 2, "replicas: 1")), events: refused,
			want: "CannotCreatePods web: StatefulSet web cannot create pods: exceeded quota: small, .*",
		},
		{about: "one that has them now", objects: of(workloadOf("StatefulSet", "", 2, "replicas: 2")), events: refused},
		{about: "a Job", objects: of(job("")), events: refused, want: "CannotCreatePods web: Job web .*"},
		{
			about: "a Job that is over", events: refused,
			objects: of(job(`conditions: [{type: Complete, status: "True"}]`)),
		},
		{
			about: "a ReplicaSet that owns itself",
			objects: of(`{apiVersion: apps/v1, kind: ReplicaSet, status: {` + failure + `},
				metadata: {name: rs, ownerReferences: [{kind: ReplicaSet, name: rs, controller: true}]}}`),
			want: "CannotCreatePods rs: .*",
		},
	})
}
