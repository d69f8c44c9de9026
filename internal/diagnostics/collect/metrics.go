package collect

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// usage is one node's or one container's, in millicores and bytes.
type usage struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Name      string `json:"name"`
	CPU       int64  `json:"cpuUsage"`
	Memory    int64  `json:"memoryUsage"`
}

// measured has the fields of both NodeMetrics and PodMetrics.
type measured struct {
	Name       string              `json:"name"`
	Usage      corev1.ResourceList `json:"usage"`
	Containers []measured          `json:"containers"`
}

func (m measured) row(namespace, pod, name string) usage {
	return usage{Namespace: namespace, Pod: pod, Name: name, CPU: m.Usage.Cpu().MilliValue(), Memory: m.Usage.Memory().Value()}
}

// NodeMetrics collects what the metrics API says of all nodes.
func (c *Cluster) NodeMetrics() bundle.Collector { return c.metrics(Scope{}, "nodes") }

// PodMetrics collects what the metrics API says of the containers in scope.
func (c *Cluster) PodMetrics(scope Scope) bundle.Collector { return c.metrics(scope, "pods") }

func (c *Cluster) metrics(scope Scope, resource string) bundle.Collector {
	client := c.Dynamic.Resource(schema.GroupVersionResource{Group: "metrics.k8s.io", Version: "v1beta1", Resource: resource}).Namespace(scope.Namespace)
	return collector(scope.title("metrics", resource), func(ctx context.Context, out *bundle.Output) error {
		rows := []usage{}
		for item, err := range items[*unstructured.Unstructured](ctx, scope.options(), client.List) {
			var m measured
			if err == nil {
				err = runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &m)
			}
			if err != nil {
				return err
			}
			if m.Usage != nil {
				rows = append(rows, m.row("", "", item.GetName()))
			}
			for _, container := range m.Containers {
				rows = append(rows, container.row(item.GetNamespace(), item.GetName(), container.Name))
			}
		}
		return out.JSON(scope.file("metrics", resource)+".json", rows)
	})
}
