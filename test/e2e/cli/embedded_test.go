//go:build e2e

package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/check.v1"
)

func (s *Suite) TestEmbeddedInterruptRunsTheDeferPhase(c *check.C) {
	file := writeFile(c, "notes.yaml", s.op.Expand(notes))
	saved := filepath.Join(c.MkDir(), "set.yaml")
	run := s.start(c, "run --embedded -n ${TARGET} -f "+file+" hold ns/${TARGET} --option gate=local --save "+saved).awaits(c, "wait | waiting")
	c.Assert(run.cmd.Process.Signal(os.Interrupt), check.IsNil)
	run.exits(c, 130).says(c, `^Cancelling`, `^wait: failed`, `^unlock \(deferred\): complete`).prints(c, `\(Cancelled\)`)
	c.Check(s.op.Shell(c, "app", "ls /tmp/local.unlocked; ps | grep -c '[/]tmp/local ' || true"), check.Equals, "/tmp/local.unlocked\n0")
	c.Check(readFile(c, saved), check.Matches, `(?s).*\n  state: failed\n.*`)
}

func (s *Suite) TestEmbeddedSuggestsARestoreThatWorks(c *check.C) {
	file := writeFile(c, "notes.yaml", s.op.Expand(notes))
	backup := s.start(c, "run --embedded -n ${TARGET} -f "+file+" backup ns/${TARGET} --option word=kept").exits(c, 0).hides(c, "\x1b")
	suggested := regexp.MustCompile(`Restore with:\n  davit (.*)`).FindStringSubmatch(backup.stderr.String())
	c.Assert(suggested, check.NotNil, backup)
	start(c, s.command(s.davit, strings.Fields(suggested[1])...)).exits(c, 0).says(c, `^load \| loaded kept$`)
	s.start(c, "get -n ${TARGET} -o name").exits(c, 0).printsOnly(c, "")

	mistyped := writeFile(c, "notes.yaml", strings.Replace(s.op.Expand(notes), "deferPhase", "deferPhases", 1))
	s.start(c, "run --embedded -f "+mistyped+" backup ns/${TARGET} --option word=x").exits(c, 1).says(c, `notes.yaml:\d+:5: error: unknown field "deferPhases"`).hides(c, "started")
}
