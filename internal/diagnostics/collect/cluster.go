// Package collect holds the collectors that read the Kubernetes API or probe the network.
package collect

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/pager"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/diagnostics/bundle"
)

// Cluster makes the collectors of one step, which share what they have looked up.
type Cluster struct {
	*kubeclient.Cluster
	resources  memo[[]metav1.APIResource]
	histories  sync.Map // From a namespace to its *memo[history].
	pods       sync.Map // From a namespace to its *memo[[]analysis.Pod].
	workloads  sync.Map // From a namespace to its *memo[[]analysis.Workload].
	sets       sync.Map // From a namespace, or "" for all, to its *memo[runningSets].
	logStreams chan struct{}
}

// New returns a Cluster for one step.
func New(clients *kubeclient.Cluster) *Cluster {
	return &Cluster{Cluster: clients, logStreams: make(chan struct{}, ConcurrentStreams)}
}

// Scope chooses objects of one namespace, or with none, of the whole cluster.
type Scope struct {
	Namespace string
	Selector  string
	// Name chooses one object.
	Name string
}

// Validate finds what the API server would refuse, or take for another path.
func (s Scope) Validate() error {
	if s.Namespace != "" && len(validation.IsDNS1123Label(s.Namespace)) > 0 {
		return fmt.Errorf("%q is not the name of a namespace; list each by its name, in lower case", s.Namespace)
	}
	if _, err := labels.Parse(s.Selector); err != nil {
		return fmt.Errorf("the selector %q cannot be read: %w; write it like app=db,tier!=cache", s.Selector, err)
	}
	return nil
}

// title names a collector.
func (s Scope) title(kind string, what ...string) string {
	parts := slices.Concat([]string{kind, s.Namespace}, what, []string{s.Name})
	title := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
	if s.Selector != "" {
		title += " [" + s.Selector + "]"
	}
	return title
}

// file is the path, less its extension, of what a scope holds of one kind.
func (s Scope) file(folder, kind string) string {
	if s.Name != "" {
		kind += "_" + s.Name
	}
	if s.Selector != "" {
		kind += "_" + bundle.Digest(s.Selector)
	}
	return bundle.Path(folder, s.Namespace, kind)
}

func (s Scope) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: s.Selector}
	if s.Name != "" {
		options.FieldSelector = "metadata.name=" + s.Name
	}
	return options
}

// Classify marks the API's refusals, so that the manifest tells them from failures.
func Classify(err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: %w", bundle.ErrDenied, err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: %w", bundle.ErrAbsent, err)
	}
	return err
}

func collector(name string, collect func(context.Context, *bundle.Output) error) bundle.Collector {
	return bundle.Collector{Name: name, Collect: func(ctx context.Context, out *bundle.Output) error { return Classify(collect(ctx, out)) }}
}

// pageSize bounds memory, as one object may have a megabyte.
const pageSize = 100

// items yields a list's items page by page, and then an error if it ended early. An
// item is valid only until the next.
func items[T, L runtime.Object](ctx context.Context, options metav1.ListOptions, list func(context.Context, metav1.ListOptions) (L, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return retry(ctx, func() (L, error) { return list(ctx, options) })
		})
		pages.PageSize, pages.PageBufferSize = pageSize, 0
		stopped := false
		err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
			if stopped = !yield(item.(T), nil); stopped {
				return context.Canceled
			}
			return nil
		})
		if err != nil && !stopped {
			var none T
			yield(none, err)
		}
	}
}

// retry rides out a blip. It does not wait out an outage, as access.Retry does,
// because a service that is down is what a bundle should record.
func retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	pause := access.Backoff()
	for tries := 1; ; tries++ {
		value, err := call()
		if err == nil || tries == 6 || !access.IsTransient(err) || access.Sleep(ctx, pause()) != nil {
			return value, err
		}
	}
}

// memo holds a lookup's result once it has succeeded.
type memo[T any] struct {
	mu    sync.Mutex
	known bool
	value T
}

func (m *memo[T]) get(lookUp func() (T, error)) (value T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.known {
		m.value, err = lookUp()
		m.known = err == nil
	}
	return m.value, err
}

// remembered looks a value up once for each key.
func remembered[T any](memos *sync.Map, key string, lookUp func() (T, error)) (T, error) {
	entry, _ := memos.LoadOrStore(key, new(memo[T]))
	return entry.(*memo[T]).get(lookUp)
}

var errNotServed = errors.New("the cluster serves no such resource")

// resolve finds a resource by plural, singular, kind or short name, with or without its group.
func (c *Cluster) resolve(ctx context.Context, text string) (metav1.APIResource, error) {
	all, err := c.served(ctx)
	if err != nil {
		return metav1.APIResource{}, err
	}
	name, group, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ".")
	for _, resource := range all {
		names := append([]string{resource.Name, strings.ToLower(resource.Kind)}, resource.ShortNames...)
		if slices.Contains(names, name) && (group == "" || group == resource.Group) {
			return resource, nil
		}
	}
	return metav1.APIResource{}, fmt.Errorf("%w: %q; see kubectl api-resources", errNotServed, text)
}

func (c *Cluster) served(ctx context.Context) ([]metav1.APIResource, error) {
	return c.resources.get(func() ([]metav1.APIResource, error) {
		return retry(ctx, func() ([]metav1.APIResource, error) { return c.discover(ctx) })
	})
}

// discover lists resources in the server's order of preference.
func (c *Cluster) discover(ctx context.Context) ([]metav1.APIResource, error) {
	lists, err := discovery.ToDiscoveryInterfaceWithContext(c.Client.Discovery()).ServerPreferredResourcesWithContext(ctx)
	// A broken extension API is common in a sick cluster, and hides only its own kinds.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var all []metav1.APIResource
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // Discovery has parsed it before.
		for _, resource := range list.APIResources {
			resource.Group, resource.Version = version.Group, version.Version
			all = append(all, resource)
		}
	}
	return all, nil
}

// Namespaces lists all namespaces.
func (c *Cluster) Namespaces(ctx context.Context) ([]string, error) {
	list, err := c.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}
