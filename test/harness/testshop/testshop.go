// Package testshop is a whole application for tests, which Helm installs: PostgreSQL, Redis, a client with two
// claims, and a custom resource that owns a Secret.
package testshop

import (
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/hack/image"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/testpg"
)

// Shop is the application in one namespace.
type Shop struct {
	cluster   *e2e.Cluster
	Namespace string
	// Vaults is the CRD of its custom resource.
	Vaults string
	values string
}

// At puts the images on the nodes, and installs nothing.
func At(c *check.C, cluster *e2e.Cluster, namespace string) Shop {
	group := namespace + ".example.com"
	web := cluster.Image(c, e2e.ImageSpec{
		Root: e2e.DebianRoot(c, "postgresql-15"), Env: []string{"PATH=" + image.DebianPostgres + ":/usr/bin:/bin"},
	})
	redis := cluster.Image(c, e2e.ImageSpec{Repository: "lab/redis", Root: e2e.ServersRoot(c)})
	return Shop{
		cluster: cluster, Namespace: namespace, Vaults: "vaults." + group,
		values: fmt.Sprintf("postgres=%s,redis=%s,web=%s,group=%s", testpg.Image(c, cluster, "15"), redis, web, group),
	}
}

// In returns a clone of the application.
func (s Shop) In(namespace string) Shop {
	s.Namespace = namespace
	return s
}

// Install installs the application into its namespace, which exists, and fills it.
func (s Shop) Install(c *check.C) {
	group := strings.TrimPrefix(s.Vaults, "vaults.")
	s.cluster.ApplyIn(c, s.Namespace, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: `+s.Vaults+`}
spec:
  group: `+group+`
  scope: Namespaced
  names: {plural: vaults, kind: Vault}
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	s.cluster.Kubectl(c, "wait", "--for=condition=Established", "crd/"+s.Vaults)
	s.Upgrade(c, "replicas=1,mode=first")
	s.cluster.ApplyIn(c, s.Namespace, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: owned,
  ownerReferences: [{apiVersion: %s/v1, kind: Vault, name: main, uid: %s, controller: true}]}}`,
		group, s.Get(c, s.Vaults+"/main", "{.metadata.uid}")))
	s.Run(c, "statefulset/db", "pg_isready -h db")
	s.SQL(c, "postgres", `CREATE ROLE app LOGIN PASSWORD 'planted-app'`)
	for _, database := range []string{"shop", "billing"} {
		s.SQL(c, "postgres", "CREATE DATABASE "+database+" OWNER app")
	}
	s.SQL(c, "shop", "SET ROLE app; CREATE TABLE orders AS "+
		"SELECT n AS id, md5(random()::text) AS note FROM generate_series(1, 20000) n")
	s.SQL(c, "billing", "SET ROLE app; CREATE TABLE invoices AS SELECT n AS amount FROM generate_series(1, 100) n")
	s.Run(c, "statefulset/cache", "redis-cli -e set session planted-session")
	s.Run(c, "deployment/web", "head -c 3000000 /dev/urandom >/uploads/picture; date +%N >/thumbs/small")
}

// Upgrade runs helm upgrade with some values, as --set takes them.
func (s Shop) Upgrade(c *check.C, values string) {
	_, err := s.cluster.Helm("", "upgrade", "--install", "shop", e2e.Path("test/harness/testshop/chart"),
		"-n", s.Namespace, "--set", s.values+","+values)
	c.Assert(err, check.IsNil)
}

// Get returns fields of some objects.
func (s Shop) Get(c *check.C, objects, jsonPath string) string {
	return s.cluster.Kubectl(c, "get", "-n", s.Namespace, objects, "-o", "jsonpath="+jsonPath)
}

// Run repeats a script in a workload's pod until it succeeds, and returns what it has printed.
func (s Shop) Run(c *check.C, workload, script string) (printed string) {
	e2e.Eventually(c, script+" in "+workload, func() (err error) {
		printed, err = s.cluster.TryKubectl("exec", "-n", s.Namespace, workload, "--", "bash", "-ec", script)
		return err
	})
	return printed
}

// SQL runs statements as the superuser.
func (s Shop) SQL(c *check.C, database, statements string) string {
	return s.cluster.Kubectl(c, "exec", "-n", s.Namespace, "db-0", "--", "psql", "-XAtq", database, "-c", statements)
}

// Data returns all that the client reads now, with its own login.
func (s Shop) Data(c *check.C) string {
	data := s.Run(c, "deployment/web", "bash -e /settings/read")
	c.Assert(data, check.Matches, `(?s)\d+\|.*session.*/uploads/.*/thumbs/.*`)
	return data
}

// CheckWhole checks that the client has found the data at its start, and that the rest is as Helm made it.
func (s Shop) CheckWhole(c *check.C, data string) {
	c.Check(s.Get(c, "deployments,statefulsets", "{.items[*].status.readyReplicas}"), check.Equals, "1 1 1")
	c.Check(s.Run(c, "deployment/web", "cat /tmp/at-start"), check.Equals, data)
	c.Check(s.Get(c, "secret/owned", "{.metadata.ownerReferences[0].uid}"), check.Equals,
		s.Get(c, s.Vaults+"/main", "{.metadata.uid}"))
	c.Check(s.Get(c, "service/db", "{.spec.clusterIP}"), check.Equals, "None")
	c.Check(s.Get(c, "service/web", "{..nodePort}"), check.Matches, `3\d+`)
	c.Check(s.Get(c, "cronjobs,ingresses,rolebindings", "{..suspend} {..number} {..subjects[0].namespace}"),
		check.Equals, "false 80 "+s.Namespace)
	c.Check(s.Get(c, "deployments,statefulsets,cronjobs", "{..annotations}"), check.Not(check.Matches), ".*held.*")
}
