//go:build e2e

// Package schedule tests Schedules, their retention, drills and catalogue on the real cluster.
package schedule

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

var ctx = context.Background()

type ScheduleSuite struct {
	op    *e2e.Operator
	store *teststore.Server
	// hasKando says that the pod "kando" runs.
	hasKando bool
}

var _ = check.Suite(&ScheduleSuite{})

// files keeps each backup as a file of the pod "app", in the folder that the option dir names.
// While a file beside that folder ends in .held a backup waits, and in .stuck a delete fails.
var files = func() string {
	const file = `{{ .ArtifactsIn.file.KeyValue.path }}`
	phase := func(script string) string { return "[" + e2e.ExecPhase("act", "app", script) + "]" }
	return `
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: files}
actions:
  backup:
    outputArtifacts: {file: {keyValue: {path: "{{ .Phases.act.Output.path }}", time: "{{ .Time }}"}}}
    phases: ` + phase(`dir=/tmp/{{ .Options.dir }}; while [ -e $dir.held ]; do sleep 0.2; done
path=$dir/{{ index .Options "name" | default .Time }}; mkdir -p $dir && touch $path && `+e2e.Marker("path", "$path")) + `
  restore: {phases: ` + phase(`echo restored `+file) + `}
  drill: {phases: ` + phase(`test -e `+file) + `}
  delete: {phases: ` + phase(`test ! -e /tmp/{{ .Options.dir }}.stuck && rm `+file) + `}
  deleteByWorkload: {phases: ` + phase(`test {{ .Deployment.Namespace }}/{{ .Deployment.Name }} = ${TARGET}/gone && rm `+file) + `}
  deleteByNamespace: {phases: ` + phase(`test {{ .Namespace.Name }} = ${TARGET} && rm `+file) + `}
`
}()

func (s *ScheduleSuite) SetUpSuite(c *check.C) {
	s.store = teststore.Start(c, location.S3)
	s.op = e2e.Install(c, e2e.Options{})
	s.op.AppPod(c, "app", e2e.Busybox)
	s.op.Apply(c, files)
}

func (s *ScheduleSuite) TearDownSuite(*check.C) { s.store.Stop() }

func (s *ScheduleSuite) words(line string) []string {
	return strings.Fields(s.op.Expand(line + " -n ${NAMESPACE}"))
}

func (s *ScheduleSuite) davit(c *check.C, exitCode int, line string) string {
	return s.op.Davit(c, exitCode, s.words(line)...)
}

// schedule is one Schedule. With the Blueprint files, its name is also its folder.
type schedule struct {
	*ScheduleSuite
	name string
}

// create makes a Schedule of the Blueprint files that runs only when triggered, unless the flags say otherwise.
func (s *ScheduleSuite) create(c *check.C, name, target, flags string) schedule {
	s.davit(c, 0, fmt.Sprintf("schedule create %s files backup %s --option dir=%[1]s --cron @yearly %[3]s", name, target, flags))
	return schedule{s, name}
}

// trigger starts a set, and does not wait for it.
func (s schedule) trigger(c *check.C, flags string) *e2e.Set {
	printed := s.davit(c, 0, "schedule trigger "+s.name+" --detach -o name "+flags)
	_, name, _ := strings.Cut(printed, "actionset.cr.kanister.io/")
	return s.op.Set(c, strings.Fields(name)[0])
}

func (s schedule) backUp(c *check.C) *e2e.Set { return s.trigger(c, "").WaitComplete(c) }

func (s schedule) patch(c *check.C, spec string) {
	s.op.Kubectl(c, "patch", "schedules.davit.dev", s.name, "-n", s.op.Namespace, "--type=merge", "-p", "spec: "+spec)
}

// await returns the status once it has been reached.
func (s schedule) await(c *check.C, what string, reached func(davit.ScheduleStatus) bool) davit.ScheduleStatus {
	var found davit.Schedule
	e2e.Eventually(c, what, func() error {
		found = davit.Schedule{}
		err := s.op.Client.Get(ctx, client.ObjectKey{Namespace: s.op.Namespace, Name: s.name}, &found)
		return e2e.Unless(err == nil && reached(found.Status), "%v\n%s", err, e2e.YAML(found.Status))
	})
	return found.Status
}

