//go:build e2e && full

package application_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

const filesClaim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files}
spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}`

const filesWorkload = filesClaim + `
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
	has(c, s.davit(c, 1, "protect %s --profile store --exclude secrts --yes", name),
		"nothing was changed", `did you mean "secrets"`)

	c.Log("a dry run prints what kubectl takes, and protect then has nothing to change")
	file := filepath.Join(c.MkDir(), "schedule.yaml")
	printed, err := s.op.Inside(e2e.Build(c, "./cmd/davit"), "protect", name, "-n", s.op.Namespace,
		"--profile", "store",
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

	c.Log("a workload's new claim is unprotected until a backup has it")
	s.op.ApplyIn(c, name, s.op.Expand(strings.ReplaceAll(filesClaim, "files", "more")))
	s.op.Kubectl(c, "patch", "-n", name, "deployment/files", "-p",
		"spec: {template: {spec: {volumes: [{name: more, persistentVolumeClaim: {claimName: more}}]}}}")
	s.op.Kubectl(c, "rollout", "status", "-n", name, "deployment/files")
	has(c, s.davit(c, 1, "status"), name+" deployment/files unprotected", "no backup has its claim more yet")
	has(c, s.davit(c, 0, "protect %s --yes", name), "unchanged", "complete")
	has(c, s.op.Davit(c, 0, "status", "-n", name), `deployment/files +protected`)

	c.Log("no workload comes back without its data")
	s.davit(c, 0, "schedule trigger %s", name)
	newest := strings.Fields(s.davit(c, 0, "backups --target deployment/%s/files -o name", name))[0]
	s.op.Kubectl(c, "delete", "-n", s.op.Namespace, newest)
	s.op.Kubectl(c, "delete", "-n", name, "deployment/files", "pvc/files", "pvc/more")
	has(c, s.davit(c, 1, "restore %s --only objects --yes", name), "deployment/files would start without its data")
	has(c, s.davit(c, 0, "protect %s --yes", name), "No longer backed up, though its backups stay: deployment/")
	has(c, s.davit(c, 0, "restore %s --dry-run", name), "deployment/files was not backed up with these objects")
}

func (s *Suite) TestATeamProtectsItsOwnNamespace(c *check.C) {
	s.op.AwaitClaim(c, s.team)
	as := fmt.Sprintf(" -n %s --as %s", s.team, s.op.NewUser(c, s.team, "edit"))
	args, _ := teststore.CreateArgs(c, "store", s.minio.NewBucket(c, "team", false))
	s.davit(c, 0, "%s%s", strings.Join(args, " "), as)
	s.op.ApplyIn(c, s.team, s.op.Expand(filesWorkload))
	s.op.Kubectl(c, "rollout", "status", "-n", s.team, "deployment/files")
	s.op.Kubectl(c, "exec", "-n", s.team, "deployment/files", "--", "sh", "-c", "echo ours >/files/a")
	s.davit(c, 0, "protect %s --profile store --yes%s", s.team, as)
	s.davit(c, 0, "schedule trigger %s --drill%s", s.team, as)

	s.op.Kubectl(c, "delete", "-n", s.team, "deployment/files", "pvc/files")
	s.davit(c, 0, "restore %s --yes%s", s.team, as)
	c.Check(s.op.Kubectl(c, "exec", "-n", s.team, "deployment/files", "--", "cat", "/files/a"), check.Equals, "ours\n")
}
