package plan

import (
	"fmt"
	"time"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type HealthSuite struct{}

var _ = check.Suite(&HealthSuite{})

// life is an hourly Schedule with its sets, its Backups and a clock.
type life struct {
	*davit.Schedule
	blueprints backup.Blueprints
	now        time.Time
	sets       []*cr.ActionSet
	backups    []*davit.Backup
	// blind says that the Backups cannot be read.
	blind  bool
	serial int
}

func newLife(c *check.C, fields string) *life {
	p := plan(c, fields)
	l := &life{Schedule: p.Schedule, blueprints: p.Blueprints, now: epoch}
	l.round()
	return l
}

// round starts no set, and keeps nothing but status.
func (l *life) round() *Round {
	r := New(l.Schedule, l.blueprints).NewRound(l.now, l.sets, l.backups)
	_ = r.ServeBackups(func(Start) (bool, error) { return false, nil })
	if !l.blind {
		r.NextCopy()
		r.SummarizeBackups()
	}
	r.SummarizeSets()
	return r
}

func (l *life) wait(span time.Duration) {
	l.now = l.now.Add(span)
	l.round()
}

func (l *life) suspend(suspended bool) {
	l.Spec.Suspend = suspended
	l.round()
}

// finish adds a set that has just ended. With lines of output, it has failed.
func (l *life) finish(role string, lines ...string) *cr.ActionSet {
	l.serial++
	l.now = l.now.Add(time.Second)
	action := cr.ActionStatus{Object: l.Spec.ActionSetTemplate.Spec.Actions[0].Object, Reason: cr.ReasonSucceeded}
	action.Recorded = &cr.Recorded{}
	state := cr.StateComplete
	if len(lines) > 0 {
		state = cr.StateFailed
		action.Reason = cr.ReasonCommandFailed
		action.Phases = []cr.Phase{{State: state, Message: "exit code 1", LastLines: lines}}
	}
	set := New(l.Schedule, l.blueprints).newSet(fmt.Sprint("s-", l.serial), role, cr.ActionSetSpec{})
	set.Status = &cr.ActionSetStatus{State: state, EndTime: new(metav1.NewTime(l.now))}
	set.Status.Actions = []cr.ActionStatus{action}
	l.sets = append(l.sets, set)
	return set
}

func (l *life) backUp(lines ...string) {
	l.finish(davit.RoleBackup, lines...)
	l.round()
}

func (l *life) lose(name string) {
	b := &davit.Backup{ObjectMeta: metav1.ObjectMeta{Name: name}}
	b.Status.State = davit.BackupLost
	b.Status.Loss = &davit.Loss{Message: "dump is missing"}
	l.backups = append(l.backups, b)
}

func (l *life) health() string {
	condition := meta.FindStatusCondition(l.Status.Conditions, davit.ConditionHealthy)
	return fmt.Sprintf("%s %s: %s", condition.Status, condition.Reason, condition.Message)
}

func (*HealthSuite) TestTheConditionGivesTheGravestCauseAndACommand(c *check.C) {
	const failed = "False BackupFailed: the backup s-1 failed: statefulset/shop/db: exit code 1: disk full; run "
	for _, row := range []struct {
		about  string
		happen func(*life)
		want   string
	}{
		{"new", func(*life) {}, "False NoBackup: .*; run davit schedule trigger s -n ops"},
		{"backed up", func(l *life) { l.backUp() }, "True Protected: "},
		{"suspended", func(l *life) { l.suspend(true) }, "False Suspended: .*; run davit schedule resume s -n ops"},
		{"mistyped", func(l *life) { l.Spec.LateAfter = "2" },
			"False NotReady: spec.lateAfter: .*; run kubectl edit .*"},
		{"failed", func(l *life) { l.backUp("disk full") }, failed + "davit describe s-1 -n ops"},
		{"failed, and its set is gone", func(l *life) {
			l.backUp("disk full")
			l.sets = nil
		}, failed + "davit schedule trigger s -n ops"},
		{"failed and late", func(l *life) {
			l.backUp("disk full")
			l.wait(9 * time.Hour)
		}, failed + ".*"},
		{"lost and failed", func(l *life) {
			l.backUp("disk full")
			l.lose("old")
		}, "False BackupLost: old is lost: dump is missing; run davit backups describe old -n ops"},
		{"a second before it is late", func(l *life) { l.wait(3*time.Hour - time.Second) }, "False NoBackup: .*"},
		{"late", func(l *life) { l.wait(3 * time.Hour) }, "False BackupLate: .* slot of 2026-03-01T01:00:00Z: .*"},
		{"within its own lateAfter", func(l *life) {
			l.Spec.LateAfter = "5h"
			l.wait(5 * time.Hour)
		}, "False NoBackup: .*"},
		{"late behind a set", func(l *life) {
			l.finish(davit.RoleBackup).Status.State = cr.StateRunning
			l.wait(3 * time.Hour)
		}, "False BackupLate: .*s-1 has not finished; run davit describe s-1 -n ops"},
		{"late behind a restore", func(l *life) {
			l.Annotations = map[string]string{davit.RestoreAnnotation: "r1"}
			l.wait(3 * time.Hour)
		}, "False BackupLate: .*the restore r1 has not completed.*; run davit get -n ops"},
		{"late since its cron line broke", func(l *life) {
			l.Spec.Schedule = "often"
			l.wait(3 * time.Hour)
		}, "False BackupLate: .*spec.schedule: .*; run kubectl edit schedules.davit.dev s -n ops"},
		{"resumed after a week", func(l *life) {
			l.suspend(true)
			l.wait(168 * time.Hour)
			l.suspend(false)
		}, "False NoBackup: .*"},
		{"given a denser cron line", func(l *life) {
			l.Spec.Schedule = "@yearly"
			l.backUp()
			l.wait(168 * time.Hour)
			l.Spec.Schedule = "@hourly"
		}, "True Protected: "},
		{"created again with its old status", func(l *life) {
			l.backUp()
			l.wait(168 * time.Hour)
			l.now = l.now.Add(time.Hour)
			l.CreationTimestamp = metav1.NewTime(l.now)
		}, "True Protected: "},
		{"a drill failed", func(l *life) {
			l.Spec.Drill = &davit.Drill{Schedule: "@daily"}
			l.backUp()
			l.finish(davit.RoleDrill, "no rows")
		}, "False DrillFailed: the drill s-2 failed: .*no rows; run davit describe s-2 -n ops"},
		{"the next drill has proven only its first backup", func(l *life) {
			l.Spec.Drill = &davit.Drill{Schedule: "@daily"}
			l.finish(davit.RoleDrill, "no rows")
			l.round()
			l.finish(davit.RoleDrill).Status.State = cr.StateRunning
			l.Status.LastProvenRestore = outcomeOf("first", l.now)
		}, "False DrillFailed: .*no rows.*"},
	} {
		l := newLife(c, "{}")
		row.happen(l)
		l.round()
		c.Check(l.health(), check.Matches, row.want, check.Commentf("%s", row.about))
	}
}

func (*HealthSuite) TestARoundWakesWhenTheBackupBecomesLate(c *check.C) {
	l := newLife(c, "lateAfter: 10s")
	l.now = epoch.Add(time.Hour)
	c.Check(l.round().Wake, check.Equals, l.now.Add(10*time.Second))
}

func (*HealthSuite) TestACopyFaultLastsUntilAllIsCopied(c *check.C) {
	l := newLife(c, "copyTo: {name: far}")
	l.backUp()
	uncopied := func(name string) []*davit.Backup {
		b := &davit.Backup{ObjectMeta: metav1.ObjectMeta{Name: name}}
		b.Spec.Receipts = []cr.Receipt{{Key: name}}
		b.SetCustody(davit.CustodyAdopted)
		b.Status.State = davit.BackupAvailable
		return []*davit.Backup{b}
	}
	l.backups = uncopied("first")
	try := l.finish(davit.RoleCopy, "access denied")
	try.Name = tryName("first", davit.RoleCopy, 1)
	backup.NameBackups(try, l.backups...)
	l.round()
	c.Check(l.health(), check.Matches,
		"False CopyFailed: first could not be copied: .*access denied; run davit describe first-copy-1 -n ops")
	l.backups = uncopied("second")
	l.round()
	c.Check(l.health(), check.Matches, "False CopyFailed: .*")
	l.backups = nil
	l.round()
	c.Check(l.health(), check.Equals, "True Protected: ")
}

func (*HealthSuite) TestTheDecisiveLine(c *check.C) {
	for _, row := range []struct {
		about string
		lines []string
		want  string
	}{
		{"no output", nil, ""},
		{"no complaint", []string{"one", "two"}, "two"},
		{"a hint follows", []string{"pg_dump: error: connection refused", "\tIs the server running?"},
			"pg_dump: error: connection refused"},
		{"kando got nothing", []string{"wrong password", "Error: the input is empty, or ..."}, "wrong password"},
		{"only kando speaks", []string{"Error: the input is empty"}, "Error: the input is empty"},
	} {
		c.Check(decisiveLine(row.lines), check.Equals, row.want, check.Commentf("%s", row.about))
	}
}

func (*HealthSuite) TestAForgedObjectStaysOutOfTheCommand(c *check.C) {
	forged := davit.Fault{Reason: davit.HealthBackupLost, Object: "x; rm -r ~"}
	c.Check(NextCommand(plan(c, "{}").Schedule, forged, true), check.Equals, "davit backups -n ops")
}

func (*HealthSuite) TestASetIsNotedOnlyByARound(c *check.C) {
	l := newLife(c, "{}")
	for _, lines := range [][]string{nil, {"disk full"}, nil} {
		set := l.finish(davit.RoleBackup, lines...)
		c.Check(HasNoted(l.Schedule, set), check.Equals, false)
		l.round()
		c.Check(HasNoted(l.Schedule, set), check.Equals, true)
	}
}
