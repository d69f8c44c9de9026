//go:build e2e

package cli_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/pkg/output"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *Suite) TestBackupIsFollowedShownAndRestored(c *check.C) {
	other := s.start(c, "run notes backup ns/${TARGET} --option word=other -o name")
	backup := s.start(c, "run notes backup ns/${TARGET} --option word=a=b --name first --label app=first").exits(c, 0).
		says(c, `^actionset/first created$`, `^greet: started$`, `^greet \| hello red$`, `^greet: complete in \d`, `^save: started$`, `^save \| saving$`,
			`^save: complete`, `^never: skipped$`, `^unlock \(deferred\): started$`, `^unlock \| unlocked$`, `^Restore with:$`).
		prints(c, `\Aactionset/first complete in \d+s\n\nArtifacts:\n  note.word +a=b\n\z`).hides(c, "\x1b", "title", "other")
	other.exits(c, 0).prints(c, `\Aactionset.cr.kanister.io/backup-\w{5}\n\z`)

	suggested := regexp.MustCompile(`Restore with:\n  davit (.*)`).FindStringSubmatch(backup.stderr.String())[1]
	start(c, s.command(s.davit, strings.Fields(suggested+" --yes")...)).exits(c, 0).says(c, `^load \| loaded a=b$`).hides(c, "Restore with")

	s.op.Set(c, "first").WaitClean(c)
	logs := s.start(c, "logs first").exits(c, 0).printsOnly(c, "hello red\nsaving\nword = a=b\nunlocked\n")
	c.Check(logs.stderr.String(), check.Equals, "")
	s.start(c, "logs actionset/first --phase unlock --prefix -f").exits(c, 0).printsOnly(c, "[unlock app/app] unlocked\n")
	s.start(c, "logs first --phase greet -o json").exits(c, 0).prints(c, `"phase": "greet"`, `"text": "hello \\u001b`).hides(c, "\x1b")
	s.start(c, "logs first --phase sav").exits(c, 1).says(c, `did you mean "save"`)

	s.start(c, "get -l app=first").exits(c, 0).prints(c, `\ANAME +ACTION +TARGET +STATE +TOOK +AGE\nfirst +backup +\S+-app +complete +\d+s +\S+\n\z`)
	s.start(c, "get -A").exits(c, 0).prints(c, `\ANAMESPACE `, `^`+s.op.Namespace+` +first `)
	s.start(c, "get -l app=none").exits(c, 0).printsOnly(c, "").says(c, "No ActionSets found")
	var list v1alpha1.ActionSetList
	c.Assert(json.Unmarshal([]byte(s.start(c, "get -l app=first -o json").exits(c, 0).stdout.String()), &list), check.IsNil)
	c.Assert(list.Items, check.HasLen, 1)
	c.Check(list.Items[0].Kind, check.Equals, "ActionSet")
	s.start(c, "describe first").exits(c, 0).
		prints(c, `^State: +complete$`, `--option word=a=b`, `save +complete +Succeeded`, `never +complete +Skipped`, `unlock \(deferred\)`, `save.word +a=b`, `note.word +a=b`, `^Events:`, `Executing action backup`)
	s.start(c, "wait first").exits(c, 0).prints(c, "first complete")
	s.start(c, "cancel first").exits(c, 0).prints(c, "had already finished")
	s.start(c, "retry first").exits(c, 1).says(c, "only a failed set")

	exported := writeFile(c, "first.yaml", s.start(c, "get first -o yaml").exits(c, 0).stdout.String())
	s.start(c, "run restore --artifact note.word=changed --from "+exported).exits(c, 0).says(c, `loaded changed`)
}

func (s *Suite) TestFailureAndRetry(c *check.C) {
	failed := s.start(c, "run notes flaky ns/${TARGET} --option gate=space --name full --label team=a --label davit.dev/schedule=x").exits(c, 1).
		says(c, `^second \| disk is full$`, `^second: failed`, `^Error: phase "second"`, `davit retry full`).prints(c, `full failed in \d+s \(CommandFailed\)`)
	c.Check(strings.Count(failed.stderr.String(), "disk is full"), check.Equals, 1, failed)
	s.start(c, "wait full").exits(c, 1).says(c, "disk is full")
	s.start(c, "describe full").exits(c, 0).prints(c, `failed \(CommandFailed\)`, `third +not run`, `^Error:`, `disk is full`)
	s.start(c, "run restore --from full").exits(c, 1).says(c, `"full" is failed`)

	s.start(c, "retry full --dry-run").exits(c, 0).prints(c, `will run again`, `first +had completed`, `second +had failed: CommandFailed`, `third +had not run`)
	s.start(c, "get -l team=a -o name").exits(c, 0).printsOnly(c, "actionset.cr.kanister.io/full\n")
	s.op.Shell(c, "app", "touch /tmp/space")
	retried := s.start(c, "retry full -o name").exits(c, 0).says(c, `will run again`, `^first \| fine`, `^third: complete`)
	again := s.op.Set(c, filepath.Base(strings.TrimSpace(retried.stdout.String())))
	c.Check(again.Labels, check.DeepEquals, map[string]string{"team": "a"})
	c.Check(again.Annotations["davit.dev/retry-of"], check.Equals, "full")
}

