package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/object"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// A claim may get its volume only when the first pod is scheduled, in that pod's zone. Each claim's files are
// restored by a pod of its own, which could put two claims of one pod into two zones. So a stand-in for that
// pod is scheduled first. Its images do not exist, so nothing of it runs.

// bindClaims gives volumes to the claims of the held workloads.
func (r *restorer) bindClaims(ctx context.Context, held []workload.Workload, deadline time.Time) (err error) {
	pending, err := r.pendingClaims(ctx)
	if err != nil {
		return err
	}
	var standIns []*corev1.Pod
	for _, w := range held {
		live, err := r.env.Objects().Get(ctx, w.Ref())
		if err != nil {
			return err
		}
		own, err := standInsOf(live, pending)
		if err != nil {
			return err
		}
		standIns = append(standIns, own...)
	}
	defer func() { err = cmp.Or(err, r.removeStandIns(ctx)) }()
	// They stand side by side, so that the rules between replicas hold.
	for _, pod := range standIns {
		if err := r.createStandIn(ctx, pod); err != nil {
			return err
		}
	}
	for _, pod := range standIns {
		if err := r.awaitScheduled(ctx, pod, deadline); err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) pendingClaims(ctx context.Context) (map[string]bool, error) {
	all := object.Ref{Version: "v1", Resource: "persistentvolumeclaims"}.At(r.to, "")
	claims, err := r.env.Objects().List(ctx, all, "")
	pending := map[string]bool{}
	for _, claim := range claims {
		pending[claim.GetName()] = part(claim.Object, "status")["phase"] == string(corev1.ClaimPending)
	}
	return pending, err
}

// standInsOf returns one for each of a workload's pods that has a pending claim, and takes those off the list.
func standInsOf(live *unstructured.Unstructured, pending map[string]bool) ([]*corev1.Pod, error) {
	// A Deployment has the same template, and none of the other fields.
	var set appsv1.StatefulSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &set); err != nil {
		return nil, err
	}
	first := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	var pods []*corev1.Pod
	for i := range workload.UsualCount(set.Annotations, 0) {
		template := set.Spec.Template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name = fmt.Sprintf("%s-%d", set.Name, first+i)
		for _, claim := range set.Spec.VolumeClaimTemplates {
			isReplaced := func(volume corev1.Volume) bool { return volume.Name == claim.Name }
			source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}
			pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, isReplaced),
				corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
		}
		if takePending(pod, pending) {
			disarm(&pod.Spec)
			pod.Name = strings.ToLower(set.Kind) + "-" + pod.Name
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

// takePending is false also for a pod with a claim that its StatefulSet has yet to make, and that has no data.
func takePending(pod *corev1.Pod, pending map[string]bool) bool {
	hasPending := false
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		isPending, exists := pending[volume.PersistentVolumeClaim.ClaimName]
		if !exists {
			return false
		}
		hasPending = hasPending || isPending
		pending[volume.PersistentVolumeClaim.ClaimName] = false
	}
	return hasPending
}

// disarm leaves to a pod all by which it is admitted and scheduled.
func disarm(pod *corev1.PodSpec) {
	pod.TerminationGracePeriodSeconds = new(int64(0))
	if pod.Affinity != nil {
		// The pods that it wants to be near do not run yet.
		pod.Affinity.PodAffinity = nil
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			name, _, _ := strings.Cut(containers[i].Image, "@")
			if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
				name = name[:colon]
			}
			containers[i].Image = name + ":davit-stand-in"
			containers[i].ImagePullPolicy = corev1.PullNever
		}
	}
}

func (r *restorer) standInPrefix() string { return "davit-stand-in-" + r.env.PhaseID[:8] + "-" }

func (r *restorer) createStandIn(ctx context.Context, pod *corev1.Pod) error {
	r.say("Binding the claims of %s", pod.Name)
	pod.Name = r.standInPrefix() + pod.Name
	pod.Labels = with(pod.Labels, r.env.Set.Labels())
	pod.Annotations = with(pod.Annotations, r.env.Set.Annotations())
	isEarly := func(err error) bool { return !apierrors.IsAlreadyExists(err) && isSettling(err) }
	err := retry.OnError(settling, isEarly, func() error {
		_, err := access.Retry(ctx, func() (*corev1.Pod, error) {
			return r.env.Client.CoreV1().Pods(r.to).Create(ctx, pod, metav1.CreateOptions{})
		})
		return err
	})
	return workload.Pods.At(r.to, pod.Name).Explain("create", client.IgnoreAlreadyExists(err))
}

func (r *restorer) awaitScheduled(ctx context.Context, standIn *corev1.Pod, deadline time.Time) error {
	for {
		pod, err := access.Retry(ctx, func() (*corev1.Pod, error) {
			return r.env.Client.CoreV1().Pods(r.to).Get(ctx, standIn.Name, metav1.GetOptions{})
		})
		if err != nil || pod.Spec.NodeName != "" {
			return err
		}
		if time.Now().After(deadline) {
			cause := "its claims have got no volumes"
			for _, condition := range pod.Status.Conditions {
				cause = cmp.Or(condition.Message, cause)
			}
			return failure.New(v1alpha1.ReasonPodStartFailed, "the pod %s cannot be scheduled: %s", pod.Name, cause).
				WithFix("see the events of its claims, and restore again")
		}
		if err := access.Sleep(ctx, readyPause); err != nil {
			return err
		}
	}
}

// removeStandIns also removes those of a try that a restart has cut off.
func (r *restorer) removeStandIns(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	pods, err := r.env.Objects().List(ctx, workload.Pods.At(r.to, ""), davit.SetUIDLabel+"="+string(r.env.Set.UID))
	for _, pod := range pods {
		if strings.HasPrefix(pod.GetName(), r.standInPrefix()) {
			err = errors.Join(err, r.env.Objects().Delete(ctx, workload.Pods.At(r.to, pod.GetName()), pod.GetUID()))
		}
	}
	return err
}
