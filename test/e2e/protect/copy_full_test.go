//go:build e2e && full

package protect_test

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/check.v1"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *Suite) awaitCopied(c *check.C, schedule, pattern string) {
	e2e.Eventually(c, "the condition Copied", func() error {
		condition := s.op.Kubectl(c, "get", "schedules.davit.dev", schedule, "-n", s.op.Namespace,
			"-o", `jsonpath={.status.conditions[?(@.type=="Copied")]}`)
		return e2e.Unless(regexp.MustCompile(pattern).MatchString(condition), "it is %s", condition)
	})
}

func (s *Suite) TestASecondCopyIsMadeKeptAndPruned(c *check.C) {
	// The two stores have one name for their buckets, and one prefix.
	far := teststore.StartMinIO(c, c.MkDir())
	defer far.Stop()
	near, farProfile := s.newStore(c, "near"), far.NewBucket(c, "near", false)
	farProfile.Location.Prefix = near.profile.Location.Prefix
	second := s.storeIn(c, far, "far", farProfile)
	folder := s.op.Claim(c, s.op.Target, "files")
	s.op.Apply(c, `
apiVersion: davit.dev/v1alpha1
kind: Schedule
metadata: {name: both}
spec:
  schedule: "@yearly"
  retention: {keepLast: 1}
  copyTo: {name: far}
  actionSetTemplate:
    spec:
      actions:
        - name: backup
          blueprint: notes
          object: {kind: Namespace, name: "${TARGET}"}
          options: {text: planted, path: ""}
          profile: {name: near, namespace: "${NAMESPACE}"}
        - name: backup
          blueprint: builtin/volume
          object: {kind: PVC, name: files, namespace: "${TARGET}"}
          profile: {name: near, namespace: "${NAMESPACE}"}
`)
	c.Log("a copy that fails is reported and repeated, and the backup stands")
	setSecret := func(secret string) {
		s.op.Kubectl(c, "patch", "secret", "far-creds", "-n", s.op.Namespace, "-p", "stringData: {secret: "+secret+"}")
	}
	setSecret("mistyped")
	folder.Shell(c, "echo planted-first >file; head -c 20000000 /dev/urandom >large")
	s.davit(c, 0, "schedule trigger both")
	s.awaitCopied(c, "both", `could not be copied, and is tried again: .*signature.*"status":"False"`)
	setSecret(farProfile.Credential.KeyPair.Secret)
	first := s.backupsOf(c, "both", "two backups and their copies", count(4))
	s.awaitCopied(c, "both", `"reason":"UpToDate"`)
	second.CheckSecret(c, "planted")

	c.Log("retention removes both")
	folder.Shell(c, "echo planted-second >file")
	s.davit(c, 0, "schedule trigger both")
	kept := s.backupsOf(c, "both", "only the newer ones", func(backups []*davit.Backup) bool {
		return len(backups) == 4 && backups[3].Spec.StartTime.After(first[0].Spec.StartTime.Time)
	})
	for _, store := range []store{near, second} {
		held := slices.DeleteFunc(store.Paths(c), regexp.MustCompile(`/(data/|index/|keys/|config)`).MatchString)
		c.Check(held, check.HasLen, len([]string{"dump", "snapshot", "record", "record"}), check.Commentf("%q", held))
	}

	c.Log("the copies restore when the originals are lost")
	want := folder.Shell(c, "sha256sum *")
	folder.Shell(c, "rm *")
	s.minio.Wipe(c, near.name)
	s.davit(c, 1, "backups verify --schedule both")
	matches(c, s.davit(c, 0, "restore --latest --schedule both --yes -o yaml"), "is the second copy of",
		"text: planted")
	c.Check(folder.Shell(c, "sha256sum *"), check.Equals, want)
	for _, b := range kept {
		c.Check(b.Spec.Encryption, check.Equals, davit.EncryptionFull)
	}
}

func (s *Suite) TestACopyNeverDropsTheKeyOrReplacesItsOriginal(c *check.C) {
	store := s.newStore(c, "single")
	alias := store.profile
	alias.Location.Endpoint = strings.Replace(alias.Location.Endpoint, e2e.Host, "alias.test", 1)
	s.op.Apply(c, teststore.KeyedManifest(s.op.Namespace, "alias", alias, teststore.NewKeys(c)))
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "unkeyed", s.minio.NewBucket(c, "unkeyed", false)))
	for to, cause := range map[string]string{"alias": "lead to the same place", "unkeyed": "the copy's has none"} {
		s.davit(c, 0, "schedule create to-%s notes backup namespace/${TARGET} --cron @yearly --profile single "+
			"--copy-to %[1]s --option text=planted --option path=%[1]s", to)
		s.davit(c, 0, "schedule trigger to-%s", to)
		s.awaitCopied(c, "to-"+to, cause)
		s.davit(c, 0, "schedule suspend to-%s", to)
		s.checkRestores(c, "--latest --schedule to-"+to, "planted")
		// Its fault would fail another test's doctor.
		s.op.Kubectl(c, "delete", "schedules.davit.dev", "to-"+to, "-n", s.op.Namespace)
	}
}
