package plan

import (
	"testing"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/property"
)

func Test(t *testing.T) { check.TestingT(t) }

type ScheduleSuite struct{}

var _ = check.Suite(&ScheduleSuite{})

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

const target = `{kind: StatefulSet, namespace: shop, name: db}`

func decode[T any](c *check.C, text string) *T {
	var value T
	c.Assert(yaml.UnmarshalStrict([]byte(text), &value), check.IsNil)
	return &value
}

// blueprints has one Blueprint, whose delete action has the given template.
func blueprints(c *check.C, deletes string) backup.Blueprints {
	blueprint := decode[cr.Blueprint](c,
		`actions: {backup: {}, drill: {}, delete: {phases: [{args: {artifact: '`+deletes+`'}}]}}`)
	return func(name string) *cr.Blueprint { return map[string]*cr.Blueprint{"bp": blueprint}[name] }
}

func plan(c *check.C, fields string) *Plan {
	schedule := decode[davit.Schedule](c, `{metadata: {name: s, namespace: ops}, spec: {schedule: "@hourly",
  actionSetTemplate: {spec: {actions: [{name: backup, blueprint: bp, object: `+target+`}]}}}}`)
	c.Assert(yaml.UnmarshalStrict([]byte(fields), &schedule.Spec), check.IsNil)
	schedule.CreationTimestamp = metav1.NewTime(epoch)
	return New(schedule, blueprints(c, ""))
}

func (*ScheduleSuite) TestMistakesNameTheirFix(c *check.C) {
	const byResource = `{group: apps, apiVersion: v1, resource: statefulsets, namespace: shop, name: db}`
	for _, want := range []struct {
		fields, message string
		backsUp         bool
	}{
		{`schedule: "* * *"`, `spec.schedule: .* no cron line .*; give minute.*`, false},
		{`timeZone: CEST`, `spec.timeZone: .*; give an IANA name.*`, false},
		{`concurrencyPolicy: forbid`, `spec.concurrencyPolicy: .*did you mean "Forbid".*`, false},
		{`lateAfter: 2d`, `spec.lateAfter: "2d" is no duration.*`, true},
		{`lateAfter: 0s`, `spec.lateAfter: every backup would be late.*`, true},
		{`retention: {keepWithin: 2w}`, `spec.retention.keepWithin: .*`, true},
		{`retention: {keepLast: 1, deleteAction: purge}`,
			`spec.retention.deleteAction: the Blueprint "bp" has no action "purge"; add it.*`, true},
		{`retention: {keepLast: 1, deleteAction: backup}`,
			`spec.retention.deleteAction: "backup" removes no backup.*`, true},
		{`drill: {schedule: never}`, `spec.drill.schedule: .*`, true},
		{`drill: {schedule: "@daily", object: ` + target + `}`,
			`spec.drill.object: statefulset/shop/db is the backup's own target.*`, true},
		{`drill: {schedule: "@daily", object: ` + byResource + `}`, `.*own target.*`, true},
	} {
		p := plan(c, want.fields)
		c.Check(p.Err(), check.ErrorMatches, want.message)
		c.Check(p.BackupTimes != nil, check.Equals, want.backsUp)
		c.Check(p.DrillTimes, check.IsNil)
	}
}

func (*ScheduleSuite) TestOneSlotMakesOneSetWhateverTheClockDoes(c *check.C) {
	p := plan(c, `{schedule: "30 2,14 * * *", timeZone: Europe/Berlin}`)
	property.Check(c, func(t *rapid.T) {
		now, made := epoch, map[string]bool{}
		var last *metav1.Time
		step := rapid.SampledFrom([]int{1, 45, 700, 720, -90, -3000, 20_000, 400_000})
		for _, minutes := range rapid.SliceOfN(step, 1, 100).Draw(t, "steps") {
			now = now.Add(time.Duration(minutes) * time.Minute)
			s := p.slotsAt(now, p.BackupTimes, last)
			if !s.due.IsZero() {
				if made[SlotName(s.due)] || s.due.After(now) || (last != nil && !s.due.After(last.Time)) {
					t.Fatalf("at %s the slot %s is due again, early or out of order", now, s.due)
				}
				made[SlotName(s.due)], last = true, new(metav1.NewTime(s.due))
			}
			if !p.slotsAt(now, p.BackupTimes, last).due.IsZero() || !s.next.After(now) ||
				!p.slotsAt(s.next.Time, p.BackupTimes, last).due.Equal(s.next.Time) {
				t.Fatalf("at %s a second catch-up is due, or %s is not the next slot", now, s.next)
			}
		}
	})
}

func (*ScheduleSuite) TestDeadlineAndSuspension(c *check.C) {
	p := plan(c, `startingDeadlineSeconds: 60`)
	c.Check(p.slotsAt(epoch.Add(61*time.Minute), p.BackupTimes, nil).late, check.Equals, false)
	c.Check(p.slotsAt(epoch.Add(62*time.Minute), p.BackupTimes, nil).late, check.Equals, true)
	p.Spec.Suspend = true
	c.Check(p.slotsAt(epoch.Add(61*time.Minute), p.BackupTimes, nil), check.Equals, slots{})
}
