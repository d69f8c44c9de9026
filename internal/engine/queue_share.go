package engine

import (
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// teamFraction is the part of the limit that one team may use: a quarter.
const teamFraction = 4

// share is what one namespace has in the queue.
type share struct {
	team bool
	// sets names the sets that have entries, and rotation lists those with entries in Queue.ready.
	sets     map[types.UID]string
	rotation []types.UID

	running, total int
}

func (q *Queue) isTeam(namespace string) bool { return q.home != "" && namespace != q.home }

func (q *Queue) shareOf(namespace string) *share {
	if q.shares[namespace] == nil {
		q.shares[namespace] = &share{team: q.isTeam(namespace), sets: map[types.UID]string{}}
	}
	return q.shares[namespace]
}

// keysOf keeps a team from the locks of other namespaces, which a forged status could hold for ever.
// Those in its own namespace it shares with the operator's sets.
func (q *Queue) keysOf(namespace string, locks []string) []string {
	if !q.isTeam(namespace) {
		return locks
	}
	// No workload has so many claims, so the rest are forged.
	const maxLocks = 4096
	keys := slices.Clone(locks[:min(len(locks), maxLocks)])
	for i, lock := range keys {
		_, place, _ := strings.Cut(lock, "/")
		if lock != "namespaces/"+namespace && !strings.HasPrefix(place, namespace+"/") {
			keys[i] = namespace + ":" + lock
		}
	}
	return keys
}

func (q *Queue) addReady(entry *queueEntry) {
	if len(entry.share.rotation) == 0 {
		q.rotation = append(q.rotation, entry.share)
	}
	if len(q.ready[entry.set]) == 0 {
		entry.share.rotation = append(entry.share.rotation, entry.set)
	}
	q.ready[entry.set] = append(q.ready[entry.set], entry)
}

func (q *Queue) removeReady(entry *queueEntry) {
	own := entry.share
	q.ready[entry.set] = slices.DeleteFunc(q.ready[entry.set], func(other *queueEntry) bool { return other == entry })
	if len(q.ready[entry.set]) == 0 {
		delete(q.ready, entry.set)
		own.rotation = slices.DeleteFunc(own.rotation, func(set types.UID) bool { return set == entry.set })
	}
	if len(own.rotation) == 0 {
		q.rotation = slices.DeleteFunc(q.rotation, func(other *share) bool { return other == own })
	}
}

// admit fills the free slots.
func (q *Queue) admit() {
	if len(q.rotation) == 0 {
		return
	}
	limit := q.limit()
	limitOf := func(s *share) int {
		if s.team {
			return max(1, limit/teamFraction)
		}
		return math.MaxInt
	}
	free := limit
	for _, s := range q.shares {
		// A team can write any number of taken turns into its statuses.
		free -= min(s.running, limitOf(s))
	}
	for ; free > 0; free-- {
		next := slices.IndexFunc(q.rotation, func(s *share) bool { return s.running < limitOf(s) })
		if next < 0 {
			return
		}
		q.admitFrom(next)
	}
}

// admitFrom gives a slot to the namespace at a place of the rotation. It and its set then go to the back.
func (q *Queue) admitFrom(place int) {
	own := q.rotation[place]
	q.rotation = slices.Delete(q.rotation, place, place+1)
	set := own.rotation[0]
	own.rotation = own.rotation[1:]
	entry := q.ready[set][0]
	q.ready[set] = q.ready[set][1:]
	if len(q.ready[set]) > 0 {
		own.rotation = append(own.rotation, set)
	} else {
		delete(q.ready, set)
	}
	if len(own.rotation) > 0 {
		q.rotation = append(q.rotation, own)
	}
	entry.state = admitted
	own.running++
	entry.signal()
}
