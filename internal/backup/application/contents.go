package application

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/runtime/workload"
)

// Contents are the objects that can hold data.
type Contents struct {
	Workloads []*Workload
	Claims    []*corev1.PersistentVolumeClaim
	// Pods are optional. They show who uses a claim that no workload has.
	Pods []*corev1.Pod
}

// Workload is a StatefulSet or a Deployment.
type Workload struct {
	metav1.ObjectMeta
	Kind string
	Pod  corev1.PodSpec
	// Replicas is the count that it has while Davit has not stopped it.
	Replicas int32
	// Templates are the names of its volumeClaimTemplates, and FirstOrdinal the number of its first pod.
	Templates    []string
	FirstOrdinal int32
	// ShedsClaims says that Kubernetes would delete its claims if it were stopped.
	ShedsClaims bool
}

// Read returns the workloads and claims of a namespace; "" means all.
func Read(ctx context.Context, client kubernetes.Interface, namespace string) (Contents, error) {
	var contents Contents
	var sets []*appsv1.StatefulSet
	var deployments []*appsv1.Deployment
	var lists errgroup.Group
	lists.Go(func() (err error) {
		sets, err = kubeclient.ListAll[*appsv1.StatefulSet](ctx, client.AppsV1().StatefulSets(namespace).List, "")
		return err
	})
	lists.Go(func() (err error) {
		deployments, err = kubeclient.ListAll[*appsv1.Deployment](ctx, client.AppsV1().Deployments(namespace).List, "")
		return err
	})
	lists.Go(func() (err error) {
		claims := client.CoreV1().PersistentVolumeClaims(namespace)
		contents.Claims, err = kubeclient.ListAll[*corev1.PersistentVolumeClaim](ctx, claims.List, "")
		return err
	})
	err := lists.Wait()
	for _, set := range sets {
		contents.Workloads = append(contents.Workloads, OfStatefulSet(set))
	}
	for _, deployment := range deployments {
		contents.Workloads = append(contents.Workloads, OfDeployment(deployment))
	}
	return contents, err
}

// OfDeployment returns what matters of it here.
func OfDeployment(from *appsv1.Deployment) *Workload {
	return &Workload{
		ObjectMeta: from.ObjectMeta, Kind: "Deployment", Pod: from.Spec.Template.Spec,
		Replicas: workload.UsualCount(from.Annotations, ptr.Deref(from.Spec.Replicas, 1)),
	}
}

// OfStatefulSet returns what matters of it here.
func OfStatefulSet(from *appsv1.StatefulSet) *Workload {
	w := &Workload{
		ObjectMeta: from.ObjectMeta, Kind: "StatefulSet", Pod: from.Spec.Template.Spec,
		Replicas: workload.UsualCount(from.Annotations, ptr.Deref(from.Spec.Replicas, 1)),
	}
	for _, template := range from.Spec.VolumeClaimTemplates {
		w.Templates = append(w.Templates, template.Name)
	}
	if from.Spec.Ordinals != nil {
		w.FirstOrdinal = from.Spec.Ordinals.Start
	}
	if policy := from.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil && len(w.Templates) > 0 {
		w.ShedsClaims = policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	}
	return w
}

// mostReplicas is as many as builtin/volume copies the claims of.
const mostReplicas = 100

// claimsOf names the claims behind one of the workload's volumes.
func (w *Workload) claimsOf(volume string) []string {
	var claims []string
	if slices.Contains(w.Templates, volume) {
		for i := range min(max(w.Replicas, 1), mostReplicas) {
			claims = append(claims, fmt.Sprintf("%s-%s-%d", volume, w.Name, w.FirstOrdinal+i))
		}
		return claims
	}
	for _, own := range w.Pod.Volumes {
		if own.Name == volume && own.PersistentVolumeClaim != nil {
			claims = append(claims, own.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}

// claims names all of the workload's.
func (w *Workload) claims() []string {
	var claims []string
	for _, template := range w.Templates {
		claims = append(claims, w.claimsOf(template)...)
	}
	for _, volume := range w.Pod.Volumes {
		claims = append(claims, w.claimsOf(volume.Name)...)
	}
	slices.Sort(claims)
	return slices.Compact(claims)
}

// mountedBy names the claims of one container.
func (w *Workload) mountedBy(container corev1.Container) []string {
	var claims []string
	for _, mount := range container.VolumeMounts {
		claims = append(claims, w.claimsOf(mount.Name)...)
	}
	slices.Sort(claims)
	return slices.Compact(claims)
}
