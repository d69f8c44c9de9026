package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/check.v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// OperatorSelector selects the operator's pods.
const OperatorSelector = "app.kubernetes.io/name=davit,app.kubernetes.io/component=operator"

// Options say how to install the chart. The zero value is fine.
type Options struct {
	// Values is YAML for the chart. It is expanded as by Operator.Expand.
	Values string
	// Namespace names the operator's namespace, which must not exist. Unset, it is a fresh name.
	Namespace string
	// Target is an existing namespace to use as Operator.Target. Unset, one is made.
	Target string
	// Before is a manifest to apply before the chart, as by Operator.Apply.
	Before string
	// Release is installed in place of the checkout, until Operator.UpgradeToCheckout.
	Release *Release
}

// Operator is one release of the chart. Its Deployment and service account are named davit.
type Operator struct {
	*Cluster
	// Namespace holds the operator, its Blueprints and its ActionSets.
	Namespace string
	// Target is for applications. It is in rbac.targetNamespaces.
	Target string

	chart, image string
	auditOffset  int64
	removers     []func() error
	// serving is the real release, if this is a team's view of it.
	serving *Operator
}

// Install installs the chart with an image built from the checkout, and waits
// until the operator is ready. It stays until Uninstall or the end of the package's tests.
func Install(c *check.C, options Options) *Operator {
	k := Connect(c)
	k.needBusybox(c)
	op := &Operator{
		Cluster: k, Namespace: cmp.Or(options.Namespace, freshName()), Target: options.Target,
		auditOffset: k.auditSize(),
	}
	op.use(c, options.Release)
	if op.Target == "" {
		op.Target = op.Namespace + "-app"
		op.removers = append(op.removers, k.makeNamespace(c, op.Target, map[string]string{}))
	}
	op.removers = append(op.removers, k.makeNamespace(c, op.Namespace, map[string]string{releaseLabel: "true"}))
	op.Apply(c, options.Before)
	op.Upgrade(c, options.Values)
	return op
}

// Upgrade replaces the release's values, and waits until the operator is ready.
func (op *Operator) Upgrade(c *check.C, values string) {
	repository, tag, _ := strings.Cut(op.image, ":")
	base := fmt.Sprintf("{fullnameOverride: davit, image: {repository: %s, tag: %s}, rbac: {targetNamespaces: [%s]}, readinessProbe: {periodSeconds: 1}}",
		repository, tag, op.Target)
	must(op.Helm(base+"\n---\n"+op.Expand(values), "upgrade", "--install", op.Namespace, op.chart,
		"-n", op.Namespace, "--values", "-", "--force-conflicts", "--disable-openapi-validation"))(c)
	op.AwaitReady(c)
}

// Uninstall removes the release and the namespaces that Install made.
func (op *Operator) Uninstall(c *check.C) {
	for _, remove := range slices.Backward(op.removers) {
		fatalIf(c, remove())
	}
}

// Expand replaces ${NAMESPACE}, ${TARGET}, ${BUSYBOX} and ${DAVIT_IMAGE}, and nothing else.
func (op *Operator) Expand(text string) string {
	return strings.NewReplacer("${NAMESPACE}", op.Namespace, "${TARGET}", op.Target, "${BUSYBOX}", Busybox, "${DAVIT_IMAGE}", op.image).Replace(text)
}

// Apply expands a manifest and applies it, by default in the operator's namespace.
// It returns the objects' names.
func (op *Operator) Apply(c *check.C, manifest string) []string {
	return op.ApplyIn(c, op.Namespace, op.Expand(manifest))
}

