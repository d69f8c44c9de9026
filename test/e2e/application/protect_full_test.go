//go:build e2e && full

package application_test

import (
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
)

const filesWorkload = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files}
spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: files}
spec:
  selector: {matchLabels: {app: files}}
  template:
    metadata: {labels: {app: files}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - {name: app, image: "${BUSYBOX}", command: [sleep, "86400"], volumeMounts: [{name: files, mountPath: /files}]}
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]`

const lockedDatabase = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: vaulted}
spec:
  selector: {matchLabels: {app: vaulted}}
  template:
    metadata: {labels: {app: vaulted}}
    spec: {terminationGracePeriodSeconds: 0, containers: [{name: db, image: "mariadb:absent", imagePullPolicy: Never}]}`

func (s *Suite) TestTheScheduleFollowsTheApplication(c *check.C) {
	name := s.op.NewNamespace(c)
	has(c, s.davit(c, 2, "protect %s --yes", name), "give --profile")
	has(c, s.davit(c, 1, "protect %sx --profile store", name), "there is no namespace")

	c.Log("a dry run prints what kubectl takes, and protect then has nothing to change")
	file := filepath.Join(c.MkDir(), "schedule.yaml")
	printed, err := s.op.Inside(e2e.Build(c, "./cmd/davit"), "protect", name, "-n", s.op.Namespace, "--profile", "store",
		"--dry-run", "--cron", "@monthly", "--keep-last", "3").Output()
	c.Assert(err, check.IsNil)
	c.Check(string(printed), check.Not(check.Matches), `(?s).*(""|null|status).*`)
	c.Assert(os.WriteFile(file, printed, 0o600), check.IsNil)
	s.op.Kubectl(c, "apply", "-f", file)
	has(c, s.davit(c, 0, "protect %s --no-backup", name), "unchanged")

	c.Log("what appears later is reported")
	s.op.ApplyIn(c, name, s.op.Expand(strings.Join([]string{filesWorkload, lockedDatabase}, "\n---")))
	s.op.Kubectl(c, "rollout", "status", "-n", name, "deployment/files")
	s.davit(c, 0, "schedule trigger %s", name)
	const covered = `{..conditions[?(@.type=="Covered")]}`
	s.awaitSchedule(c, name, covered, "nothing backs up deployment/files, deployment/vaulted")

	has(c, s.davit(c, 1, "protect %s --yes", name),
		"kubectl annotate --overwrite -n "+name+" deployment/vaulted davit.dev/secrets='{mariadb: SECRET}'")
	s.op.Kubectl(c, "annotate", "-n", name, "deployment/vaulted", "davit.dev/exempt=only for tests")
	has(c, s.davit(c, 0, "protect %s --yes", name), "Not covered: deployment/vaulted only for tests",
		"Backups @monthly", "Kept 3 newest", "updated", "complete")
	s.awaitSchedule(c, name, covered, "AllCovered")

	c.Log("no workload comes back without its data")
	s.op.Kubectl(c, "delete", "-n", name, "deployment/files", "pvc/files")
	has(c, s.davit(c, 1, "restore %s --only objects --yes", name), "deployment/files would start without its data")
	has(c, s.davit(c, 0, "protect %s --yes", name), "No longer backed up, though its backups stay: deployment/")
}
