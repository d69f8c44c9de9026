package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Queue gives actions their turns. An action first gets all of its locks at once, in the
// order of asking, and then one of the slots that the limit allows. Namespaces get slots in
// rotation, and so do the sets of each, so none with many actions can starve the others.
//
// The queue stores nothing. Each action's status says what it holds, and Recover reads that.
type Queue struct {
	limit func() int
	// home is the operator's namespace. Each other one is a team's, unless this is empty.
	home string

	mu sync.Mutex
	// entries has every entry, by set and by the index of its action.
	entries map[types.UID]map[int]*queueEntry
	// waiters lists the entries that want each lock. The first one holds it or gets it next.
	waiters map[string][]*queueEntry
	// shares has the namespaces that have entries, and rotation those with entries in ready.
	shares   map[string]*share
	rotation []*share
	// ready has the entries that hold their locks and wait for a slot.
	ready map[types.UID][]*queueEntry
}

// NewQueue returns a queue that asks for the limit each time that it needs it. It knows no teams.
func NewQueue(limit func() int) *Queue { return NewSharedQueue("", limit) }

// NewSharedQueue is NewQueue for an operator, which takes each namespace but its own for a team's.
func NewSharedQueue(home string, limit func() int) *Queue {
	q := &Queue{limit: limit, home: home}
	q.Clear()
	return q
}

// Clear drops every entry. No run may be using the queue.
func (q *Queue) Clear() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entries = map[types.UID]map[int]*queueEntry{}
	q.waiters = map[string][]*queueEntry{}
	q.ready = map[types.UID][]*queueEntry{}
	q.shares = map[string]*share{}
	q.rotation = nil
}

// Load returns the number of running and of waiting actions.
func (q *Queue) Load() (running, queued int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, share := range q.shares {
		running += share.running
		queued += share.total - share.running
	}
	return running, queued
}

// LoadIn is Load for one namespace.
func (q *Queue) LoadIn(namespace string) (running, queued int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if share := q.shares[namespace]; share != nil {
		return share.running, share.total - share.running
	}
	return 0, 0
}

// LimitChanged starts the actions that a raised limit has room for.
func (q *Queue) LimitChanged() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.admit()
}

// Recover replaces the sets' entries by those that their statuses record. After a restart
// it must see all unfinished sets together, before any of them runs.
func (q *Queue) Recover(sets ...*v1alpha1.ActionSet) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var moved, stored []*queueEntry
	for _, set := range sets {
		for _, entry := range q.entries[set.UID] {
			moved = append(moved, q.remove(entry)...)
		}
		stored = append(stored, storedEntries(set)...)
	}
	for _, entry := range stored {
		q.add(entry)
	}
	changed := slices.Concat(moved, stored)
	slices.SortFunc(changed, compareAge)
	q.advance(changed)
}

// Forget drops the entries of a set that will not run any more.
func (q *Queue) Forget(set types.UID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var moved []*queueEntry
	for _, entry := range q.entries[set] {
		moved = append(moved, q.remove(entry)...)
	}
	q.advance(moved)
}

// SetsIn returns the name of each set of a namespace that has entries.
func (q *Queue) SetsIn(namespace string) map[types.UID]string {
	q.mu.Lock()
	defer q.mu.Unlock()
	if share := q.shares[namespace]; share != nil {
		return maps.Clone(share.sets)
	}
	return nil
}

// SetsNamed returns the sets of that name which have entries.
func (q *Queue) SetsNamed(namespace, name string) []types.UID {
	q.mu.Lock()
	defer q.mu.Unlock()
	var sets []types.UID
	for set, setName := range cmp.Or(q.shares[namespace], &share{}).sets {
		if setName == name {
			sets = append(sets, set)
		}
	}
	return sets
}

func (q *Queue) join(entry *queueEntry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(entry)
	q.advance([]*queueEntry{entry})
}

// find returns the action's entry, or nil.
func (q *Queue) find(set types.UID, index int) *queueEntry {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.entries[set][index]
}

func (q *Queue) leave(entry *queueEntry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.has(entry) {
		q.advance(q.remove(entry))
	}
}