// Pods returns the operator's pods that are not being deleted.
func (op *Operator) Pods(c *check.C) []corev1.Pod {
	var pods []corev1.Pod
	Eventually(c, "the operator's pods", func() (err error) {
		pods, err = op.allPods()
		return err
	})
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func (op *Operator) allPods() ([]corev1.Pod, error) {
	list, err := op.Clientset.CoreV1().Pods(op.Namespace).List(ctx, metav1.ListOptions{LabelSelector: OperatorSelector})
	return list.Items, err
}

// AwaitReady waits until all replicas are ready, and no older ones are left.
func (op *Operator) AwaitReady(c *check.C) {
	err := await(func() error {
		deployment, err := op.Clientset.AppsV1().Deployments(op.Namespace).Get(ctx, "davit", metav1.GetOptions{})
		if err != nil {
			return err
		}
		pods, err := op.allPods()
		if err != nil {
			return err
		}
		for _, pod := range pods {
			if !isReady(&pod) {
				return fmt.Errorf("pod %s: %s", pod.Name, YAML(pod.Status))
			}
		}
		want, status := *deployment.Spec.Replicas, deployment.Status
		return Unless(status.ObservedGeneration == deployment.Generation && status.UpdatedReplicas == want && len(pods) == int(want),
			"%d pods; deployment: %s", len(pods), YAML(status))
	})
	if err != nil {
		c.Fatalf("the operator is not ready: %v\n%s", err, op.logTail(""))
	}
}

// Leader waits until a running replica holds the lease, and returns its pod.
func (op *Operator) Leader(c *check.C) *corev1.Pod {
	var leader *corev1.Pod
	Eventually(c, "a leader", func() (err error) {
		leader, err = op.leader()
		return err
	})
	return leader
}

func (op *Operator) leader() (*corev1.Pod, error) {
	lease, err := op.Clientset.CoordinationV1().Leases(op.Namespace).Get(ctx, "davit-operator", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := op.allPods()
	if err != nil {
		return nil, err
	}
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	for _, pod := range pods {
		if strings.HasPrefix(holder, pod.Name) && isReady(&pod) {
			return &pod, nil
		}
	}
	return nil, fmt.Errorf("the lease is held by %q, which is no ready pod", holder)
}

func containerID(pod *corev1.Pod) string {
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	return id
}

// PeakMemory returns the most that the leader's process has had resident, in MiB.
func (op *Operator) PeakMemory(c *check.C) float64 {
	pod := op.Leader(c)
	const peak = `awk '/^VmHWM/ {print $2}' "/proc/$(ctr -n k8s.io tasks list | awk -v id="$1" '$1 == id {print $2}')/status"`
	kib := op.On(c, pod.Spec.NodeName, "sh", "-c", peak, "sh", containerID(pod))
	return must(strconv.ParseFloat(strings.TrimSpace(kib), 64))(c) / 1024
}

// Signal sends a signal, such as "STOP", to the process of an operator's pod.
func (op *Operator) Signal(pod *corev1.Pod, signal string) error {
	_, err := output(script("on", pod.Spec.NodeName, "ctr", "-n", "k8s.io", "tasks", "kill", "-s", "SIG"+signal, containerID(pod)))
	return err
}

// Kill crashes the leader with SIGKILL, and waits until the kubelet has started it again.
func (op *Operator) Kill(c *check.C) {
	var killed *corev1.Pod
	// A pod's status may name a container that has just ended.
	Eventually(c, "a leader to kill", func() (err error) {
		if killed, err = op.leader(); err != nil {
			return err
		}
		return op.Signal(killed, "KILL")
	})
	Eventually(c, "the operator to start again", func() error {
		pod, err := op.Clientset.CoreV1().Pods(op.Namespace).Get(ctx, killed.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		now, before := pod.Status.ContainerStatuses[0], killed.Status.ContainerStatuses[0]
		return Unless(now.RestartCount > before.RestartCount && now.Ready, "its status is %s", YAML(now))
	})
}

// Scale sets the number of replicas, and waits for it. Zero stops the operator cleanly.
func (op *Operator) Scale(c *check.C, replicas int) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: op.Namespace, Name: "davit"}}
	fatalIf(c, op.Client.Patch(ctx, deployment, merge(fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))))
	op.AwaitReady(c)
}

// Restart stops the operator cleanly and starts a new pod.
func (op *Operator) Restart(c *check.C) {
	op.Scale(c, 0)
	op.Scale(c, 1)
}

// Get fetches a path, such as /metrics, from the leader's health port.
func (op *Operator) Get(c *check.C, path string) string {
	pod := op.Leader(c)
	port := fmt.Sprint(pod.Spec.Containers[0].Ports[0].ContainerPort)
	return string(must(op.Clientset.CoreV1().RESTClient().Get().Namespace(op.Namespace).Resource("pods").
		Name(pod.Name + ":" + port).SubResource("proxy").Suffix(path).Timeout(time.Minute).DoRaw(ctx))(c))
}

// AppPod starts a pod in Target whose one container, "app", sleeps, and waits for it.
func (op *Operator) AppPod(c *check.C, name, image string) *corev1.Pod {
	op.Apply(c, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %q, namespace: "${TARGET}"}
spec:
  terminationGracePeriodSeconds: 0
  containers: [{name: app, image: %q, command: [sleep, "86400"]}]`, name, image))
	return op.AwaitPod(c, op.Target, name)
}

// Shell runs a script in a pod of Target, and returns its trimmed standard output.
func (op *Operator) Shell(c *check.C, pod, script string) string {
	return strings.TrimSpace(op.Kubectl(c, "exec", "-n", op.Target, pod, "--", "sh", "-c", script))
}

// YAML shows a value in the report of a failure.
func YAML(value any) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
