package actionset

import (
	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func (*ActionSetSuite) TestATeamsSetsWaitInOrderAndACancelledOneDoesNot(c *check.C) {
	var called []string
	g := newGate(Dependencies{Team: true, Enqueue: func(name string) { called = append(called, name) }})
	newSet := func(name string, actions int) *v1alpha1.ActionSet {
		spec := &v1alpha1.ActionSetSpec{Actions: make([]v1alpha1.ActionSpec, actions)}
		return &v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	}
	passes := func(set *v1alpha1.ActionSet) bool {
		_, admitted := g.enter(set)
		return admitted
	}
	ended, admitted := g.enter(newSet("first", 100))
	c.Assert(admitted, check.Equals, true)
	large, small, cancelled := newSet("large", 100), newSet("small", 1), newSet("cancelled", 100)
	c.Check([]bool{passes(large), passes(small), passes(cancelled)}, check.DeepEquals, []bool{false, false, false})
	cancelled.Spec.Cancel = true
	stopped, admitted := g.enter(cancelled)
	c.Assert(admitted, check.Equals, true)
	stopped()
	ended()
	c.Check([]bool{passes(small), passes(large), passes(small)}, check.DeepEquals, []bool{false, true, true})
	c.Check(called, check.DeepEquals, []string{"large", "large", "small"})

	// After a restart, a new set leaves its room to one that is under way.
	g = newGate(Dependencies{Team: true, Enqueue: func(string) {}})
	g.expect(newSet("resumed", 100))
	c.Check(passes(large), check.Equals, false)
	g.leave("resumed")
	c.Check(passes(large), check.Equals, true)
}