func (s *Suite) TestInterruptReattachAndCancel(c *check.C) {
	s.start(c, "run notes hold ns/${TARGET} --option gate=never --name doomed --detach").exits(c, 0).printsOnly(c, "actionset/doomed created\n")
	run := s.start(c, "run notes hold ns/${TARGET} --option gate=go --name held").awaits(c, "wait | waiting")
	c.Assert(run.cmd.Process.Signal(os.Interrupt), check.IsNil)
	run.exits(c, 130).says(c, `Reattach: +davit wait held --follow -n `+s.op.Namespace, `Cancel: +davit cancel held`)

	reattached, logs := s.start(c, "wait held --follow"), s.start(c, "logs -f held")
	s.start(c, "wait held --timeout 200ms").exits(c, 3).says(c, "has not finished")
	reattached.awaits(c, "waiting")
	logs.awaits(c, "waiting")
	s.op.Shell(c, "app", "touch /tmp/go")
	reattached.exits(c, 0).says(c, `^wait \| waiting$`, `^wait \| released$`)
	logs.exits(c, 0).printsOnly(c, "waiting\nreleased\n")

	watcher := s.start(c, "wait doomed -f").awaits(c, "waiting")
	s.start(c, "cancel doomed").exits(c, 0).printsOnly(c, "actionset/doomed cancelled\n")
	c.Check(s.op.Shell(c, "app", "ls /tmp/never.unlocked"), check.Equals, "/tmp/never.unlocked")
	watcher.exits(c, 1).prints(c, `\(Cancelled\)`)
}

func (s *Suite) TestMistakesLeaveNoSet(c *check.C) {
	for line, want := range map[string]string{
		"run note backup ns/${TARGET}":                                             `"note" not found in namespace`,
		"run notes bakup ns/${TARGET}":                                             `did you mean "backup"`,
		"run notes backup sts/db":                                                  `statefulset/\S+/db does not exist.*KIND/NAMESPACE/NAME`,
		"run notes backup ns/${TARGET} -n ${TARGET}":                               `no Davit operator runs.*` + s.op.Namespace,
		"run restore --from absent":                                                `"absent" not found`,
		"run notes backup ns/${TARGET} --save " + writeFile(c, "old.yaml", "kept"): `exists, and may be the only record`,
	} {
		s.start(c, line+" --label mistake=yes").exits(c, 1).says(c, `\AError: `, want).printsOnly(c, "")
	}
	s.start(c, "run notes backup gadget/x").exits(c, 2).says(c, `no kind "gadget"`)
	s.start(c, "run notes backup").exits(c, 2).says(c, `give a target`)
	s.start(c, "get -A -l mistake=yes -o name").exits(c, 0).printsOnly(c, "")
	s.start(c, "config show -n ${TARGET}").exits(c, 1).says(c, "no Davit operator runs")
}

func (s *Suite) TestSeveralTargetsOfAnyKind(c *check.C) {
	name := s.op.Blueprint(c, `phases: [`+e2e.ExecPhase("show", "app", "echo {{ .Object.kind }}")+`]`)
	run := s.start(c, "run "+name+" run po/${TARGET}/app secret/${TARGET}/login").exits(c, 0)
	for _, want := range []string{`^show \| \[app/app\] Pod$`, `^show \| \[app/app\] Secret$`, `^show on pods/\S+/app: complete`, `^show on secrets/\S+/login: complete`} {
		run.says(c, want)
	}
}

