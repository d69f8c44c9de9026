package engine

import (
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type TurnSuite struct{}

var _ = check.Suite(&TurnSuite{})

func oneExec(label, more string) string {
	return `phases: [{func: Exec, name: work, args: {label: ` + label + more + `}}]`
}

func (*TurnSuite) TestAnOrderThatCannotHoldIsRefused(c *check.C) {
	type spec = v1alpha1.ActionSpec
	for _, tc := range []struct {
		about   string
		actions []spec
		want    string
	}{
		{
			"a cycle",
			[]spec{
				{Name: "a", After: []string{"c"}}, {Name: "b", After: []string{"a"}}, {Name: "c", After: []string{"b"}},
			},
			`spec.actions\[0\].after: the actions wait for each other: "a" after "c" after "b" after "a"; .*`,
		},
		{
			"itself, by a shared name",
			[]spec{{Name: "a"}, {Name: "a", After: []string{"a"}}},
			`.*"a" after "a"; .*give ids.*`,
		},
		{
			"a typo",
			[]spec{{Name: "a", ID: "database"}, {Name: "a", After: []string{"databse"}}},
			`spec.actions\[1\].after: no action of the set is called "databse"; did you mean "database".*`,
		},
		{
			"an id twice",
			[]spec{{Name: "a", ID: "x"}, {Name: "b", ID: "x"}},
			`spec.actions\[1\].id: "x" is also what .*`,
		},
		{
			"an id that is a name",
			[]spec{{Name: "a", ID: "b"}, {Name: "b"}},
			`spec.actions\[1\].id: "b" is also what .*`,
		},
	} {
		c.Log(tc.about)
		w := newWorld()
		w.set.Spec.Actions = tc.actions
		c.Check(settled(c, w, v1alpha1.ReasonInvalidActionSet).Error.Message, check.Matches, tc.want)
	}
}

func (*TurnSuite) TestAnActionAfterAFailedOneRunsNothing(c *check.C) {
	w := newWorld(oneExec("later", "")+undo, oneExec("first", ", command: fail"))
	w.set.Spec.Actions[0].After = []string{"act1"}
	status := settled(c, w, v1alpha1.ReasonCommandFailed, "first")
	c.Check(status.Actions[0].Reason, check.Equals, v1alpha1.ReasonDependencyFailed)
	c.Check(status.Actions[0].Message, check.Matches, `.*"act0" was skipped, as it comes after "act1", which failed`)
}

func (*TurnSuite) TestTheLaunchChecksWhatNoEarlierActionCanChange(c *check.C) {
	for _, tc := range []struct {
		about, args string
		reason      v1alpha1.Reason
		ran         []string
	}{
		{"an option", `, say: "{{ .Options.typo }}"`, v1alpha1.ReasonTemplateFailed, nil},
		{"an option beside the target", `, namespace: "{{ .Object.metadata.name }}", say: "{{ .Options.typo }}"`,
			v1alpha1.ReasonTemplateFailed, nil},
		{"a target that is still missing at the turn", `, say: "{{ .Object.spec.size }}"`,
			v1alpha1.ReasonNotFound, []string{"first"}},
	} {
		c.Log(tc.about)
		w := newWorld(oneExec("first", ""), oneExec("later", tc.args)+undo)
		w.set.Spec.Actions[1].After = []string{"act0"}
		w.set.Spec.Actions[1].Object.Name = "absent"
		settled(c, w, tc.reason, tc.ran...)
	}
}

func (*TurnSuite) TestAWaitingActionThatIsStoppedRunsNoDeferPhase(c *check.C) {
	onFakeClock(func() {
		const exclusive = "exclusive: true\n"
		w := newWorld(exclusive+oneExec("first", ", command: hang"), exclusive+oneExec("later", "")+undo)
		w.set.Spec.Timeout = "1s"
		status := settled(c, w, v1alpha1.ReasonTimedOut, "first")
		c.Check(status.Actions[1].Reason, check.Equals, v1alpha1.ReasonTimedOut)
	})
}

func (*TurnSuite) TestADeferPhaseHasATimeoutByDefault(c *check.C) {
	onFakeClock(func() {
		w := newWorld(`deferPhase: {func: Exec, name: undo, args: {label: undo, command: hang}}`)
		w.settings.DeferPhaseTimeout = time.Second
		c.Check(settled(c, w, v1alpha1.ReasonTimedOut, "undo").Error.Message, check.Matches,
			`(?s).*deferPhaseTimeout.*`)
	})
}

func (*TurnSuite) TestARunOfFormatOneHoldsItsTarget(c *check.C) {
	w := newWorld(oneExec("first", ", command: hang"))
	w.crashWhen(c, w.started("first"))
	w.set.Status.Run.Version = 1
	queue := NewQueue(func() int { return 1 })
	queue.Recover(w.set)
	c.Check(queue.isLocked("", []string{"namespaces/app"}), check.Equals, true)
}
