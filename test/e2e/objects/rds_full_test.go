//go:build e2e && full

package objects

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/rds"
	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *Suite) TestRDSAurora(c *check.C) {
	keys := s.startAmazon(c)
	const engine = "aurora-postgresql"
	_, err := s.aws.client.CreateDBCluster(ctx, &rds.CreateDBClusterInput{
		DBClusterIdentifier: new("sky"), Engine: new(engine), MasterUsername: new("postgres"), MasterUserPassword: new("not-checked"), DBSubnetGroupName: new(subnetGroup),
	})
	c.Assert(err, check.IsNil)
	_, err = s.aws.client.CreateDBInstance(ctx, &rds.CreateDBInstanceInput{
		DBClusterIdentifier: new("sky"), DBInstanceIdentifier: new("sky-old"), Engine: new(engine), DBInstanceClass: new("db.t3.medium"),
	})
	c.Assert(err, check.IsNil)
	const aurora, taken = ", dbEngine: " + engine, "{{ .Phases.a.Output.snapshotID }}"
	set := s.op.Run(c, phases(
		phase("a", "CreateRDSSnapshot", bySecret+"instanceID: sky"+aurora),
		phase("b", "RestoreRDSSnapshot", replacing("sky", taken)+aurora),
		phase("c", "DeleteRDSSnapshot", bySecret+"snapshotID: "+e2e.Quote(taken)+aurora)), keys)
	c.Check(outputOf(c, set)["allocatedStorage"], check.Equals, "0GiB")
	c.Check(s.aws.changesTo("sky"), check.DeepEquals, []string{
		"CreateDBClusterSnapshot", "RestoreDBClusterFromSnapshot", "CreateDBInstance", "ModifyDBCluster", "ModifyDBInstance",
		"ModifyDBCluster", "ModifyDBInstance", "ModifyDBCluster", "ModifyDBInstance",
		"DeleteDBInstance", "DeleteDBCluster", "DeleteDBClusterSnapshot",
	})
	members := s.instances(c, "sky")
	c.Assert(members, check.HasLen, 1)
	c.Check(*members[0].DBInstanceIdentifier, check.Equals, "sky-old")
	c.Check(*members[0].DBInstanceClass, check.Equals, "db.t3.medium")
}

const (
	password = `it's "$HOME" $(x) \ ok`
	oddName  = `my $db's=x`
	server   = `{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: app, image: %q,
  command: [sh, -ec, 'initdb --no-sync --auth-host=scram-sha-256 --pwfile=/login/password; echo "host all all all scram-sha-256" >>$PGDATA/pg_hba.conf; exec postgres -k /tmp -h "*" -F'],
  readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}, volumeMounts: [{name: login, mountPath: /login}]}], volumes: [{name: login, secret: {secretName: login}}]}}`
	checksum = "select count(*), md5(string_agg(note, '' order by id)) from notes"
)

func (s *Suite) sql(c *check.C, pod, database, statement string) string {
	return strings.TrimSpace(s.op.Kubectl(c, "exec", "-n", s.op.Target, pod, "--", "env", "PGDATABASE="+database, "psql", "-h", "/tmp", "-XAtq", "-c", statement))
}

func filesOf(c *check.C, archive []byte) (names []string) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	c.Assert(err, check.IsNil)
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return names
		}
		c.Assert(err, check.IsNil)
		if header.Typeflag == tar.TypeReg {
			names = append(names, header.Name)
		}
	}
}

func archiveOf(c *check.C, name, content string) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	c.Assert(files.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}), check.IsNil)
	_, err := io.WriteString(files, content)
	c.Assert(errors.Join(err, files.Close(), zipped.Close()), check.IsNil)
	return archive.Bytes()
}

// dumps is a source and a destination with real PostgreSQL behind them, and a store.
type dumps struct {
	*Suite
	image   string
	store   teststore.Objects
	where   location.Profile
	profile e2e.Edit
}

func (s *Suite) startDumps(c *check.C, store *teststore.Server) dumps {
	s.startAmazon(c)
	profile := store.Profile()
	profile.Location.Region = "us-east-1"
	d := dumps{
		Suite: s, store: store.Direct(c, profile), where: profile,
		profile: s.op.Action(c, `{profile: {name: store, namespace: "${NAMESPACE}"}, secrets: {db: {name: login, namespace: "${TARGET}"}}}`),
		image: s.op.Image(c, e2e.ImageSpec{
			Root: e2e.DebianRoot(c, "postgresql-15"), User: "postgres", Env: []string{"PATH=/usr/lib/postgresql/15/bin:/usr/local/bin:/usr/bin:/bin", "PGDATA=/tmp/data"},
		}),
	}
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "store", profile))
	s.apply(c, "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "+e2e.Quote(password)+"}}",
		fmt.Sprintf(server, "source", d.image), fmt.Sprintf(server, "destination", d.image))
	for _, id := range []string{"source", "destination"} {
		s.newInstance(c, id, false)
		s.aws.hosts.Store(id, s.op.AwaitPod(c, s.op.Target, id).Status.PodIP)
	}
	s.newSnapshot(c, "source", "nightly")
	s.sql(c, "source", "postgres", `create database "`+oddName+`"`)
	s.sql(c, "source", oddName, `create table notes as select id, md5(id::text) || E'\nCREATE DATABASE it''s\\' as note from generate_series(1, 500) id`)
	return d
}

