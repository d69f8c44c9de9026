//go:build e2e && full

package protect_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/store/crypt"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *Suite) TestTheKeyShowsNowhere(c *check.C) {
	store, ledger := s.newStore(c, "hidden"), s.op.Ledger(c)
	secrets := keysIn(c, store.kit).Secrets()
	s.op.AppPod(c, "app", s.op.Image(c, e2e.ImageSpec{Root: e2e.BusyboxRoot(c), Programs: []string{"./cmd/kando"}}))
	const flags = ` --profile '{{ toJson .Profile }}' --path a `
	pull := func(name string) string {
		return "set -e; env; kando location pull" + flags + "-- grep planted; " + ledger.Note(name) + "; " +
			ledger.Gate(name+"-go")
	}
	set := s.op.Run(c, "phases: ["+strings.Join([]string{
		// A phase that only pushes gets no secret key.
		e2e.ExecPhase("push", "app", `test -z "$KANDO_KEY" && kando location push`+flags+"-- echo planted"),
		e2e.ExecPhase("exec", "app", pull("exec")),
		e2e.TaskPhase("task", pull("task")),
		"{name: objects, func: CollectObjects, args: {runID: case, namespaces: [${TARGET}]}}",
	}, ",")+"]", s.op.Action(c, `profile: {name: hidden, namespace: "${NAMESPACE}"}`))
	var seen []string
	for _, name := range []string{"exec", "task"} {
		ledger.Await(c, name)
		seen = append(seen, s.op.Kubectl(c, "get", "pods", "-n", s.op.Target, "-o", "yaml"))
		for _, node := range s.op.Nodes(c) {
			seen = append(seen, s.op.On(c, node, "sh", "-c", "cat /proc/[0-9]*/cmdline 2>/dev/null; true"))
		}
		if name == "task" {
			s.davit(c, 0, "collect ${TARGET} ${NAMESPACE} --profile hidden --run-id during")
		}
		ledger.Open(c, name+"-go")
	}
	set.WaitComplete(c)
	matches(c, strings.Join(seen, " "), "needs-a-kando-that-encrypts", "name: KANDO_KEY valueFrom")
	log := e2e.YAML(s.op.Log(c))
	matches(c, log, "KANDO_KEY=")
	seen = append(seen, log, e2e.YAML(set.ActionSet), e2e.YAML(set.Events(c)))

	c.Log("a container's own kando gets no Profile that has lost its key")
	const rebuilt = "kando location push --profile '{{ toJson .Profile.Credential }}' --path b -"
	refused := s.op.Run(c, "phases: ["+e2e.ExecPhase("push", "app", rebuilt)+"]",
		s.op.Action(c, `profile: {name: hidden, namespace: "${NAMESPACE}"}`))
	matches(c, refused.WaitFailed(c).Status.Error.Message, "it pushes with parts of the Profile")

	c.Log("bundles are encrypted, and davit opens them")
	store.CheckSecret(c, "planted", "kind: Pod")
	folder := filepath.Join(c.MkDir(), "bundle")
	s.davit(c, 0, "profile download hidden during --dir %s", folder)
	bundle, err := exec.Command("find", folder, "-type", "f", "-exec", "cat", "{}", "+").Output()
	teststore.NoError(c, err)
	matches(c, string(bundle), "KANDO_KEY", "<html")
	for _, text := range append(seen, string(bundle)) {
		for _, secret := range secrets {
			c.Check(strings.Contains(text, secret), check.Equals, false, check.Commentf("%.300s", text))
		}
	}
}

