package collect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

// The domains of the API groups of the Service Mesh Interface and of Open Service Mesh.
const (
	SMIDomain = "smi-spec.io"
	OSMDomain = "openservicemesh.io"
)

// smiMetrics is a service that computes its answers, and stores no objects.
const smiMetrics = "metrics." + SMIDomain

// Domain returns a collector for each kind of the API groups in a domain, over all namespaces.
// If there is none, it returns one that says why.
func (c *Cluster) Domain(ctx context.Context, domain string) []bundle.Collector {
	all, err := c.served(ctx)
	var collectors []bundle.Collector
	for _, resource := range all {
		inside := strings.HasSuffix("."+resource.Group, "."+domain) && resource.Group != smiMetrics
		if inside && slices.Contains(resource.Verbs, "list") {
			collectors = append(collectors, c.Objects(Scope{}, nameOf(resource)))
		}
	}
	if len(collectors) > 0 {
		return collectors
	}
	if err == nil {
		err = fmt.Errorf("%w: the cluster serves no API group in %s", bundle.ErrAbsent, domain)
	}
	return []bundle.Collector{collector("objects/"+domain, func(context.Context, *bundle.Output) error { return err })}
}
