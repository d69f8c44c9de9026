//go:build e2e && full

package exec_test

import (
	"fmt"
	"regexp"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

var crashRecovery = regexp.MustCompile(`terminating any other active server processes|was terminated by signal|reinitializing`)

func (s *ExecSuite) TestPostgreSQLAsPID1(c *check.C) {
	image := s.op.Image(c, e2e.ImageSpec{Root: e2e.DebianRoot(c, "postgresql-15"), User: "postgres", Env: []string{"PGHOST=/scratch", "PGDATA=/scratch/data"}})
	const (
		server = `command: [sh, -c, "cd /usr/lib/postgresql/15/bin; ./initdb --no-sync && exec ./postgres -k /scratch -h ''"]`
		ready  = `readinessProbe: {exec: {command: [test, -S, /scratch/.s.PGSQL.5432]}, periodSeconds: 1, timeoutSeconds: 30}`
		// A background child, a pipeline and two shells that would each go on.
		stubborn = `sleep 601 & sh -c 'touch /scratch/%s; psql -c "select pg_sleep(602)" | cat; echo inner >>/scratch/later'; echo outer >>/scratch/later`
	)
	// Under a read-only root no helper can run, since /dev/shm is noexec.
	warnings := map[string][]v1alpha1.Reason{"postgres": nil, "postgres-read-only": {v1alpha1.ReasonLeftBehind}}
	s.op.Apply(c, pod("postgres", container("app", image, server, ready))+"\n---\n"+pod("postgres-read-only", container("app", image, server, ready, readOnly)))

	type runs struct{ succeeds, fails, cancelled, timedOut *e2e.Set }
	sets := map[string]runs{}
	for name := range warnings {
		s.op.AwaitPod(c, s.op.Target, name)
		s.op.Shell(c, name, "until pg_isready -q; do sleep 0.2; done")
		c.Assert(s.op.Shell(c, name, "cat /proc/1/comm"), check.Equals, "postgres")
		sets[name] = runs{
			succeeds:  s.start(c, name, e2e.Marker("sum", "$(psql -Atc 'select 1+1')")),
			fails:     s.start(c, name, "psql -c 'select nothing' | cat; exit 7"),
			cancelled: s.start(c, name, fmt.Sprintf(stubborn, "cancel")),
			timedOut:  s.start(c, name, fmt.Sprintf(stubborn, "timeout"), "timeout: 5s"),
		}
	}
	for name, set := range sets {
		s.awaitFile(c, name, "cancel")
		set.cancelled.Cancel(c)
	}
	for name, set := range sets {
		c.Check(set.succeeds.WaitComplete(c).Phase("a").Output["sum"], check.Equals, "2", set.succeeds)
		checkExit(c, set.fails, 7)
		checkFailed(c, set.timedOut, v1alpha1.ReasonTimedOut, "")
		checkFailed(c, set.cancelled, v1alpha1.ReasonCancelled, "")
		c.Check(warningsOf(set.cancelled), check.DeepEquals, warnings[name], set.cancelled)
		for _, one := range []*e2e.Set{set.succeeds, set.fails, set.cancelled, set.timedOut} {
			one.WaitClean(c)
		}
	}
	s.awaitTidy(c, "postgres", "slee[p]")

	for name := range sets {
		log := func() string { return s.op.Kubectl(c, "logs", "-n", s.op.Target, name) }
		c.Check(s.op.Shell(c, name, "psql -Atc 'select 3'; cat /scratch/later 2>/dev/null; true"), check.Equals, "3")
		c.Check(crashRecovery.FindString(log()), check.Equals, "", check.Commentf("%s", log()))
		// One careless orphan shows that this check can fail.
		s.op.Shell(c, name, "(sleep 0.2; exit 5) >/dev/null 2>&1 &")
		e2e.Eventually(c, "crash recovery", func() error { return e2e.Unless(crashRecovery.MatchString(log()), "none yet") })
	}
}
