//go:build e2e

package diagnostics

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *DiagnosticsSuite) TestReportNamesFiveFaultsInChromium(c *check.C) {
	e2e.Eventually(c, "the faults to show", func() error {
		pods, err := s.op.TryKubectl("get", "pods", "-n", s.sick, "-o", "jsonpath={.items[*].status.containerStatuses[*].restartCount} {..reason}")
		// The pods come by name: cache, checkout, reports, search.
		restarts, _ := strconv.Atoi(append(strings.Fields(pods), "", "")[1])
		return e2e.Unless(restarts >= 2 && strings.Contains(pods, "OOMKilled") && strings.Contains(pods, "ErrImageNeverPull"), "%s %v", pods, err)
	})
	dir := c.MkDir()
	contains(c, s.collect(c, 0, s.sick, "--dir", dir, "--run-id", "case-1234"), "Pod "+s.sick+"/checkout")
	s.op.Kubectl(c, "delete", "pod", "checkout", "-n", s.sick, "--wait=false")
	got := download(c, local(c, dir), "case-1234")
	c.Check(got.verify(c).faults(), check.DeepEquals, []string{
		"CrashLoop checkout", "OOMKill cache", "PullError search", "UnboundClaim data", "Unschedulable reports",
	})
	got.only(c, "logs/*/checkout/app.previous.log")

	seen := browse(c, s.op.Cluster, filepath.Join(dir, "case-1234"), "checkout.txt", "")
	contains(c, seen.Verdicts, "CrashLoop", "OOMKill", "PullError", "UnboundClaim", "Unschedulable")
	c.Check(strings.Count(seen.Verdicts, "cannot parse "+script), check.Equals, 1)
	contains(c, seen.Linked, "Name:  checkout", script)
}

// page is what Chromium shows of a report.
type page struct {
	Title, Verdicts, Linked string
	Scripts                 int
	Requests                []string
}

// browse opens the report of the run case-1234, and follows one link of a verdict.
func browse(c *check.C, k *e2e.Cluster, folder, link, screenshot string) page {
	cmd := k.Browse(c, "test/e2e/diagnostics/testdata/browse.js", filepath.Join(folder, "report.html"), link, screenshot)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	c.Assert(err, check.IsNil, check.Commentf("%s", &complaints))
	var seen page
	teststore.NoError(c, json.Unmarshal(printed, &seen))
	c.Check(seen.Title, check.Equals, "Diagnostics case-1234")
	c.Check(seen.Scripts, check.Equals, 0)
	c.Check(seen.Requests, check.HasLen, 1)
	return seen
}
