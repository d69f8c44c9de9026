//go:build e2e

package teams_test

import (
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/test/harness/e2e"
)

func (s *Suite) TestOutputOutlivesTheOperatorAndGoesWithItsSet(c *check.C) {
	t := s.blue
	viewer := t.NewUser(c, t.Namespace, "view")
	logs := func(exitCode int, user, set string) string {
		return t.Davit(c, exitCode, "logs", set, "-n", t.Namespace, "--as", user)
	}
	script := "echo one {{ .Secrets.db.Data.password | toString }}; until [ -e /dev/shm/go ]; do sleep 0.2; done; " +
		"rm /dev/shm/go; echo two; " + e2e.Marker("size", "42")
	set := t.Run(c, execs(script), t.Action(c, `secrets: {db: {namespace: "${NAMESPACE}", name: login}}`))
	e2e.Eventually(c, "the first line", func() error {
		printed := logs(0, viewer, set.Name)
		return e2e.Unless(printed == "one ***\n", "%q", printed)
	})
	// The next process reads the first line again.
	s.op.Restart(c)
	t.Shell(c, "app", "touch /dev/shm/go")
	c.Check(t.davit(c, 0, "wait --follow %s", set.Name), check.Matches,
		`act: started\nact \| one \*\*\*\nact \| two\nact \| size = 42\n`+
			`act: complete in \S+\nactionset/.* complete.*\n`)
	c.Check(logs(0, viewer, set.Name), check.Equals, "one ***\ntwo\nsize = 42\n")
	c.Check(logs(1, s.red.admin, set.Name), check.Matches, `(?s).*forbidden.*`)

	set.Delete(c)
	e2e.Eventually(c, "the pages to go", func() error {
		left := t.Kubectl(c, "get", "logpages", "-n", t.Namespace, "-l", runlog.Selector(set.ActionSet), "-o", "name")
		return e2e.Unless(left == "", "%s", left)
	})
}

func (s *Suite) TestALongOutputKeepsItsStartAndItsEnd(c *check.C) {
	const lines = 400_000
	set := s.blue.Run(c, execs(fmt.Sprint("seq ", lines, "; ", e2e.Marker("last", "yes"), "; exit 3"))).WaitFailed(c)
	c.Check(set.Status.Error.Message, check.Matches, `(?s).*\n400000\nlast = yes`)
	printed := s.blue.davit(c, 0, "logs %s", set.Name)
	c.Check(len(printed) > 800<<10 && len(printed) < 1<<20, check.Equals, true,
		check.Commentf("%d bytes", len(printed)))
	next, gaps := 1, 0
	for line := range strings.Lines(strings.TrimSuffix(printed, "last = yes\n")) {
		var missing int
		if _, err := fmt.Sscanf(line, "[%d lines are not kept", &missing); err == nil {
			next += missing
			gaps++
			continue
		}
		c.Assert(line, check.Equals, fmt.Sprintln(next))
		next++
	}
	c.Check([]int{next, gaps}, check.DeepEquals, []int{lines + 1, 1})
}
