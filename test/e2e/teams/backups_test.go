//go:build e2e

package teams_test

import (
	"slices"
	"strings"
	"sync"

	"gopkg.in/check.v1"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

func (s *Suite) TestTwoTeamsBackUpPruneAndRestoreUnderTheSameNames(c *check.C) {
	teams := []team{s.red, s.blue}
	folders := map[string]e2e.Folder{}
	each := func(work func(team)) {
		var running sync.WaitGroup
		for _, t := range teams {
			running.Go(func() { work(t) })
		}
		running.Wait()
		if c.Failed() {
			c.FailNow()
		}
	}
	for _, t := range teams {
		folders[t.Namespace] = t.Claim(c, t.Namespace, "data")
		t.davit(c, 0, "schedule create nightly builtin/volume backup pvc/data "+
			"--cron @yearly --profile store --keep-last 1")
	}
	for _, round := range []string{"old", "new"} {
		each(func(t team) {
			folders[t.Namespace].Shell(c, "echo "+round+"-"+t.Namespace+" >note")
			t.davit(c, 0, "schedule trigger nightly")
		})
	}
	each(func(t team) {
		e2e.Eventually(c, "one backup with its record", func() error {
			left := slices.DeleteFunc(t.backups(c), func(b davit.Backup) bool {
				return b.Spec.Origin.Schedule != "nightly"
			})
			return e2e.Unless(len(left) == 1 && left[0].Status.Record.Revision != "", "%s", e2e.YAML(left))
		})
		snapshots := slices.DeleteFunc(t.store.Paths(c), func(path string) bool {
			return !strings.Contains(path, "/snapshots/")
		})
		c.Check(snapshots, check.HasLen, 1)
		folders[t.Namespace].Shell(c, "rm note")
		t.davit(c, 0, "restore --latest --schedule nightly --yes")
		c.Check(folders[t.Namespace].Shell(c, "cat note"), check.Equals, "new-"+t.Namespace+"\n")
		c.Check(t.davit(c, 0, "doctor"), check.Matches, `(?s).*serves this namespace as a team's.*phases can run as .*`)
	})
	everywhere := s.op.Davit(c, 0, "schedule", "list", "-A")
	metrics := s.op.Get(c, "/metrics")
	for _, t := range teams {
		c.Check(everywhere, check.Matches, `(?s).*\n`+t.Namespace+` +nightly .*`)
		c.Check(metrics, check.Matches, `(?s).*davit_schedule_ready\{schedule="nightly",team="`+t.Namespace+`"\} 1\n.*`)
	}
	c.Check(s.red.Davit(c, 1, "backups", "-n", s.blue.Namespace, "--as", s.red.admin), check.Matches,
		`(?s).*forbidden.*`)

	c.Log("the operator itself has read no Secret or Profile of a team, and made no pod there")
	for _, request := range s.op.Requests(c) {
		ref := request.ObjectRef
		isTeams := slices.Contains([]string{s.red.Namespace, s.blue.Namespace}, ref.Namespace) && ref.Name != ""
		if isTeams && slices.Contains([]string{"secrets", "profiles"}, ref.Resource) {
			c.Check(request.ImpersonatedUser.Username, check.Not(check.Equals), "", check.Commentf("%+v", request))
		}
	}
}

func (s *Suite) TestASetActsAsTheAccountThatItNames(c *check.C) {
	blueprint := s.red.Blueprint(c, execs("echo hello"))
	said := s.red.davit(c, 1, "run %s run namespace/${TARGET} --service-account weak", blueprint)
	c.Check(strings.Join(strings.Fields(said), " "), check.Matches, s.red.Expand(
		`.*the service account ${NAMESPACE}/weak may not get blueprints.cr.kanister.io in namespace "${NAMESPACE}".*`+
			`bind it to a Role in namespace "${NAMESPACE}" with the rule `+
			`\{apiGroups: \["cr.kanister.io"\], resources: \[blueprints\], verbs: \[get\]\}.*`))
	s.op.GiveAccount(c, s.red.Namespace, "weak")
	s.red.davit(c, 0, "run %s run namespace/${TARGET} --service-account weak", blueprint)

	own := s.op.Run(c, execs("true"), func(set *cr.ActionSet) { set.Spec.ServiceAccountName = "weak" })
	c.Check(own.WaitFailed(c).Status.Error.Message, check.Matches, `spec.serviceAccountName: only an operator that .*`)
}

func (s *Suite) TestDeletingANamespaceLeavesNoFinalizerAndDeletesNoBackup(c *check.C) {
	t := s.newTeam(c, s.doomed)
	t.Claim(c, t.Namespace, "data").Shell(c, "echo precious >note")
	t.davit(c, 0, "schedule create nightly builtin/volume backup pvc/data --cron @yearly --profile store --keep-last 1")
	t.davit(c, 0, "schedule trigger nightly")
	e2e.Eventually(c, "the record", func() error {
		return e2e.Unless(t.backups(c)[0].Status.Record.Revision != "", "none")
	})
	stored := t.store.Paths(c)
	hanging := t.Run(c, "{"+execs("sleep 600")+", deferPhase: "+e2e.ExecPhase("undo", "app", "sleep 600")+"}")
	hanging.Await(c, "running", func() bool { return hanging.Phase("act").State == cr.StateRunning })

	// The operator comes back to a namespace in which its Role is gone.
	s.op.Scale(c, 0)
	s.op.Kubectl(c, "delete", "namespace", t.Namespace, "--wait=false")
	e2e.Eventually(c, "the Roles to go", func() error {
		left := s.op.Kubectl(c, "get", "rolebindings", "-n", t.Namespace, "-o", "name")
		return e2e.Unless(left == "", "%s", left)
	})
	s.op.Scale(c, 1)
	hanging.WaitGone(c)
	c.Check(t.store.Paths(c), check.DeepEquals, stored)
}
