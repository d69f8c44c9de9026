package actionset

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// ReleaseAll takes Davit's finalizer from every set of a namespace that is being deleted, so that it can go.
// No run of the namespace may be under way in this process.
func ReleaseAll(ctx context.Context, api metadata.Interface, namespace string) error {
	sets := api.Resource(actionSets).Namespace(namespace)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return sets.List(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		set := item.(*metav1.PartialObjectMetadata)
		at := slices.Index(set.Finalizers, davit.CleanupFinalizer)
		if at < 0 {
			return nil
		}
		path := fmt.Sprint("/metadata/finalizers/", at)
		patch, err := json.Marshal([]patchOperation{{"test", path, davit.CleanupFinalizer}, {"remove", path, nil}})
		if err == nil {
			_, err = sets.Patch(ctx, set.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
		}
		return client.IgnoreNotFound(err)
	})
}
