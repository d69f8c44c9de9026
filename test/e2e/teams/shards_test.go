//go:build e2e

package teams_test

import (
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// ShardSuite has two releases, each of which selects the namespaces that have a label of its own.
type ShardSuite struct {
	first, second *e2e.Operator
}

var _ = check.Suite(&ShardSuite{})

func (s *ShardSuite) SetUpSuite(c *check.C) {
	const values = `tenants: {selector: {"${NAMESPACE}": enrolled}}`
	s.first = e2e.Install(c, e2e.Options{Values: values})
	s.second = e2e.Install(c, e2e.Options{Values: values})
}

func enrol(c *check.C, shard *e2e.Operator, namespace string) {
	shard.Label(c, namespace, shard.Namespace, "enrolled")
}

func withdraw(c *check.C, shard *e2e.Operator, namespace string) {
	shard.Label(c, namespace, shard.Namespace, "")
}

// story is a team of the first shard, with a set that waits in the middle of its first phase.
type story struct {
	*e2e.Operator
	ledger *e2e.Ledger
	set    *e2e.Set
}

func (s *ShardSuite) begin(c *check.C) story {
	t := story{Operator: s.first.Team(s.first.NewNamespace(c))}
	t.GiveAccount(c, t.Namespace, "davit")
	t.ledger = t.Ledger(c)
	t.AppPod(c, "app", e2e.Busybox)
	enrol(c, s.first, t.Namespace)
	t.set = t.Run(c, fmt.Sprintf("{phases: [%s, %s], deferPhase: %s}",
		e2e.ExecPhase("one", "app", t.ledger.Note("run.one")+"; echo waiting; "+t.ledger.Gate("go")),
		e2e.TaskPhase("two", t.ledger.Note("run.two")+"; echo done"),
		e2e.ExecPhase("undo", "app", t.ledger.Note("run.undo"))))
	t.ledger.Await(c, "run.one")
	return t
}

func (t story) finish(c *check.C) {
	t.ledger.Open(c, "go")
	t.set.WaitComplete(c).WaitClean(c)
	c.Check(t.ledger.Notes(c, "run."), check.DeepEquals, []string{"one", "two", "undo"})
	c.Check(t.Davit(c, 0, "logs", t.set.Name, "-n", t.Namespace), check.Equals, "waiting\ndone\n")
}

func (s *ShardSuite) TestANamespaceThatTwoClaimOrThatMovesRunsNothingTwice(c *check.C) {
	t := s.begin(c)
	enrol(c, s.second, t.Namespace)
	e2e.Eventually(c, "the second shard's wish", func() error {
		wish := t.Kubectl(c, "get", "lease", "davit-operator", "-n", t.Namespace, "-o", "yaml")
		return e2e.Unless(strings.Contains(wish, davit.WantedByAnnotation+": "+s.second.Namespace), "%s", wish)
	})
	t.Run(c, execs(t.ledger.Note("beside"))).WaitComplete(c)
	c.Check(t.ledger.Notes(c, "beside"), check.HasLen, 1)
	c.Check(t.Davit(c, 0, "doctor", "-n", t.Namespace), check.Matches, `(?s).*has asked for it too.*`)
	s.first.AwaitClaim(c, t.Namespace)

	withdraw(c, s.first, t.Namespace)
	s.second.AwaitClaim(c, t.Namespace)
	t.finish(c)
}

func (s *ShardSuite) TestAWithdrawnNamespaceFinishesItsRunsAndStartsNoMore(c *check.C) {
	t := s.begin(c)
	withdraw(c, s.first, t.Namespace)
	s.first.Kill(c)
	later := t.Run(c, execs("true"))
	c.Check(t.Davit(c, 1, "idle", "-n", s.first.Namespace), check.Matches, `(?s).*`+t.Namespace+"/"+t.set.Name+`.*`)
	t.finish(c)
	e2e.Eventually(c, "the claim to go", func() error {
		left := t.Kubectl(c, "get", "leases", "-n", t.Namespace, "-o", "name")
		return e2e.Unless(left == "", "%s", left)
	})
	c.Assert(later.Refresh(), check.IsNil)
	c.Check(later.Status, check.IsNil)
	c.Check(t.Davit(c, 1, "wait", later.Name, "-n", t.Namespace), check.Matches, `(?s).*no Davit operator runs.*`)
}
