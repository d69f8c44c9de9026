package supervise

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// ShellSuite runs the real supervisor in a shell of this machine.
type ShellSuite struct {
	shell string
	*machine
}

var _ = func() bool {
	for _, shell := range localShells() {
		check.Suite(&ShellSuite{shell: shell})
	}
	return true
}()

func (s *ShellSuite) SetUpTest(c *check.C) { s.machine = newMachine(c, s.shell) }

func (s *ShellSuite) TearDownTest(c *check.C) {
	for deadline := time.Now().Add(10 * time.Second); len(s.processes()) > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	left := s.processes()
	c.Check(left, check.HasLen, 0, check.Commentf("%s left %s", s.shell, describe(left)))
	for _, p := range left {
		_ = syscall.Kill(p.pid, syscall.SIGKILL)
	}
}

func (s *ShellSuite) about() check.CommentInterface { return check.Commentf("in %s", s.shell) }

func marker(key, value string) string {
	return fmt.Sprintf(`echo '###Phase-output###: {"key":%q,"value":%q}'`, key, value)
}

func (s *ShellSuite) TestSuccessTakesOneConnectionAndOneSave(c *check.C) {
	e, err := s.run(c, script(marker("a", "1")+"; "+marker("b", "2")+" >/dev/stderr; printf unfinished"))
	c.Assert(err, check.IsNil, s.about())
	c.Check(e.Output().Outputs, check.DeepEquals, map[string]string{"a": "1"}, s.about())
	c.Check(slices.Contains(s.lines(c), "unfinished"), check.Equals, true, s.about())
	c.Check(s.conns, check.HasLen, 1)
	c.Check(s.saves, check.Equals, 1)
	c.Check(s.warnings, check.HasLen, 0)
}

func (s *ShellSuite) TestFailures(c *check.C) {
	for _, tc := range []struct {
		command Command
		reason  v1alpha1.Reason
		code    int32
		lines   []string
	}{
		{script("echo why >&2; exit 7"), v1alpha1.ReasonCommandFailed, 7, []string{"why"}},
		{script("exit 127"), v1alpha1.ReasonCommandFailed, 127, nil},
		{script("kill -9 $$"), v1alpha1.ReasonCommandFailed, 137, nil},
		{script("kill 0"), v1alpha1.ReasonCommandFailed, 143, nil},
		{Command{Args: []string{"ls -l"}}, v1alpha1.ReasonExecutableNotFound, 127, nil},
		{Command{Args: []string{"exit", "0"}}, v1alpha1.ReasonExecutableNotFound, 127, nil},
	} {
		_, err := s.run(c, tc.command)
		got, about := failureOf(c, err), check.Commentf("%s: %v: %v", s.shell, tc.command.Args, err)
		c.Assert(got.Reason, check.Equals, tc.reason, about)
		c.Check(*got.ExitCode, check.Equals, tc.code, about)
		c.Check(got.LastLines, check.DeepEquals, tc.lines, about)
	}
}