// isLocked reports whether any of the locks that a set of the namespace would take is held or waited for.
func (q *Queue) isLocked(namespace string, locks []string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.keysOf(namespace, locks), func(key string) bool { return len(q.waiters[key]) > 0 })
}

// waitOf says what an entry waits for, and is nil once it is admitted. It names only the entry
// just ahead, so that handing a lock on changes the status of two sets and not of all.
func (q *Queue) waitOf(entry *queueEntry) *v1alpha1.Waiting {
	q.mu.Lock()
	defer q.mu.Unlock()
	if entry.state == admitted {
		return nil
	}
	for i, key := range entry.keys {
		position := slices.Index(q.waiters[key], entry)
		if position < 1 {
			continue
		}
		ahead, verb := q.waiters[key][position-1], "holds"
		if ahead.state == needsLocks {
			verb = "gets first"
		}
		name := strings.TrimPrefix(ahead.setName.String(), entry.setName.Namespace+"/")
		message := fmt.Sprintf("the lock of %s, which the action %q of the ActionSet %s %s",
			entry.locks[i], ahead.action, name, verb)
		return &v1alpha1.Waiting{Reason: v1alpha1.ReasonLocked, Message: message}
	}
	message := "a place, as maxConcurrentPhases is reached"
	if entry.share.team {
		message = "a place, as a team's quarter of maxConcurrentPhases, or all of it, is in use"
	}
	return &v1alpha1.Waiting{Reason: v1alpha1.ReasonQueued, Message: message}
}

func (q *Queue) has(entry *queueEntry) bool { return q.entries[entry.set][entry.index] == entry }

func (q *Queue) add(entry *queueEntry) {
	if q.entries[entry.set] == nil {
		q.entries[entry.set] = map[int]*queueEntry{}
	}
	q.entries[entry.set][entry.index] = entry
	entry.share = q.shareOf(entry.setName.Namespace)
	entry.keys = q.keysOf(entry.setName.Namespace, entry.locks)
	entry.share.sets[entry.set] = entry.setName.Name
	entry.share.total++
	if entry.state == admitted {
		entry.share.running++
	}
	for _, lock := range entry.keys {
		waiters := q.waiters[lock]
		position := len(waiters)
		for position > 0 && entry.precedes(waiters[position-1]) {
			position--
		}
		q.waiters[lock] = slices.Insert(waiters, position, entry)
	}
}

// remove returns the entries that were next behind it.
func (q *Queue) remove(entry *queueEntry) []*queueEntry {
	delete(q.entries[entry.set], entry.index)
	if len(q.entries[entry.set]) == 0 {
		delete(q.entries, entry.set)
		delete(entry.share.sets, entry.set)
	}
	entry.share.total--
	if entry.share.total == 0 {
		delete(q.shares, entry.setName.Namespace)
	}
	switch entry.state {
	case admitted:
		entry.share.running--
	case needsSlot:
		q.removeReady(entry)
	case needsLocks:
	}
	moved := q.behind(entry)
	for _, lock := range entry.keys {
		q.waiters[lock] = slices.DeleteFunc(q.waiters[lock], func(other *queueEntry) bool { return other == entry })
		if len(q.waiters[lock]) == 0 {
			delete(q.waiters, lock)
		}
	}
	return moved
}

// behind returns the next waiter for each lock of an entry.
func (q *Queue) behind(entry *queueEntry) []*queueEntry {
	var next []*queueEntry
	for _, lock := range entry.keys {
		waiters := q.waiters[lock]
		if position := slices.Index(waiters, entry) + 1; position < len(waiters) {
			next = append(next, waiters[position])
		}
	}
	return next
}

// advance grants its locks to each entry that is first for all of them, and then fills the free slots.
func (q *Queue) advance(entries []*queueEntry) {
	for _, entry := range entries {
		if !q.has(entry) || entry.state != needsLocks {
			continue
		}
		entry.signal()
		if slices.ContainsFunc(entry.keys, func(lock string) bool { return q.waiters[lock][0] != entry }) {
			continue
		}
		entry.state = needsSlot
		q.addReady(entry)
		for _, next := range q.behind(entry) {
			next.signal()
		}
	}
	q.admit()
}
