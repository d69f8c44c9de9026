//go:build e2e

package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/e2e"
	"github.com/davit/davit/internal/teststore"
)

func (s *Suite) TestEmbeddedInterruptRunsTheDeferPhase(c *check.C) {
	file := writeFile(c, "notes.yaml", s.op.Expand(notes))
	saved := filepath.Join(c.MkDir(), "set.yaml")
	run := s.start(c, "run --embedded -n ${TARGET} -f "+file+" hold ns/${TARGET} --option gate=local --save "+saved).awaits(c, "wait | waiting")
	c.Assert(run.cmd.Process.Signal(os.Interrupt), check.IsNil)
	run.exits(c, 130).says(c, `^Cancelling`, `^wait: failed`, `^unlock \(deferred\): complete`).prints(c, `\(Cancelled\)`)
	c.Check(s.op.Shell(c, "app", "ls /tmp/local.unlocked; ps | grep -c '[/]tmp/local ' || true"), check.Equals, "/tmp/local.unlocked\n0")
	c.Check(readFile(c, saved), check.Matches, `(?s).*\n  state: failed\n.*`)
}

func (s *Suite) TestEmbeddedSuggestsARestoreThatWorks(c *check.C) {
	file := writeFile(c, "notes.yaml", s.op.Expand(notes))
	backup := s.start(c, "run --embedded -n ${TARGET} -f "+file+" backup ns/${TARGET} --option word=kept").exits(c, 0).hides(c, "\x1b")
	suggested := regexp.MustCompile(`Restore with:\n  davit (.*)`).FindStringSubmatch(backup.stderr.String())
	c.Assert(suggested, check.NotNil, backup)
	start(c, s.command(s.davit, strings.Fields(suggested[1])...)).exits(c, 0).says(c, `^load \| loaded kept$`)
	s.start(c, "get -n ${TARGET} -o name").exits(c, 0).printsOnly(c, "")

	mistyped := writeFile(c, "notes.yaml", strings.Replace(s.op.Expand(notes), "deferPhase", "deferPhases", 1))
	s.start(c, "run --embedded -f "+mistyped+" backup ns/${TARGET} --option word=x").exits(c, 1).says(c, `notes.yaml:\d+:5: error: unknown field "deferPhases"`).hides(c, "started")
}

// postgresEntrypoint does what the example needs of the vendor's.
const postgresEntrypoint = `#!/bin/bash -e
initdb --no-sync --auth-local=trust --auth-host=scram-sha-256 --pwfile=<(printf %s "$POSTGRES_PASSWORD")
echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
echo "CREATE DATABASE $POSTGRES_DB" | postgres --single -F postgres
exec postgres -F -c 'listen_addresses=*' -c unix_socket_directories=/tmp
`

// database returns the example's, in the namespace and with Debian's PostgreSQL.
func (s *Suite) database(c *check.C, namespace string) string {
	image := s.op.Image(c, e2e.ImageSpec{
		Root: e2e.DebianRoot(c, "postgresql-15"), User: "postgres", Files: map[string]string{"/entrypoint": postgresEntrypoint}, Entrypoint: []string{"/entrypoint"},
		Env: []string{"PATH=/usr/lib/postgresql/15/bin:/usr/local/bin:/usr/bin:/bin", "PGDATA=/tmp/data", "PGHOST=/tmp"},
	})
	return strings.NewReplacer("namespace: default", "namespace: "+namespace, "postgres:15", image).Replace(readFile(c, e2e.Path("examples/postgres/database.yaml")))
}

// The cluster's CRDs are shared, so the restore runs as someone who may not use
// them, in a namespace without an operator, and the audit log shows that it never asks.
func (s *Suite) TestEmbeddedRestoresPostgresWithoutCRDs(c *check.C) {
	bare := s.op.NewNamespace(c)
	s.op.ApplyIn(c, s.op.Target, s.database(c, s.op.Target))
	s.op.ApplyIn(c, bare, s.database(c, bare))
	sql := func(namespace, statement string) (result string) {
		s.op.AwaitPod(c, namespace, "shop-0")
		e2e.Eventually(c, "the Service's name to resolve", func() error {
			_, err := s.op.TryKubectl("exec", "-n", namespace, "shop-0", "--", "pg_isready", "-h", "shop")
			return err
		})
		return s.op.Kubectl(c, "exec", "-n", namespace, "shop-0", "--", "psql", "-XAtq", "-U", "postgres", "shop", "-c", statement)
	}
	const checksum = `SELECT count(*), md5(string_agg(id || note, '' ORDER BY id)) FROM orders`
	want := sql(s.op.Target, `CREATE TABLE orders AS SELECT n AS id, md5(random()::text) AS note FROM generate_series(1, 50000) n;`+checksum)
	c.Assert(want, check.Matches, `50000\|\w{32}\n`)

	profile := teststore.Manifest(s.op.Namespace, "offsite", s.store.Profile())
	blueprint, saved := e2e.Path("blueprints/postgres/blueprint.yaml"), filepath.Join(c.MkDir(), "backup.yaml")
	s.op.Apply(c, profile+"\n---\n"+readFile(c, blueprint))
	s.start(c, "run postgres backup sts/${TARGET}/shop -p offsite --secret postgres=${TARGET}/shop --option database=shop --save "+saved).exits(c, 0)

	home, kubeconfig := s.identity(c, bare, `[
		{apiGroups: [""], resources: [pods, pods/log, secrets], verbs: [get, list, watch, create, delete]},
		{apiGroups: [apps], resources: [statefulsets], verbs: [get]}]`)
	c.Assert(sql(bare, `SELECT to_regclass('orders') IS NULL`), check.Equals, "t\n")
	start(c, s.command(s.davit, s.words("run --embedded --kubeconfig "+kubeconfig+" -f "+blueprint+" -f "+writeFile(c, "profile.yaml", profile)+
		" restore sts/shop --from "+saved+" --secret postgres=shop --set kandoImage=${DAVIT_IMAGE}")...)).exits(c, 0).says(c, `^restore: complete`)
	c.Check(sql(bare, checksum), check.Equals, want)

	created := false
	for _, request := range (&e2e.Operator{Cluster: s.op.Cluster, Namespace: home}).Requests(c) {
		created = created || (request.Verb == "create" && request.ObjectRef.Resource == "pods")
		c.Check(request.RequestURI, check.Not(check.Matches), `/apis/(cr.kanister.io|[^/]*davit.dev|apiextensions.k8s.io).*`)
	}
	c.Check(created, check.Equals, true, check.Commentf("the audit log does not show the restore"))
	c.Check(s.op.Kubectl(c, "get", "pods,secrets", "-n", bare, "-o", "name"), check.Equals, "pod/shop-0\nsecret/shop\n")
}