// awaitReason returns a condition's message once it has the reason.
func (s schedule) awaitReason(c *check.C, kind, reason string) string {
	status := s.await(c, kind+" to have the reason "+reason, func(status davit.ScheduleStatus) bool {
		condition := meta.FindStatusCondition(status.Conditions, kind)
		return condition != nil && condition.Reason == reason
	})
	return meta.FindStatusCondition(status.Conditions, kind).Message
}

func (s schedule) sets(c *check.C, role string) []cr.ActionSet {
	var list cr.ActionSetList
	c.Assert(s.op.Client.List(ctx, &list, client.InNamespace(s.op.Namespace), client.MatchingLabels{davit.ScheduleLabel: s.name, davit.RoleLabel: role}), check.IsNil)
	return list.Items
}

// backups returns the Schedule's Backups, the newest first.
func (s schedule) backups(c *check.C) []*davit.Backup {
	var list davit.BackupList
	own := client.MatchingLabels{davit.ScheduleLabel: s.name}
	c.Assert(s.op.Client.List(ctx, &list, client.InNamespace(s.op.Namespace), own), check.IsNil)
	var backups []*davit.Backup
	for i := range list.Items {
		backups = append(backups, &list.Items[i])
	}
	slices.SortFunc(backups, backup.NewestFirst)
	return backups
}

// awaitBackups waits until exactly the backups of these sets, oldest first, are left.
func (s schedule) awaitBackups(c *check.C, kept ...*e2e.Set) {
	e2e.Eventually(c, "retention", func() error {
		left := s.backups(c)
		slices.Reverse(left)
		if slices.EqualFunc(left, kept, func(b *davit.Backup, set *e2e.Set) bool { return b.Spec.Origin.Set == set.Name }) {
			return nil
		}
		shown := s.op.Kubectl(c, "get", "schedules.davit.dev", s.name, "-n", s.op.Namespace, "-o", "yaml")
		return fmt.Errorf("left are:\n%s\n%s", e2e.YAML(left), shown)
	})
}

// confirm ends the hold that follows an edit of the retention.
func (s schedule) confirm(c *check.C) {
	s.awaitReason(c, davit.ConditionPruning, "Edited")
	s.op.Kubectl(c, "patch", "schedules.davit.dev", s.name, "-n", s.op.Namespace, "--subresource=status",
		"--type=merge", "-p", "status: {retention: {heldUntil: null}}")
}

// awaitBackup returns a Backup once it has the state.
func (s *ScheduleSuite) awaitBackup(c *check.C, name string, state davit.BackupState) *davit.Backup {
	var found *davit.Backup
	e2e.Eventually(c, "the Backup "+name+" to be "+string(state), func() error {
		found = &davit.Backup{}
		err := s.op.Client.Get(ctx, client.ObjectKey{Namespace: s.op.Namespace, Name: name}, found)
		return e2e.Unless(err == nil && found.Status.State == state, "%v\n%s", err, e2e.YAML(found))
	})
	return found
}

func (s schedule) checkFiles(c *check.C, of ...*e2e.Set) {
	var want []string
	for _, set := range of {
		want = append(want, path.Base(set.Status.Actions[0].Artifacts["file"].KeyValue["path"]))
	}
	slices.Sort(want)
	c.Check(strings.Fields(s.op.Shell(c, "app", "ls /tmp/"+s.name)), check.DeepEquals, want)
}

func (s schedule) awaitMetric(c *check.C, name, value string) {
	sample := fmt.Sprintf("\ndavit_schedule_%s{schedule=%q} %s", name, s.name, value)
	e2e.Eventually(c, "the metric "+sample, func() error {
		return e2e.Unless(strings.Contains(s.op.Get(c, "/metrics"), sample), "it is absent")
	})
}

func awaitPaths(c *check.C, objects teststore.Objects, want ...string) {
	slices.Sort(want)
	e2e.Eventually(c, "the store's objects", func() error {
		paths := objects.Paths(c)
		return e2e.Unless(slices.Equal(paths, want), "it has %q, and not %q", paths, want)
	})
}

func (s *ScheduleSuite) recordOf(c *check.C, set *e2e.Set) string {
	return backup.RecordPath(s.awaitBackup(c, set.Name, davit.BackupAvailable))
}

func dumpOf(set *e2e.Set) string { return set.Status.Actions[0].Artifacts["dump"].KeyValue["path"] }