func (s *Suite) TestAProfileGetsAKeyAndThenAnother(c *check.C) {
	profile := s.minio.NewBucket(c, "later", false)
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "later", profile))
	objects, kits := s.minio.Objects(c, profile), c.MkDir()
	s.op.Apply(c, strings.NewReplacer("name: notes", "name: injected", "${IMAGE}", "${BUSYBOX}",
		"          command:", "          injectKando: true\n          command:").Replace(notes))
	s.davit(c, 0, "run injected backup namespace/${TARGET} --name raw --profile later "+
		"--option text=raw --option path=raw")
	raw := s.awaitBackup(c, "raw", func(b *davit.Backup) bool { return b.Status.Record.Revision != "" })
	c.Check(objects.Read(c, "notes/raw.gz")[:2], check.DeepEquals, []byte{0x1f, 0x8b})
	matches(c, s.davit(c, 0, "backups"), `raw namespace/\S+ Available \S+ \d+ B no`)
	unsigned := objects.Read(c, raw.Status.Record.Path)

	s.davit(c, 0, "profile encrypt later --kit %s/1", kits)
	s.backUp(c, "first", "later")
	s.awaitBackup(c, "raw", func(b *davit.Backup) bool { return b.Status.Record.Recipient != "" })
	matches(c, s.davit(c, 2, "profile rotate later --kit %s/1", kits), "exists, and may hold the only copy")
	s.davit(c, 0, "profile rotate later --kit %s/2", kits)
	second := s.backUp(c, "second", "later")
	c.Check(second.Spec.Receipts[0].Recipient, check.Equals, keysIn(c, kits+"/2").Recipient())
	for name, text := range map[string]string{"raw": "raw", "first": "planted-first", "second": "planted-second"} {
		s.checkRestores(c, name, text)
		s.awaitBackup(c, name, func(b *davit.Backup) bool {
			return b.Status.Record.Recipient == second.Spec.Receipts[0].Recipient
		})
	}
	matches(c, s.davit(c, 0, "recover %s/2 --embedded", kits), "restore raw ", "restore first ", "restore second ")
	matches(c, s.davit(c, 1, "recover %s/1 --embedded", kits), "wrong key")

	c.Log("forged records are refused")
	forged := bytes.ReplaceAll(unsigned, []byte(`"raw"`), []byte(`"forged"`))
	envelope := fmt.Sprintf(`{"seal": 1, "signature": "00", "record": %s}`, forged)
	objects.Write(c, backup.Folder+"/x/plain.json", forged)
	objects.Write(c, backup.Folder+"/x/sealed.json", encrypted(c, keysIn(c, kits+"/2"), gzipped(c, envelope)))
	matches(c, s.davit(c, 1, "recover %s/2", kits), "plain.json: it is not signed", "sealed.json: .* it is forged",
		"0 imported, 3 already here, 2 skipped")
	matches(c, s.davit(c, 1, "restore forged --embedded --kit %s/2 --yes", kits), `there is no backup "forged"`)

	c.Log("a Profile with another key is named as such")
	s.op.Apply(c, teststore.KeyedManifest(s.op.Namespace, "stranger", profile, teststore.NewKeys(c)))
	matches(c, s.davit(c, 1, "restore first --profile stranger --yes -o yaml"), "reason: WrongKey", "has the wrong key")
	args, _ := teststore.CreateArgs(c, "again", profile)
	matches(c, s.davit(c, 1, "%s", strings.Join(args, " ")), "encrypted to another key")
}

