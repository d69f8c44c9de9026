//go:build e2e

// Package archive_test saves and restores the objects of an application that Helm has installed.
package archive_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

// Suite has one operator with rights on all namespaces, and a team.
type Suite struct {
	op        *e2e.Operator
	minio     *teststore.MinIO
	store     teststore.Objects
	kit, team string
	teamStore []string
}

var _ = check.Suite(&Suite{})

func (s *Suite) SetUpSuite(c *check.C) {
	s.minio = teststore.StartMinIO(c, c.MkDir())
	s.team = e2e.Connect(c).NewNamespace(c)
	profile := s.minio.NewBucket(c, "store", false)
	s.op = e2e.Install(c, e2e.Options{Values: fmt.Sprintf(
		"{rbac: {allNamespaces: true}, tenants: {namespaces: [%s], allowedEndpoints: [%q]}}",
		s.team, profile.Location.Endpoint)})
	args, kit := teststore.CreateArgs(c, "store", profile)
	s.davit(c, 0, "%s", strings.Join(args, " "))
	s.store, s.kit = s.minio.Objects(c, profile), kit
	s.teamStore, _ = teststore.CreateArgs(c, "store", s.minio.NewBucket(c, "team", false))
}

func (s *Suite) TearDownSuite(*check.C) { s.minio.Stop() }

// davit returns what was printed, with single spaces.
func (s *Suite) davit(c *check.C, exitCode int, format string, args ...any) string {
	words := append([]string{"-n", s.op.Namespace}, strings.Fields(fmt.Sprintf(format, args...))...)
	return strings.Join(strings.Fields(s.op.Davit(c, exitCode, words...)), " ")
}

func (s *Suite) get(c *check.C, namespace, object, path string) string {
	return s.op.Kubectl(c, "get", "-n", namespace, object, "-o", "jsonpath="+path)
}

func (s *Suite) helm(c *check.C, namespace string, replicas int) {
	_, err := s.op.Helm("", "upgrade", "--install", "shop", e2e.Path("test/e2e/archive/testdata/shop"), "-n", namespace,
		"--set", fmt.Sprintf("image=%s,replicas=%d", e2e.Busybox, replicas))
	c.Assert(err, check.IsNil)
}

// install makes the application, and returns the CRD of its custom resource, which owns a Secret.
func (s *Suite) install(c *check.C, namespace string) string {
	s.helm(c, namespace, 1)
	group := namespace + ".example.com"
	s.op.ApplyIn(c, namespace, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: vaults.`+group+`}
spec:
  group: `+group+`
  scope: Namespaced
  names: {plural: vaults, kind: Vault}
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	s.op.Kubectl(c, "wait", "--for=condition=Established", "crd/vaults."+group)
	s.op.ApplyIn(c, namespace, `{apiVersion: `+group+`/v1, kind: Vault, metadata: {name: main}, spec: {size: 3}}`)
	s.op.ApplyIn(c, namespace, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: owned,
  ownerReferences: [{apiVersion: %s/v1, kind: Vault, name: main, uid: %s, controller: true}]}}`,
		group, s.get(c, namespace, "vaults."+group+"/main", "{.metadata.uid}")))
	return "vaults." + group
}

// unpack opens the one archive of a namespace as the Blueprint's page says, and lists its files.
func (s *Suite) unpack(c *check.C, namespace string) (path, files string) {
	for _, each := range s.store.Paths(c) {
		if strings.HasPrefix(each, "objects/"+namespace+"/") {
			path = each
		}
	}
	cmd := exec.Command("bash", "-ec", `set -o pipefail; grep -o 'AGE-SECRET-KEY-1[0-9A-Z]*' "$1" >key.txt
