//go:build e2e

package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/e2e"
	"github.com/davit/davit/internal/owner"
	"github.com/davit/davit/internal/teststore"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// What the kubelet, a shell or a connection string would each mangle.
const awkwardPassword = `p$$w'or"d $(HOME)\=`

// entrypoint does what the example needs of the vendor's.
const entrypoint = `#!/bin/bash -e
initdb --no-sync --auth-local=trust --auth-host=scram-sha-256 --encoding=UTF8 --pwfile=<(printf %s "$POSTGRES_PASSWORD")
echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
echo "CREATE DATABASE $POSTGRES_DB" | postgres --single -F postgres
exec postgres -F -c 'listen_addresses=*' -c unix_socket_directories=/tmp
`

// Besides the rows, what a restore is likely to trip over.
const fill = `
CREATE EXTENSION citext;
CREATE SCHEMA "Audit";
CREATE TABLE "Audit".names (name citext);
CREATE ROLE clerk;
GRANT CREATE ON SCHEMA public TO clerk;
CREATE TABLE orders (id serial PRIMARY KEY, note text NOT NULL);
INSERT INTO orders (note) SELECT 'grüße ' || repeat(md5(n::text), 6) FROM generate_series(1, 100000) n;
CREATE TABLE events (id int PRIMARY KEY, "order" int REFERENCES orders) PARTITION BY RANGE (id);
CREATE TABLE early_events PARTITION OF events FOR VALUES FROM (0) TO (1000);
INSERT INTO events SELECT n, n FROM generate_series(1, 10) n;
CREATE VIEW recent AS SELECT * FROM orders WHERE id > 99990;
SELECT lo_from_bytea(4711, 'receipt');`

const checksum = `SELECT count(*), md5(string_agg(id || note, '' ORDER BY id)), (SELECT count(*) FROM events), lo_get(4711) FROM orders`

// example returns a file of examples/postgres, moved into the test's namespaces.
func (s *OperatorSuite) example(c *check.C, name string) string {
	return strings.NewReplacer("namespace: default", "namespace: "+s.op.Target, "namespace: kanister", "namespace: "+s.op.Namespace,
		"only-an-example", e2e.Quote(awkwardPassword)).Replace(readFile(c, "examples/postgres/"+name))
}

func (s *OperatorSuite) sql(c *check.C, database, statements string) string {
	return strings.TrimSpace(s.op.Kubectl(c, "exec", "-n", s.op.Target, "shop-0", "--", "psql", "-h", "/tmp", "-XAtq", "-U", "postgres", "-d", database, "-c", statements))
}

func (s *OperatorSuite) schema(c *check.C) string {
	// The lines that start with a backslash hold a random key.
	return s.op.Shell(c, "shop-0", `pg_dump -h /tmp --schema-only shop | grep -v '^\\'`)
}

func (s *OperatorSuite) startPostgres(c *check.C) {
	image := s.op.Image(c, e2e.ImageSpec{
		Root: e2e.DebianRoot(c, "postgresql-15"), User: "postgres", Files: map[string]string{"/entrypoint": entrypoint}, Entrypoint: []string{"/entrypoint"},
		Env: []string{"PATH=/usr/lib/postgresql/15/bin:/usr/local/bin:/usr/bin:/bin", "PGDATA=/tmp/data"},
	})
	s.op.Apply(c, strings.Replace(s.example(c, "database.yaml"), "postgres:15", image, 1))
	s.op.Apply(c, readFile(c, "blueprints/postgres/blueprint.yaml"))
	s.op.AwaitPod(c, s.op.Target, "shop-0")
	e2e.Eventually(c, "the Service's name to resolve", func() error {
		_, err := s.op.TryKubectl("exec", "-n", s.op.Target, "shop-0", "--", "pg_isready", "-h", "shop")
		return err
	})
	s.sql(c, "shop", fill)
}

// followUp runs the example's script.
func (s *OperatorSuite) followUp(c *check.C, action string, backup *e2e.Set) *e2e.Set {
	cmd := exec.Command(e2e.Path("examples/postgres/follow-up"), action, s.op.Namespace, backup.Name)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.op.Kubeconfig, "KUBECACHEDIR="+c.MkDir(), "PATH="+filepath.Dir(e2e.Tool(c, "kubectl"))+":"+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	c.Assert(err, check.IsNil, check.Commentf("%s", output))
	return s.op.Set(c, filepath.Base(strings.TrimSpace(string(output))))
}

// like starts a set as the backup's, with its artifacts, another action and more options.
func (s *OperatorSuite) like(c *check.C, backup *e2e.Set, action string, options map[string]string, edits ...e2e.Edit) *e2e.Set {
	copied := func(set *v1alpha1.ActionSet) {
		spec := backup.Spec.Actions[0].DeepCopy()
		spec.Name, spec.Artifacts = action, backup.DeepCopy().Status.Actions[0].Artifacts
		maps.Copy(spec.Options, options)
		set.Spec.Actions[0] = *spec
	}
	return s.op.Start(c, "postgres", append([]e2e.Edit{copied}, edits...)...)
}

func dumpOf(backup *e2e.Set) map[string]string {
	return backup.Status.Actions[0].Artifacts["dump"].KeyValue
}

