package metrics

import (
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

type MetricsSuite struct{}

var _ = check.Suite(&MetricsSuite{})

func (*MetricsSuite) TestLastSuccessIsBoundedAndNeverGoesBack(c *check.C) {
	registry := prometheus.NewRegistry()
	m := New(registry, engine.NewQueue(func() int { return 1 }))
	for i := 1; i <= MaxTargets+10; i++ {
		actions := []v1alpha1.ActionStatus{{Name: "backup", Object: v1alpha1.ObjectReference{Name: strconv.Itoa(i)}}}
		m.Succeeded("", actions, time.Unix(int64(i), 0))
		m.Succeeded("", actions, time.Unix(0, 0))
	}
	families, err := registry.Gather()
	c.Assert(err, check.IsNil)
	series, oldest := 0, float64(MaxTargets)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "davit_last_success_timestamp_seconds" {
				series, oldest = series+1, min(oldest, metric.GetGauge().GetValue())
			}
		}
	}
	c.Check(series, check.Equals, MaxTargets)
	c.Check(oldest, check.Equals, 11.0)
}
