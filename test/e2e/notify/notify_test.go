//go:build e2e

package notify

import (
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/backup/notice"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

func (s *NotifySuite) TestOneMessageThoughTheOperatorDiesAndTheReceiverIsDown(c *check.C) {
	s.receiver.setDown(true)
	s.create(c, "nightly", "")
	// The set is gone long before anyone hears of it.
	s.patch(c, "nightly", "spec: {actionSetTemplate: {spec: {ttlSecondsAfterFinished: 0}}}")
	s.awaitHealth(c, "nightly", davit.HealthNoBackup)
	c.Check(s.davit(c, 1, "doctor"), check.Matches, `(?s).*failed +Schedules: nightly: NoBackup.*`)

	s.op.Shell(c, "app", "touch /tmp/nightly")
	s.davit(c, 0, "schedule trigger nightly --detach")
	var events string
	e2e.Eventually(c, "a failed delivery, and the set's TTL", func() error {
		events = s.op.Kubectl(c, "get", "events,actionsets", "-n", s.op.Namespace, "-o", "yaml")
		sets := s.op.Kubectl(c, "get", "actionsets", "-n", s.op.Namespace,
			"-l", davit.ScheduleLabel+"=nightly", "-o", "name")
		return e2e.Unless(strings.Contains(events, "NotifyFailed") && sets == "", "sets: %s", sets)
	})
	log := fmt.Sprint(s.op.Log(c))
	c.Check(log, check.Matches, "(?s).*Could not send a notification.*")
	s.op.Kill(c)
	s.awaitSamples(c, `davit_schedule_backup_failed{schedule="nightly"} 1`, "davit_notifications_pending 1",
		`davit_schedule_healthy{schedule="nightly"} 0`)
	s.receiver.setDown(false)

	told := s.awaitTold(c, "nightly", davit.HealthBackupFailed)
	c.Assert(told, check.HasLen, 1)
	c.Log(told[0].Text)
	c.Check(told[0].Event, check.Equals, notice.Fault)
	c.Check(told[0].Cause, check.Matches, `.*deployment/.*/davit: .*3.*: FATAL: <!channel> refused \*+`)
	c.Check(told[0].Text, check.Matches, "(?s).*deployment/.*FATAL: ‹!channel› refused.*davit schedule trigger .*")
	c.Check(s.davit(c, 0, "schedule list"), check.Matches, `(?s).*FATAL.* BackupFailed\n.*`)
	for place, text := range map[string]string{
		"the message": e2e.YAML(told), "the events": events, "the log": log,
		"config show": s.davit(c, 0, "config show"),
		"the objects": s.op.Kubectl(c, "get", "cm,schedules.davit.dev,pods", "-n", s.op.Namespace, "-o", "yaml"),
	} {
		c.Check(text, check.Not(check.Matches), "(?s).*("+token+"|"+password+").*", check.Commentf("%s", place))
	}

	c.Log("a second failure and a suspension are no news, and a backup is")
	s.patch(c, "nightly", "spec: {suspend: true, actionSetTemplate: {spec: {ttlSecondsAfterFinished: null}}}")
	s.davit(c, 1, "schedule trigger nightly")
	s.await(c, "nightly", "the second failure", func(status davit.ScheduleStatus) bool {
		return len(status.Faults) == 1 && status.Faults[0].Object != told[0].Object
	})
	s.op.Shell(c, "app", "rm /tmp/nightly")
	s.davit(c, 0, "schedule trigger nightly")
	told = s.awaitTold(c, "nightly", davit.HealthSuspended)
	c.Assert(told, check.HasLen, 2)
	c.Check(told[1].Event, check.Equals, notice.Resolved)
	c.Check(told[1].Text, check.Matches, "(?s).*Well again.*")
	c.Check(s.davit(c, 0, "doctor"), check.Matches, `(?s).*warning +Schedules: nightly: Suspended.*`)
}

func (s *NotifySuite) TestAScheduleThatAwaitsARestoreIsLate(c *check.C) {
	s.create(c, "waiting", "")
	s.patch(c, "waiting", "metadata: {annotations: {"+davit.RestoreAnnotation+": r1}}\n"+
		"spec: {schedule: '@every 2s', lateAfter: 1s}")
	told := s.awaitTold(c, "waiting", davit.HealthBackupLate)
	c.Assert(told, check.HasLen, 1)
	c.Check(told[0].Cause, check.Matches, ".*the restore r1 has not completed.*")
}

func (s *NotifySuite) TestNotifyTestSaysWhatIsWrong(c *check.C) {
	for _, row := range []struct {
		about, url string
		exitCode   int
		want       string
	}{
		{"no URL", "", 1, "notifyURL is not set"},
		{"a mistyped scheme", "htp://" + token, 1, "rejected .*notifyURL: it does not start with https://"},
		{"a mistyped path", s.base + "/hook/" + token, 1, `/\*\*\* answered 404 Not Found; check that notifyURL`},
		{"the right URL", s.base + "/hooks/" + token, 0, "took the operator's test message"},
	} {
		s.setURL(c, row.url)
		printed := s.davit(c, row.exitCode, "notify test")
		c.Check(printed, check.Matches, "(?s).*"+row.want+".*", check.Commentf("%s", row.about))
		c.Check(strings.Contains(printed, token), check.Equals, false, check.Commentf("%s", row.about))
	}
	c.Assert(s.receiver.about(""), check.HasLen, 1)
	c.Check(s.receiver.about("")[0].Event, check.Equals, notice.Trial)
}

func (s *NotifySuite) awaitSamples(c *check.C, samples ...string) {
	e2e.Eventually(c, "the metrics", func() error {
		scraped := s.op.Get(c, "/metrics")
		for _, sample := range samples {
			if !strings.Contains(scraped, "\n"+sample+"\n") {
				return fmt.Errorf("%s is absent", sample)
			}
		}
		return nil
	})
}
