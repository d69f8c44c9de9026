//go:build e2e && full

// Package inspect_test runs davit backups verify, ls and download against the real cluster.
package inspect_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/store/location"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

type Suite struct {
	op      *e2e.Operator
	server  *teststore.Server
	profile location.Profile
	// bucket sees the store from above the Profile's prefix.
	bucket teststore.Objects
	// work is the folder in which davit runs.
	work string
}

var _ = check.Suite(&Suite{})

const password = "correct-horse-battery"

// blueprint dumps some mebibytes of noise, or copies folders of the pod app into a repository each.
const blueprint = `
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: shop}
actions:
  backupDump:
    outputArtifacts: {dump: {keyValue: {path: "dumps/{{ .Options.name }}.bin"}}}
    phases:
      - name: dump
        func: KubeTask
        args:
          namespace: ${TARGET}
          image: ${BUSYBOX}
          injectKando: true
          env: {KANDO_PROFILE: "{{ toJson .Profile }}"}
          command: [kando, location, push, --path, "dumps/{{ .Options.name }}.bin",
            --, head, -c, "6000000", /dev/urandom]
  backupFiles:
    outputArtifacts:
      volume:
        keyValue: {repository: "{{ .Options.name }}/files", id: "{{ .Phases.files.Output.backupID }}"}
    phases:
      - name: files
        func: BackupData
        args:
          namespace: ${TARGET}
          pod: app
          container: app
          includePath: /tmp/files
          backupArtifactPrefix: "{{ .Options.name }}/files"
          encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"
      - name: logs
        func: BackupData
        if: '{{ eq .Options.name "pair" }}'
        args:
          namespace: ${TARGET}
          pod: app
          container: app
          includePath: /tmp/logs
          backupArtifactPrefix: pair/logs
`

func (s *Suite) SetUpSuite(c *check.C) {
	tools := e2e.Connect(c).ToolsImage(c)
	s.op = e2e.Install(c, e2e.Options{Values: fmt.Sprintf("config: {toolsImage: %q}", tools)})
	s.op.Kubectl(c, "label", "namespace", s.op.Namespace,
		"pod-security.kubernetes.io/enforce=restricted", "--overwrite")
	s.server = teststore.Start(c, location.S3)
	s.profile = s.server.Profile()
	s.profile.Location.Prefix = ""
	s.bucket = s.server.Direct(c, s.profile)
	s.profile.Location.Prefix = "prod"
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "store", s.profile)+teststore.NoKey)
	s.op.Apply(c, blueprint)
	s.op.Apply(c, `{apiVersion: v1, kind: Secret, metadata: {name: key},
		stringData: {password: `+password+`, old: wrong-horse}}`)
	s.op.AppPod(c, "app", tools)
	s.op.Shell(c, "app", `mkdir -p '/tmp/files/a $folder' /tmp/logs; cd /tmp/files; echo started >../logs/today
		head -c 300000 /dev/urandom >rows; printf 'one\r\n\0two' >'a $folder/naïve:file'; ln -s /etc link`)
}

func (s *Suite) TearDownSuite(*check.C) { s.server.Stop() }
func (s *Suite) SetUpTest(c *check.C)   { s.work = c.MkDir() }

func (s *Suite) command(c *check.C, args ...string) *exec.Cmd {
	cmd := exec.Command(e2e.Build(c, "./cmd/davit"), append([]string{"-n", s.op.Namespace, "backups"}, args...)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.op.Kubeconfig)
	cmd.Dir = s.work
	return cmd
}

// backups runs davit backups, and checks its exit code.
func (s *Suite) backups(c *check.C, code int, args ...string) (stdout, stderr string) {
	var out, messages strings.Builder
	cmd := s.command(c, args...)
	cmd.Stdout, cmd.Stderr = &out, &messages
	_ = cmd.Run()
	c.Logf("davit backups %q\n%.1500q\n%s", args, &out, &messages)
	c.Assert(cmd.ProcessState.ExitCode(), check.Equals, code)
	return out.String(), messages.String()
}

func (s *Suite) prints(c *check.C, code int, pattern string, args ...string) {
	stdout, _ := s.backups(c, code, args...)
	c.Check(stdout, check.Matches, "(?s)"+pattern)
}

func (s *Suite) refuses(c *check.C, pattern string, args ...string) {
	_, stderr := s.backups(c, 1, args...)
	c.Check(stderr, check.Matches, "(?s).*"+pattern+".*")
}

func (s *Suite) get(c *check.C, name string) *davit.Backup {
	b := &davit.Backup{}
	key := client.ObjectKey{Namespace: s.op.Namespace, Name: name}
	c.Assert(s.op.Client.Get(context.Background(), key, b), check.IsNil)
	return b
}

func (s *Suite) backUp(c *check.C, action, name string) *davit.Backup {
	set := s.op.Start(c, "shop", s.op.Action(c, fmt.Sprintf(`{name: %s, options: {name: %s},
profile: {name: store, namespace: "${NAMESPACE}"}, secrets: {restic: {name: key, namespace: "${NAMESPACE}"}}}`,
		action, name)))
	b := s.get(c, set.WaitComplete(c).Name)
	c.Assert(b.Spec.Receipts, check.Not(check.HasLen), 0)
	return b
}

