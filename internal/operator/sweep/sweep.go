// Package sweep removes leftovers: the pods and Secrets that no run will come back for.
// A set leaves them behind if its finalizer is removed while the operator is down.
//
// Deleting too much would kill a run, and deleting too little only waits for the next
// sweep. So an object stays unless the API server's answers prove it a leftover.
package sweep

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/operator/actionset"
	"github.com/davit/davit/internal/runtime/owner"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const interval = time.Hour

// Nothing in the cluster says whether an embedded run still lives, so its leftovers go by their age.
const (
	// embeddedGrace follows a pod's end. A live run needs seconds, but its laptop may sleep for a night.
	embeddedGrace = 24 * time.Hour
	// embeddedLifetime is for a pod that never ends.
	embeddedLifetime = 30 * 24 * time.Hour
)

// kinds has Secrets first, since an embedded run's Secret is judged by its pod.
var kinds = []string{"Secret", "Pod"}

// Sweeper looks for leftovers.
type Sweeper struct {
	// Namespace holds the sets whose leftovers it removes.
	Namespace string
	// TargetNamespaces are searched too, if the operator may not list the whole cluster.
	TargetNamespaces []string
	// Client must read from the API server. A cache may not show a new set yet.
	Client client.Client
	// IsRunning reports whether this process runs a set. A run can outlast its set.
	IsRunning func(set types.UID) bool
	Log       *logging.Log
}

// SweepRegularly sweeps now and then every hour, until ctx ends.
func (s *Sweeper) SweepRegularly(ctx context.Context) {
	for ctx.Err() == nil {
		s.Sweep(ctx)
		_ = access.Sleep(ctx, interval) // It fails only when ctx ends.
	}
}

// SweepNamespace is Sweep for Namespace alone.
func (s *Sweeper) SweepNamespace(ctx context.Context) {
	for _, kind := range kinds {
		s.logListError(s.sweepKind(ctx, kind, s.Namespace))
	}
}

// Sweep removes the leftovers that there are now.
func (s *Sweeper) Sweep(ctx context.Context) {
	for _, kind := range kinds {
		err := s.sweepKind(ctx, kind, metav1.NamespaceAll)
		if !access.IsDenied(err) {
			s.logListError(err)
			continue
		}
		for _, namespace := range append([]string{s.Namespace}, s.TargetNamespaces...) {
			s.logListError(s.sweepKind(ctx, kind, namespace))
		}
	}
}

func (s *Sweeper) logListError(err error) {
	if err != nil {
		s.Log.WithError(err).Debug("Could not look for leftovers")
	}
}

// sweepKind lists only metadata, so that no Secret's data is read.
func (s *Sweeper) sweepKind(ctx context.Context, kind, namespace string) error {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return access.Retry(ctx, func() (runtime.Object, error) {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
			err := s.Client.List(ctx, list, client.InNamespace(namespace), client.HasLabels{davit.SetUIDLabel},
				client.Limit(page.Limit), client.Continue(page.Continue))
			return list, err
		})
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object, ok := item.(*metav1.PartialObjectMetadata)
		if ok && object.DeletionTimestamp == nil && s.isLeftover(ctx, object) {
			s.remove(ctx, kind, object)
		}
		return nil
	})
}

func (s *Sweeper) remove(ctx context.Context, kind string, object *metav1.PartialObjectMetadata) {
	log := s.Log.WithField(logging.FieldActionSet, object.Annotations[davit.SetNameAnnotation]).
		WithField("Leftover", strings.ToLower(kind)+"s/"+object.Name).
		WithField("Namespace", object.Namespace)
	object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	// The UID protects a new object of the same name, for which the answer is a conflict.
	err := s.Client.Delete(ctx, object, client.Preconditions{UID: &object.UID})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		log.WithError(err).Warn("Could not remove a leftover")
		return
	}
	log.Info("Removed a leftover")
}

func (s *Sweeper) isLeftover(ctx context.Context, object metav1.Object) bool {
	uid := types.UID(object.GetLabels()[davit.SetUIDLabel])
	if owner.IsEmbedded(uid) {
		return s.isAbandoned(ctx, object)
	}
	isOurs := object.GetLabels()[davit.SetNamespaceLabel] == s.Namespace
	name := object.GetAnnotations()[davit.SetNameAnnotation]
	if !isOurs || name == "" || s.IsRunning(uid) {
		return false
	}
	set, err := access.Retry(ctx, func() (*v1alpha1.ActionSet, error) {
		set := &v1alpha1.ActionSet{}
		return set, s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, set)
	})
	if err != nil {
		return access.IsAbsent(err)
	}
	return set.UID != uid || actionset.IsCleanedUp(set)
}

// isAbandoned judges what an embedded run has made. A Secret has its pod's name, and goes when the pod does.
func (s *Sweeper) isAbandoned(ctx context.Context, object metav1.Object) bool {
	var pod corev1.Pod
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetName()}, &pod)
	if access.IsAbsent(err) {
		return time.Since(object.GetCreationTimestamp().Time) > embeddedGrace
	}
	return err == nil && time.Now().After(abandonedAt(&pod))
}

// abandonedAt is when an embedded run's pod is taken for a leftover.
func abandonedAt(pod *corev1.Pod) time.Time {
	if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		return pod.CreationTimestamp.Add(embeddedLifetime)
	}
	var end time.Time
	for _, container := range pod.Status.ContainerStatuses {
		ended := container.State.Terminated
		if ended != nil && ended.FinishedAt.After(end) {
			end = ended.FinishedAt.Time
		}
	}
	if end.IsZero() {
		end = pod.CreationTimestamp.Time
	}
	return end.Add(embeddedGrace)
}
