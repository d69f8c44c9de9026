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

type QueueSuite struct{}

var _ = check.Suite(&QueueSuite{})

// line joins entries to a queue, each later than the last.
type line struct {
	*Queue
	joined  int
	entries []*queueEntry
}

func newLine(limit *int) *line { return &line{Queue: NewQueue(func() int { return *limit })} }

func (l *line) add(name string, locks ...string) *queueEntry {
	set := &v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	l.joined++
	t := newQueueEntry(set, l.joined, "backup", locks, time.Unix(int64(l.joined), 0))
	l.join(t)
	l.entries = append(l.entries, t)
	return t
}

func (l *line) drop(t *queueEntry) {
	l.leave(t)
	l.entries = slices.DeleteFunc(l.entries, func(other *queueEntry) bool { return other == t })
}

func (l *line) admitted() []*queueEntry {
	return slices.DeleteFunc(slices.Clone(l.entries), func(t *queueEntry) bool { return l.waitOf(t) != nil })
}

func (*QueueSuite) TestSetsTakeTurns(c *check.C) {
	l := newLine(new(1))
	for _, set := range []string{"first", "big", "big", "big", "x", "y"} {
		l.add(set)
	}
	var order []string
	for range 5 {
		l.drop(l.admitted()[0])
		order = append(order, l.admitted()[0].setName.Name)
	}
	c.Check(order, check.DeepEquals, []string{"big", "x", "y", "big", "big"})
}

func (*QueueSuite) TestGivingUpAndRaisingTheLimit(c *check.C) {
	limit := 0
	l := newLine(&limit)
	impatient, patient := l.add("impatient"), l.add("patient")
	l.drop(impatient)
	limit = 1
	l.LimitChanged()
	c.Check(l.admitted(), check.DeepEquals, []*queueEntry{patient})
	running, queued := l.Load()
	c.Check(running, check.Equals, 1)
	c.Check(queued, check.Equals, 0)
}

func (*QueueSuite) TestAWaitNamesWhoIsAhead(c *check.C) {
	l := newLine(new(1))
	l.add("one", "db")
	second, third, free := l.add("two", "db"), l.add("three", "db"), l.add("four")
	c.Check(l.waitOf(second).Message, check.Equals,
		`the lock of db, which the action "backup" of the ActionSet one holds`)
	c.Check(l.waitOf(third).Message, check.Matches, `.* of the ActionSet two gets first`)
	c.Check(l.waitOf(free).Reason, check.Equals, v1alpha1.ReasonQueued)
}

func (*QueueSuite) TestNoLockIsSharedOrOvertakenAndNothingStarves(c *check.C) {
	property.Check(c, func(t *rapid.T) {
		limit := rapid.IntRange(1, 3).Draw(t, "limit")
		l := newLine(&limit)
		locks := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID)
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				l.add(fmt.Sprint(rapid.IntRange(0, 2).Draw(t, "set")), locks.Draw(t, "locks")...)
			},
			"leave": func(t *rapid.T) {
				if len(l.entries) > 0 {
					l.drop(rapid.SampledFrom(l.entries).Draw(t, "entry"))
				}
			},
			"": func(t *rapid.T) {
				var free int
				for i, own := range l.entries {
					blocked := slices.ContainsFunc(l.entries[:i], func(older *queueEntry) bool {
						return shareALock(own.locks, older.locks)
					})
					if !blocked {
						free++
					} else if l.waitOf(own) == nil {
						t.Fatalf("entry %d has overtaken an older one", own.index)
					}
				}
				if got := len(l.admitted()); got != min(free, limit) {
					t.Fatalf("%d run, of %d that could, with a limit of %d", got, free, limit)
				}
			},
		})
	})
}

func shareALock(some, others []string) bool {
	return slices.ContainsFunc(some, func(lock string) bool { return slices.Contains(others, lock) })
}
