package engine

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type entryState int

const (
	needsLocks entryState = iota
	needsSlot
	admitted
)

// queueEntry is one action's claim to a turn.
type queueEntry struct {
	set types.UID
	// setName is qualified by its namespace.
	setName types.NamespacedName
	index   int
	action  string
	locks   []string
	since   time.Time

	// share and keys are set as it joins. The keys are its locks as the queue knows them.
	share *share
	keys  []string

	state entryState
	// changed is signalled when what the entry waits for may be different.
	changed chan struct{}
}

func newQueueEntry(set *v1alpha1.ActionSet, index int, action string, locks []string, since time.Time) *queueEntry {
	return &queueEntry{
		set: set.UID, setName: types.NamespacedName{Namespace: set.Namespace, Name: set.Name},
		index: index, action: action, locks: locks,
		// Status keeps no more than this, and the order must be the same after a restart.
		since:   since.Truncate(time.Microsecond),
		changed: make(chan struct{}, 1),
	}
}

func (entry *queueEntry) signal() {
	select {
	case entry.changed <- struct{}{}:
	default:
	}
}

// precedes orders the waiters of all locks alike, so that no two entries can wait for each other.
func (entry *queueEntry) precedes(other *queueEntry) bool {
	holds := entry.state != needsLocks
	otherHolds := other.state != needsLocks
	if holds != otherHolds {
		return holds
	}
	return compareAge(entry, other) < 0
}

func compareAge(a, b *queueEntry) int {
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.set, b.set), cmp.Compare(a.index, b.index))
}

// storedEntries rebuilds the queue entries of a set from its status.
func storedEntries(set *v1alpha1.ActionSet) []*queueEntry {
	if !IsLaunched(set) || set.Status.State.Finished() {
		return nil
	}
	var entries []*queueEntry
	for i, action := range set.Status.Actions {
		turn := cmp.Or(action.Turn, &v1alpha1.TurnRecord{Taken: true})
		// An action that has ended keeps its locks until the Inventory has heard of it.
		holdsLocks := turn.Taken && len(turn.Locks) > 0
		if (action.Reason != "" && !holdsLocks) || (!turn.Taken && turn.Since == nil) {
			continue
		}
		// A team can forge status, and one lock many times over would keep the queue busy for minutes.
		locks := slices.Compact(slices.Sorted(slices.Values(turn.Locks)))
		entry := newQueueEntry(set, i, cmp.Or(action.ID, action.Name), locks, time.Time{})
		if turn.Taken {
			entry.state = admitted
		} else {
			entry.since = turn.Since.Time
		}
		if set.Status.Run.Version == 1 {
			// Format 1 records no locks, and any of its actions may have stopped its target.
			entry.locks = []string{lockOf(action.Object)}
		}
		entries = append(entries, entry)
	}
	return entries
}
