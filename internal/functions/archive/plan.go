package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// survey finds which kinds the cluster serves, and which objects it has.
func (r *restorer) survey(ctx context.Context) error {
	r.live, r.unserved = map[string]map[string]bool{}, map[string]bool{}
	cluster := newServed(r.env)
	var errs []error
	for _, k := range r.kinds {
		if stageOf(k) == foundations {
			continue
		}
		resource, err := cluster.find(ctx, k.apiVersion(), k.Kind)
		if err != nil {
			return fmt.Errorf("look for %s: %w", k.folder(), err)
		}
		if resource == nil {
			r.unserved[k.folder()] = true
			continue
		}
		found := map[string]bool{}
		list := listing{env: r.env, kind: k, namespace: r.to, accept: asMetadata}
		errs = append(errs, list.each(ctx, func(object *unstructured.Unstructured) error {
			found[object.GetName()] = true
			return nil
		}))
		r.live[k.folder()] = found
	}
	return errors.Join(errs...)
}

func (r *restorer) isLive(f file) bool { return r.live[f.kind.folder()][f.name] }

// isNeeded is false for a CRD whose kind the cluster serves, or that is not restored.
func (r *restorer) isNeeded(f file) bool { return !f.kind.is(definitions) || r.unserved[f.name] }

// plan changes nothing. It reports all that it finds in the way at once.
func (r *restorer) plan(ctx context.Context) error {
	var differing names
	var definable sync.Map
	reviewer := access.NewReviewer(r.env.Client.AuthorizationV1())
	// A new object is not parsed. It only shows that its kind will be created.
	created := map[string]bool{}
	wanted := func(f file) bool {
		if r.isLive(f) || stageOf(f.kind) == foundations {
			return r.isNeeded(f)
		}
		created[f.kind.folder()] = true
		return false
	}
	err := r.pass(ctx, r.kinds, wanted, func(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
		if k.is(definitions) {
			definable.Store(saved.GetName(), true)
			return r.checkAbsent(ctx, saved.GetName())
		}
		live, err := r.get(ctx, k, saved.GetName())
		if err != nil || live == nil || isMerged(k, saved) {
			return err
		}
		update, err := r.replacement(ctx, k, saved, live)
		if update != nil && r.policyFor(k) == refuse {
			differing.add(k.folder() + "/" + saved.GetName())
		}
		return err
	})
	errs := []error{err}
	if differing.count > 0 {
		errs = append(errs, failure.InvalidArgument("these live objects differ from the backup's: %s", &differing).
			WithFix("set existing to keep or replace"))
	}
	for _, k := range r.kinds {
		if _, hasDefinition := definable.Load(k.folder()); r.unserved[k.folder()] && !hasDefinition {
			errs = append(errs, notServed(k.folder(), k.Version))
		}
		if created[k.folder()] {
			errs = append(errs, r.checkRight(ctx, reviewer, k.right("create", r.to)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	return nil
}

func (r *restorer) checkRight(ctx context.Context, reviewer *access.Reviewer, right access.Right) error {
	allowed, err := reviewer.Allowed(ctx, right)
	if err == nil && !allowed {
		return access.Denied(right)
	}
	return err
}

// checkAbsent refuses to go on if the CRD of an unserved kind is there, since others may use it as it is.
func (r *restorer) checkAbsent(ctx context.Context, name string) error {
	live, err := r.get(ctx, definitions, name)
	if live == nil {
		return err
	}
	at := slices.IndexFunc(r.kinds, func(k kind) bool { return k.folder() == name })
	return notServed(name, r.kinds[at].Version)
}

func notServed(folder, version string) error {
	return failure.New(v1alpha1.ReasonNotFound, "the cluster does not serve %s in version %s", folder, version).
		WithFix("install what serves it, or add it to exclude")
}

// get returns nil for an object that is not there.
func (r *restorer) get(ctx context.Context, k kind, name string) (*unstructured.Unstructured, error) {
	live, err := access.Retry(ctx, func() (*unstructured.Unstructured, error) {
		return r.client(k).Get(ctx, name, metav1.GetOptions{})
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, access.Explain(err, k.right("get", r.to), name)
	case live.GetDeletionTimestamp() != nil:
		return nil, failure.New(v1alpha1.ReasonError, "it is being deleted").WithFix("restore again once it is gone")
	}
	return live, nil
}
