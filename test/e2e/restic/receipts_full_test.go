//go:build e2e && full

package restic_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

// kandoPhase runs a script beside kando, in a task or else in a pod.
func kandoPhase(name, pod, script string) string {
	function, where := "KubeTask", `image: "${BUSYBOX}", injectKando: true`
	if pod != "" {
		function, where = "KubeExec", "pod: "+pod
	}
	script = "export KANDO_PROFILE={{ toJson .Profile | shellQuote }}; " + script
	return fmt.Sprintf(`{func: %s, name: %s, args: {namespace: "${TARGET}", %s, command: [sh, -ec, %s]}}`,
		function, name, where, e2e.Quote(script))
}

func onlyReceipt(c *check.C, set *e2e.Set, phase string) v1alpha1.Receipt {
	receipts := set.Phase(phase).Receipts
	c.Assert(receipts, check.HasLen, 1, set)
	return receipts[0]
}

func (s *Suite) TestReceipts(c *check.C) {
	s.sleepers(c, "receipts", 1)
	const pod, repository = "receipts-0", "receipts/repository"
	objects := s.server.Direct(c, s.profile)
	objects.Write(c, "receipts/exec", []byte("earlier"))
	set := s.run(c, call{phases: []string{
		kandoPhase("task", "", "kando location push --path receipts/task -- printf task"),
		kandoPhase("exec", pod, "kando location push --path receipts/exec -- printf exec"),
		phase("restic", "BackupData", repository, withKey, "pod: "+pod, "container: app", "includePath: /data"),
		phase("forget", "DeleteData", repository, withKey, `backupTag: "{{ .Phases.restic.Output.backupTag }}"`),
		`{func: LocationDelete, name: miss, args: {artifact: ` + repository + `}}`,
	}}).WaitComplete(c)

	for _, name := range []string{"task", "exec"} {
		c.Log("a push in a ", name)
		stored := onlyReceipt(c, set, name)
		entry, err := objects.Stat(context.Background(), "receipts/"+name)
		teststore.NoError(c, err)
		c.Check(stored.Time.IsZero(), check.Equals, false)
		c.Check(stored, check.DeepEquals, v1alpha1.Receipt{
			Endpoint: s.profile.Location.Endpoint, Bucket: teststore.Bucket,
			Key:  s.profile.Location.Prefix + "/receipts/" + name,
			Size: 4, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(name))),
			Version: entry.Version, Created: name == "task", Time: stored.Time,
		})
	}

	c.Log("a snapshot, and its delete")
	snapshot, forgotten := onlyReceipt(c, set, "restic"), onlyReceipt(c, set, "forget")
	c.Check(snapshot.Key, check.Equals, repository)
	c.Check(snapshot.Snapshot, check.Matches, fmt.Sprint(set.Phase("restic").Output["backupID"])+"[0-9a-f]{56}")
	c.Check(snapshot.Password, check.DeepEquals, &v1alpha1.PasswordSource{
		Secret: &v1alpha1.ObjectReference{Kind: "Secret", Namespace: s.op.Target, Name: "login"}, Key: "password",
	})
	c.Check(forgotten.ObjectKey(), check.Equals, snapshot.ObjectKey())
	c.Check(forgotten.Deleted, check.Equals, true)

	c.Log("LocationDelete looks below the Profile's prefix, where the repository is not")
	c.Check(fmt.Sprint(set.Phase("miss").Warnings), check.Matches, ".*nothing matched .* with DeleteData.*")

	for name, where := range map[string]string{"task": "", "exec": pod} {
		c.Log("a cancel right after a push in a ", name)
		path := "receipts/cancelled-" + name
		script := "kando location push --path " + path + " -- echo x; sleep 600"
		stopped := s.run(c, call{phases: []string{kandoPhase("a", where, script)}})
		stopped.Await(c, "a receipt", func() bool {
			return stopped.Status != nil && len(stopped.Status.Actions) > 0 && len(stopped.Phase("a").Receipts) > 0
		})
		stopped.Cancel(c)
		kept := onlyReceipt(c, stopped.WaitFailed(c), "a")
		c.Check(strings.HasSuffix(kept.Key, path), check.Equals, true)
		c.Check(kept.Failed, check.Equals, true)
	}
}
