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
	// The sets that have started, or that are to be stopped, have a line of their own. Otherwise
	// new ones could take all the room after a restart, and then wait for the locks of those.
	fresh, urgent line
}

// line is the sets that wait for room, in their order.
type line struct {
	waiting []string
	// actions counts those of the sets that have passed, and not yet ended.
	actions int
}

func newGate(deps Dependencies) *gate { return &gate{open: !deps.Team, enqueue: deps.Enqueue} }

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
	if own.waiting[0] != set.Name || own.actions+actions > engine.MaxTeamActions {
		return nil, false
	}
	own.actions += actions
	g.remove(own, set.Name)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		own.actions -= actions
		g.callNext(own)
	}, true
}

// leave takes a set out of line, if it is there.
func (g *gate) leave(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.remove(&g.fresh, name)
	g.remove(&g.urgent, name)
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
