//go:build e2e && full

package teams_test

import (
	"slices"
	"strings"

	"gopkg.in/check.v1"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

func (s *ShardSuite) TestTheClaimOfAnOperatorThatIsGoneIsTakenOver(c *check.C) {
	t := s.begin(c)
	s.first.Scale(c, 0)
	defer s.first.Scale(c, 1)
	enrol(c, s.second, t.Namespace)
	s.second.AwaitClaim(c, t.Namespace)
	t.finish(c)
}

func (s *ShardSuite) TestANamespaceWithItsOwnOperatorIsLeftToIt(c *check.C) {
	enrol(c, s.first, s.second.Namespace)
	defer withdraw(c, s.first, s.second.Namespace)
	e2e.Eventually(c, "the warning", func() error {
		warned := slices.ContainsFunc(s.first.Log(c), func(entry e2e.Entry) bool {
			return strings.Contains(entry.Error, "an operator of its own")
		})
		return e2e.Unless(warned, "there is none")
	})
	s.second.Run(c, "phases: ["+e2e.TaskPhase("act", "true")+"]").WaitComplete(c)
}

func (s *ShardSuite) TestALiveNamespaceIsDeletedInMidRun(c *check.C) {
	t := s.begin(c)
	t.Kubectl(c, "delete", "namespace", t.Namespace, "--wait=false")
	t.set.WaitGone(c)
}

func (s *ShardSuite) TestACentralOperatorActsOnEveryNamespaceAndSharesItsLocks(c *check.C) {
	central := e2e.Install(c, e2e.Options{Values: `{rbac: {allNamespaces: true}, tenants: {selector: "${NAMESPACE}"}}`})
	t := central.Team(central.NewNamespace(c))
	t.GiveAccount(c, t.Namespace, "davit")
	ledger := t.Ledger(c)
	t.AppPod(c, "app", e2e.Busybox)
	enrol(c, central, t.Namespace)
	holder := t.Run(c, "{exclusive: true, "+execs(ledger.Note("holds")+"; "+ledger.Gate("go"))+"}")
	ledger.Await(c, "holds")

	central.Scale(c, 0)
	waiter := central.Run(c, t.Expand("{exclusive: true, "+execs("true")+"}"),
		central.Action(c, "object: {kind: Namespace, name: "+t.Namespace+"}"))
	central.Scale(c, 1)
	waiter.Await(c, "locked", func() bool { return waiter.Phase("act").Reason == cr.ReasonLocked })
	c.Check(waiter.Status.Actions[0].Waiting.Message, check.Matches, ".*"+t.Namespace+"/"+holder.Name+" holds")
	ledger.Open(c, "go")
	waiter.WaitComplete(c)
}
