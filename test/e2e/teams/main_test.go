//go:build e2e

// Package teams_test has teams share an operator, and try what they must not be able to do.
package teams_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

// Suite shares one operator, which lists two teams, and one store.
type Suite struct {
	op        *e2e.Operator
	minio     *teststore.MinIO
	red, blue team
	// doomed is a third team's namespace, for the test that deletes one.
	doomed string
}

var _ = check.Suite(&Suite{})

// team has a pod app, a Secret login, a ConfigMap settings and a Profile store. So has the operator's namespace.
type team struct {
	*e2e.Operator
	// admin is a user with no right outside the namespace.
	admin string
	store teststore.Objects
}

const operatorSecret = "only-the-operator-knows"

func (s *Suite) SetUpSuite(c *check.C) {
	cluster := e2e.Connect(c)
	s.minio = teststore.StartMinIO(c, c.MkDir())
	red, blue := cluster.NewNamespace(c), cluster.NewNamespace(c)
	s.doomed = cluster.NewNamespace(c)
	own := s.minio.NewBucket(c, "operator", false)
	s.op = e2e.Install(c, e2e.Options{Values: fmt.Sprintf(`
tenants: {namespaces: [%s, %s, %s], allowedEndpoints: [%q], memoryMiB: 4}
rbac: {targetNamespaces: [%[1]s, %[2]s], volumeSnapshotContents: true}
diagnostics: {nodeAccess: {enabled: true}}
secureDefaultsForJobPods: false
extraEnv: [{name: OPERATOR_SECRET, value: %[5]s}]
config: {toolsImage: %[6]q}`, red, blue, s.doomed, own.Location.Endpoint, operatorSecret, cluster.ToolsImage(c))})
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "store", own)+"\n---"+furniture)
	s.red, s.blue = s.newTeam(c, red), s.newTeam(c, blue)
	s.op.AwaitPod(c, s.op.Namespace, "app")
}

func (s *Suite) TearDownSuite(*check.C) { s.minio.Stop() }

// No test may cost the other teams their operator.
func (s *Suite) TearDownTest(c *check.C) {
	for _, pod := range s.op.Pods(c) {
		last := pod.Status.ContainerStatuses[0].LastTerminationState.Terminated
		const killedByTest = 137
		c.Check(last == nil || last.ExitCode == killedByTest, check.Equals, true, check.Commentf("%s", e2e.YAML(last)))
	}
}

const furniture = `
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 0
  containers: [{name: app, image: "${BUSYBOX}", command: [sleep, "86400"]}]
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "password-of-${NAMESPACE}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: fast}}
`

func (s *Suite) newTeam(c *check.C, namespace string) team {
	t := team{Operator: s.op.Team(namespace), admin: s.op.NewUser(c, namespace, "admin")}
	t.Apply(c, furniture)
	profile := s.minio.NewBucket(c, namespace, false)
	t.store = s.minio.Objects(c, profile)
	s.op.AwaitClaim(c, namespace)
	args, _ := teststore.CreateArgs(c, "store", profile)
	t.davit(c, 0, "%s", strings.Join(args, " "))
	t.AwaitPod(c, namespace, "app")
	return t
}

// davit runs a command line as the team's admin.
func (t team) davit(c *check.C, exitCode int, format string, args ...any) string {
	words := strings.Fields(t.Expand(fmt.Sprintf(format, args...)))
	return t.Davit(c, exitCode, append([]string{"-n", t.Namespace, "--as", t.admin}, words...)...)
}

func (t team) account() string { return "system:serviceaccount:" + t.Namespace + ":davit" }

func (t team) backups(c *check.C) []davit.Backup {
	var list davit.BackupList
	c.Assert(t.Client.List(context.Background(), &list, client.InNamespace(t.Namespace)), check.IsNil)
	return list.Items
}

func execs(script string, more ...string) string {
	return "phases: [" + e2e.ExecPhase("act", "app", script, more...) + "]"
}