"$2" -d -i key.txt | tar xz; grep -q 'MODE: "on"' configmaps/settings.yaml; ls */*`, "", s.kit,
		e2e.Tool(c, "conda", "age", "age"))
	cmd.Dir, cmd.Stdin = c.MkDir(), bytes.NewReader(s.store.Read(c, path))
	listed, err := cmd.CombinedOutput()
	c.Assert(err, check.IsNil, check.Commentf("%s", listed))
	return path, strings.Join(strings.Fields(string(listed)), " ")
}

func (s *Suite) TestAnApplicationComesBack(c *check.C) {
	shop := s.op.NewNamespace(c)
	vaults := s.install(c, shop)
	defer s.op.Kubectl(c, "delete", "crd", vaults, "--ignore-not-found", "--wait=false")
	s.op.Label(c, shop, "tier", "gold")
	s.davit(c, 0, "run builtin/objects backup namespace/%s --profile store --name shop", shop)
	s.store.CheckSecret(c, "planted")
	path, files := s.unpack(c, shop)
	c.Check(strings.ReplaceAll(files, ".yaml", ""), check.Equals, strings.Join([]string{
		"configmaps/settings", "cronjobs.batch/invoices", "customresourcedefinitions.apiextensions.k8s.io/" + vaults,
		"deployments.apps/web", "namespaces/" + shop, "persistentvolumeclaims/uploads", "resourcequotas/quota",
		"rolebindings.rbac.authorization.k8s.io/web", "secrets/login", "secrets/owned",
		"secrets/sh.helm.release.v1.shop.v1",
		"serviceaccounts/default", "serviceaccounts/web", "services/peers", "services/web", vaults + "/main",
	}, " "))

	c.Check(s.davit(c, 0, "run drill namespace/%s --from shop", s.op.Target), check.Matches,
		".*Read 16 objects. The API server has judged 1. in a dry run.*")

	c.Log("over the live application, a restore changes only what it is told to")
	c.Check(s.davit(c, 0, "restore shop --yes"), check.Not(check.Matches), ".*ObjectsLeftOut.*")
	s.op.Kubectl(c, "patch", "-n", shop, "configmap/settings", "-p", `{"data": {"EXTRA": "1"}}`)
	s.op.Kubectl(c, "delete", "-n", shop, "secret/login")
	c.Check(s.davit(c, 1, "restore shop --yes"), check.Matches,
		".*nothing was restored.* differ.*: configmaps/settings;.*")
	c.Check(s.get(c, shop, "secrets", "{..name}"), check.Not(check.Matches), ".*login.*")
	c.Check(s.davit(c, 0, "restore shop --yes --option existing=keep"), check.Matches, ".*kept: configmaps/settings.*")
	s.davit(c, 0, "restore shop --yes --option existing=replace --option selector=part=settings")
	c.Check(s.get(c, shop, "configmap/settings", "{.data}"), check.Equals, `{"MODE":"on"}`)

	s.checkClone(c, shop, vaults)

	c.Log("a changed archive restores nothing")
	s.op.Kubectl(c, "delete", "crd", vaults)
	s.op.Kubectl(c, "delete", "namespace", shop)
	s.op.Kubectl(c, "create", "namespace", shop)
	whole := s.store.Read(c, path)
	s.store.Write(c, path, append(bytes.Clone(whole[:len(whole)-1]), whole[len(whole)-1]+1))
	c.Check(s.davit(c, 1, "restore shop --yes"), check.Matches, ".*BackupDamaged.*")
	c.Check(s.get(c, shop, "secrets,services", "{..name}"), check.Equals, "")
	s.store.Write(c, path, whole)

	c.Log("after the loss of the namespace and the CRD, with the operator killed")
	created := s.davit(c, 0, "restore shop --yes --force --detach -o name")
	back := s.op.Set(c, regexp.MustCompile(`actionset.cr.kanister.io/(\S+)`).FindStringSubmatch(created)[1])
	back.Await(c, "the plan", func() bool { return strings.Contains(e2e.YAML(back.Status), "planned") })
	s.op.Kill(c)
	c.Check(back.WaitComplete(c).Phase("restore").Warnings, check.HasLen, 0)
	s.op.Kubectl(c, "rollout", "status", "-n", shop, "deployment/web", "--timeout=2m")
	c.Check(s.op.Kubectl(c, "exec", "-n", shop, "deployment/web", "--", "sh", "-c", "printf $PASSWORD$MODE"),
		check.Equals, "planted-passwordon")
	c.Check(s.get(c, shop, "secret/owned", "{.metadata.ownerReferences[0].uid}"), check.Equals,
		s.get(c, shop, vaults+"/main", "{.metadata.uid}"))
	c.Check(s.get(c, shop, "service/peers", "{.spec.clusterIP}"), check.Equals, "None")
	c.Check(s.get(c, shop, "namespace/"+shop, "{.metadata.labels.tier}"), check.Equals, "gold")
	s.helm(c, shop, 0)
	c.Check(s.get(c, shop, "deployment/web", "{.spec.replicas}"), check.Equals, "0")
}

func (s *Suite) checkClone(c *check.C, shop, vaults string) {
	c.Log("nothing runs in a clone until it is started")
	const kinds = "configmaps,secrets,services,cronjobs,rolebindings"
	const versions = "{.items[*].metadata.resourceVersion}"
	clone, before := s.op.NewNamespace(c), s.get(c, shop, kinds, versions)
	const restore = "restore shop --yes --to namespace/%s --option storageClasses=old=new"
	c.Check(s.davit(c, 0, restore, clone), check.Matches, ".*the clone lacks these until.*"+vaults+".*")
	c.Check(s.get(c, clone, "deployments,cronjobs,pvc,rolebindings",
		"{.items[*].spec.replicas} {..suspend} {..storageClassName} {..subjects[0].namespace}"),
		check.Equals, "0 true new "+clone)
	s.davit(c, 0, restore+" --option start=true --option existing=replace", clone)
	c.Check(s.get(c, clone, "deployments,"+vaults, "{.items[*].spec.replicas} {..size}"), check.Equals, "1 3")
	c.Check(s.get(c, shop, kinds, versions), check.Equals, before)
}

func (s *Suite) TestWhatCannotBeSavedWholeIsRefused(c *check.C) {
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "plain", s.minio.NewBucket(c, "plain", false)))
	backUp := "run builtin/objects backup namespace/" + s.op.Target + " --profile plain"
	c.Check(s.davit(c, 1, "%s", backUp), check.Matches, ".*Secrets are never stored unencrypted.*")
	c.Check(s.davit(c, 1, "%s --option exclude=secrets,cnfigmaps", backUp), check.Matches,
		`.*"cnfigmaps" names no kind.*`)
	s.davit(c, 0, "%s --option exclude=secrets --name plain", backUp)
	s.davit(c, 0, "backups verify plain --read")
	s.davit(c, 0, "restore plain --yes")
	s.davit(c, 0, "backups delete plain --yes")
}

func (s *Suite) TestATeamHasTheRights(c *check.C) {
	s.op.AwaitClaim(c, s.team)
	vaults := s.install(c, s.team)
	defer s.op.Kubectl(c, "delete", "crd", vaults, "--wait=false")
	s.davit(c, 0, "%s -n %s", strings.Join(s.teamStore, " "), s.team)
	const backUp = "run builtin/objects backup namespace/%s -n %[1]s --profile store"
	s.davit(c, 0, backUp+" --name own", s.team)
	s.op.Kubectl(c, "delete", "-n", s.team, "deployment/web", "secret/owned", "cronjob/invoices")
	s.davit(c, 0, "restore own --yes -n %s", s.team)
	c.Check(s.get(c, s.team, "secret/owned", "{..kind}"), check.Equals, "Secret Vault")

	s.op.Kubectl(c, "delete", "-n", s.team, "resourcequota/quota")
	c.Check(s.davit(c, 1, "restore own --yes -n %s", s.team), check.Matches,
		".*nothing was restored.*/davit may not create resourcequotas.*")
	s.op.GiveAccount(c, s.team, "editor")
	c.Check(s.davit(c, 1, backUp+" --service-account editor --option exclude=crd", s.team), check.Matches,
		".*these kinds may not be listed.*roles.rbac.authorization.k8s.io.*"+vaults+".*")
}
