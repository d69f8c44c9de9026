package archive

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
)

// rehearsal has the API server judge new objects, and store none.
type rehearsal struct {
	*restorer
	// standIn is the namespace to ask in while the destination cannot be. It may be empty.
	standIn string
	// unjudged counts the objects of which the server could not tell.
	unjudged atomic.Int64
}

// judge returns why the object would be refused.
func (h *rehearsal) judge(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
	if h.unserved[k.folder()] {
		h.unjudged.Add(1)
		return nil
	}
	namespace := k.scope(cmp.Or(h.standIn, h.to))
	fresh := saved.DeepCopy()
	fresh.SetNamespace(namespace)
	err := send(ctx, h.env.Dynamic.Resource(k.gvr()).Namespace(namespace), fresh, metav1.DryRunAll)
	switch {
	case err == nil || apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsInvalid(err) || strings.Contains(err.Error(), "strict decoding error") || ctx.Err() != nil:
		return err
	case h.standIn != "" || dependsOnOthers(err):
		// The rules of another namespace say nothing of this one.
		h.unjudged.Add(1)
		return nil
	}
	return err
}

// dependsOnOthers reports whether a refusal comes from who asks, or from an object that the restore creates first.
func dependsOnOthers(err error) bool {
	return apierrors.IsNotFound(err) || access.IsDenied(err) || isSettling(err) ||
		strings.Contains(err.Error(), "attempting to grant RBAC permissions")
}

// drill proves that each object of an archive can be read, and that this cluster would take it.
func drill(ctx context.Context, env *phaseenv.Env, from *source, args restoreArgs) (function.Outputs, error) {
	args.Start = true
	r, err := newRestorer(ctx, env, from, args)
	if err != nil {
		return nil, err
	}
	if err := r.findUnserved(ctx); err != nil {
		return nil, err
	}
	h := &rehearsal{restorer: r, standIn: r.to}
	var defined sync.Map
	all := func(file) bool { return true }
	err = r.pass(ctx, r.kinds, all, func(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
		r.restored.Add(1)
		switch k.folder() {
		case definitions.folder():
			defined.Store(saved.GetName(), true)
		case "services":
			// The original has them still.
			releaseAddresses(part(saved.Object, "spec"))
		}
		return h.judge(ctx, k, saved)
	})
	if err := errors.Join(append(r.checkKinds(ctx, nil, &defined), err)...); err != nil {
		return nil, err
	}
	count := r.restored.Load()
	judged := count - h.unjudged.Load()
	r.say("Read %d objects. The API server has judged %d in a dry run, and takes them.", count, judged)
	return function.Outputs{"count": count, "judged": judged}, nil
}
