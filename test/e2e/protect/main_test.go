//go:build e2e

// Package protect_test runs encryption, locks, second copies and kits against MinIO.
package protect_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

// Suite shares one operator and one store. Each test has buckets and Profiles of its own.
type Suite struct {
	op    *e2e.Operator
	minio *teststore.MinIO
}

var _ = check.Suite(&Suite{})

// notes is written as for Kanister. Its image has a kando that is not Davit's, and would do anything.
// A restore has committed once it has output the text.
const notes = `
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: notes}
actions:
  backup:
    outputArtifacts:
      dump: {keyValue: {path: "{{ .Phases.dump.Output.path }}"}}
    phases:
      - name: dump
        func: KubeTask
        args:
          image: &image ${IMAGE}
          namespace: ${TARGET}
          command:
            - sh
            - -ec
            - |
              set -o pipefail
              path=notes/{{ .Options.path | default .Time }}.gz
              echo {{ .Options.text }} | gzip | kando location push --profile '{{ toJson .Profile }}' --path $path -
              kando output path $path
  restore:
    inputArtifactNames: [dump]
    phases:
      - name: load
        func: KubeTask
        args:
          image: *image
          namespace: ${TARGET}
          command:
            - sh
            - -ec
            - |
              set -o pipefail
              kando location pull --profile '{{ toJson .Profile }}' --path {{ .ArtifactsIn.dump.KeyValue.path }} - |
                gunzip >/tmp/text
              kando output text "$(cat /tmp/text)"
  delete:
    inputArtifactNames: [dump]
    phases:
      - {name: delete, func: LocationDelete, args: {artifact: "{{ .ArtifactsIn.dump.KeyValue.path }}"}}
`

func (s *Suite) SetUpSuite(c *check.C) {
	tools := e2e.Connect(c).ToolsImage(c)
	s.op = e2e.Install(c, e2e.Options{Values: fmt.Sprintf("config: {toolsImage: %q}", tools)})
	s.minio = teststore.StartMinIO(c, c.MkDir())
	image := s.op.Image(c, e2e.ImageSpec{
		Root: e2e.BusyboxRoot(c), Files: map[string]string{"/usr/local/bin/kando": "#!/bin/sh\nexit 42\n"},
	})
	s.op.Apply(c, strings.ReplaceAll(notes, "${IMAGE}", image))
}

func (s *Suite) TearDownSuite(*check.C) { s.minio.Stop() }

// davit runs a command line, whose words are expanded as by Operator.Expand.
func (s *Suite) davit(c *check.C, exitCode int, format string, args ...any) string {
	words := strings.Fields(s.op.Expand(fmt.Sprintf(format, args...)))
	return s.op.Davit(c, exitCode, append([]string{"-n", s.op.Namespace}, words...)...)
}

// store is a Profile that davit has created, in a bucket of that name.
type store struct {
	teststore.Objects
	name, kit string
	profile   location.Profile
}

func (s *Suite) newStore(c *check.C, name string, flags ...string) store {
	return s.storeIn(c, s.minio, name, s.minio.NewBucket(c, name, slices.Contains(flags, "--lock")), flags...)
}

func (s *Suite) storeIn(
	c *check.C, server *teststore.MinIO, name string, profile location.Profile, flags ...string,
) store {
	args, kit := teststore.CreateArgs(c, name, profile)
	s.op.Davit(c, 0, slices.Concat([]string{"-n", s.op.Namespace}, args, flags)...)
	return store{server.Objects(c, profile), name, kit, profile}
}

func keysIn(c *check.C, kit string) crypt.Keys {
	text, err := os.ReadFile(kit)
	teststore.NoError(c, err)
	keys, err := crypt.ParseKeys(strings.Join(regexp.MustCompile(`AGE-SECRET-KEY-\w+`).
		FindAllString(string(text), -1), "\n"))
	teststore.NoError(c, err)
	return keys
}

// backUp makes the Backup of that name, which holds the text "planted-" and the name, and waits for its record.
func (s *Suite) backUp(c *check.C, name, profile string) *davit.Backup {
	s.davit(c, 0, "run notes backup namespace/${TARGET} --name %s --profile %s "+
		"--option text=planted-%[1]s --option path=%[1]s", name, profile)
	return s.awaitBackup(c, name, func(b *davit.Backup) bool { return b.Status.Record.Revision != "" })
}

func (s *Suite) awaitBackup(c *check.C, name string, reached func(*davit.Backup) bool) *davit.Backup {
	var b davit.Backup
	e2e.Eventually(c, "the Backup "+name, func() error {
		b = davit.Backup{}
		err := s.op.Client.Get(context.Background(), client.ObjectKey{Namespace: s.op.Namespace, Name: name}, &b)
		return cmp.Or(err, e2e.Unless(reached(&b), "it is:\n%s", e2e.YAML(b)))
	})
	return &b
}

func (s *Suite) checkRestores(c *check.C, name, text string) {
	c.Check(s.davit(c, 0, "restore %s --yes -o yaml", name), check.Matches, `(?s).*output:\s+text: `+text+`\n.*`)
}

func matches(c *check.C, text string, patterns ...string) {
	for _, pattern := range patterns {
		// A long message is wrapped.
		c.Check(strings.Join(strings.Fields(text), " "), check.Matches, ".*"+pattern+".*")
	}
}
