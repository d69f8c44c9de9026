package archive

import (
	"bytes"
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/base/access"
)

// linkOwners gives the objects their owners again, by the UIDs that those have now.
func (r *restorer) linkOwners(ctx context.Context) error {
	finder := &ownerFinder{namespace: r.to, served: newServed(r.env), uids: map[ownerName]types.UID{}}
	mayHaveOwner := func(f file) bool {
		return stageOf(f.kind) != foundations && bytes.Contains(f.text, []byte("ownerReferences"))
	}
	link := func(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
		return r.link(ctx, finder, k, saved)
	}
	return r.pass(ctx, r.kinds, mayHaveOwner, link)
}

func (r *restorer) link(ctx context.Context, finder *ownerFinder, k kind, saved *unstructured.Unstructured) error {
	live, err := r.get(ctx, k, saved.GetName())
	// An owner's deletion takes the object along, so one that is not the backup's gets none.
	if err != nil || live == nil || len(live.GetOwnerReferences()) > 0 || !r.isRestored(k, saved, live) {
		return err
	}
	var owners []metav1.OwnerReference
	for _, owner := range saved.GetOwnerReferences() {
		if owner.UID, err = finder.find(ctx, owner); err != nil {
			return err
		}
		if owner.UID != "" {
			owners = append(owners, owner)
		}
	}
	if len(owners) < len(saved.GetOwnerReferences()) {
		r.orphans.add(k.folder() + "/" + saved.GetName())
	}
	if len(owners) == 0 {
		return nil
	}
	return r.patch(ctx, k, saved.GetName(), metadataPatch{UID: live.GetUID(), OwnerReferences: owners})
}

func (r *restorer) isRestored(k kind, saved, live *unstructured.Unstructured) bool {
	isNew := !r.live[k.folder()][saved.GetName()]
	return isNew || isSame(k, saved, live)
}

type ownerName struct{ apiVersion, kind, name string }

// ownerFinder asks for each owner once.
type ownerFinder struct {
	namespace string

	mu     sync.Mutex
	served *served
	uids   map[ownerName]types.UID
}

// find returns "" for an owner that is not there, is going, or may not be read.
func (f *ownerFinder) find(ctx context.Context, owner metav1.OwnerReference) (types.UID, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := ownerName{owner.APIVersion, owner.Kind, owner.Name}
	if uid, known := f.uids[name]; known {
		return uid, nil
	}
	resource, err := f.served.find(ctx, owner.APIVersion, owner.Kind)
	if resource == nil {
		return "", err
	}
	namespace := ""
	if resource.Namespaced {
		namespace = f.namespace
	}
	where := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupVersion().WithResource(resource.Name)
	live, err := access.Retry(ctx, func() (*unstructured.Unstructured, error) {
		return f.served.env.Dynamic.Resource(where).Namespace(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	})
	switch {
	case err == nil && live.GetDeletionTimestamp() == nil:
		f.uids[name] = live.GetUID()
	case err == nil || apierrors.IsNotFound(err) || access.IsDenied(err):
		f.uids[name] = ""
	default:
		return "", err
	}
	return f.uids[name], nil
}
