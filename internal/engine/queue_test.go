package engine

import (
	"context"
	"sync/atomic"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/types"
)

type QueueSuite struct{}

var _ = check.Suite(&QueueSuite{})

// wait queues a phase of the set, which sends the set's name once it has its turn.
func wait(ctx context.Context, q *Queue, set types.UID, turns chan<- types.UID) {
	queued := make(chan struct{})
	go func() {
		if q.enter(ctx, set, func() { close(queued) }) != nil {
			set = "gave up"
		}
		turns <- set
	}()
	<-queued
}

func (*QueueSuite) TestSetsTakeTurns(c *check.C) {
	q, turns := NewQueue(func() int { return 1 }), make(chan types.UID)
	q.jump()
	for _, set := range []types.UID{"big", "big", "big", "x", "y"} {
		wait(context.Background(), q, set, turns)
	}
	var order []types.UID
	for range 5 {
		q.leave()
		order = append(order, <-turns)
	}
	c.Check(order, check.DeepEquals, []types.UID{"big", "x", "y", "big", "big"})
}

func (*QueueSuite) TestGivingUpAndRaisingTheLimit(c *check.C) {
	var limit atomic.Int64
	q, turns := NewQueue(func() int { return int(limit.Load()) }), make(chan types.UID)
	ctx, cancel := context.WithCancel(context.Background())
	wait(ctx, q, "impatient", turns)
	wait(context.Background(), q, "patient", turns)
	cancel()
	c.Check(<-turns, check.Equals, types.UID("gave up"))
	limit.Store(1)
	q.LimitChanged()
	c.Check(<-turns, check.Equals, types.UID("patient"))
	running, queued := q.Load()
	c.Check([]int{running, queued}, check.DeepEquals, []int{1, 0})
}
