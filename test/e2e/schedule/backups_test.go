//go:build e2e

package schedule

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/backup"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

// piped is a Blueprint in Kanister's style: it pipes into kando, and passes no checksum. Its data is a file of the
// pod "kando". The option name fixes the path, and fail names the part of a backup that fails.
var piped = func() string {
	const profile = `--profile '{{ toJson .Profile }}'`
	const path = `{{ .ArtifactsIn.dump.KeyValue.path }}`
	phase := func(name, script string) string {
		return e2e.ExecPhase(name, "kando", "set -eo pipefail\n"+script)
	}
	const folder = `{{ .Profile.Location.Prefix }}`
	return `
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: piped}
actions:
  backup:
    outputArtifacts: {dump: {keyValue: {path: "{{ .Phases.dump.Output.path }}"}}}
    phases:
      - ` + phase("dump", `path=dumps/{{ index .Options "name" | default (randAlpha 12) }}
cat /tmp/`+folder+`.data | kando location push `+profile+` --path $path -
kando output path $path`) + `
      - ` + phase("after", `test "{{ index .Options "fail" }}" != after`) + `
    deferPhase: ` + phase("cleanup", `test "{{ index .Options "fail" }}" != cleanup`) + `
  restore:
    phases:
      - ` + phase("load", `kando location pull `+profile+` --path `+path+` - | cat >>/tmp/`+folder+`.restored`) + `
  delete:
    phases: [` + phase("delete", `kando location delete `+profile+` --path `+path) + `]
  deleteFolder:
    phases: [{name: delete, func: LocationDelete, args: {artifact: dumps}}]
`
}()

// app is some data in the pod "kando", with a Profile of its own.
type app struct {
	*ScheduleSuite
	profile, prefix string
	objects         teststore.Objects
}

func (s *ScheduleSuite) newApp(c *check.C, name string) app {
	if !s.hasKando {
		image := s.op.Image(c, e2e.ImageSpec{Root: e2e.BusyboxRoot(c), Programs: []string{"./cmd/kando"}})
		s.op.AppPod(c, "kando", image)
		s.op.Apply(c, piped)
		s.hasKando = true
	}
	profile := s.store.Profile()
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, name, profile))
	a := app{s, name, profile.Location.Prefix, s.store.Direct(c, profile)}
	a.write(c, "the first rows")
	return a
}

func (a app) write(c *check.C, data string) {
	a.op.Shell(c, "kando", "echo "+data+" >/tmp/"+a.prefix+".data; : >/tmp/"+a.prefix+".restored")
}

func (a app) restored(c *check.C) string {
	return strings.TrimSpace(a.op.Shell(c, "kando", "cat /tmp/"+a.prefix+".restored"))
}

// backUp creates the set as kubectl would, and waits for its end.
func (a app) backUp(c *check.C, options string) *e2e.Set {
	fields := `{name: backup, options: {` + options + `},
  profile: {name: ` + a.profile + `, namespace: "${NAMESPACE}"}}`
	return a.op.Start(c, "piped", a.op.Action(c, fields)).Wait(c)
}

func (s *ScheduleSuite) TestOneChangedByteIsRefusedAndFound(c *check.C) {
	a := s.newApp(c, "changed")
	set := a.backUp(c, "").WaitComplete(c)
	b := s.awaitBackup(c, set.Name, davit.BackupAvailable)
	c.Assert(b.Spec.Receipts, check.HasLen, 1)
	c.Check(b.Spec.Receipts[0].SHA256, check.Equals, fmt.Sprintf("%x", sha256.Sum256([]byte("the first rows\n"))))
	c.Check(s.op.Kubectl(c, "get", "backups.davit.dev", b.Name, "-n", s.op.Namespace), check.Matches,
		`NAME +TARGET +AGE +SIZE +PROOF +STATE +ENCRYPTION\n\S+ +\S+ +\S+ +15 +Available +None\n`)
	awaitPaths(c, a.objects, dumpOf(set), backup.RecordPath(b))
	s.davit(c, 0, "restore --yes "+b.Name)
	c.Check(a.restored(c), check.Equals, "the first rows")

	a.write(c, "later")
	a.objects.Write(c, dumpOf(set), []byte("the first rowS\n"))
	c.Check(s.davit(c, 1, "run restore --from "+set.Name), check.Matches, "(?s).*(SHA-256|checksum).*")
	c.Check(a.restored(c), check.Equals, "")
	s.davit(c, 1, "backups verify --read "+b.Name)
	c.Check(s.awaitBackup(c, b.Name, davit.BackupLost).Status.Loss.Reason, check.Equals, davit.LossDamaged)
}

