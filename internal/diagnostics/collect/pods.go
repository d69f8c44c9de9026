package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/davit/davit/internal/diagnostics/analysis"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/pkg/kube"
)

// ConcurrentStreams is how many logs a step reads at once. Each holds up to its cap in memory.
const ConcurrentStreams = 4

// silence is how long a log may send nothing before it gives way to the others.
const silence = 30 * time.Second

var errSilent = fmt.Errorf("its node sent nothing for %s", silence)

// LogLimits say how much of each log to keep.
type LogLimits struct {
	// MaxBytes keeps the newest lines.
	MaxBytes int64
	// Since leaves out older lines, unless it is 0.
	Since time.Duration
}

type logSource struct {
	path, pod, container string
	previous             bool
}

// Logs collects the logs of all containers of the pods in scope, and of their previous runs.
func (c *Cluster) Logs(scope Scope, limits LogLimits) bundle.Collector {
	return collector(scope.title("logs"), func(ctx context.Context, out *bundle.Output) error {
		var sources []logSource
		for pod, err := range items[*corev1.Pod](ctx, scope.options(), c.Client.CoreV1().Pods(scope.Namespace).List) {
			if err != nil {
				return err
			}
			sources = append(sources, logsOf(pod)...)
		}
		denials := make(chan error, len(sources))
		err := bundle.Each(sources, ConcurrentStreams, func(source logSource) {
			c.logStreams <- struct{}{}
			defer func() { <-c.logStreams }()
			err := out.Tail(source.path, cmp.Or(limits.MaxBytes, bundle.DefaultMaxBytes), func(w io.Writer) error {
				return c.copyLog(ctx, w, scope.Namespace, source, limits.Since)
			})
			if apierrors.IsForbidden(err) {
				denials <- err
			} else if err != nil {
				out.Gap(source.path, "not read to its end", err)
			}
		})
		close(denials)
		return cmp.Or(err, <-denials)
	})
}

func logsOf(pod *corev1.Pod) []logSource {
	var sources []logSource
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		add := func(previous bool) {
			sources = append(sources, logSource{analysis.LogFile(pod, status.Name, previous), pod.Name, status.Name, previous})
		}
		// While a container waits to restart, both logs are that of its last run.
		if status.State.Waiting == nil {
			add(false)
		}
		if status.LastTerminationState.Terminated != nil {
			add(true)
		}
	}
	return sources
}

// copyLog reads the whole log, since the API's own limit would keep the oldest lines.
func (c *Cluster) copyLog(ctx context.Context, w io.Writer, namespace string, source logSource, since time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() { cancel(errSilent) })
	defer watchdog.Stop()
	options := &corev1.PodLogOptions{Container: source.container, Previous: source.previous}
	if since > 0 {
		options.SinceSeconds = new(max(1, int64(since.Seconds())))
	}
	log, err := c.Client.CoreV1().Pods(namespace).GetLogs(source.pod, options).Stream(ctx)
	if err == nil {
		defer log.Close()
		_, err = io.Copy(feeding{w, watchdog}, log)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// feeding holds a watchdog off while bytes arrive.
type feeding struct {
	io.Writer
	watchdog *time.Timer
}

func (f feeding) Write(p []byte) (int, error) {
	f.watchdog.Reset(silence)
	return f.Writer.Write(p)
}

// Command is a program to run in pods.
type Command struct {
	// Name names the files. The default derives from Args.
	Name string
	// Container defaults to the one that kubectl exec would choose.
	Container string
	Args      []string
	MaxBytes  int64
}

// Exec collects what a command prints in each running pod in scope.
func (c *Cluster) Exec(scope Scope, command Command) bundle.Collector {
	// The arguments may hold a secret, so they stay out of paths.
	name := cmp.Or(command.Name, "command-"+bundle.Digest(append([]string{command.Container}, command.Args...)...)[:4])
	return collector(scope.title("exec", name), func(ctx context.Context, out *bundle.Output) error {
		var runs []kube.ExecOptions
		for pod, err := range items[*corev1.Pod](ctx, scope.options(), c.Client.CoreV1().Pods(scope.Namespace).List) {
			if err != nil {
				return err
			}
			if pod.Status.Phase == corev1.PodRunning {
				container := cmp.Or(command.Container, pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
				runs = append(runs, kube.ExecOptions{Namespace: pod.Namespace, Pod: pod.Name, Container: container, Command: command.Args})
			}
		}
		if len(runs) == 0 {
			return fmt.Errorf("%w: no running pod matches", bundle.ErrAbsent)
		}
		limit := cmp.Or(command.MaxBytes, bundle.DefaultMaxBytes)
		return bundle.Each(runs, ConcurrentStreams, func(run kube.ExecOptions) {
			base := bundle.Path("exec", run.Namespace, run.Pod, name)
			// One file for both streams would let a line of one split a secret of the other.
			err := out.Tail(base+".stdout.txt", limit, func(stdout io.Writer) error {
				return out.Tail(base+".stderr.txt", limit, func(stderr io.Writer) error {
					return withoutOutput(kube.ExecOutput(ctx, c.REST, run, stdout, stderr))
				})
			})
			if err != nil {
				out.Gap(base+".stdout.txt", "the command did not succeed", err)
			}
		})
	})
}

// withoutOutput drops an error's last lines, which may be the middle of a private key.
func withoutOutput(err error) error {
	if exit, ok := errors.AsType[*kube.ExitError](err); ok {
		return fmt.Errorf("exit code %d", exit.Code)
	}
	return err
}
