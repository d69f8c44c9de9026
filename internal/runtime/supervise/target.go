package supervise

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/remote"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// journalFolders are tried in order. /dev/shm is first because it is writable under
// a read-only root, commands seldom fill or empty it, and what it holds stays off the disk.
var journalFolders = []string{"/dev/shm", "/tmp", "/var/tmp"}

// Target is a container.
type Target struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Container may be empty if the pod has only one, or names a default.
	Container string `json:"container,omitempty"`
}

func (t Target) String() string {
	if t.Container == "" {
		return fmt.Sprintf("pod %s/%s", t.Namespace, t.Pod)
	}
	return fmt.Sprintf("container %q of pod %s/%s", t.Container, t.Namespace, t.Pod)
}

func getPods(namespace string) access.Right {
	return access.Right{Verb: "get", Resource: "pods", Namespace: namespace}
}

func execInPods(namespace string) access.Right {
	return access.Right{Verb: "create", Resource: "pods/exec", Namespace: namespace}
}

// Rights returns what an Exec needs in a namespace.
func Rights(namespace string) []access.Right {
	return []access.Right{getPods(namespace), execInPods(namespace)}
}

// Check reports a pod or container that does not exist.
func Check(ctx context.Context, env *phaseenv.Env, target Target) error {
	pod, err := kubernetes{env.Cluster}.pod(ctx, target)
	if err == nil {
		_, err = containerName(pod, target.Container)
	}
	return err
}

// cluster is what an Exec needs of Kubernetes.
type cluster interface {
	// pod waits out an API server outage.
	pod(ctx context.Context, target Target) (*corev1.Pod, error)
	dial(ctx context.Context, request remote.Request) (remote.Conn, error)
	// folders returns the places for a journal, best first.
	folders() []string
}

// kubernetes is the real cluster.
type kubernetes struct{ *kubeclient.Cluster }

func (k kubernetes) pod(ctx context.Context, target Target) (*corev1.Pod, error) {
	pod, err := access.Retry(ctx, func() (*corev1.Pod, error) {
		return k.Client.CoreV1().Pods(target.Namespace).Get(ctx, target.Pod, metav1.GetOptions{})
	})
	return pod, access.Explain(err, getPods(target.Namespace), target.Pod)
}

func (k kubernetes) dial(ctx context.Context, request remote.Request) (remote.Conn, error) {
	dialer, err := k.Dialer()
	if err != nil {
		return nil, err
	}
	started, err := starting.Acquire(ctx, podKey{request.Namespace, request.Pod})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, replyLimit)
	defer cancel()
	conn, err := dialer.Dial(ctx, request)
	if err != nil {
		started()
		return nil, err
	}
	return startingConn{conn, sync.OnceFunc(started)}, nil
}

func (kubernetes) folders() []string { return journalFolders }

// containerName returns the container that a name, which may be empty, stands for.
func containerName(pod *corev1.Pod, name string) (string, error) {
	var names []string
	for _, c := range pod.Spec.Containers {
		names = append(names, c.Name)
	}
	if name == "" && len(names) == 1 {
		return names[0], nil
	}
	preferred := pod.Annotations[defaultContainerAnnotation]
	if name == "" && slices.Contains(names, preferred) {
		return preferred, nil
	}
	if name == "" {
		return "", failure.InvalidArgument("pod %s/%s has several containers", pod.Namespace, pod.Name).
			WithFix("set container to one of: %s", strings.Join(names, ", "))
	}
	if containerSpec(pod, name) == nil {
		return "", failure.New(v1alpha1.ReasonNotFound, "pod %s/%s has no container %q", pod.Namespace, pod.Name, name).
			WithFix("use one of: %s", strings.Join(names, ", "))
	}
	return name, nil
}

func containerSpec(pod *corev1.Pod, name string) *corev1.Container {
	containers := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	for _, c := range pod.Spec.EphemeralContainers {
		containers = append(containers, corev1.Container(c.EphemeralContainerCommon))
	}
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &containers[i]
	}
	return nil
}

func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	statuses := slices.Concat(
		pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses)
	for _, status := range statuses {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// notRunning explains a container in which nothing can be started.
func notRunning(pod *corev1.Pod, target Target) error {
	state := containerStatus(pod, target.Container).State
	why := "the pod is " + string(pod.Status.Phase)
	switch {
	case state.Running != nil:
		return nil
	case state.Waiting != nil:
		why = state.Waiting.Reason
	case state.Terminated != nil:
		why = state.Terminated.Reason
	}
	return failure.New(v1alpha1.ReasonError, "%s is not running (%s)", target, why).
		WithFix("wait for the pod in an earlier phase, or give this one a retry")
}

// endReason says what has become of the recorded container, or nothing while it may still run.
func (r *record) endReason(pod *corev1.Pod) string {
	status := containerStatus(pod, r.Container)
	last := status.LastTerminationState.Terminated
	switch {
	case pod.UID != r.PodUID:
		return "its pod was replaced"
	case status.State.Terminated != nil:
		return fmt.Sprintf("it ended (%s)", status.State.Terminated.Reason)
	case last != nil && last.ContainerID == r.ContainerID:
		return fmt.Sprintf("it ended (%s)", last.Reason)
	case status.ContainerID != "" && status.ContainerID != r.ContainerID:
		return "it restarted"
	}
	return ""
}

// notOnClaims returns the folders that lie on no volume claim, which a phase may freeze or snapshot.
func notOnClaims(folders []string, pod *corev1.Pod, container string) []string {
	claims := map[string]bool{}
	for _, volume := range pod.Spec.Volumes {
		claims[volume.Name] = volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	}
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		// The deepest mount above the folder decides.
		deepest, onClaim := "", false
		for _, mount := range containerSpec(pod, container).VolumeMounts {
			at := path.Join("/", mount.MountPath) + "/"
			if strings.HasPrefix(folder+"/", at) && len(at) > len(deepest) {
				deepest = at
				onClaim = claims[mount.Name]
			}
		}
		return onClaim
	})
}
