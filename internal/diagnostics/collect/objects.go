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
	"replicasets.apps", "jobs.batch", "poddisruptionbudgets.policy", "nodes", Events, Metrics, Helm,
	ActionSets, "blueprints.cr.kanister.io", "profiles.cr.kanister.io", Schedules, backups,
}

// Davit's kinds that have rules of their own.
const (
	ActionSets = "actionsets.cr.kanister.io"
	Schedules  = "schedules.davit.dev"
	backups    = "backups.davit.dev"
)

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
	named := slices.DeleteFunc(slices.Clone(resources), func(text string) bool { return text == "default" })
	if len(named) < len(resources) || len(named) == 0 {
		resources = slices.Concat(c.defaultsBesides(ctx, named), named)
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
		case text == backups && !slices.Contains(named, text):
			each = c.someBackups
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

// defaultsBesides leaves out what the user has named, so that no two collectors write one file.
func (c *Cluster) defaultsBesides(ctx context.Context, named []string) []string {
	defaults := slices.Clone(DefaultResources)
	for _, text := range named {
		resource, err := c.resolve(ctx, text)
		if err != nil && !errors.Is(err, errNotServed) {
			break // The collector meets the error again, and records it.
		}
		// Among the defaults, events is a collector of its own and not the kind.
		if name := nameOf(resource); name != Events {
			defaults = slices.DeleteFunc(defaults, func(usual string) bool { return usual == name })
		}
	}
	return defaults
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
	return c.objects(scope, resourceText, func(ctx context.Context, files *objectFiles) error {
		return c.eachObject(ctx, files.scope, files.resource, func(object *unstructured.Unstructured) error {
			return files.add(ctx, object)
		})
	})
}

func (c *Cluster) objects(scope Scope, text string, fill func(context.Context, *objectFiles) error) bundle.Collector {
	return collector(scope.title("objects", text), func(ctx context.Context, out *bundle.Output) error {
		resource, err := c.resolve(ctx, text)
		if errors.Is(err, errNotServed) && slices.Contains(DefaultResources, text) {
			return fmt.Errorf("%w: %w", bundle.ErrAbsent, err)
		} else if err != nil {
			return err
		}
		if !resource.Namespaced {
			scope.Namespace = ""
		}
		files := &objectFiles{cluster: c, out: out, scope: scope, resource: resource}
		return out.Stream(files.base()+".yaml", func(asYAML io.Writer) error {
			return out.Stream(files.base()+".txt", func(asText io.Writer) error {
				files.asYAML, files.asText = asYAML, asText
				return fill(ctx, files)
			})
		})
	})
}

// objectFiles are what one collector of objects writes.
type objectFiles struct {
	cluster        *Cluster
	out            *bundle.Output
	scope          Scope
	resource       metav1.APIResource
	asYAML, asText io.Writer
	unjudged       bool
}

func nameOf(resource metav1.APIResource) string {
	return schema.GroupResource{Group: resource.Group, Resource: resource.Name}.String()
}

func (f *objectFiles) base() string { return f.scope.file("objects", nameOf(f.resource)) }

// add judges an object, and stores it without its secrets.
func (f *objectFiles) add(ctx context.Context, object *unstructured.Unstructured) error {
	events := f.cluster.eventsOf(ctx, f.scope.Namespace, object.GetUID())
	scrubber := f.out.Scrubber()
	judge := analysis.Judge{Now: time.Now(), Events: events, Around: f.cluster, Scrub: scrubber.Text}
	findings, unjudged := judge.Object(ctx, object)
	if unjudged != nil {
		f.cannotJudge(unjudged)
	}
	f.out.Succeeded(analysis.Successes(object, scrubber.Text))
	own, found := "", false
	for _, finding := range findings {
		own = f.ownFile(object)
		finding.Files = append([]string{own}, finding.Files...)
		found = f.out.Find(finding) || found
	}

	scrubber.Object(object.Object)
	document, err := yaml.Marshal(object.Object)
	if err != nil {
		return err
	}
	if _, err := f.asYAML.Write(append([]byte("---\n"), document...)); err != nil {
		return err
	}
	writeText := func(w io.Writer) error {
		_, err := w.Write(describe(object, events))
		return err
	}
	if err := writeText(f.asText); err != nil || !found {
		return err
	}
	return f.out.Stream(own, writeText)
}

// ownFile is where an object lies by itself. Its UID stands in for a name that holds a secret.
func (f *objectFiles) ownFile(object *unstructured.Unstructured) string {
	name := object.GetName()
	if f.out.Scrubber().Text(name) != name {
		name = string(object.GetUID())
	}
	return bundle.Path("subjects", object.GetNamespace(), nameOf(f.resource), name+".txt")
}

// cannotJudge records only the first such error, since the next object is likely to meet the same.
func (f *objectFiles) cannotJudge(err error) {
	if !f.unjudged {
		f.out.Gap(f.base()+".yaml", "collected, but not all judged", err)
	}
	f.unjudged = true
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
