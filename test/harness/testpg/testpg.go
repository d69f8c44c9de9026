// Package testpg runs PostgreSQL for tests: the database of examples/postgres in the cluster, and servers outside it.
// Debian's and conda-forge's builds stand in for the vendor's image.
package testpg

import (
	_ "embed"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/hack/image"
	"github.com/davit/davit/test/harness/e2e"
)

// Name is that of the StatefulSet, its Service and Secret, and the database.
const Name = "shop"

// Action is what a backup needs besides a Profile, for Operator.Action.
const Action = `{name: backup, blueprint: postgres, object: {kind: StatefulSet, name: shop, namespace: "${TARGET}"},
  secrets: {postgres: {name: shop, namespace: "${TARGET}"}}, options: {database: shop}}`

// Password is what the kubelet, a shell and a connection string would each mangle.
const Password = `p$$w'or"d $(HOME)\=`

// Besides the rows, what a restore is likely to trip over.
const fill = `
CREATE EXTENSION citext;
CREATE SCHEMA "Audit";
CREATE TABLE "Audit".names (name citext);
GRANT CREATE ON SCHEMA public TO clerk;
CREATE TABLE orders (id serial PRIMARY KEY, note text NOT NULL);
INSERT INTO orders (note) SELECT 'grüße ' || repeat(md5(n::text), 6) FROM generate_series(1, 100000) n;
CREATE TABLE events (id int PRIMARY KEY, "order" int REFERENCES orders) PARTITION BY RANGE (id);
CREATE TABLE early_events PARTITION OF events FOR VALUES FROM (0) TO (1000);
INSERT INTO events SELECT n, n FROM generate_series(1, 10) n;
CREATE POLICY own ON orders TO clerk USING (true);
CREATE VIEW recent AS SELECT * FROM orders WHERE id > 99990;
SELECT lo_from_bytea(4711, 'receipt');`

const checksum = `SELECT count(*), md5(string_agg(id || note, '' ORDER BY id)), (SELECT count(*) FROM events), lo_get(4711) FROM orders`

// Server is the database in one namespace.
type Server struct {
	cluster   *e2e.Cluster
	namespace string
}

// Image returns an image that stands in for the vendor's, of a version that Programs knows.
func Image(c *check.C, cluster *e2e.Cluster, version string) string {
	root := e2e.DebianRoot(c, "postgresql-15")
	programs := image.DebianPostgres
	if version != "15" {
		programs = Programs(c, version)
		root = e2e.WithFolders(c, root, filepath.Dir(programs))
	}
	files, err := os.ReadFile(root)
	c.Assert(err, check.IsNil)
	built, err := image.Postgres(runtime.GOARCH, files, programs)
	c.Assert(err, check.IsNil)
	// Davit knows a database by its image's name.
	return cluster.LoadByContent(c, "lab/postgres", built)
}

// Manifest returns the example's database, moved into a namespace and onto Debian's PostgreSQL.
func Manifest(c *check.C, cluster *e2e.Cluster, namespace string) string {
	return strings.NewReplacer("namespace: default", "namespace: "+namespace, "postgres:15", Image(c, cluster, "15"),
		"only-an-example", e2e.Quote(Password)).Replace(e2e.Read(c, "examples/postgres/database.yaml"))
}

// Start starts an empty database in the operator's Target, and applies the Blueprint postgres.
func Start(c *check.C, op *e2e.Operator) *Server {
	op.Apply(c, e2e.Read(c, "blueprints/postgres/blueprint.yaml"))
	return StartIn(c, op.Cluster, op.Target)
}

// StartIn starts an empty database. It needs no operator.
func StartIn(c *check.C, cluster *e2e.Cluster, namespace string) *Server {
	s := &Server{cluster, namespace}
	cluster.ApplyIn(c, namespace, Manifest(c, cluster, namespace))
	cluster.AwaitPod(c, namespace, Name+"-0")
	e2e.Eventually(c, "the Service's name to resolve", func() error {
		_, err := cluster.TryKubectl("exec", "-n", namespace, Name+"-0", "--", "pg_isready", "-h", Name)
		return err
	})
	s.SQL(c, Name, "CREATE ROLE clerk")
	return s
}

func (s *Server) run(c *check.C, command ...string) string {
	return strings.TrimSpace(s.cluster.Kubectl(c, append([]string{"exec", "-n", s.namespace, Name + "-0", "--"}, command...)...))
}

// SQL runs statements in a database, and returns their rows.
func (s *Server) SQL(c *check.C, database, statements string) string {
	return s.run(c, "psql", "-XAtq", "-U", "postgres", "-d", database, "-c", statements)
}

// Fill creates the table orders with 100,000 rows, and a few other objects.
func (s *Server) Fill(c *check.C) { s.SQL(c, Name, fill) }

// Checksum sums up the data that Fill made, or a copy of it.
func (s *Server) Checksum(c *check.C, database string) string { return s.SQL(c, database, checksum) }

// Schema returns every definition in the database.
func (s *Server) Schema(c *check.C) string {
	// The lines that start with a backslash hold a random key.
	return s.run(c, "sh", "-c", `pg_dump --schema-only shop | grep -v '^\\'`)
}

// Awkward is a psql script that fills an empty server with several databases and roles. The database shop belongs to
// the role app, whose password is the variable app_password.
//
//go:embed awkward.sql
var Awkward string

// Change is a psql script that changes, adds and drops things in the database shop of Awkward.
const Change = `
UPDATE orders SET note = 'changed since' WHERE id = 1;
CREATE TABLE later (id int REFERENCES orders);
DROP TABLE events;
SELECT lo_create(0);
CREATE PUBLICATION later;
ALTER DEFAULT PRIVILEGES FOR ROLE app GRANT ALL ON SEQUENCES TO readers;
GRANT ALL ON DATABASE shop TO PUBLIC;
ALTER DATABASE shop CONNECTION LIMIT 40;
ALTER DATABASE shop SET work_mem = '9MB';
ALTER ROLE app IN DATABASE shop SET lock_timeout = '9s';
COMMENT ON DATABASE shop IS 'changed since';`

// UseAsApp is a psql script for the role app in the database shop of Awkward. It leaves no change.
const UseAsApp = `
BEGIN;
INSERT INTO orders (id, note) SELECT -count(*), 'new' FROM orders;
CREATE TABLE invoices (id int);
ROLLBACK;`
