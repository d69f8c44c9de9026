package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/base/access"
)

// asSaved returns a copy of a live object as a backup would have it, had no restore held it.
func asSaved(k kind, live *unstructured.Unstructured) *unstructured.Unstructured {
	live = live.DeepCopy()
	release(k, live)
	clean(k, live)
	return live
}

// tokenOf stands for a live object as it is now, so that a plan can name it in a few bytes.
// It leaves out the count, which an autoscaler changes at any time.
func tokenOf(k kind, live *unstructured.Unstructured) string {
	shown := asSaved(k, live)
	shown.SetManagedFields(nil)
	shown.SetOwnerReferences(nil)
	if hasCount(k) {
		unstructured.RemoveNestedField(shown.Object, "spec", "replicas")
	}
	// With the UID in it, those who may read the set and not a Secret cannot try guesses against the token.
	text, _ := json.Marshal([]any{live.GetUID(), shown.Object}) // It came from JSON.
	digest := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(digest[:6])
}

// isSame reports whether a live object is the saved one. It may have more labels and annotations.
func isSame(k kind, saved, live *unstructured.Unstructured) bool {
	live = asSaved(k, live)
	hasAll := func(of, wanted map[string]string) bool {
		return maps.Equal(of, with(of, wanted))
	}
	content := func(object *unstructured.Unstructured) fields {
		rest := maps.Clone(object.Object)
		delete(rest, "metadata")
		return rest
	}
	return hasAll(live.GetLabels(), saved.GetLabels()) && hasAll(live.GetAnnotations(), saved.GetAnnotations()) &&
		reflect.DeepEqual(content(saved), content(live))
}

// with returns the entries of both maps. Those of the second count for more.
func with(first, second map[string]string) map[string]string {
	if len(second) == 0 {
		return first
	}
	both := map[string]string{}
	maps.Copy(both, first)
	maps.Copy(both, second)
	return both
}

// policyFor says what to do with a live object that differs. A claim stands for data, and is never replaced.
func (r *restorer) policyFor(k kind, live *unstructured.Unstructured) string {
	switch {
	case k.folder() == "persistentvolumeclaims":
		return keep
	case len(r.planned) == 0:
		return r.existing
	}
	return cmp.Or(r.plannedFor(k, live), r.existing)
}

func (r *restorer) plannedFor(k kind, live *unstructured.Unstructured) string {
	return cmp.Or(r.planned[tokenOf(k, live)], r.planned[k.folder()])
}

// replacement returns the update that makes a live object the saved one, or nil if it is that already.
// The API server judges, since it fills in defaults that another cluster had not.
func (r *restorer) replacement(
	ctx context.Context, k kind, saved, live *unstructured.Unstructured, policy string,
) (*unstructured.Unstructured, error) {
	if isSame(k, saved, live) {
		return nil, nil
	}
	update := saved.DeepCopy()
	update.SetResourceVersion(live.GetResourceVersion())
	update.SetFinalizers(live.GetFinalizers())
	update.SetOwnerReferences(live.GetOwnerReferences())
	update.SetManagedFields(nil)
	// Without the subresource status, an update would wipe it.
	if status, has := live.Object["status"]; has {
		update.Object["status"] = status
	}
	outcome, err := access.Retry(ctx, func() (*unstructured.Unstructured, error) {
		options := metav1.UpdateOptions{FieldManager: fieldManager, DryRun: []string{metav1.DryRunAll}}
		return r.client(k).Update(ctx, update, options)
	})
	switch {
	case err != nil && (policy != replace || apierrors.IsConflict(err)):
		// It differs, and only one who replaces it needs to know that this fails.
		return update, ctx.Err()
	case err != nil:
		return nil, access.Explain(err, k.right("update", r.to), saved.GetName())
	}
	clean(k, outcome)
	if isSame(k, outcome, live) {
		return nil, nil
	}
	return update, nil
}

// isMerged reports whether the cluster makes an object by itself, so that a live one only gains what it lacks.
func isMerged(k kind, saved *unstructured.Unstructured) bool {
	return k.is(namespaces) || (k.folder() == "serviceaccounts" && saved.GetName() == "default")
}

// merged returns nil if the live object lacks nothing.
func merged(saved, live *unstructured.Unstructured) *unstructured.Unstructured {
	update := live.DeepCopy()
	update.SetLabels(with(saved.GetLabels(), live.GetLabels()))
	update.SetAnnotations(with(saved.GetAnnotations(), live.GetAnnotations()))
	for _, secret := range items(saved.Object, "imagePullSecrets") {
		has := func(other fields) bool { return reflect.DeepEqual(other, secret) }
		if !slices.ContainsFunc(items(update.Object, "imagePullSecrets"), has) {
			list, _ := update.Object["imagePullSecrets"].([]any)
			update.Object["imagePullSecrets"] = append(list, secret)
		}
	}
	const mountsToken = "automountServiceAccountToken"
	if mounts, isSet := saved.Object[mountsToken]; isSet && update.Object[mountsToken] == nil {
		update.Object[mountsToken] = mounts
	}
	if reflect.DeepEqual(update.Object, live.Object) {
		return nil
	}
	return update
}
