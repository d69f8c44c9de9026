//go:build e2e && full

package exec_test

import "gopkg.in/check.v1"

const floodRounds = 20

func (s *ExecSuite) TestAPIServerKilled(c *check.C) {
	defer s.op.Exclusive(c)()
	s.across(c, "bash", "api", func() {
		s.op.CrashAPIServer(c)
		s.op.AwaitHealthy(c)
	})
}
