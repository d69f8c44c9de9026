package archive

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/davit/davit/internal/base/access"
)

const fieldManager = "davit-restore"

// settling is about a minute of tries.
var settling = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 11}

// isSettling reports whether a controller has yet to catch up with an earlier stage, or has just written the object.
func isSettling(err error) bool {
	isEarly := strings.Contains(err.Error(), "status unknown for quota") ||
		strings.Contains(err.Error(), "error looking up service account")
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || (apierrors.IsForbidden(err) && isEarly)
}

// apply creates an object, or deals with the live one. It may be repeated.
func (r *restorer) apply(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
	if len(saved.GetOwnerReferences()) > 0 {
		r.owned.Add(1)
	}
	// A create of what exists can be refused for a quota or a right, and not as a duplicate.
	mayExist := r.live[k.folder()][saved.GetName()] || stageOf(k) == foundations
	err := retry.OnError(settling, isSettling, func() error {
		var live *unstructured.Unstructured
		var err error
		if mayExist {
			live, err = r.get(ctx, k, saved.GetName())
		}
		mayExist = true
		if err == nil && live == nil {
			err = r.create(ctx, k, saved)
			if !apierrors.IsForbidden(err) {
				return err
			}
			// The create of a process that was killed may have arrived after the survey.
			live, _ = r.get(ctx, k, saved.GetName())
		}
		if live == nil {
			return err
		}
		return r.update(ctx, k, saved, live)
	})
	if err == nil && k.is(definitions) {
		err = r.awaitEstablished(ctx, saved.GetName())
	}
	if err == nil {
		r.restored.Add(1)
	}
	return err
}

func (r *restorer) create(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
	fresh := saved.DeepCopy()
	if r.holds(k, saved.GetName(), nil) {
		hold(k, fresh)
	}
	if err := send(ctx, r.client(k), fresh); err != nil {
		return access.Explain(err, k.right("create", r.to), saved.GetName())
	}
	return r.handBack(ctx, k, saved)
}

// send creates an object, which it changes.
func send(ctx context.Context, to dynamic.ResourceInterface, fresh *unstructured.Unstructured, dryRun ...string) error {
	// An owner may come later, and the collector deletes an object whose owner it cannot find.
	fresh.SetOwnerReferences(nil)
	fresh.SetManagedFields(nil)
	_, err := access.Retry(ctx, func() (*unstructured.Unstructured, error) {
		// Otherwise the API server drops a field that it does not know, and only warns.
		return to.Create(ctx, fresh, metav1.CreateOptions{
			FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun,
		})
	})
	return err
}

func (r *restorer) update(ctx context.Context, k kind, saved, live *unstructured.Unstructured) error {
	switch {
	case k.is(definitions):
		return nil
	case isMerged(k, saved):
		return r.write(ctx, k, saved, live, merged(saved, live))
	}
	policy := r.policyFor(k, live)
	update, err := r.replacement(ctx, k, saved, live, policy)
	if err != nil {
		return err
	}
	settle := release
	if r.holds(k, saved.GetName(), live) {
		settle = hold
	}
	if update != nil && policy == replace {
		settle(k, update)
		return r.write(ctx, k, saved, live, update)
	}
	if update != nil {
		if r.plannedFor(k, live) == "" {
			r.kept.add(k.folder() + "/" + saved.GetName())
		}
		// Its fields stay with those who have them now.
		saved = live.DeepCopy()
		keepManagersOfApply(saved)
	}
	return r.change(ctx, k, saved, live, settle)
}

// write stores the update of a live object, unless that is nil.
func (r *restorer) write(ctx context.Context, k kind, saved, live, update *unstructured.Unstructured) error {
	if update != nil {
		if err := checkClaimsStay(live, update); err != nil {
			return err
		}
		_, err := access.Retry(ctx, func() (*unstructured.Unstructured, error) {
			options := metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
			return r.client(k).Update(ctx, update, options)
		})
		if k.is(namespaces) && access.IsDenied(err) {
			// A team gets its namespace from an admin.
			r.kept.add(k.folder() + "/" + saved.GetName())
			return nil
		}
		if err != nil {
			return access.Explain(err, k.right("update", r.to), saved.GetName())
		}
	}
	// An earlier try may have ended between its write and the handing back.
	isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager }
	if isMerged(k, saved) || (update == nil && !slices.ContainsFunc(live.GetManagedFields(), isOurs)) {
		return nil
	}
	return r.handBack(ctx, k, saved)
}

// handBack gives an object's fields to the tools that had applied them. A write always takes what it sets.
func (r *restorer) handBack(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
	managers := saved.GetManagedFields()
	if len(managers) == 0 {
		return nil
	}
	return r.patch(ctx, k, saved.GetName(), metadataPatch{ManagedFields: managers})
}

// metadataPatch has the fields that a restore sets after an object is there.
type metadataPatch struct {
	UID             types.UID                   `json:"uid,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
	OwnerReferences []metav1.OwnerReference     `json:"ownerReferences,omitempty"`
}

func (r *restorer) patch(ctx context.Context, k kind, name string, change metadataPatch) error {
	text, err := json.Marshal(map[string]metadataPatch{"metadata": change})
	if err != nil {
		return err
	}
	_, err = access.Retry(ctx, func() (*unstructured.Unstructured, error) {
		return r.client(k).Patch(ctx, name, types.MergePatchType, text,
			metav1.PatchOptions{FieldManager: fieldManager + "-metadata"})
	})
	return access.Explain(err, k.right("patch", r.to), name)
}

func (r *restorer) awaitEstablished(ctx context.Context, name string) error {
	isEstablished := func(ctx context.Context) (bool, error) {
		live, err := r.get(ctx, definitions, name)
		if live == nil {
			return false, err
		}
		return slices.ContainsFunc(items(live.Object, "status", "conditions"), func(condition fields) bool {
			return condition["type"] == "Established" && condition["status"] == "True"
		}), nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, isEstablished); err != nil {
		return fmt.Errorf("it was not established, and its conditions say why: %w", err)
	}
	return nil
}
