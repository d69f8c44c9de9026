//go:build e2e && full

package task_test

import (
	"fmt"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// FloodSuite has an operator of its own, since the floods rotate its log.
type FloodSuite struct{ op *e2e.Operator }

var _ = check.Suite(&FloodSuite{})

func (s *FloodSuite) SetUpSuite(c *check.C) { s.op = e2e.Install(c, e2e.Options{}) }

// A kubelet serves a log line by line, so long lines pass ten times faster.
func (s *FloodSuite) TestResultAfter30MB(c *check.C) { s.resultAfter30MB(c, 2, 1000) }

func (s *FloodSuite) resultAfter30MB(c *check.C, rounds, lineBytes int) {
	flood := fmt.Sprintf(`yes "$(printf %%0%dd 0)" | head -n %d; `, lineBytes-1, 30_000_000/lineBytes)
	failing, succeeding := s.op.Blueprint(c, task(flood+"echo the end; exit 7")), s.op.Blueprint(c, task(flood+e2e.Marker("after", "30MB")))
	for range rounds {
		failed, complete := s.op.Start(c, failing), s.op.Start(c, succeeding)
		checkOutputs(c, complete, v1alpha1.JSONMap{"after": "30MB"})
		checkFailure(c, failed, v1alpha1.ReasonCommandFailed, "exit code 7.*the end")
	}
}
