package engine

import (
	"encoding/json"
	"errors"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func (*RunSuite) TestLaunchIsFrozenButSecretsAreReadAgain(c *check.C) {
	w := newWorld(`phases:
- {func: Exec, name: a, args: {label: a, count: 2}}
- {func: Exec, name: b,
   args: {label: b, say: '{{ .Object.metadata.labels.tier }} {{ printf "%T" .Phases.a.Output.count }}'}}
- {func: Exec, name: c, args: {label: c, say: '{{ index .Secrets "db" | toJson }}'}}` + undo)
	withSecret(w)
	w.crashWhen(c, w.started("b"))
	c.Check(w.set.Status.Run.Launch, check.Equals, "")
	c.Check(strings.Contains(string(w.launches["davit-launch-uid-1"]), "aHVudGVy"), check.Equals, false)
	clear(w.objects)
	status := settled(c, w, v1alpha1.ReasonNotFound, "a", "b", "undo")
	c.Check(status.Actions[0].Phases[1].Output["said"], check.Equals, "gold int64")
	c.Check(status.Error.Message, check.Matches, `phase "c": .*reading .Secrets.db: .*not found.*`)
}

func (*RunSuite) TestALostLaunchStillStopsAndCleans(c *check.C) {
	w := newWorld(`phases: [{func: Exec, name: a,
  args: {label: a, command: hang, say: "{{ .Object.metadata.name }}"}}]` + undo)
	w.crashWhen(c, w.started("a"))
	clear(w.launches)
	status := settled(c, w, v1alpha1.ReasonInterrupted, "a")
	c.Check(status.Actions[0].DeferPhase.State, check.Equals, v1alpha1.StateFailed)
	c.Check(w.commands[0].running, check.Equals, false)
	c.Check(w.commands[0].leftBehind, check.Equals, false)
}

func (*RunSuite) TestALaunchThatStatusNeverNamedIsRemoved(c *check.C) {
	const private = `phases: [{func: Exec, name: a, args: {label: a, say: "{{ .Object.metadata.name }}"}}]`
	deleted := newWorld(private)
	deleted.atPoint = func(int) { deleted.gone = deleted.gone || len(deleted.launches) > 0 }
	c.Check(errors.Is(deleted.live(), ErrGone), check.Equals, true)
	c.Check(deleted.launches, check.HasLen, 0)

	refused := newWorld(private)
	refused.crashWhen(c, func() bool { return len(refused.launches) > 0 })
	clear(refused.objects)
	c.Check(refused.settle().State, check.Equals, v1alpha1.StateFailed)
	c.Check(refused.launches, check.HasLen, 0)
}

func (*RunSuite) TestACopyOfARunningSetRunsNothing(c *check.C) {
	w := newWorld(`phases: [{func: Exec, name: a, args: {label: a, command: hang}}]` + undo)
	w.crashWhen(c, w.started("a"))
	w.set.UID, w.commands = "uid-2", nil
	status := settled(c, w, v1alpha1.ReasonInterrupted)
	c.Check(status.Error.Message, check.Matches, `.*did not launch it.*phase "a" may still run; `+
		`the deferPhase "undo" of the action "act0" has not run.*`)
}

func (*RunSuite) TestANewerFormatIsLeftAlone(c *check.C) {
	w := newWorld(`phases: [{func: Exec, name: a, args: {label: a}}]`)
	w.crashWhen(c, w.started("a"))
	w.set.Status.Run.Version++
	c.Check(w.live(), check.Equals, ErrNewerFormat)
	c.Check(w.writes, check.Equals, 1)
}

// The run below is stored text of format 1, which every later release must take up.
func (*RunSuite) TestResumesFormatOne(c *check.C) {
	w := newWorld()
	w.held = true
	const status = `{"state":"running","actions":[{"name":"act","blueprint":"bp",
		"object":{"kind":"StatefulSet","name":"db","namespace":"app"},
		"phases":[{"name":"a","state":"complete","output":{"said":"one"}},{"name":"b","state":"running","attempt":1,
		"run":{"stage":"Running","since":"2026-01-02T03:04:05.000006Z","func":"Exec","checkpoint":"{}"}}]}],
		"run":{"version":1,"uid":"uid-1"}}`
	c.Assert(json.Unmarshal([]byte(status), &w.set.Status), check.IsNil)
	w.set.Status.Run.Launch = `{"actions":[{"spec":{"name":"act","blueprint":"bp",
		"object":{"kind":"StatefulSet","name":"db","namespace":"app"},"options":{"o":"two"}},
		"source":{"phases":[{"func":"Exec","name":"a","args":{"label":"a"}},
		{"func":"Exec","name":"b",
		"args":{"label":"{{ .Phases.a.Output.said }} {{ .Options.o }} {{ .StatefulSet.Pods }} {{ .Time }}"}}]},
		"facts":{"time":"2026-01-02T03:04:05Z",
		"target":{"workload":{"Name":"db","Namespace":"app","Pods":["db-0"]}}}}]}`
	settled(c, w, v1alpha1.ReasonSucceeded, "one two [db-0] 2026-01-02T03:04:05Z")
}
