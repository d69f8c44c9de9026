//go:build e2e && full

package teams_test

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/functions/catalog"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

func (s *Suite) TestOneTeamCannotFillTheQueue(c *check.C) {
	blueprint := s.red.Blueprint(c, execs("sleep 600"))
	wide := func(set *cr.ActionSet) { set.Spec.Actions = slices.Repeat(set.Spec.Actions, 100) }
	first := s.red.Start(c, blueprint, wide)
	running := func() int {
		count := 0
		for phase := range first.Status.AllPhases() {
			if phase.State == cr.StateRunning {
				count++
			}
		}
		return count
	}
	first.Await(c, "at its limit", func() bool { return running() >= 16 })
	second := s.red.Start(c, s.red.Blueprint(c, execs("true")), func(set *cr.ActionSet) {
		set.Spec.Actions = slices.Repeat(set.Spec.Actions, 30)
	})
	second.Await(c, "held", func() bool { return strings.Contains(second.Status.Error.Message, "at most 128 actions") })
	s.blue.Run(c, execs("true")).WaitComplete(c)
	c.Assert(first.Refresh(), check.IsNil)
	c.Check(running(), check.Equals, 16)
	first.Cancel(c)
	second.WaitComplete(c)
}

func (s *Suite) TestOneTeamCannotFillTheMemory(c *check.C) {
	const mebibyte = 1 << 20
	large := strings.Repeat("x", mebibyte-1024)
	var secrets, blueprints []string
	for i := range 5 {
		s.red.Apply(c, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: large-%d}, stringData: {a: %s}}", i,
			large))
		secrets = append(secrets, fmt.Sprintf(`s%d: {namespace: "${NAMESPACE}", name: large-%[1]d}`, i))
	}
	reads := s.red.Run(c, execs("true"), s.red.Action(c, "secrets: {"+strings.Join(secrets, ", ")+"}"))
	c.Check(reads.WaitFailed(c).Status.Error.Message, check.Matches,
		`(?s).*more than their 4 MiB of the operator's memory.*`)

	small := s.red.Blueprint(c, execs("true"))
	for range 5 {
		blueprints = append(blueprints, s.red.Blueprint(c, execs("# "+large)))
	}
	problem := func() string {
		return s.red.Kubectl(c, "get", "lease", "davit-operator", "-n", s.red.Namespace,
			"-o", `jsonpath={.metadata.annotations.davit\.dev/problem}`)
	}
	e2e.Eventually(c, "the problem", func() error { return e2e.Unless(problem() != "", "there is none") })
	c.Check(s.red.davit(c, 1, "run %s run namespace/${TARGET}", small), check.Matches, `(?s).*tenants.memoryMiB.*`)
	waiting := s.red.Start(c, small)
	s.blue.Run(c, execs("true")).WaitComplete(c)
	c.Assert(waiting.Refresh(), check.IsNil)
	c.Check(waiting.Status, check.IsNil)

	s.red.Kubectl(c, append([]string{"delete", "blueprints", "-n", s.red.Namespace}, blueprints...)...)
	waiting.WaitComplete(c)
	e2e.Eventually(c, "the problem to go", func() error { return e2e.Unless(problem() == "", "it is there") })
}

// The suite's check after each test finds a crash.
func (s *Suite) TestNoForgedCheckpointEndsTheOperator(c *check.C) {
	checkpoints := []string{
		`{}`, `null`, `{"version": 1, "namespace": "${NAMESPACE}", "name": "absent"}`,
		`{"version": 1, "execs": [null, {"version": 1}], "jobs": [null, {}], "pod": {"version": 1, "name": "absent"}}`,
	}
	for _, stage := range []cr.AttemptStage{cr.AttemptRunning, cr.AttemptStopping} {
		for _, checkpoint := range checkpoints {
			var sets []*e2e.Set
			for _, function := range catalog.All().Names() {
				phase := attempting(function, s.blue.Expand(checkpoint), stage)
				// A launch that cannot be used still leads to the attempt's stop and cleanup.
				sets = append(sets, s.blue.forge(c, phaseOf("KubeTask", taskArgs), phase, nil))
			}
			s.blue.Run(c, execs("true")).WaitComplete(c)
			for _, set := range sets {
				set.Delete(c)
			}
		}
	}
	s.red.Run(c, execs("true")).WaitComplete(c)
}