func (d dumps) start(c *check.C, function, args string, edits ...e2e.Edit) *e2e.Set {
	common := fmt.Sprintf(`namespace: "${TARGET}", dbEngine: PostgreSQL, image: %q, password: "{{ toString .Secrets.db.Data.password }}", `, d.image)
	return d.call(c, function, common+args, append(edits, d.profile)...)
}

func (d dumps) export(c *check.C, more string, edits ...e2e.Edit) *e2e.Set {
	return d.start(c, "ExportRDSSnapshotToLocation", "instanceID: source, snapshotID: nightly, "+more, edits...)
}

func (d dumps) load(c *check.C, backupID string, edits ...e2e.Edit) *e2e.Set {
	return d.start(c, "RestoreRDSSnapshot", "instanceID: destination, username: postgres, backupArtifactPrefix: source, backupID: "+backupID, edits...)
}

func (s *Suite) TestRDSDumpAcrossRestarts(c *check.C) {
	store := teststore.Start(c, location.S3)
	defer store.Stop()
	d := s.startDumps(c, store)
	// The pods cannot start without this ConfigMap.
	heldBy := func(name string) e2e.Edit {
		return s.op.Action(c, "podOverride: {volumes: [{name: gate, configMap: {name: "+name+"}}], containers: [{name: container, volumeMounts: [{name: gate, mountPath: /gate}]}]}")
	}

	inPod := d.export(c, "", heldBy("export-gate"))
	awaitCheckpoint(c, inPod, `"uid"`)
	s.aws.busy.Store("source-", "creating")
	inAWS, cancelled := d.export(c, "backupArtifactPrefix: other, databases: '[postgres]'"), d.export(c, "")
	awaitCheckpoint(c, inAWS, `"accepted"`)
	awaitCheckpoint(c, cancelled, `"accepted"`)
	c.Check(s.instances(c, "source-"), check.HasLen, 3)
	s.op.Kill(c)
	cancelled.Cancel(c)
	checkRefusals(c, refusal{cancelled, v1alpha1.ReasonCancelled, ""})
	s.apply(c, configMap("name: export-gate"))
	s.aws.busy.Delete("source-")
	checkRefusals(c, refusal{d.export(c, "databases: [postgres, absent]"), v1alpha1.ReasonCommandFailed, `database "absent" does not exist`})
	backupID, otherID := fmt.Sprint(outputOf(c, inPod)["backupID"]), fmt.Sprint(outputOf(c, inAWS)["backupID"])
	c.Assert(backupID, check.Matches, `backup-[a-z0-9]{10}\.tar\.gz`)
	c.Check(s.instances(c, "source-"), check.HasLen, 0)
	c.Assert(d.store.Paths(c), check.DeepEquals, []string{"other/" + otherID, "source/" + backupID})
	c.Check(filesOf(c, d.store.Read(c, "other/"+otherID)), check.DeepEquals, []string{"backup/postgres.sql"})
	archive := d.store.Read(c, "source/"+backupID)
	c.Check(filesOf(c, archive), check.HasLen, 3)

	d.store.Write(c, "source/cut", archive[:len(archive)-4])
	checkRefusals(c, refusal{d.load(c, "cut"), v1alpha1.ReasonCommandFailed, "unexpected end of file"})
	c.Check(s.sql(c, "destination", "postgres", "select count(*) from pg_database"), check.Equals, "3")

	load := d.load(c, backupID, heldBy("load-gate"))
	awaitCheckpoint(c, load, `"uid"`)
	s.op.Kill(c)
	s.apply(c, configMap("name: load-gate"))
	c.Check(outputOf(c, load)["endpoint"], check.Equals, byPrefix(&s.aws.hosts, "destination"))
	want := s.sql(c, "source", oddName, checksum)
	c.Check(want, check.Matches, `500\|\w{32}`)
	c.Check(s.sql(c, "destination", oddName, checksum), check.Equals, want)

	d.store.Write(c, "source/flawed", archiveOf(c, "backup/flawed.sql",
		"SET transaction_timeout = 0;\nCREATE DATABASE flawed;\n\\connect flawed\nGRANT ALL ON SCHEMA public TO nobody;\nCREATE TABLE later AS SELECT 7;\n"))
	checkRefusals(c,
		refusal{d.load(c, backupID), v1alpha1.ReasonCommandFailed, "already has 1 tables, so nothing was loaded; drop or rename it"},
		refusal{d.load(c, "flawed"), v1alpha1.ReasonCommandFailed, `1 statements failed.*role "nobody" does not exist`})
	c.Check(s.sql(c, "destination", oddName, checksum), check.Equals, want)
	c.Check(s.sql(c, "destination", "flawed", "table later"), check.Equals, "7")
	for _, set := range []*e2e.Set{inPod, inAWS, cancelled, load} {
		set.WaitClean(c)
	}
	d.checkWithAKey(c, want)
}

func (d dumps) checkWithAKey(c *check.C, want string) {
	d.op.Apply(c, teststore.KeyedManifest(d.op.Namespace, "store", d.where, teststore.NewKeys(c)))
	backupID := fmt.Sprint(outputOf(c, d.export(c, ""))["backupID"])
	c.Check(string(d.store.Read(c, "source/"+backupID)[:18]), check.Equals, "age-encryption.org")
	d.sql(c, "destination", "postgres", `drop database "`+oddName+`"`)
	d.load(c, backupID).WaitComplete(c)
	c.Check(d.sql(c, "destination", oddName, checksum), check.Equals, want)
}
