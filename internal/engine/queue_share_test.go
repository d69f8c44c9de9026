package engine

import (
	"fmt"
	"slices"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/property"
)

func joinAs(q *Queue, namespace string, number int, locks ...string) *queueEntry {
	name := fmt.Sprint(namespace, number)
	set := &v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}}
	entry := newQueueEntry(set, 0, "backup", locks, time.Unix(int64(number), 0))
	q.join(entry)
	return entry
}

func (*QueueSuite) TestNoTeamPassesItsShareAndNoSlotIsWasted(c *check.C) {
	const limit, teamLimit = 8, 2
	namespaces := []string{"own", "a", "b", "c", "d", "e"}
	property.Check(c, func(t *rapid.T) {
		q := NewSharedQueue("own", func() int { return limit })
		var entries []*queueEntry
		for step := range rapid.IntRange(1, 60).Draw(t, "steps") {
			if len(entries) > 0 && rapid.IntRange(0, 2).Draw(t, "leaves") == 0 {
				at := rapid.IntRange(0, len(entries)-1).Draw(t, "which")
				q.leave(entries[at])
				entries = slices.Delete(entries, at, at+1)
			} else {
				entries = append(entries, joinAs(q, rapid.SampledFrom(namespaces).Draw(t, "namespace"), step))
			}
			all, _ := q.Load()
			for _, namespace := range namespaces {
				running, queued := q.LoadIn(namespace)
				isTeam := namespace != "own"
				hasRoom := all < limit && (!isTeam || running < teamLimit)
				if all > limit || (isTeam && running > teamLimit) || (queued > 0 && hasRoom) {
					t.Fatalf("%s runs %d of %d, and %d wait", namespace, running, all, queued)
				}
			}
		}
	})
}

func (*QueueSuite) TestForgedTurnsTakeOnlyTheirTeamsShare(c *check.C) {
	q := NewSharedQueue("own", func() int { return 4 })
	forged := &v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "forged", UID: "forged"}}
	turn := &v1alpha1.TurnRecord{Taken: true, Locks: []string{"statefulsets/a/db", "statefulsets/b/db", "namespaces/b"}}
	forged.Status = &v1alpha1.ActionSetStatus{
		State:   v1alpha1.StateRunning,
		Run:     &v1alpha1.RunRecord{Version: FormatVersion, UID: forged.UID},
		Actions: slices.Repeat([]v1alpha1.ActionStatus{{Turn: turn}}, 100),
	}
	q.Recover(forged)
	c.Check(q.waitOf(joinAs(q, "b", 1, "statefulsets/b/db")), check.IsNil)
	c.Check(q.waitOf(joinAs(q, "own", 2, "namespaces/b")), check.IsNil)
	// The operator's sets do take turns with a team's, in that team's namespace.
	c.Check(q.waitOf(joinAs(q, "own", 3, "statefulsets/a/db")).Message, check.Matches,
		".* the ActionSet a/forged holds")
	c.Check(q.waitOf(joinAs(q, "own", 4, "statefulsets/b/db")).Message, check.Matches, ".* the ActionSet b/b1 holds")
}
