package notice

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/property"
)

func Test(t *testing.T) { check.TestingT(t) }

type NoticeSuite struct{}

var _ = check.Suite(&NoticeSuite{})

var since = metav1.NewTime(time.Date(2026, 3, 1, 2, 31, 0, 0, time.UTC))

func nightly(target string) *davit.Schedule {
	schedule := &davit.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "nightly", UID: "1"}}
	schedule.Spec.ActionSetTemplate.Spec.Actions = []cr.ActionSpec{
		{Object: cr.ObjectReference{Kind: "StatefulSet", Namespace: "shop", Name: target}},
	}
	return schedule
}

func failed(cause string) davit.Fault {
	return davit.Fault{Reason: davit.HealthBackupFailed, Message: cause, Object: "nightly-1", Since: since}
}

func (*NoticeSuite) TestTheTextNamesTheApplicationTheCauseAndTheCommand(c *check.C) {
	c.Check(Of(nightly("db"), failed("disk full"), true).Text, check.Equals,
		"🔴 The backup of `statefulset/shop/db` failed.\n"+
			"Schedule `nightly` in the namespace `ops`, since 2026-03-01 02:31 UTC.\n"+
			"```\ndisk full\n```\nNext: `davit describe nightly-1 -n ops`")
}

func (*NoticeSuite) TestAnEndClaimsNoMoreThanItKnows(c *check.C) {
	for _, row := range []struct {
		about  string
		reason davit.Health
		told   bool
		others []davit.Fault
		want   string
	}{
		{"told", davit.HealthBackupFailed, true, nil, "🟢 Well again: a backup of [^\n]*\n[^\n]*\nNext: .*"},
		{"never told", davit.HealthBackupFailed, false, nil, "🟢 .*before it could be told: .* failed.*disk full.*"},
		{"no drills any more", davit.HealthDrillFailed, true, nil, "⚪ The drills of .* were turned off.*"},
		{"another lasts", davit.HealthBackupLost, true, []davit.Fault{failed("")}, ".*Still wrong: `BackupFailed`.*"},
	} {
		schedule := nightly("db")
		schedule.Status.Faults = row.others
		fault := davit.Fault{Reason: row.reason, Message: "disk full", Since: since, Ended: &since, Told: row.told}
		c.Check(Of(schedule, fault, false).Text, check.Matches, "(?s)"+row.want, check.Commentf("%s", row.about))
	}
}

func (*NoticeSuite) TestTheIDChangesOnlyWithTheFaultOrItsEnd(c *check.C) {
	idOf := func(change func(*davit.Fault)) string {
		fault := failed("disk full")
		change(&fault)
		return Of(nightly("db"), fault, true).ID
	}
	first := idOf(func(*davit.Fault) {})
	c.Check(idOf(func(f *davit.Fault) { f.Message = "another" }), check.Equals, first)
	c.Check(idOf(func(f *davit.Fault) { f.Reason = davit.HealthBackupLate }), check.Equals, first)
	c.Check(idOf(func(f *davit.Fault) { f.Reason = davit.HealthBackupLost }), check.Not(check.Equals), first)
	c.Check(idOf(func(f *davit.Fault) { f.Ended = &since }), check.Not(check.Equals), first)
	c.Check(idOf(func(f *davit.Fault) { f.Since = metav1.Unix(1, 0) }), check.Not(check.Equals), first)
}

func (*NoticeSuite) TestUsersTextStaysText(c *check.C) {
	active := regexp.MustCompile(`[<>\r\x{202e}]|@\w|://|\w\.[a-z]{2}|&\w+;`)
	pieces := rapid.SampledFrom([]string{
		"<!channel>", "<@U1>", "@all", "@", "here", "```", "`", "\n", "\r", "<http://a.test|b>", "[a](https://a.test)",
		"www.a.test", ".", ":", "/", "&lt;", "%s", "\u202e", strings.Repeat("x", 1500),
	})
	property.Check(c, func(t *rapid.T) {
		text := func() string { return strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "") }
		schedule := nightly(text())
		schedule.Name = "a.test"
		fault := failed(text())
		fault.Object = text()
		got := Of(schedule, fault, true).Text
		// Four spans and one block are Davit's own.
		if active.MatchString(got) || strings.Count(got, "`") != 4*2+6 || len([]rune(got)) > 4000 {
			t.Fatalf("%q is active, or too long, in %q", active.FindString(got), got)
		}
	})
}
