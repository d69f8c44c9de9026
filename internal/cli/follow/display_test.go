package follow

import (
	"bytes"
	"fmt"
	"testing"

	"gopkg.in/check.v1"
	"pgregory.net/rapid"

	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/property"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

// step is a version of a set of two phases, which counts so many lines.
func step(lines int64, states ...v1alpha1.State) *v1alpha1.ActionSet {
	action := v1alpha1.ActionStatus{}
	for i, state := range states {
		phase := v1alpha1.Phase{Name: fmt.Sprint("p", i), State: state, Milliseconds: 1500}
		if state != v1alpha1.StatePending {
			phase.Attempt = 1
		}
		action.Phases = append(action.Phases, phase)
	}
	return &v1alpha1.ActionSet{Status: &v1alpha1.ActionSetStatus{
		Actions: []v1alpha1.ActionStatus{action}, Log: &v1alpha1.LogStatus{Lines: lines},
	}}
}

func (*Suite) TestStepsAndLinesShowInTheirTrueOrderHoweverTheyArrive(c *check.C) {
	const pending, running, complete = v1alpha1.StatePending, v1alpha1.StateRunning, v1alpha1.StateComplete
	const want = "p0: started\np0 | a\np0 | b\np0: complete in 1.5s\np1: started\np1 | c\n" +
		"[3 lines are not kept here; the operator's log has all]\np1 | size = 1\np1: complete in 1.5s\n"
	block := func(phase int, kind runlog.Kind, text string) func(*Display) {
		return func(d *Display) {
			d.Lines(runlog.Block{Place: runlog.Place{Phase: phase, Attempt: 1}, Kind: kind, Text: text})
		}
	}
	property.Check(c, func(t *rapid.T) {
		versions := []*v1alpha1.ActionSet{
			step(0, running, pending), step(2, complete, running), step(7, complete, complete),
		}
		// Whoever attaches late misses the first versions.
		versions = versions[rapid.IntRange(0, 2).Draw(t, "missed"):]
		lines := []func(*Display){
			block(0, runlog.Printed, "a\nb\r\n"), block(1, runlog.Printed, "c\n"),
			func(d *Display) { d.Missing(3) }, block(1, runlog.Result, "size = 1\n"),
		}
		var shown bytes.Buffer
		d := NewDisplay(console.NewStream(&shown), &v1alpha1.ActionSet{})
		for len(versions)+len(lines) > 0 {
			if len(lines) == 0 || (len(versions) > 0 && rapid.Bool().Draw(t, "version first")) {
				d.Status(versions[0])
				versions = versions[1:]
			} else {
				lines[0](d)
				lines = lines[1:]
			}
		}
		d.Close()
		if shown.String() != want {
			t.Fatalf("it showed:\n%s", &shown)
		}
	})
}
