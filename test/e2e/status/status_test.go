//go:build e2e

// Package status_test looks at a cluster with davit status, and with davit ui in Chromium.
package status_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/test/harness/e2e"
)

var screenshots = flag.String("screenshots", "", "the folder in which to keep a picture of each screen")

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

// Suite has an operator whose target has four claims: kept, broken, forgotten and scratch. A team has a fifth.
type Suite struct {
	op   *e2e.Operator
	team string
}

var _ = check.Suite(&Suite{})

// markup would set a variable that the browser's script looks at.
const markup = `<img src=x onerror="window.hacked=1">`

func blueprint(name, script string) string {
	return fmt.Sprintf(`
---
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: %s}
actions:
  backup:
    outputArtifacts: {note: {keyValue: {time: "{{ .Time }}"}}}
    phases: [%s, %s]
  drill: {phases: [%[2]s]}
  delete: {phases: [%[2]s]}`, name, e2e.ExecPhase("look", "app", "true"), e2e.ExecPhase(markup, "app", script))
}

func (s *Suite) SetUpSuite(c *check.C) {
	s.team = e2e.Connect(c).NewNamespace(c)
	s.op = e2e.Install(c, e2e.Options{Values: "tenants: {namespaces: [" + s.team + "]}"})
	s.op.AppPod(c, "app", e2e.Busybox)
	for _, name := range []string{"kept", "broken", "forgotten", "scratch"} {
		s.op.Claim(c, s.op.Target, name)
	}
	s.op.Claim(c, s.team, "teams-own")
	for _, namespace := range []string{s.op.Target, s.team} {
		s.op.Kubectl(c, "wait", "-n", namespace, "--for=jsonpath={.status.phase}=Bound", "--timeout=3m", "pvc", "--all")
	}
	s.op.Kubectl(c, "annotate", "-n", s.op.Target, "pvc/scratch", "davit.dev/exempt="+markup)
	say := "echo '" + markup + "'"
	s.op.Apply(c, blueprint("kept", say)+blueprint("broken", say+"; echo the disk is full; exit 3")+
		blueprint("slow", say+"; until [ -e /tmp/gate ]; do sleep 0.2; done; echo the gate is open"))
	for _, name := range []string{"kept", "broken"} {
		s.davit(c, 0, "schedule create %s %[1]s backup pvc/%s/%[1]s --cron @yearly --drill @yearly --keep-last 5",
			name, s.op.Target)
	}
	for _, flags := range []string{"", "", "--drill"} {
		s.davit(c, 0, "schedule trigger kept %s", flags)
	}
	s.davit(c, 1, "schedule trigger broken")
	s.awaitStates(c, "pvc/forgotten unprotected, pvc/broken failing, pvc/kept protected, pvc/scratch exempt")
}

func (s *Suite) davit(c *check.C, exitCode int, format string, args ...any) string {
	words := append([]string{"-n", s.op.Namespace}, strings.Fields(fmt.Sprintf(format, args...))...)
	return s.op.Davit(c, exitCode, words...)
}

func (s *Suite) overview(c *check.C, args ...string) (overview view.Overview) {
	printed := s.op.Davit(c, 1, append([]string{"status", "-o", "json"}, args...)...)
	c.Assert(json.Unmarshal([]byte(printed), &overview), check.IsNil, check.Commentf("%s", printed))
	return overview
}

func statesOf(overview view.Overview) string {
	var states []string
	for _, item := range overview.Items {
		states = append(states, item.Name+" "+string(item.State))
	}
	return strings.Join(states, ", ")
}

func (s *Suite) awaitStates(c *check.C, want string) {
	e2e.Eventually(c, want, func() error {
		overview := s.overview(c, "-n", s.op.Namespace)
		isKnown := statesOf(overview) == want && overview.Items[1].LastFailure != nil &&
			overview.Items[2].LastProof != nil
		return e2e.Unless(isKnown, "it is %s", e2e.YAML(overview))
	})
}

func (s *Suite) TestStatusNamesCauseAndCommand(c *check.C) {
	printed := strings.Join(strings.Fields(s.davit(c, 1, "status")), " ")
	for _, want := range []string{
		`pvc/kept protected kept \S+ ago restored in \S+, \S+ ago no no -`,
		"no Schedule backs it up Next: davit protect " + s.op.Target,
		`the disk is full Next: davit describe broken-\S+ -n ` + s.op.Namespace,
		`1 unprotected, 1 failing, 1 protected, 1 exempt\.`,
	} {
		c.Check(printed, check.Matches, ".*"+want+".*")
	}
	c.Check(statesOf(s.overview(c, "-n", s.op.Target)), check.Equals, statesOf(s.overview(c, "-n", s.op.Namespace)))
	c.Check(statesOf(s.overview(c, "-A")), check.Matches, ".*pvc/teams-own unprotected.*pvc/kept protected.*")
	c.Check(s.op.Davit(c, 1, "status", "-n", "e2e-mistyped"), check.Matches, `(?s).*"e2e-mistyped" not found.*`)
}

func (s *Suite) TestATeamSeesOnlyItsOwn(c *check.C) {
	user := s.op.NewUser(c, s.team, "view")
	c.Check(statesOf(s.overview(c, "-A", "-n", s.team, "--as", user)), check.Equals, "pvc/teams-own unprotected")
}

func (s *Suite) TestEachScreenInChromium(c *check.C) {
	report := filepath.Join(c.MkDir(), "report.html")
	s.davit(c, 1, "status --html %s", report)
	s.davit(c, 0, "run slow backup namespace/%s --name slow --detach", s.op.Target)
	setup, err := json.Marshal(map[string]string{
		"davit": e2e.Build(c, "./cmd/davit"), "namespace": s.op.Namespace, "target": s.op.Target, "markup": markup,
		"team": s.team, "user": s.op.NewUser(c, s.team, "edit"), "empty": s.op.NewNamespace(c), "report": report,
		"screenshots": cmp.Or(*screenshots, c.MkDir()),
	})
	c.Assert(err, check.IsNil)
	printed, err := s.op.Browse(c, "test/e2e/status/testdata/walk.js", string(setup)).CombinedOutput()
	c.Assert(err, check.IsNil, check.Commentf("%s", printed))
	c.Check(string(printed), check.Equals, "walked\n")
}
