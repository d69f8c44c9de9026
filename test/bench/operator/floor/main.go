// Command floor prints the seconds that the cluster itself takes for one piece of
// the benchmarks' work, through client-go with no operator and no rate limit.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/remotecommand"
)

var (
	namespace = flag.String("namespace", "default", "where the work is done")
	pod       = flag.String("pod", "", "the pod to run the script in by exec")
	image     = flag.String("image", "", "the image to run the script in as a new pod, instead")
	script    = flag.String("script", "true", "the work")
	count     = flag.Int("count", 1, "how many execs make one sample")
	samples   = flag.Int("samples", 1, "how many samples the median is taken of")
	stagger   = flag.Duration("stagger", 0, "the span over which the pauses before the samples are spread evenly")
	inPod     = flag.Bool("timed-in-pod", false, "time only the script, not the pod's start")
)

// More execs at once than this make the cluster no faster.
const concurrency = 16

type cluster struct {
	config *rest.Config
	core   *typedv1.CoreV1Client
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	core, err := typedv1.NewForConfig(config)
	if err != nil {
		return err
	}
	sample := cluster{config, core}.execs
	if *image != "" {
		sample = cluster{config, core}.runPod
	}
	seconds := make([]float64, *samples)
	for i := range seconds {
		time.Sleep(*stagger * time.Duration(i) / time.Duration(*samples))
		if seconds[i], err = sample(ctx); err != nil {
			return err
		}
	}
	slices.Sort(seconds)
	fmt.Println(seconds[len(seconds)/2])
	return nil
}

func (c cluster) execs(ctx context.Context) (float64, error) {
	options := &corev1.PodExecOptions{Command: []string{"sh", "-c", *script}, Stdout: true, Stderr: true}
	url := c.core.RESTClient().Get().Namespace(*namespace).Resource("pods").Name(*pod).SubResource("exec").
		VersionedParams(options, scheme.ParameterCodec).URL().String()
	began := time.Now()
	var group errgroup.Group
	group.SetLimit(concurrency)
	for range *count {
		group.Go(func() error {
			executor, err := remotecommand.NewWebSocketExecutor(c.config, "GET", url)
			if err != nil {
				return err
			}
			return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: io.Discard, Stderr: io.Discard})
		})
	}
	err := group.Wait()
	return time.Since(began).Seconds(), err
}

// runPod times a pod from its creation until a watch shows its container's exit.
func (c cluster) runPod(ctx context.Context) (float64, error) {
	command := []string{"sh", "-c", *script}
	if *inPod {
		command = append([]string{"time", "-f", "%e", "-o", "/dev/termination-log"}, command...)
	}
	pods := c.core.Pods(*namespace)
	began := time.Now()
	created, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "floor-"},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "floor", Image: *image, Command: command}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return 0, err
	}
	changes, err := pods.Watch(ctx, metav1.SingleObject(created.ObjectMeta))
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		now, ok := change.Object.(*corev1.Pod)
		if !ok || len(now.Status.ContainerStatuses) == 0 || now.Status.ContainerStatuses[0].State.Terminated == nil {
			continue
		}
		seconds, exit := time.Since(began).Seconds(), now.Status.ContainerStatuses[0].State.Terminated
		if exit.ExitCode != 0 {
			return 0, fmt.Errorf("pod %s exited with code %d", now.Name, exit.ExitCode)
		}
		if *inPod {
			seconds, err = strconv.ParseFloat(strings.TrimSpace(exit.Message), 64)
		}
		return seconds, errors.Join(err, pods.Delete(ctx, now.Name, metav1.DeleteOptions{}))
	}
	return 0, errors.New("the watch ended before the pod did")
}