func (s *Suite) TestTheDocsOpenBackupsWithoutDavit(c *check.C) {
	offline := teststore.NewKeys(c)
	store := s.newStore(c, "bare", "--recipient", offline.Recipient())
	record := s.backUp(c, "bare", store.name).Status.Record.Path
	s.op.Claim(c, s.op.Target, "bare").Shell(c, "echo planted-file >file")
	s.davit(c, 0, "run builtin/volume backup pvc/${TARGET}/bare --profile bare")
	store.CheckSecret(c, "planted")

	_, section, _ := strings.Cut(e2e.Read(c, "docs/guides/recover.md"), "\n## Without Davit")
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		script.WriteString(block[1])
	}
	escrow := slices.IndexFunc(store.Paths(c), func(path string) bool {
		return strings.HasPrefix(path, backup.EscrowFolder)
	})
	kit, err := os.ReadFile(store.kit)
	teststore.NoError(c, err)
	folder := c.MkDir()
	for name, content := range map[string][]byte{
		"store.kit.yaml": kit, "dump.gz": store.Read(c, "notes/bare.gz"), "record.json": store.Read(c, record),
		"offline.txt": []byte(offline.Text()), "keys.age": store.Read(c, store.Paths(c)[escrow]),
	} {
		teststore.NoError(c, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	e2e.Tool(c, "apt", "openssl=openssl")
	tools := filepath.Dir(e2e.Tool(c, "conda", "age", "age")) + ":" +
		filepath.Dir(e2e.Tool(c, "conda", "restic", "restic=0.18"))
	where, pair := store.profile.Location, store.profile.Credential.KeyPair
	printed, err := s.op.Inside("env", "AWS_ACCESS_KEY_ID="+pair.ID, "AWS_SECRET_ACCESS_KEY="+pair.Secret,
		"RESTIC_CACHE_DIR="+folder+"/cache",
		fmt.Sprintf("REPOSITORY=s3:%s/bare/%s/volumes/%s/bare", where.Endpoint, where.Prefix, s.op.Target),
		"bash", "-euo", "pipefail", "-c", `cd "$0"; PATH=$1:$PATH`+"\n"+script.String()+"cat dump files/file key.txt",
		folder, tools).CombinedOutput()
	c.Assert(err, check.IsNil, check.Commentf("%s", printed))
	matches(c, string(printed), `"name":"bare"`,
		"planted-bare planted-file "+strings.TrimSpace(keysIn(c, store.kit).Text()))
}

func (s *Suite) TestNoNewRepositoryGetsThePublicPassword(c *check.C) {
	profile := s.minio.NewBucket(c, "public", false)
	manifest := teststore.Manifest(s.op.Namespace, "public", profile)
	s.op.Apply(c, manifest)
	folder := s.op.Claim(c, s.op.Target, "public")
	folder.Shell(c, "echo before >file")
	const backUp = "run builtin/volume backup pvc/${TARGET}/public --profile public --name "
	matches(c, s.davit(c, 1, backUp+"refused"), "it is new, and would get Kanister's public password")
	c.Check(s.minio.Objects(c, profile).Paths(c), check.HasLen, 0)

	s.op.Apply(c, manifest+teststore.NoKey)
	s.davit(c, 0, backUp+"wanted")
	s.op.Apply(c, manifest)
	s.davit(c, 0, backUp+"existing")
	matches(c, s.davit(c, 0, "backups"), `existing pvc/\S+ Available \S+ \d+ B no`)

	c.Log("the first backup under a key takes the public password off")
	s.davit(c, 0, "profile encrypt public --kit %s/kit", c.MkDir())
	folder.Shell(c, "echo after >file")
	matches(c, s.davit(c, 0, backUp+"keyed -o yaml"), "reason: PasswordChanged")
	s.davit(c, 0, "restore wanted --yes")
	c.Check(folder.Shell(c, "cat file"), check.Equals, "before\n")
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "keyless", profile))
	matches(c, s.davit(c, 1, "restore keyed --profile keyless --yes"), "the password does not open it")
	s.davit(c, 0, "backups verify wanted keyed --read")
}

func (s *Suite) TestTheChartNeedsAKeyAndLosesNone(c *check.C) {
	helm := func(values string) error {
		_, err := s.op.Helm("location: {bucket: b}\nambient: {enabled: true}\n"+values,
			"upgrade", "--install", "chart", e2e.Path("helm/profile"), "-n", s.op.Namespace, "--values", "-")
		return err
	}
	first := teststore.NewKeys(c)
	both, err := first.Rotate()
	teststore.NoError(c, err)
	withKeys := func(keys crypt.Keys) string { return fmt.Sprintf("encryption: {key: %q}", keys.Text()) }
	c.Check(helm(""), check.ErrorMatches, "(?s).*give one of these.*encryption.none=true.*")
	c.Check(helm("encryption: {key: key.txt}"), check.ErrorMatches, "(?s).*with --set-file.*")
	teststore.NoError(c, helm(withKeys(first)))
	c.Check(helm(""), check.ErrorMatches, "(?s).*the Profile has a key, and these values have none.*")
	c.Check(helm(withKeys(teststore.NewKeys(c))), check.ErrorMatches, "(?s).*lacks a key.*")
	c.Check(helm("encryption: {none: true}"), check.ErrorMatches, "(?s).*the Profile has a key.*")
	c.Check(helm("encryption: {existingSecret: another}"), check.ErrorMatches, "(?s).*lacks a key.*")
	teststore.NoError(c, helm(withKeys(both)))
	teststore.NoError(c, helm("encryption: {existingSecret: default-profile-key}\nlock: 30d"))
	kit := filepath.Join(c.MkDir(), "kit")
	s.davit(c, 0, "profile kit default-profile --kit %s", kit)
	c.Check(keysIn(c, kit).Recipients(), check.DeepEquals, both.Recipients())
}
