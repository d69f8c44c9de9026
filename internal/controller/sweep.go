package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/davit/davit/internal/access"
	"github.com/davit/davit/internal/logging"
	"github.com/davit/davit/internal/owner"
	"github.com/davit/davit/internal/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const sweepInterval = time.Hour

// sweepRegularly removes the pods and Secrets that no run will come back for,
// such as those of a set whose finalizer was removed while the operator was down.
func (t *term) sweepRegularly(ctx context.Context) {
	for {
		for _, name := range []string{"pods", "secrets"} {
			resource := corev1.SchemeGroupVersion.WithResource(name)
			if !access.IsDenied(t.sweep(ctx, resource, metav1.NamespaceAll)) {
				continue
			}
			for _, namespace := range append([]string{t.Namespace}, t.TargetNamespaces...) {
				if err := t.sweep(ctx, resource, namespace); err != nil {
					t.log.WithError(err).Debug("Could not look for leftovers")
				}
			}
		}
		if access.Sleep(ctx, sweepInterval) != nil {
			return
		}
	}
}

func (t *term) sweep(ctx context.Context, resource schema.GroupVersionResource, namespace string) error {
	client := t.metadata.Resource(resource)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return access.Retry(ctx, func() (runtime.Object, error) { return client.Namespace(namespace).List(ctx, options) })
	})
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: owner.NamespaceLabel + "=" + t.Namespace}, func(item runtime.Object) error {
		object, ok := item.(*metav1.PartialObjectMetadata)
		if !ok || object.DeletionTimestamp != nil || !t.isOrphan(ctx, object) {
			return nil
		}
		log := t.log.WithField(logging.FieldActionSet, object.Annotations[owner.NameAnnotation]).
			WithField("Leftover", resource.Resource+"/"+object.Name).WithField("Namespace", object.Namespace)
		err := client.Namespace(object.Namespace).Delete(ctx, object.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.UID))})
		if err = ignoreChanged(err); err != nil {
			log.WithError(err).Warn("Could not remove a leftover")
		} else {
			log.Info("Removed a leftover")
		}
		return nil
	})
}

// isOrphan asks the API server, since a wrong yes would kill a run.
func (t *term) isOrphan(ctx context.Context, object metav1.Object) bool {
	uid := types.UID(object.GetLabels()[owner.UIDLabel])
	if t.runs.isActive(uid) {
		return false
	}
	ref := v1alpha1.ObjectReference{Namespace: t.Namespace, Name: object.GetAnnotations()[owner.NameAnnotation]}
	set, err := param.Read[v1alpha1.ActionSet](ctx, t.engine.Reader, actionSets, ref)
	return isAbsent(err) || (err == nil && (set.UID != uid || isSettled(set)))
}
