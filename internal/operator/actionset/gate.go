package actionset

import (
	"fmt"
	"slices"
	"sync"

	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

var errNoRoom = fmt.Errorf("the sets of a team run or queue with at most %d actions together; "+
	"this one starts when others have ended", engine.MaxTeamActions)

// gate bounds the runs of a team, each of which takes memory and requests even while it queues.
// It lets every set of the operator's own namespace pass.
type gate struct {
	open    bool
	enqueue func(name string)

	mu sync.Mutex
	// The sets that have started, or that are to be stopped, have a line of their own.
	fresh, urgent line
	// expected has the actions of each set that an earlier operator has started, until it comes to the gate.
	// New sets leave them their room, so that all that hold locks can always be resumed together.
	expected map[string]int
}

// line is the sets that wait for room, in their order.
type line struct {
	waiting []string
	// actions counts those of the sets that have passed, and not yet ended.
	actions int
}

func newGate(deps Dependencies) *gate {
	return &gate{open: !deps.Team, enqueue: deps.Enqueue, expected: map[string]int{}}
}

// expect keeps room for a set that is under way.
func (g *gate) expect(set *v1alpha1.ActionSet) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expected[set.Name] = engine.ActionCount(set)
}

// taken counts the actions beside which those of a line must fit.
func (g *gate) taken(by *line) int {
	count := g.urgent.actions
	if by == &g.fresh {
		count += g.fresh.actions
		for _, actions := range g.expected {
			count += actions
		}
	}
	return count
}

// enter lets a set pass, or gives it a place in line. A set that has passed calls ended after its run.
func (g *gate) enter(set *v1alpha1.ActionSet) (ended func(), admitted bool) {
	if g.open {
		return func() {}, true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	own, other := &g.fresh, &g.urgent
	if !isPending(set) || isStopped(set) {
		own, other = other, own
	}
	g.remove(other, set.Name)
	if !slices.Contains(own.waiting, set.Name) {
		own.waiting = append(own.waiting, set.Name)
	}
	actions := engine.ActionCount(set)
	if own.waiting[0] != set.Name || g.taken(own)+actions > engine.MaxTeamActions {
		return nil, false
	}
	own.actions += actions
	delete(g.expected, set.Name)
	g.remove(own, set.Name)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		own.actions -= actions
		g.callNext(&g.urgent)
		g.callNext(&g.fresh)
	}, true
}

// leave takes a set out of line, if it is there.
func (g *gate) leave(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.remove(&g.fresh, name)
	g.remove(&g.urgent, name)
	if _, wasExpected := g.expected[name]; wasExpected {
		delete(g.expected, name)
		g.callNext(&g.fresh)
	}
}

func (g *gate) remove(from *line, name string) {
	at := slices.Index(from.waiting, name)
	if at < 0 {
		return
	}
	from.waiting = slices.Delete(from.waiting, at, at+1)
	if at == 0 {
		g.callNext(from)
	}
}

func (g *gate) callNext(in *line) {
	if len(in.waiting) > 0 {
		g.enqueue(in.waiting[0])
	}
}
