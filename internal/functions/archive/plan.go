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

// findUnserved finds which kinds the cluster lacks.
func (r *restorer) findUnserved(ctx context.Context) error {
	r.unserved = map[string]bool{}
	cluster := newServed(r.env)
	for _, k := range r.kinds {
		if stageOf(k) == foundations {
			continue
		}
		resource, err := cluster.find(ctx, k.apiVersion(), k.Kind)
		if err != nil {
			return fmt.Errorf("look for %s: %w", k.folder(), err)
		}
		r.unserved[k.folder()] = resource == nil
	}
	return nil
}

// survey finds which kinds the cluster serves, and which objects it has.
func (r *restorer) survey(ctx context.Context) error {
	if err := r.findUnserved(ctx); err != nil {
		return err
	}
	r.live, r.unlisted = map[string]map[string]bool{}, map[string]error{}
	var errs []error
	for _, k := range r.kinds {
		if stageOf(k) == foundations || r.unserved[k.folder()] {
			continue
		}
		found := map[string]bool{}
		list := listing{env: r.env, kind: k, namespace: r.to, accept: asMetadata}
		err := list.each(ctx, func(object *unstructured.Unstructured) error {
			found[object.GetName()] = true
			return nil
		})
		if access.IsDenied(err) {
			r.unlisted[k.folder()] = err
		} else {
			errs = append(errs, err)
		}
		r.live[k.folder()] = found
	}
	return errors.Join(errs...)
}

// checkListed is for the restore itself, which must know what is live. A preview can do without.
func (r *restorer) checkListed() error {
	var refusals []error
	for _, k := range r.kinds {
		refusals = append(refusals, r.unlisted[k.folder()])
	}
	return errors.Join(refusals...)
}

func (r *restorer) isLive(f file) bool { return r.live[f.kind.folder()][f.name] }

// isNeeded is false for a CRD whose kind the cluster serves, or that is not restored.
func (r *restorer) isNeeded(f file) bool { return !f.kind.is(definitions) || r.unserved[f.name] }

// plan changes nothing. It reports all that it finds in the way at once.
func (r *restorer) plan(ctx context.Context) error {
	var differing names
	var definable sync.Map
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
		policy := r.policyFor(k, live)
		differs, err := r.compare(ctx, k, saved, live, policy)
		if differs && policy == refuse {
			differing.add(k.folder() + "/" + saved.GetName())
		}
		return err
	})
	errs := []error{err}
	switch {
	case differing.count > 0 && (len(r.planned) > 0 || r.step != ""):
		errs = append(errs, failure.InvalidArgument("no plan has shown how these live objects differ: %s", &differing).
			WithFix("run davit restore again"))
	case differing.count > 0:
		errs = append(errs, failure.InvalidArgument("these live objects differ from the backup's: %s", &differing).
			WithFix("set existing to keep or replace"))
	}
	if err := errors.Join(append(errs, r.checkKinds(ctx, created, &definable)...)...); err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	return nil
}

// compare reports whether a live object differs, and refuses a change that would fail or cost data.
func (r *restorer) compare(
	ctx context.Context, k kind, saved, live *unstructured.Unstructured, policy string,
) (differs bool, _ error) {
	update, err := r.replacement(ctx, k, saved, live, policy)
	if err != nil {
		return true, err
	}
	differs = update != nil
	if !differs || policy != replace {
		update = live.DeepCopy()
	}
	if r.holds(k, saved.GetName(), live) {
		hold(k, update)
	}
	return differs, checkClaimsStay(live, update)
}

// checkKinds names each kind that the cluster lacks, or that may not be created.
func (r *restorer) checkKinds(ctx context.Context, created map[string]bool, definable *sync.Map) []error {
	var errs []error
	for _, k := range r.kinds {
		if _, hasDefinition := definable.Load(k.folder()); r.unserved[k.folder()] && !hasDefinition {
			errs = append(errs, notServed(k.folder(), k.Version))
		}
		right := k.right("create", r.to)
		if !created[k.folder()] {
			continue
		}
		// A review that fails leaves the answer to the create itself.
		if allowed, err := r.rights.Allowed(ctx, right); err == nil && !allowed {
			errs = append(errs, access.Denied(right))
		}
	}
	return errs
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