// withoutReceipts lists the same data as an earlier release would have.
func (s *Suite) withoutReceipts(c *check.C, b *davit.Backup) string {
	old := &davit.Backup{Spec: *b.Spec.DeepCopy()}
	old.Namespace, old.Name, old.Spec.Receipts = b.Namespace, "old-"+b.Name, nil
	old.Spec.Origin = davit.BackupOrigin{Set: old.Name}
	c.Assert(s.op.Client.Create(context.Background(), old), check.IsNil)
	return old.Name
}

func (s *Suite) read(c *check.C, name string) string {
	content, err := os.ReadFile(filepath.Join(s.work, name))
	c.Assert(err, check.IsNil)
	return string(content)
}

func (s *Suite) changeByte(c *check.C, key string) (original []byte) {
	original = s.bucket.Read(c, key)
	changed := bytes.Clone(original)
	changed[len(changed)/2]++
	s.bucket.Write(c, key, changed)
	return original
}

func (s *Suite) remove(c *check.C, key string) {
	c.Assert(s.bucket.Remove(context.Background(), key), check.IsNil)
}

func (s *Suite) noPodIsLeft() error {
	return s.op.NothingLabelled(davit.SetNamespaceLabel, s.op.Namespace)
}

func (s *Suite) TestADump(c *check.C) {
	b := s.backUp(c, "backupDump", "one")
	key := b.Spec.Receipts[0].Key
	s.prints(c, 0, `object +6000000 .* one.bin\n`, "ls", b.Name)
	s.prints(c, 0, b.Name+`/one.bin\n`, "download", b.Name)
	pods := s.op.Kubectl(c, "get", "pods", "-n", s.op.Namespace, "-l", davit.SetUIDLabel, "-o", "name")
	c.Check(pods, check.Equals, "")
	c.Check(s.read(c, b.Name+"/one.bin") == string(s.bucket.Read(c, key)), check.Equals, true)
	s.refuses(c, "exists; replace it with --force", "download", b.Name)

	old := s.withoutReceipts(c, b)
	s.prints(c, 4, old+` +unknown +it has no receipts.*`, "verify", old)
	stdout, stderr := s.backups(c, 0, "download", old, "-o", "-")
	c.Check(stdout == string(s.bucket.Read(c, key)), check.Equals, true)
	c.Check(stderr, check.Matches, "Warning: no checksum of one.bin was kept.*\n")

	original := s.changeByte(c, key)
	s.prints(c, 0, `\S+ +intact .*no data was read\n`, "verify", b.Name)
	s.prints(c, 1, `\S+ +LOST .*one.bin has the SHA-256 .*`, "verify", "--read", b.Name)
	c.Check(s.get(c, b.Name).Status.State, check.Equals, davit.BackupLost)
	s.prints(c, 1, `\S+ +LOST .*only --read can clear that\n`, "verify", b.Name)
	s.refuses(c, "it is damaged or was replaced", "download", b.Name, "--dir", "damaged")
	left, err := fs.Glob(os.DirFS(s.work), "damaged/*")
	c.Assert(err, check.IsNil)
	c.Check(left, check.HasLen, 0)

	s.bucket.Write(c, key, original)
	s.prints(c, 0, `\S+ +intact .*`, "verify", "--read", b.Name)
	c.Check(s.get(c, b.Name).Status.State, check.Equals, davit.BackupAvailable)

	s.remove(c, key)
	s.prints(c, 1, `\S+ +LOST .*the store does not have \S*one.bin\n`, "verify", b.Name)
	c.Check(s.get(c, b.Name).Status.Loss.Reason, check.Equals, davit.LossMissing)
	e2e.Eventually(c, "the pods to go", s.noPodIsLeft)
}

func (s *Suite) TestFetchingFromVolumes(c *check.C) {
	b := s.backUp(c, "backupFiles", "pair")
	const awkward = "one\r\n\x00two"
	s.prints(c, 0, `volume .* files/\nvolume .* logs/\n`, "ls", b.Name)
	s.prints(c, 0, `d\S+ [^\n]* a \$folder/\nl\S+ [^\n]* link\n-\S+ +300000 [^\n]* rows\n`, "ls", b.Name, "files")
	s.refuses(c, `the volume has no "none"`, "download", b.Name, "--path", "logs/none")

	s.backups(c, 0, "download", b.Name, "--dir", "all")
	c.Check(s.read(c, "all/files/a $folder/naïve:file"), check.Equals, awkward)
	c.Check(s.read(c, "all/logs/today"), check.Equals, "started\n")
	link, _ := os.Readlink(filepath.Join(s.work, "all/files/link"))
	c.Check(link, check.Equals, "/etc")

	archive, _ := s.backups(c, 0, "download", b.Name, "--path", "files/a $folder", "-o", "-")
	header, err := tar.NewReader(strings.NewReader(archive)).Next()
	c.Assert(err, check.IsNil)
	c.Check(header.Name, check.Equals, "naïve:file")

	s.backups(c, 0, "download", s.withoutReceipts(c, b), "--path", "a $folder/naïve:file", "-o", "file")
	c.Check(s.read(c, "file"), check.Equals, awkward)
}

