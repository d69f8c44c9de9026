package embedded

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/manifest"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

var resourceOfKind = map[schema.GroupVersionKind]schema.GroupVersionResource{
	v1alpha1.GroupVersion.WithKind("Blueprint"):     param.Blueprints,
	v1alpha1.GroupVersion.WithKind("Profile"):       param.Profiles,
	corev1.SchemeGroupVersion.WithKind("Secret"):    param.Secrets,
	corev1.SchemeGroupVersion.WithKind("ConfigMap"): param.ConfigMaps,
}

// Files holds the Blueprints, Profiles, Secrets and ConfigMaps of some files. Other kinds are ignored.
type Files struct {
	// Objects has the objects of every kind.
	Objects []manifest.Object
	stored  map[schema.GroupVersionResource][]*unstructured.Unstructured
}

// ReadFiles reads files, folders and stdin.
func ReadFiles(paths []string, stdin io.Reader) (*Files, error) {
	paths, err := manifest.Expand(paths)
	if err != nil {
		return nil, err
	}
	files := &Files{stored: map[schema.GroupVersionResource][]*unstructured.Unstructured{}}
	places := map[string]manifest.Position{}
	for _, path := range paths {
		objects, err := manifest.ReadFile(path, stdin)
		if err != nil {
			return nil, err
		}
		files.Objects = append(files.Objects, objects...)
		for _, object := range objects {
			resource, wanted := resourceOfKind[object.Kind()]
			if !wanted {
				continue
			}
			identity := fmt.Sprint(resource, object.Text("metadata", "namespace"), "/", object.Name())
			if first, repeated := places[identity]; repeated {
				return nil, fmt.Errorf("%s: the %s %q is also at %s; keep one", object.Position, object.Kind().Kind, object.Name(), first)
			}
			places[identity] = object.Position
			stored, err := asStored(object, resource)
			if err != nil {
				return nil, err
			}
			files.stored[resource] = append(files.stored[resource], stored)
		}
	}
	return files, nil
}

// asStored does to an object what the API server would.
func asStored(object manifest.Object, resource schema.GroupVersionResource) (*unstructured.Unstructured, error) {
	fields, _ := object.Value().(map[string]any)
	if resource != param.Secrets {
		return &unstructured.Unstructured{Object: fields}, nil
	}
	secret := corev1.Secret{}
	if object.Decode(&secret) != nil {
		// The decoder's error could quote a value.
		return nil, fmt.Errorf("%s: cannot read the Secret %q; data takes base64, and stringData takes text, with numbers in quotes", object.Position, object.Name())
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	if secret.StringData = nil; secret.Type == "" {
		secret.Type = corev1.SecretTypeOpaque
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&secret)
	return &unstructured.Unstructured{Object: fields}, err
}

// Add holds one more object, as if a file had it.
func (f *Files) Add(resource schema.GroupVersionResource, object runtime.Object) {
	if f.stored == nil {
		f.stored = map[schema.GroupVersionResource][]*unstructured.Unstructured{}
	}
	// Each of the API's types converts.
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	f.stored[resource] = append(f.stored[resource], &unstructured.Unstructured{Object: fields})
}

// Blueprints lists the names of the Blueprints.
func (f *Files) Blueprints() []string {
	var names []string
	for _, blueprint := range f.stored[param.Blueprints] {
		names = append(names, blueprint.GetName())
	}
	return names
}

// find prefers an object in the namespace to one that names none. A Blueprint or Profile
// may also name another, since the operator's namespace need not exist here.
func (f *Files) find(resource schema.GroupVersionResource, namespace, name string) *unstructured.Unstructured {
	named := slices.DeleteFunc(slices.Clone(f.stored[resource]), func(o *unstructured.Unstructured) bool { return o.GetName() != name })
	for _, wanted := range []string{namespace, ""} {
		if i := slices.IndexFunc(named, func(o *unstructured.Unstructured) bool { return o.GetNamespace() == wanted }); i >= 0 {
			return named[i]
		}
	}
	if len(named) == 1 && resource.Group == v1alpha1.GroupVersion.Group {
		return named[0]
	}
	return nil
}

// Over returns a Reader that looks in the files first.
func (f *Files) Over(cluster param.Reader) param.Reader { return overlay{cluster, f} }

type overlay struct {
	param.Reader
	files *Files
}

func (o overlay) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	if object := o.files.find(resource, namespace, name); object != nil {
		object = object.DeepCopy()
		object.SetNamespace(namespace)
		return object, nil
	}
	object, err := o.Reader.Get(ctx, resource, namespace, name)
	if resource.Group == v1alpha1.GroupVersion.Group && len(o.files.Objects) > 0 && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
		return nil, failure.New(v1alpha1.ReasonNotFound, "%s/%s is not in the files, nor can it be read from the namespace %q", resource.Resource, name, namespace).
			WithFix("pass its file with -f")
	}
	return object, err
}
