//go:build e2e

package chart

import (
	"encoding/json"
	"slices"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func ofKind(c *check.C, objects []object, kind string) object {
	i := slices.IndexFunc(objects, func(o object) bool { return o.Kind == kind })
	c.Assert(i, check.Not(check.Equals), -1, check.Commentf("no %s", kind))
	return objects[i]
}

func (s *ChartSuite) TestTheServiceMonitorFindsTheServicesPort(c *check.C) {
	objects := s.render(c, "serviceMonitor: {enabled: true, interval: 15s, labels: {release: prom}}")
	monitor, service := ofKind(c, objects, "ServiceMonitor"), ofKind(c, objects, "Service")
	var wanted struct {
		Selector  metav1.LabelSelector
		Endpoints []struct{ Port, Interval string }
	}
	var served corev1.ServiceSpec
	c.Assert(json.Unmarshal(monitor.Spec, &wanted), check.IsNil)
	c.Assert(json.Unmarshal(service.Spec, &served), check.IsNil)
	c.Assert(wanted.Selector.MatchLabels, check.Not(check.HasLen), 0)
	selector := labels.SelectorFromSet(wanted.Selector.MatchLabels)
	c.Check(selector.Matches(labels.Set(service.Metadata.Labels)), check.Equals, true)
	c.Check(wanted.Endpoints[0].Port, check.Equals, served.Ports[0].Name)
	c.Check(wanted.Endpoints[0].Interval, check.Equals, "15s")
	c.Check(monitor.Metadata.Labels["release"], check.Equals, "prom")
}

func (s *ChartSuite) TestTheDashboardHasTheSidecarsLabel(c *check.C) {
	dashboard := ofKind(c, s.render(c, "dashboard: {enabled: true}"), "ConfigMap")
	c.Check(dashboard.Metadata.Labels["grafana_dashboard"], check.Equals, "1")
}