// largestPack returns the file of a repository that has the most data, of those that are not known.
func (s *Suite) largestPack(c *check.C, repository string, known []string) (pack string) {
	largest := 0
	for _, key := range s.bucket.Paths(c) {
		if !strings.HasPrefix(key, repository+"/data/") || slices.Contains(known, key) {
			continue
		}
		size := len(s.bucket.Read(c, key))
		if size > largest {
			largest, pack = size, key
		}
	}
	c.Assert(pack, check.Not(check.Equals), "")
	return pack
}

func (s *Suite) TestOnlyTheSnapshotThatNeedsDamagedDataIsLost(c *check.C) {
	first := s.backUp(c, "backupFiles", "series")
	known := s.bucket.Paths(c)
	s.op.Shell(c, "app", "head -c 300000 /dev/urandom >/tmp/files/new")
	second := s.backUp(c, "backupFiles", "series")
	s.op.Shell(c, "app", "rm /tmp/files/new")
	pack := s.largestPack(c, "series/files", known)

	_, stderr := s.backups(c, 0, "verify", first.Name, second.Name)
	set := s.op.Set(c, regexp.MustCompile(`verify-\w+`).FindString(stderr))
	c.Check(set.Spec.TTLSecondsAfterFinished, check.NotNil)
	log := s.op.Kubectl(c, "logs", "-n", s.op.Namespace, "deployment/davit")
	c.Check(strings.Count(log, "no errors were found"), check.Equals, 1)
	s.prints(c, 4, `\S+ +unknown .*the password does not open it.*`,
		"verify", first.Name, "--password-secret", "key", "--password-key", "old")

	s.changeByte(c, pack)
	stdout, _ := s.backups(c, 1, "verify", "--read", first.Name, second.Name)
	c.Check(stdout, check.Matches, `(?s).*`+first.Name+` +intact +its repository fails.*`)
	c.Check(stdout, check.Matches, `(?s).*`+second.Name+` +LOST [^\n]*verification failed.*`)
	c.Check(s.get(c, first.Name).Status.State, check.Equals, davit.BackupAvailable)
	c.Check(s.get(c, second.Name).Status.State, check.Equals, davit.BackupLost)
	s.refuses(c, "verification failed", "download", second.Name, "--path", "new")

	s.remove(c, pack)
	s.prints(c, 1, `\S+ +LOST [^\n]*restic cannot read the snapshot[^\n]*not exist[^\n]*\n`, "verify", second.Name)
	written := s.op.Kubectl(c, "logs", "-n", s.op.Namespace, "deployment/davit")
	c.Check(strings.Contains(written, password), check.Equals, false)
}

// stalledDownload returns a download that has begun, and of whose output nobody reads more.
func (s *Suite) stalledDownload(c *check.C, name string) (*exec.Cmd, io.ReadCloser) {
	cmd := s.command(c, "download", name, "-o", "-")
	stdout, err := cmd.StdoutPipe()
	c.Assert(err, check.IsNil)
	c.Assert(cmd.Start(), check.IsNil)
	_, err = stdout.Read(make([]byte, 1))
	c.Assert(err, check.IsNil)
	return cmd, stdout
}

func (s *Suite) TestThePodGoesWithItsClient(c *check.C) {
	b := s.backUp(c, "backupDump", "two")
	pods := func() string {
		return s.op.Kubectl(c, "get", "pods", "-n", s.op.Namespace, "-l", davit.SetUIDLabel, "-o", "name")
	}
	interrupted, stdout := s.stalledDownload(c, b.Name)
	specs := s.op.Kubectl(c, "get", "pods,actionsets", "-n", s.op.Namespace, "-o", "json")
	c.Check(strings.Contains(specs, s.profile.Credential.KeyPair.Secret), check.Equals, false)
	c.Assert(interrupted.Process.Signal(os.Interrupt), check.IsNil)
	_, _ = io.Copy(io.Discard, stdout)
	_ = interrupted.Wait()
	c.Check(interrupted.ProcessState.ExitCode(), check.Equals, 130)
	c.Check(pods(), check.Equals, "")

	// This one is renewed for longer than the pod of the next takes to end by itself.
	slow, stdout := s.stalledDownload(c, b.Name)
	defer slow.Process.Kill() //nolint:errcheck // It has ended, unless the test fails.
	slowPod := pods()
	killed, _ := s.stalledDownload(c, b.Name)
	c.Assert(killed.Process.Kill(), check.IsNil)
	_ = killed.Wait()
	e2e.Eventually(c, "the abandoned pod to go", func() error {
		left := pods()
		return e2e.Unless(left == slowPod, "there are %q", left)
	})
	c.Assert(stdout.Close(), check.IsNil)
	_ = slow.Wait()
	c.Check(slow.ProcessState.ExitCode(), check.Equals, 1)
	c.Check(pods(), check.Equals, "")
}
