package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/diagnostics/analysis"
	"github.com/davit/davit/internal/diagnostics/bundle"
)

// DefaultResources are collected unless the user lists others.
var DefaultResources = []string{
	"pods", "services", "configmaps", "secrets", "persistentvolumeclaims", "deployments.apps", "statefulsets.apps", "daemonsets.apps",
	"replicasets.apps", "jobs.batch", "poddisruptionbudgets.policy", "actionsets.cr.kanister.io", "nodes", Events, Metrics, Helm,
}

// These names stand among resources for collectors of their own.
const (
	Events  = "events"
	Metrics = "metrics"
	Helm    = "helm"
)

// Resources returns the collectors of resources in scopes. No resources, or the word
// "default", stand for DefaultResources. What has no namespace is collected once, and
// whole, as a selector is meant for an application's objects.
func (c *Cluster) Resources(ctx context.Context, scopes []Scope, resources []string) []bundle.Collector {
	if at := slices.Index(resources, "default"); at >= 0 {
		resources = slices.Concat(DefaultResources, resources[:at], resources[at+1:])
	} else if len(resources) == 0 {
		resources = DefaultResources
	}
	var collectors []bundle.Collector
	for _, scope := range scopes {
		collectors = append(collectors, c.namespace(scope.Namespace))
	}
	var unreachable bool
	for _, text := range resources {
		each := func(scope Scope) bundle.Collector { return c.Objects(scope, text) }
		switch {
		case text == Events:
			each = func(scope Scope) bundle.Collector { return c.Events(scope.Namespace) }
		case text == Helm:
			each = func(scope Scope) bundle.Collector { return c.Helm(scope.Namespace) }
		case text == Metrics:
			each, collectors = c.PodMetrics, append(collectors, c.NodeMetrics())
		case !unreachable:
			// The collector meets any error again, and records it.
			resource, err := c.resolve(ctx, text)
			if unreachable = err != nil && !errors.Is(err, errNotServed); err == nil && !resource.Namespaced {
				collectors = append(collectors, c.Objects(Scope{}, text))
				continue
			}
		}
		for _, scope := range scopes {
			collectors = append(collectors, each(scope))
		}
	}
	return collectors
}

// namespace fails for a mistyped name, whose lists would be empty and so look healthy.
func (c *Cluster) namespace(name string) bundle.Collector {
	return bundle.Collector{Name: "namespace/" + name, Collect: func(ctx context.Context, _ *bundle.Output) error {
		if _, err := c.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return fmt.Errorf("there is no namespace %q; correct the name", name)
		}
		return nil
	}}
}

// Objects collects objects of any kind, as YAML and as text, and judges them.
func (c *Cluster) Objects(scope Scope, resourceText string) bundle.Collector {
	return collector(scope.title("objects", resourceText), func(ctx context.Context, out *bundle.Output) error {
		resource, err := c.resolve(ctx, resourceText)
		if errors.Is(err, errNotServed) && slices.Contains(DefaultResources, resourceText) {
			return fmt.Errorf("%w: %w", bundle.ErrAbsent, err)
		} else if err != nil {
			return err
		}
		if !resource.Namespaced {
			scope.Namespace = ""
		}
		base := scope.file("objects", schema.GroupResource{Group: resource.Group, Resource: resource.Name}.String())
		return out.Stream(base+".yaml", func(asYAML io.Writer) error {
			return out.Stream(base+".txt", func(asText io.Writer) error {
				return c.eachObject(ctx, scope, resource, func(object *unstructured.Unstructured) error {
					for _, finding := range analysis.Object(object, time.Now()) {
						finding.Files = append(finding.Files, base+".txt", base+".yaml")
						out.Find(finding)
					}
					events := c.eventsOf(ctx, scope.Namespace, object.GetUID())
					out.Scrubber().Object(object.Object)
					document, err := yaml.Marshal(object.Object)
					if err != nil {
						return err
					}
					if _, err := asYAML.Write(append([]byte("---\n"), document...)); err != nil {
						return err
					}
					_, err = asText.Write(describe(object, events))
					return err
				})
			})
		})
	})
}

func (c *Cluster) eachObject(ctx context.Context, scope Scope, resource metav1.APIResource, visit func(*unstructured.Unstructured) error) error {
	client := c.Dynamic.Resource(schema.GroupVersionResource{Group: resource.Group, Version: resource.Version, Resource: resource.Name}).Namespace(scope.Namespace)
	if scope.Name != "" {
		object, err := retry(ctx, func() (*unstructured.Unstructured, error) { return client.Get(ctx, scope.Name, metav1.GetOptions{}) })
		if err != nil {
			return err
		}
		return visit(object)
	}
	for object, err := range items[*unstructured.Unstructured](ctx, scope.options(), client.List) {
		if err == nil {
			err = visit(object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