func (s *Suite) TestDryRunRendersAndHidesSecrets(c *check.C) {
	profile := s.store.Profile()
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "dry", profile))
	const secret = `.Secrets.db.Data.password | toString`
	name := s.op.Blueprint(c, `
outputArtifacts: {a: {keyValue: {k: "{{ .Phases.one.Output.id }}"}}}
phases:
  - `+e2e.ExecPhase("one", "app", `touch /tmp/dry {{ .Options.mode }} {{ `+secret+` }} {{ `+secret+` | upper }} {{ `+secret+` | b64enc }} {{ toJson .Profile }}`)+`
  - `+e2e.ExecPhase("two", "app", `use {{ .Phases.one.Output.id }} {{ .Phases.two.Secrets.own.Data.password | toString | upper }}`,
		`objects: {own: {kind: Secret, name: login, namespace: "${TARGET}"}}`)+`
  - `+e2e.ExecPhase("three", "app", "true", `if: '{{ eq .Options.mode "quick" }}'`))
	line := "run " + name + " run ns/${TARGET} --dry-run --label dry=yes -p dry --secret db=${TARGET}/login"
	for _, format := range []string{"", " -o yaml"} {
		s.start(c, line+" --option mode=full"+format).exits(c, 0).prints(c, `touch /tmp/dry full \*\*\* \*\*\*`, profile.Location.Prefix, `use <one.id> \*\*\*`, `skipped`).
			hides(c, password, strings.ToUpper(password), base64.StdEncoding.EncodeToString([]byte(password)), profile.Credential.KeyPair.Secret)
	}
	s.start(c, line).exits(c, 1).says(c, `"mode" not found`)
	c.Check(s.op.Shell(c, "app", "ls /tmp/dry 2>/dev/null || true"), check.Equals, "")
	s.start(c, "get -l dry=yes -o name").exits(c, 0).printsOnly(c, "")

	elsewhere := s.op.Blueprint(c, `phases: [{name: a, func: KubeTask, args: {namespace: kube-public, image: x, command: [x]}}]`)
	s.start(c, "run "+elsewhere+" run ns/${TARGET} --dry-run").exits(c, 1).says(c, `the operator may not \w+ pods\S* in namespace "kube-public"`)
}

func (s *Suite) TestTerminalGetsColourAndABar(c *check.C) {
	progress, err := json.Marshal(output.Progress{SizeUploadedB: 1 << 20, EstimatedUploadSizeB: 2 << 20})
	c.Assert(err, check.IsNil)
	name := s.op.Blueprint(c, `phases: [`+e2e.ExecPhase("upload", "app",
		`printf 'x\033[2Jy\n'; echo '`+output.ProgressMarker+` `+string(progress)+`'; until [ -e /tmp/uploaded ]; do sleep 0.1; done`)+`]`)
	onTerminal := func(variable string) *process {
		cmd := s.command("script", "-qefc", console.Command(s.davit, "run", name, "run", "ns/"+s.op.Target, "-n", s.op.Namespace), "/dev/null")
		cmd.Env = append(cmd.Env, "TERM=xterm", variable)
		return start(c, cmd)
	}
	fancy, plain := onTerminal("NO_COLOR="), onTerminal("NO_COLOR=1")
	fancy.awaits(c, "██████████░░░░░░░░░░  1.0 MiB of 2.0 MiB")
	plain.awaits(c, "upload: 1.0 MiB of 2.0 MiB")
	s.op.Shell(c, "app", "touch /tmp/uploaded")
	fancy.exits(c, 0).prints(c, ` xy\r$`, "\x1b\\[32m✓ upload").hides(c, "\x1b[2J")
	plain.exits(c, 0).hides(c, "\x1b")
}

func (s *Suite) TestWithRightsOnSetsAlone(c *check.C) {
	_, kubeconfig := s.identity(c, s.op.Namespace, `[{apiGroups: [cr.kanister.io], resources: [actionsets], verbs: [create, get]}]`)
	line := " --kubeconfig " + kubeconfig
	s.start(c, "run notes flaky ns/${TARGET} --option gate=none --name blind"+line).exits(c, 1).
		says(c, `^first: complete`, `^second: failed`, `output may be missing: logpages`, `last lines of output:\ndisk is full`)
	s.start(c, "logs blind"+line).exits(c, 1).printsOnly(c, "disk is full\n").says(c, "at most a part of the output")
}

// The name puts it last, since it restarts the operator.
func (s *Suite) TestZOutputAcrossRestartsOfTheOperator(c *check.C) {
	s.start(c, "run notes flaky ns/${TARGET} --option gate=none --name before").exits(c, 1)
	run := s.start(c, "run notes hold ns/${TARGET} --option gate=back --name across").awaits(c, "waiting")
	s.op.Scale(c, 0)
	s.start(c, "wait across").exits(c, 1).says(c, "across is running, but no Davit operator runs")
	s.start(c, "doctor").exits(c, 1).prints(c, `^failed +operator: no Davit operator runs`, `fix: `)
	s.op.Scale(c, 1)
	s.op.Shell(c, "app", "touch /tmp/back")
	run.exits(c, 0).says(c, `^wait \| waiting$`, `^wait \| released$`, `^wait: complete`)

	s.start(c, "logs before").exits(c, 0).printsOnly(c, "fine\ndisk is full\n")
	s.start(c, "logs across").exits(c, 0).printsOnly(c, "waiting\nreleased\n")
}
