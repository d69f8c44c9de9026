package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup/timetable"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// slots is what a timetable says at one moment.
type slots struct {
	// due is the latest slot that is not dealt with, however many came before it.
	due time.Time
	// skipped is the slot before due, if that is not dealt with either.
	skipped time.Time
	// late says that due is past the starting deadline.
	late bool
	next *metav1.Time
}

// slotsAt counts from the last slot that was dealt with, so a clock that is set back repeats none.
func (p *Plan) slotsAt(now time.Time, table *timetable.Timetable, last *metav1.Time) slots {
	if table == nil || p.Spec.Suspend {
		return slots{}
	}
	since := p.CreationTimestamp.Time
	if last != nil {
		since = last.Time
	}
	s := slots{due: table.Latest(since, now)}
	if !s.due.IsZero() {
		s.skipped = table.Latest(since, s.due.Add(-time.Second))
	}
	if deadline := p.Spec.StartingDeadlineSeconds; deadline != nil && !s.due.IsZero() {
		s.late = int64(now.Sub(s.due)/time.Second) > *deadline
	}
	if next := table.Next(latest(since, now)); !next.IsZero() {
		s.next = new(metav1.NewTime(next))
	}
	return s
}

// Start is what a due slot calls for. The zero value tries the slot again, for a cause that is told elsewhere.
type Start struct {
	// Create is the slot's set, and Exists says that it was created before.
	Create *cr.ActionSet
	Exists bool
	// Cancel are the sets that the slot replaces.
	Cancel []*cr.ActionSet

	// obstacle says what the slot waits for, and expected that such a wait is no news.
	obstacle string
	expected bool
}

// Starter does what a Start asks, and reports whether the slot's set exists then.
type Starter func(Start) (exists bool, err error)

// lane is one of a Schedule's two timetables, with its place in status.
type lane struct {
	// what is "backup" or "drill".
	what, condition string
	table           *timetable.Timetable
	last, next      **metav1.Time
	decide          func(slot time.Time) Start
}

// ServeBackups deals with the due slot of the backups, if there is one.
func (r *Round) ServeBackups(start Starter) error {
	r.noteRestore()
	return r.serve(start, lane{
		what: "backup", condition: davit.ConditionOnTime, table: r.BackupTimes,
		last: &r.Status.LastScheduleTime, next: &r.Status.NextRunTime, decide: r.startOfBackup,
	})
}

// ServeDrills is ServeBackups for the drills.
func (r *Round) ServeDrills(start Starter) error {
	return r.serve(start, lane{
		what: "drill", condition: davit.ConditionDrillsOnTime, table: r.DrillTimes,
		last: &r.Status.LastDrillTime, next: &r.Status.NextDrillTime, decide: r.startOfDrill,
	})
}

// serve deals with the due slot, if any, and says so in the lane's condition.
func (r *Round) serve(start Starter, l lane) error {
	s := r.slotsAt(r.Now, l.table, *l.last)
	announced := *l.next
	*l.next = s.next
	if s.next == nil {
		meta.RemoveStatusCondition(&r.Status.Conditions, l.condition)
	} else {
		r.WakeBy(s.next.Time)
	}
	if s.due.IsZero() {
		return nil
	}
	if s.late {
		const format = "the %s of %s was dropped, as it is past startingDeadlineSeconds"
		r.setFalse(l.condition, "Missed", format, l.what, stamp(s.due))
		*l.last = new(metav1.NewTime(s.due))
		return nil
	}
	decided := l.decide(s.due)
	r.explainWait(l, s, decided)
	exists, err := start(decided)
	if err != nil || !exists {
		return err
	}
	// The slots of a suspension, or of a line that was not in force yet, were never announced.
	overdue := announced != nil && announced.Time.Before(s.due)
	if !s.skipped.IsZero() && (overdue || meta.IsStatusConditionFalse(r.Status.Conditions, l.condition)) {
		const format = "the %ss up to %s were skipped, and that of %s has started"
		r.setFalse(l.condition, reasonSkipped, format, l.what, stamp(s.skipped), stamp(s.due))
	} else {
		r.setTrue(l.condition, "Started", "")
	}
	*l.last = new(metav1.NewTime(s.due))
	return nil
}

const reasonSkipped = "SlotSkipped"

func (r *Round) explainWait(l lane, s slots, decided Start) {
	switch {
	case decided.obstacle == "":
	case !s.skipped.IsZero():
		const format = "the %s of %s was skipped, and that of %s waits, since %s"
		r.setFalse(l.condition, reasonSkipped, format, l.what, stamp(s.skipped), stamp(s.due), decided.obstacle)
	case !decided.expected:
		r.setFalse(l.condition, "SlotWaiting", "the %s of %s waits, since %s", l.what, stamp(s.due), decided.obstacle)
	}
}

func stamp(slot time.Time) string { return slot.UTC().Format(time.RFC3339) }

func oldestOf(sets []*cr.ActionSet) *cr.ActionSet {
	return slices.MinFunc(sets, func(x, y *cr.ActionSet) int {
		return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), strings.Compare(x.Name, y.Name))
	})
}

// stillRuns names the oldest of the sets.
func stillRuns(sets []*cr.ActionSet) string {
	const format = "%s still runs; see davit describe %[1]s, and end it with davit cancel if it hangs"
	return fmt.Sprintf(format, oldestOf(sets).Name)
}

func (r *Round) startOfBackup(slot time.Time) Start {
	set := r.BackupSet(SlotName(slot))
	// A TTL may have removed the set before status noted its slot.
	madeIt := func(b *davit.Backup) bool { return b.Spec.Origin.Set == set.Name && !b.IsForeign() }
	if r.hasSet(set.Name) || slices.ContainsFunc(r.Backups, madeIt) {
		return Start{Exists: true}
	}
	running := r.running(davit.RoleBackup)
	switch awaited := AwaitedRestore(r.Schedule); {
	case awaited != "":
		return Start{obstacle: awaited}
	case len(running) == 0 || r.Spec.ConcurrencyPolicy == davit.AllowConcurrent:
		return Start{Create: set}
	case r.Spec.ConcurrencyPolicy == davit.ReplaceConcurrent:
		// The new set waits for their deferPhases, which may release what it would lock.
		return Start{Cancel: running, obstacle: stillRuns(running), expected: true}
	}
	return Start{obstacle: stillRuns(running)}
}

func (r *Round) startOfDrill(slot time.Time) Start {
	if r.hasSet(r.drillName(SlotName(slot))) {
		return Start{Exists: true}
	}
	newest, _ := r.Newest(r.Backups)
	if len(newest) == 0 {
		return Start{obstacle: "there is no available backup", expected: true}
	}
	if running := r.running(davit.RoleDrill); len(running) > 0 {
		return Start{obstacle: stillRuns(running)}
	}
	set, err := r.DrillSet(SlotName(slot), newest)
	if err != nil {
		r.report("InvalidDrill", "%v", err)
	}
	return Start{Create: set}
}
