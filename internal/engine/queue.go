package engine

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Queue limits how many phases run at once. Waiting sets take turns, so one set
// with many actions cannot starve the others.
type Queue struct {
	limit func() int

	mu      sync.Mutex
	running int
	queued  int
	turns   []types.UID
	waiting map[types.UID][]chan struct{}
}

// NewQueue returns a queue that asks for the limit each time that it needs it.
func NewQueue(limit func() int) *Queue {
	return &Queue{limit: limit, waiting: map[types.UID][]chan struct{}{}}
}

// Load returns the number of running and of waiting phases.
func (q *Queue) Load() (running, queued int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running, q.queued
}

// LimitChanged starts the phases that a raised limit has room for.
func (q *Queue) LimitChanged() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.admit()
}

// enter waits for a turn, and calls onWait first if there is none yet.
func (q *Queue) enter(ctx context.Context, set types.UID, onWait func()) error {
	turn := make(chan struct{})
	q.mu.Lock()
	if len(q.waiting[set]) == 0 {
		q.turns = append(q.turns, set)
	}
	q.waiting[set] = append(q.waiting[set], turn)
	q.queued++
	q.admit()
	q.mu.Unlock()

	select {
	case <-turn:
		return nil
	default:
		onWait()
	}
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		q.withdraw(set, turn)
		return context.Cause(ctx)
	}
}

// jump takes a place whatever the limit, for work that cannot wait.
func (q *Queue) jump() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running++
}

func (q *Queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	q.admit()
}

func (q *Queue) withdraw(set types.UID, turn chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	place := slices.Index(q.waiting[set], turn)
	if place < 0 {
		// It was admitted in the same moment.
		q.running--
		q.admit()
		return
	}
	q.queued--
	if q.waiting[set] = slices.Delete(q.waiting[set], place, place+1); len(q.waiting[set]) == 0 {
		delete(q.waiting, set)
		q.turns = slices.DeleteFunc(q.turns, func(other types.UID) bool { return other == set })
	}
}

func (q *Queue) admit() {
	for len(q.turns) > 0 && q.running < q.limit() {
		set := q.turns[0]
		q.turns = q.turns[1:]
		close(q.waiting[set][0])
		q.running++
		q.queued--
		if q.waiting[set] = q.waiting[set][1:]; len(q.waiting[set]) > 0 {
			q.turns = append(q.turns, set)
		} else {
			delete(q.waiting, set)
		}
	}
}
