//go:build e2e

package chart

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
)

func (s *ChartSuite) TestAlertsUnderPromtool(c *check.C) {
	isRule := func(o object) bool { return o.Kind == "PrometheusRule" }
	c.Check(slices.ContainsFunc(s.render(c, ""), isRule), check.Equals, false)
	objects := s.render(c, "alerts: {enabled: true, lateAfterSeconds: 3600}")
	folder := c.MkDir()
	c.Assert(os.CopyFS(folder, os.DirFS("testdata")), check.IsNil)
	c.Assert(os.WriteFile(filepath.Join(folder, "rules.json"), objects[slices.IndexFunc(objects, isRule)].Spec, 0o600), check.IsNil)
	printed, err := exec.Command(e2e.Tool(c, "deb", "promtool", "prometheus"), "test", "rules", filepath.Join(folder, "alerts.yaml")).CombinedOutput()
	c.Check(err, check.IsNil, check.Commentf("%s", printed))

	cases, err := os.ReadFile("testdata/alerts.yaml")
	c.Assert(err, check.IsNil)
	alerts := regexp.MustCompile(`"alert":"(\w+)"`).FindAllSubmatch(objects[slices.IndexFunc(objects, isRule)].Spec, -1)
	c.Assert(alerts, check.Not(check.HasLen), 0)
	for _, alert := range alerts {
		c.Check(string(cases), check.Matches, fmt.Sprintf(`(?s).*- alertname: %s\n.*`, alert[1]))
	}
}