func (s *ShellSuite) TestCommandSeesWhatPlainExecWouldGiveIt(c *check.C) {
	s.environ = append(s.environ,
		"discovery.type=single node", "dir=it's\nmine", "IFS=x", "SHLVL=7", "token=", "A=$(b) `c`")
	for _, args := range [][]string{
		{"cat", "/proc/self/environ"},
		{"grep", "-E", "^(Sig(Ign|Blk)|Umask)", "/proc/self/status"},
		{"ls", "/proc/self/fd"},
		{"cat"},
		{"pwd"},
		{"printf", `[%s]\n`, "", "a  b", "'", `"\`, "$HOME", "*", "two\nlines", "é\x01\x81", "-n", "}"},
	} {
		// By its path, since a busybox may prefer its own.
		plain := exec.Command(args[0], args[1:]...)
		plain.Args[0], plain.Env, plain.Dir = plain.Path, s.environ, s.work
		want, err := plain.Output()
		c.Assert(err, check.IsNil)

		var got []byte
		e := s.newExec()
		options := s.options(e)
		options.OnLine = func(line []byte) bool {
			got = append(append(got, line...), '\n')
			return true
		}
		c.Assert(e.Start(context.Background(), options, Command{Args: plain.Args}), check.IsNil, s.about())
		s.clean(c, e)
		items := func(text []byte) []string {
			return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(string(text), "\n"), "\x00"))
		}
		c.Check(items(got), check.DeepEquals, items(want), s.about())
	}
}

func (s *ShellSuite) TestSecretEnvironmentAndInput(c *check.C) {
	command := script(`printf %s "$KEY" >key; cat >input`)
	command.Env = map[string]string{"KEY": "ab cd$x'\n"}
	command.Stdin = []byte("%s\\\x00\xff-\n1")
	for _, folder := range []string{s.journal, filepath.Join(s.journal, "absent")} {
		s.journal, s.spare = folder, folder
		_, err := s.run(c, command)
		c.Assert(err, check.IsNil, s.about())
		c.Check(s.file("key"), check.Equals, command.Env["KEY"], s.about())
		c.Check(s.file("input"), check.Equals, string(command.Stdin), s.about())
		c.Check(string(s.saved), check.Not(check.Matches), ".*ab cd.*")
		c.Assert(errors.Join(os.Remove(filepath.Join(s.work, "key")), os.Remove(filepath.Join(s.work, "input"))),
			check.IsNil)
	}
	c.Check(s.warnings, check.DeepEquals, []v1alpha1.Reason{v1alpha1.ReasonUnsupervised})
}

func (s *ShellSuite) TestWithoutAToolRunsUnsupervised(c *check.C) {
	sh, err := exec.LookPath("sh")
	c.Assert(err, check.IsNil)
	s.environ[0] = "PATH=/nowhere"
	s.journal, s.spare = "/nowhere", "/nowhere" // For a busybox that needs no PATH.
	e, err := s.run(c, Command{Args: []string{sh, "-c", marker("a", "1") + "; echo why >&2; exit 3"}})
	c.Check(*failureOf(c, err).ExitCode, check.Equals, int32(3), s.about())
	c.Check(e.Output().Outputs, check.DeepEquals, map[string]string{"a": "1"})
	c.Check(s.warnings, check.DeepEquals, []v1alpha1.Reason{v1alpha1.ReasonUnsupervised})

	again := s.restart(c)
	c.Check(failureOf(c, s.rejoin(again)).Reason, check.Equals, v1alpha1.ReasonInterrupted)
	c.Check(failureOf(c, again.Stop(context.Background(), s.env(), 0)).Reason,
		check.Equals, v1alpha1.ReasonStopUnconfirmed)
}

// numbered prints lines of 100 bytes that start with 1, 2, 3 and so on.
func numbered(lines int) string {
	return fmt.Sprintf(`awk 'BEGIN { for (i = 1; i <= %d; i++) printf "%%-99d\n", i }'`, lines)
}

// counter is an OnLine that counts the numbered lines that come in order.
type counter struct{ next, strays int }

func (n *counter) take(line []byte) bool {
	number, err := strconv.Atoi(strings.TrimSpace(string(line)))
	if err != nil {
		return false
	}
	if n.next++; number != n.next {
		n.strays++
	}
	return true
}

func (s *ShellSuite) TestCutConnectionsLoseAndRepeatNothing(c *check.C) {
	const lines = 120_000
	random := rand.New(rand.NewPCG(1, 2))
	s.budget = func() int {
		// The first cuts fall within the greeting.
		if len(s.conns) < 3 {
			return random.IntN(400)
		}
		return 1<<20 + random.IntN(3<<20)
	}
	var seen counter
	e := s.newExec()
	options := s.options(e)
	options.OnLine = seen.take
	err := e.Start(context.Background(), options,
		script("echo once >>ran; "+numbered(lines)+"; "+marker("a", "1")+"; exit 7"))
	c.Assert(failureOf(c, err).ExitCode, check.DeepEquals, new(int32(7)), check.Commentf("%s: %v", s.shell, err))
	c.Check(seen, check.Equals, counter{next: lines}, s.about())
	c.Check(e.Output().Outputs, check.DeepEquals, map[string]string{"a": "1"})
	c.Check(s.file("ran"), check.Equals, "once\n")
	c.Check(len(s.conns) > 5, check.Equals, true)
	s.clean(c, e)
}

func (s *ShellSuite) TestCrashAfterEverySave(c *check.C) {
	const lines = 100_000
	crash := errors.New("crash")
	s.onSave = func() error { return crash }
	command := script("echo once >>ran; " + marker("a", "1") + "; " + numbered(lines) + "; " + marker("b", "2"))
	var seen counter
	e := s.newExec()
	err := e.Start(context.Background(), s.options(e), command)
	for errors.Is(err, crash) {
		e.closeSession()
		e = s.restart(c)
		options := s.options(e)
		options.OnLine = seen.take
		if err = e.Rejoin(context.Background(), options); errors.Is(err, function.ErrNotStarted) {
			c.Check(s.file("ran"), check.Equals, "")
			err = e.Start(context.Background(), options, command)
		}
	}
	c.Assert(err, check.IsNil, s.about())
	c.Check(seen, check.Equals, counter{next: lines}, s.about())
	c.Check(s.file("ran"), check.Equals, "once\n")
	c.Check(s.saves > 2, check.Equals, true)

	// A crash before the result is stored.
	e.closeSession()
	e, s.onSave = s.restart(c), nil
	c.Assert(s.rejoin(e), check.IsNil, s.about())
	c.Check(e.Output().Outputs, check.DeepEquals, map[string]string{"a": "1", "b": "2"})
	s.clean(c, e)
}

func (s *ShellSuite) TestCommandWaitsAtTheCap(c *check.C) {
	e := s.abandon(c, "echo ready; "+await("go")+numbered(120_000)+"; echo yes >done")
	s.touch(c, "go")
	dir := filepath.Join(s.journal, "."+e.record.name())
	eventually(c, "the relay to wait", func() bool {
		_, err := os.Stat(dir + "/out.5")
		return err == nil && slices.ContainsFunc(s.processes(), func(p process) bool { return p.name == "sleep" })
	})
	segments, _ := filepath.Glob(dir + "/out.*")
	c.Check(segments, check.HasLen, 6)
	c.Check(s.file("done"), check.Equals, "")
	info, err := os.Stat(dir)
	c.Assert(err, check.IsNil)
	c.Check(info.Mode().Perm(), check.Equals, os.FileMode(0o700))

	e = s.restart(c)
	c.Check(s.rejoin(e), check.IsNil, s.about())
	c.Check(s.file("done"), check.Equals, "yes\n")
	s.clean(c, e)
}

func (s *ShellSuite) TestBackgroundChildLivesOn(c *check.C) {
	e, err := s.run(c, script("("+await("go")+numbered(30_000)+" && echo more >&2 && echo yes >alive) & exit 3"))
	c.Check(failureOf(c, err).ExitCode, check.DeepEquals, new(int32(3)), s.about())
	c.Check(e.Stop(context.Background(), s.env(), 0), check.IsNil)
	s.touch(c, "go")
	eventually(c, "the child's last line", func() bool { return s.file("alive") == "yes\n" })
}

func (s *ShellSuite) TestStopAfterTheEndSparesBackgroundChildren(c *check.C) {
	e := s.newExec()
	c.Assert(e.Start(context.Background(), s.options(e), script("("+await("go")+"echo yes >alive) & exit 3")),
		check.NotNil)
	e.closeSession()
	e = s.restart(c)
	c.Check(e.Stop(context.Background(), s.env(), 0), check.IsNil)
	s.clean(c, e)
	s.touch(c, "go")
	eventually(c, "the child's last line", func() bool { return s.file("alive") == "yes\n" })
}

const stubborn = `trap 'echo trap >>later' EXIT TERM HUP INT; (sleep 600 &) ; (while :; do sleep 0.01 & wait; done) &
sh -c 'echo ready; sleep 600 | cat; echo inner >>later'; echo outer >>later`

func (s *ShellSuite) TestStopRunsNoLaterLine(c *check.C) {
	s.abandon(c, stubborn)
	e := s.restart(c)
	c.Check(e.Stop(context.Background(), s.env(), 0), check.IsNil, s.about())
	c.Check(s.restart(c).Stop(context.Background(), s.env(), 0), check.IsNil, s.about())
	s.clean(c, e)
	eventually(c, "an empty container", func() bool { return len(s.processes()) == 0 })
	c.Check(s.file("later"), check.Equals, "", s.about())
}

func (s *ShellSuite) TestStopWithGraceInterruptsFirst(c *check.C) {
	e := s.abandon(c, `trap 'echo yes >unlocked; exit 1' INT; echo ready; while :; do sleep 0.02; done`)
	c.Check(e.Stop(context.Background(), s.env(), patience), check.IsNil, s.about())
	c.Check(s.file("unlocked"), check.Equals, "yes\n", s.about())
	s.clean(c, e)
}

func (s *ShellSuite) TestStopKeepsACommandFromStarting(c *check.C) {
	for _, folder := range s.folders() {
		stopper, _ := s.prepare(c, s.journal)
		late, info := s.prepare(c, folder)
		c.Assert(stopper.Stop(context.Background(), s.env(), 0), check.IsNil)
		_, _, err := late.session.ask(context.Background(), script("echo once >>ran").launch(info)+"; start", "serving")
		c.Assert(err, check.IsNil)
		late.closeSession()
		s.clean(c, stopper)
		eventually(c, "an empty container", func() bool { return len(s.processes()) == 0 })
		c.Check(s.file("ran"), check.Equals, "", s.about())
	}
}

// An operator that lost its lease while frozen may wake beside its successor.
func (s *ShellSuite) TestRivalsStartOnce(c *check.C) {
	command := script("echo once >>ran; " + marker("a", "1"))
	for range 10 {
		rivals := []*Exec{s.newExec(), s.newExec(), s.newExec()}
		var starts sync.WaitGroup
		for _, e := range rivals {
			options := s.options(e)
			options.Save = func(context.Context) error { return nil }
			starts.Go(func() { c.Check(e.Start(context.Background(), options, command), check.IsNil, s.about()) })
		}
		starts.Wait()
		c.Assert(s.file("ran"), check.Equals, "once\n", s.about())
		c.Assert(os.Remove(filepath.Join(s.work, "ran")), check.IsNil)
		for _, e := range rivals {
			c.Check(e.Output().Outputs, check.DeepEquals, map[string]string{"a": "1"})
			s.clean(c, e)
		}
	}
}

func (s *ShellSuite) TestRivalsInDifferentFoldersStartOnce(c *check.C) {
	command := script("echo once >>ran; " + marker("a", "1"))
	loser, _ := s.prepare(c, s.journal)
	winner, info := s.prepare(c, s.spare)
	winner.session.send(context.Background(), command.launch(info)+"; start")
	eventually(c, "the command", func() bool { return s.file("ran") != "" })
	winner.closeSession()

	rejoined := s.newExec()
	rejoined.record = loser.record
	c.Check(s.rejoin(rejoined), check.IsNil, s.about())
	c.Check(rejoined.Output().Outputs, check.DeepEquals, map[string]string{"a": "1"})

	_, _, err := loser.session.ask(context.Background(), command.launch(info)+"; start", "serving")
	c.Assert(err, check.IsNil)
	loser.closeSession()
	s.clean(c, rejoined)
	eventually(c, "an empty container", func() bool { return len(s.processes()) == 0 })
	c.Check(s.file("ran"), check.Equals, "once\n", s.about())
}

func (s *ShellSuite) TestRemovedJournalIsInterruptedAndStoppable(c *check.C) {
	e := s.abandon(c, "echo once >>ran; echo ready; sleep 600; echo later >>ran")
	c.Assert(os.RemoveAll(filepath.Join(s.journal, "."+e.record.name())), check.IsNil)
	e = s.restart(c)
	c.Check(s.rejoin(e), check.ErrorMatches, ".*unknown: its journal is gone.*")
	c.Check(e.Stop(context.Background(), s.env(), 0), check.IsNil, s.about())
	s.clean(c, e)
	eventually(c, "an empty container", func() bool { return len(s.processes()) == 0 })
	c.Check(s.file("ran"), check.Equals, "once\n")
}

func (s *ShellSuite) TestKilledSupervisorIsInterrupted(c *check.C) {
	e := s.abandon(c, "echo ready; sleep 600")
	for _, p := range running("cmdline", e.record.name()) {
		_ = syscall.Kill(p.pid, syscall.SIGKILL)
	}
	e = s.restart(c)
	c.Check(s.rejoin(e), check.ErrorMatches, "(?s).*unknown: its supervisor was killed.*", s.about())
	c.Check(e.Stop(context.Background(), s.env(), 0), check.IsNil, s.about())
	s.clean(c, e)
}

func (s *ShellSuite) TestRestartedContainerIsInterrupted(c *check.C) {
	s.abandon(c, "echo ready; "+await("go"))
	s.containerID = "local://2"
	e := s.restart(c)
	c.Check(s.rejoin(e), check.ErrorMatches, ".*unknown: it restarted.*")
	s.touch(c, "go")
	s.clean(c, e)
}

func (s *ShellSuite) TestLostOutputIsNoSuccess(c *check.C) {
	e := s.abandon(c, "echo ready; "+await("go")+numbered(30_000)+"; "+marker("a", "1"))
	// Every write to the second segment fails as on a full disk.
	c.Assert(os.Symlink("/dev/full", filepath.Join(s.journal, "."+e.record.name(), "out.1")), check.IsNil)
	s.touch(c, "go")
	eventually(c, "the loss", func() bool {
		_, err := os.Stat(filepath.Join(s.journal, "."+e.record.name(), "lost.out"))
		return err == nil
	})
	e = s.restart(c)
	c.Check(failureOf(c, s.rejoin(e)).Reason, check.Equals, v1alpha1.ReasonOutputLost, s.about())
	c.Check(s.warnings, check.DeepEquals, []v1alpha1.Reason{v1alpha1.ReasonOutputGap})
	s.clean(c, e)
}

// failRemovals makes rm fail so many times, as it does when a file appears in the folder that it empties.
func (s *ShellSuite) failRemovals(c *check.C, times int) {
	if filepath.Base(s.shell) == "busybox" {
		c.Skip("this shell has an rm of its own")
	}
	rm, err := exec.LookPath("rm")
	c.Assert(err, check.IsNil)
	wrapper := fmt.Sprintf(`#!/bin/sh
echo >>"$WORK/removals"
[ $(wc -l <"$WORK/removals") -gt %d ] && exec %s "$@"
`, times, quote(rm))
	bin := c.MkDir()
	c.Assert(os.WriteFile(filepath.Join(bin, "rm"), []byte(wrapper), 0o700), check.IsNil)
	s.environ = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH")}, s.environ[1:]...)
}

func (s *ShellSuite) TestCleanOutlastsEachFileThatASupervisorAdds(c *check.C) {
	s.abandon(c, "echo ready; "+await("go"))
	s.touch(c, "go")
	s.failRemovals(c, 8)
	s.clean(c, s.restart(c))
}

func (s *ShellSuite) TestCleanReportsAJournalThatStays(c *check.C) {
	s.abandon(c, "echo ready; "+await("go"))
	s.touch(c, "go")
	s.failRemovals(c, 1000)
	c.Check(s.restart(c).Clean(context.Background(), s.env()), check.ErrorMatches, ".* could not be removed .*")
}

func (s *ShellSuite) TestCleanSweepsOldJournals(c *check.C) {
	longAgo := time.Now().AddDate(0, 0, -8)
	for name, changed := range map[string]time.Time{
		".davit.app.old": longAgo, ".davit.app.new": time.Now(), ".davit.other.old": longAgo,
	} {
		c.Assert(os.Mkdir(filepath.Join(s.journal, name), 0o700), check.IsNil)
		c.Assert(os.Chtimes(filepath.Join(s.journal, name), changed, changed), check.IsNil)
	}
	e := s.newExec()
	c.Assert(e.Start(context.Background(), s.options(e), script("true")), check.IsNil)
	c.Assert(e.Clean(context.Background(), s.env()), check.IsNil)
	eventually(c, "an empty container", func() bool { return len(s.processes()) == 0 })
	left, _ := filepath.Glob(s.journal + "/.davit.*")
	c.Check(left, check.DeepEquals, []string{s.journal + "/.davit.app.new", s.journal + "/.davit.other.old"}, s.about())
}

// BenchmarkTrue is the supervisor's own cost, with the start of its shell: go test -check.b.
func (s *ShellSuite) BenchmarkTrue(c *check.C) {
	for range c.N {
		_, err := s.run(c, script("true"))
		c.Assert(err, check.IsNil)
	}
}
