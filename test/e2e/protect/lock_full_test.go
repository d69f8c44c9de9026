//go:build e2e && full

package protect_test

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"gopkg.in/check.v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

// backupsOf returns a Schedule's Backups, the newest first, once they are as wanted.
func (s *Suite) backupsOf(c *check.C, schedule, what string, reached func([]*davit.Backup) bool) []*davit.Backup {
	var backups []*davit.Backup
	e2e.Eventually(c, what, func() error {
		var list davit.BackupList
		err := s.op.Client.List(context.Background(), &list, client.InNamespace(s.op.Namespace),
			client.MatchingLabels{davit.ScheduleLabel: schedule})
		backups = nil
		for i := range list.Items {
			backups = append(backups, &list.Items[i])
		}
		slices.SortFunc(backups, backup.NewestFirst)
		recorded := !slices.ContainsFunc(backups, func(b *davit.Backup) bool { return b.Status.Record.Revision == "" })
		own, _ := s.op.TryKubectl("get", "schedules.davit.dev", schedule, "-n", s.op.Namespace, "-o",
			"jsonpath={.status}")
		return cmp.Or(err, e2e.Unless(recorded && reached(backups), "there are:\n%s\n%s", e2e.YAML(backups), own))
	})
	return backups
}

func count(n int) func([]*davit.Backup) bool {
	return func(backups []*davit.Backup) bool { return len(backups) == n }
}

func (s *Suite) TestAStoreThatCannotLockIsRefused(c *check.C) {
	profile := s.minio.NewBucket(c, "loose", false)
	args, kit := teststore.CreateArgs(c, "loose", profile)
	matches(c, s.davit(c, 1, "%s --lock 30d", strings.Join(args, " ")), "object lock is off", "Nothing was created")
	_, err := os.Stat(kit)
	c.Check(os.IsNotExist(err), check.Equals, true)

	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "loose", profile)+"lock: 30d\n")
	matches(c, s.davit(c, 1, "run notes backup namespace/${TARGET} --profile loose --option text=x --option path=x"),
		"the store cannot lock objects")
	c.Check(s.minio.Objects(c, profile).Paths(c), check.HasLen, 0)
}

func (s *Suite) TestRetentionWaitsForTheLockAndThenFreesTheSpace(c *check.C) {
	store := s.newStore(c, "locked", "--lock", "45s")
	c.Check(s.minio.Versions(c, store.name), check.HasLen, 0)
	// Each backup of the second Schedule is another version of one key.
	for name, path := range map[string]string{"apart": "", "fixed": "same"} {
		s.davit(c, 0, "schedule create %s notes backup namespace/${TARGET} --cron @yearly --keep-last 1 "+
			"--profile locked --option text=planted --option path=%s", name, path)
		s.davit(c, 0, "schedule trigger %s", name)
		s.davit(c, 0, "schedule trigger %s", name)
		older := s.backupsOf(c, name, "two backups", count(2))[1]
		matches(c, s.davit(c, 0, "backups describe %s", older.Name), "State: Available", "keep: locked until")
		matches(c, s.davit(c, 1, "backups delete %s --yes", older.Name), "nobody can lift a lock")
		s.checkRestores(c, older.Name, "planted")
	}
	for _, name := range []string{"apart", "fixed"} {
		kept := s.backupsOf(c, name, "the older backup to go", count(1))[0]
		s.checkRestores(c, kept.Name, "planted")
	}
	c.Check(s.minio.Versions(c, store.name), check.HasLen, len([]string{"dump", "record"})*2)
}

func (s *Suite) TestALockedBackupOutlivesAWipe(c *check.C) {
	store := s.newStore(c, "wiped", "--lock", "1d")
	s.backUp(c, "wiped", store.name)
	s.davit(c, 0, "backups pin wiped")
	const recoverBefore = "recover %s --embedded --written-before %s"
	matches(c, s.davit(c, 0, recoverBefore, store.kit, time.Now().Add(time.Hour).Format(time.RFC3339)), "Backups: 1")
	matches(c, s.davit(c, 0, recoverBefore, store.kit, time.Now().Add(-time.Hour).Format(time.RFC3339)),
		"has no backup")
	s.davit(c, 0, "doctor --profile wiped")
	s.minio.Wipe(c, store.name)
	matches(c, s.davit(c, 0, "backups verify wiped --read"), "wiped intact")
	s.checkRestores(c, "wiped", "planted-wiped")
	matches(c, s.davit(c, 0, "restore --latest --embedded --kit %s --yes -o yaml --set kandoImage=${DAVIT_IMAGE}",
		store.kit),
		"text: planted-wiped")
}