func (s *ScheduleSuite) TestAnOverwrittenBackupIsLost(c *check.C) {
	a := s.newApp(c, "overwritten")
	older := a.backUp(c, "name: latest").WaitComplete(c)
	a.write(c, "the later rows")
	newer := a.backUp(c, "name: latest").WaitComplete(c)
	c.Check(s.awaitBackup(c, older.Name, davit.BackupLost).Status.Loss.Reason, check.Equals, davit.LossOverwritten)

	s.davit(c, 1, "run delete --from "+older.Name)
	s.davit(c, 0, "restore --yes "+newer.Name)
	c.Check(a.restored(c), check.Equals, "the later rows")
}

func (s *ScheduleSuite) TestAFailedRunLeavesNothingUnlessOnlyItsCleanupFailed(c *check.C) {
	a := s.newApp(c, "failures")
	failed := a.backUp(c, "fail: after").WaitFailed(c)
	c.Assert(failed.Phase("dump").Receipts, check.HasLen, 1)
	whole := a.backUp(c, "fail: cleanup").WaitFailed(c)
	awaitPaths(c, a.objects, dumpOf(whole), s.recordOf(c, whole))
	s.davit(c, 0, "restore --yes "+whole.Name)
	c.Check(a.restored(c), check.Equals, "the first rows")
}

func (s *ScheduleSuite) TestNoDeleteHitsAPinnedOrAKeptBackup(c *check.C) {
	a := s.newApp(c, "pins")
	pinned, other := a.backUp(c, "").WaitComplete(c), a.backUp(c, "").WaitComplete(c)
	s.davit(c, 0, "backups pin "+pinned.Name)
	c.Check(s.davit(c, 1, "run delete --from "+pinned.Name), check.Matches, "(?s).*is pinned.*")
	c.Check(s.davit(c, 1, "run deleteFolder --from "+other.Name), check.Matches, "(?s).*would hit the Backup.*")

	s.davit(c, 0, "run delete --from "+other.Name)
	record := s.recordOf(c, pinned)
	awaitPaths(c, a.objects, dumpOf(pinned), record)

	s.op.Kubectl(c, "delete", "backups.davit.dev", pinned.Name, "-n", s.op.Namespace)
	s.davit(c, 0, "backups import --profile pins")
	c.Check(s.awaitBackup(c, pinned.Name, davit.BackupAvailable).IsPinned(), check.Equals, true)
	awaitPaths(c, a.objects, dumpOf(pinned), record)
}

func (s *ScheduleSuite) TestADeleteNeedsNoSecretThatItDoesNotRead(c *check.C) {
	a := s.newApp(c, "secretless")
	s.op.Kubectl(c, "create", "secret", "generic", "login", "-n", s.op.Target)
	s.davit(c, 0, "schedule create secretless piped backup ns/${TARGET} --cron @yearly --keep-last 1 "+
		"--profile secretless --secret db=${TARGET}/login")
	nightly := schedule{s, "secretless"}
	older := nightly.backUp(c)
	s.davit(c, 0, "backups pin "+older.Name)
	newer := nightly.backUp(c)
	s.op.Kubectl(c, "delete", "secret", "login", "-n", s.op.Target)
	s.davit(c, 0, "backups unpin "+older.Name)
	awaitPaths(c, a.objects, dumpOf(newer), s.recordOf(c, newer))
}

func (s *ScheduleSuite) TestTheDailyCheckFindsAMissingObject(c *check.C) {
	a := s.newApp(c, "daily")
	s.davit(c, 0, "schedule create daily piped backup ns/${TARGET} --cron @yearly --profile daily")
	nightly := schedule{s, "daily"}
	set := nightly.backUp(c)
	c.Assert(a.objects.Remove(ctx, dumpOf(set)), check.IsNil)
	s.op.Kubectl(c, "patch", "schedules.davit.dev", "daily", "-n", s.op.Namespace, "--subresource=status",
		"--type=merge", "-p", `status: {storeCheck: {time: "2020-01-01T00:00:00Z"}}`)
	c.Check(nightly.awaitReason(c, davit.ConditionIntact, "BackupLost"), check.Matches, set.Name+" is lost: .*")
}

func (s *ScheduleSuite) TestOneTargetThatFailsVoidsNoOther(c *check.C) {
	a := s.newApp(c, "two")
	s.davit(c, 0, "schedule create two piped backup ns/${TARGET} --cron @yearly --keep-last 1 --profile two")
	action := func(target string) string {
		return s.op.Expand(`{name: backup, blueprint: piped, profile: {name: two, namespace: "${NAMESPACE}"},
  object: ` + target + `}`)
	}
	nightly := schedule{s, "two"}
	nightly.patch(c, "{actionSetTemplate: {spec: {actions: ["+
		action(`{kind: Deployment, name: absent, namespace: "${TARGET}"}`)+", "+
		action(`{kind: Namespace, name: "${TARGET}"}`)+"]}}}")
	nightly.trigger(c, "").WaitFailed(c)
	newer := nightly.trigger(c, "").WaitFailed(c)
	nightly.awaitBackups(c, newer)
	b := nightly.backups(c)[0]
	awaitPaths(c, a.objects, b.Spec.Artifacts["dump"].KeyValue["path"], backup.RecordPath(b))
}