func (s *OperatorSuite) TestPostgres(c *check.C) {
	var writes atomic.Int32
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	profile := seaweedFS(c).Behind(c, teststore.Front{Handle: func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method == http.MethodPut {
			writes.Add(1)
			<-released
		}
		store.ServeHTTP(w, r)
	}})
	objects := seaweedFS(c).Direct(c, profile)
	s.installProfile(c, "default-profile", profile)
	s.startPostgres(c)
	original := s.sql(c, "shop", checksum)
	c.Assert(original, check.Matches, `100000\|\w{32}\|10\|.+`)
	schema := s.schema(c)

	c.Log("a backup outlives its operator")
	backup := s.op.Set(c, s.op.Apply(c, s.example(c, "backup.yaml"))[0])
	backup.Await(c, "reporting its upload", func() bool { return writes.Load() > 0 && backup.Status.Progress.SizeUploadedB > 0 })
	s.checkTaskPod(c, profile.Credential.KeyPair.Secret)
	s.op.Kill(c)
	release()
	dump := dumpOf(backup.WaitComplete(c))
	c.Check(writes.Load(), check.Equals, int32(1))
	c.Assert(objects.Paths(c), check.DeepEquals, []string{dump["path"]})
	c.Check(dump["path"], check.Matches, "postgres/"+s.op.Target+`/shop/\d{8}T[\d.]+Z-shop\.dump\.zst`)
	c.Check(fingerprint(objects.Read(c, dump["path"])), check.Equals, dump["size"]+" bytes, SHA-256 "+dump["sha256"])
	c.Check(strconv.FormatInt(backup.Status.Progress.SizeUploadedB, 10), check.Equals, dump["size"])
	plain := s.like(c, backup, "backup", map[string]string{"compression": "none"}).WaitComplete(c)

	c.Log("a damaged backup leaves the data alone")
	s.sql(c, "shop", "UPDATE orders SET note = 'changed since' WHERE id = 1; CREATE TABLE later (id int REFERENCES orders)")
	changed := s.sql(c, "shop", checksum)
	s.restoreDamaged(c, objects, backup, plain)
	c.Check(s.sql(c, "shop", checksum), check.Equals, changed)

	c.Log("a restore replaces changed data")
	const awkwardName = `copy of "shop" a=b $(HOME)'s`
	elsewhere := s.like(c, backup, "restore", map[string]string{"database": awkwardName, "keepOwners": "false"})
	s.like(c, plain, "restore", nil).WaitComplete(c)
	c.Check(s.sql(c, "shop", checksum), check.Equals, original)
	c.Check(s.schema(c), check.Equals, schema)
	elsewhere.WaitComplete(c)
	c.Check(s.sql(c, `dbname='`+strings.ReplaceAll(awkwardName, "'", `\'`)+`'`, checksum), check.Equals, original)

	c.Log("a restore brings back a dropped database, and delete removes only its own backup")
	s.sql(c, "postgres", "DROP DATABASE shop")
	s.followUp(c, "restore", backup).WaitComplete(c)
	c.Check(s.sql(c, "shop", checksum), check.Equals, original)
	s.followUp(c, "delete", backup).WaitComplete(c)
	c.Check(objects.Paths(c), check.DeepEquals, []string{dumpOf(plain)["path"]})
}

// checkTaskPod checks that the running task shows no secret, and meets the restricted Pod Security level.
func (s *OperatorSuite) checkTaskPod(c *check.C, storeKey string) {
	pod := s.op.Kubectl(c, "get", "pods", "-n", s.op.Target, "-l", owner.UIDLabel, "--field-selector=status.phase=Running", "-o", "json")
	c.Check(pod, check.Matches, "(?s).*pg_dump.*")
	c.Check(strings.Contains(pod, storeKey) || strings.Contains(pod, "$(HOME)"), check.Equals, false)
	var tasks corev1.PodList
	teststore.NoError(c, json.Unmarshal([]byte(pod), &tasks))
	restricted := s.op.NewNamespace(c)
	s.op.Kubectl(c, "label", "namespace", restricted, "pod-security.kubernetes.io/enforce=restricted")
	twin := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: restricted, Name: "twin"}, Spec: tasks.Items[0].Spec}
	teststore.NoError(c, s.op.Client.Create(ctx, twin, client.DryRunAll))
}

func (s *OperatorSuite) restoreDamaged(c *check.C, objects teststore.Objects, packed, plain *e2e.Set) {
	whole := objects.Read(c, dumpOf(packed)["path"])
	objects.Write(c, "damaged/truncated", whole[:len(whole)-100])
	// In the last row, where pg_restore itself sees nothing wrong.
	altered := objects.Read(c, dumpOf(plain)["path"])
	altered[bytes.LastIndex(altered, []byte("grüße"))] = 'G'
	objects.Write(c, "damaged/altered", altered)
	from := func(path string) e2e.Edit {
		return func(set *v1alpha1.ActionSet) { set.Spec.Actions[0].Artifacts["dump"].KeyValue["path"] = path }
	}
	// With a size and checksum that fit, only pg_restore can tell, and by then all has been dropped.
	half := altered[:len(altered)/2]
	objects.Write(c, "damaged/half", half)
	vouched := func(set *v1alpha1.ActionSet) {
		dump := set.Spec.Actions[0].Artifacts["dump"].KeyValue
		dump["size"], dump["sha256"] = strconv.Itoa(len(half)), fmt.Sprintf("%x", sha256.Sum256(half))
	}
	for set, want := range map[*e2e.Set]string{
		s.like(c, plain, "restore", nil, from("damaged/half"), vouched): "pg_restore: error: could not read from input file",
		s.like(c, packed, "restore", nil, from("damaged/truncated")):    fmt.Sprintf("has %d bytes, and --size expects", len(whole)-100),
		s.like(c, plain, "restore", nil, from("damaged/altered")):       "and --sha256 expects " + dumpOf(plain)["sha256"],
	} {
		c.Check(set.WaitFailed(c).Status.Error.Message, check.Matches, "(?s).*"+want+".*")
	}
	teststore.NoError(c, objects.Delete(ctx, "damaged"))
}
