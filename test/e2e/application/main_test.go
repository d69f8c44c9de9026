//go:build e2e

// Package application_test protects a whole application, and brings it back.
package application_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/testshop"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

// Suite has one operator with rights on all namespaces, and a team.
type Suite struct {
	op    *e2e.Operator
	minio *teststore.MinIO
	team  string
	crds  []string
}

var _ = check.Suite(&Suite{})

func (s *Suite) SetUpSuite(c *check.C) {
	s.minio = teststore.StartMinIO(c, c.MkDir())
	profile := s.minio.NewBucket(c, "store", false)
	s.team = e2e.Connect(c).NewNamespace(c)
	s.op = e2e.Install(c, e2e.Options{Values: fmt.Sprintf(
		"{rbac: {allNamespaces: true}, config: {toolsImage: %q}, tenants: {namespaces: [%s], allowedEndpoints: [%q]}}",
		e2e.Connect(c).ToolsImage(c), s.team, profile.Location.Endpoint)})
	args, _ := teststore.CreateArgs(c, "store", profile)
	s.davit(c, 0, "%s", strings.Join(args, " "))
}

func (s *Suite) TearDownSuite(c *check.C) {
	s.minio.Stop()
	for _, crd := range s.crds {
		s.op.Kubectl(c, "delete", "crd", crd, "--ignore-not-found", "--wait=false")
	}
}

// davit returns what was printed, with single spaces.
func (s *Suite) davit(c *check.C, exitCode int, format string, args ...any) string {
	words := append([]string{"-n", s.op.Namespace}, strings.Fields(fmt.Sprintf(format, args...))...)
	printed := s.op.Davit(c, exitCode, words...)
	c.Check(printed, check.Not(check.Matches), "(?s).*(planted-|cGxhbnRlZC).*")
	return strings.Join(strings.Fields(printed), " ")
}

// has checks that a text has each pattern.
func has(c *check.C, text string, patterns ...string) {
	for _, pattern := range patterns {
		c.Check(text, check.Matches, "(?s).*"+pattern+".*")
	}
}

func (s *Suite) newShop(c *check.C) testshop.Shop {
	shop := testshop.At(c, s.op.Cluster, s.op.NewNamespace(c))
	s.crds = append(s.crds, shop.Vaults)
	shop.Install(c)
	return shop
}

var setName = regexp.MustCompile(`actionset.cr.kanister.io/(\S+)`)

func (s *Suite) detach(c *check.C, format string, args ...any) *e2e.Set {
	return s.op.Set(c, setName.FindStringSubmatch(s.davit(c, 0, format+" --detach -o name", args...))[1])
}

func (s *Suite) awaitSchedule(c *check.C, name, jsonPath, pattern string) {
	e2e.Eventually(c, "the Schedule to have "+pattern, func() error {
		found := s.op.Kubectl(c, "get", "-n", s.op.Namespace, "schedules.davit.dev/"+name, "-o", "jsonpath="+jsonPath)
		return e2e.Unless(regexp.MustCompile(pattern).MatchString(found), "it has %q", found)
	})
}

func (s *Suite) TestAnApplicationOutlivesItsNamespace(c *check.C) {
	shop := s.newShop(c)
	name, data := shop.Namespace, shop.Data(c)
	has(c, s.davit(c, 0, "protect %s --profile store --yes", name),
		"statefulset/cache builtin/redis a dump, in place of data-cache-0",
		"statefulset/db builtin/postgres a dump, as postgres, in place of data-db-0",
		"deployment/web builtin/volume the files of thumbs, uploads", "Stopped deployment/web",
		"Kept 7 daily, 4 weekly, 6 monthly", "schedule/"+name+" created", "Restore with: davit restore "+name+" ")
	has(c, s.davit(c, 0, "protect %s", name), "schedule/"+name+" unchanged The next backup")
	s.awaitSchedule(c, name, `{..conditions[?(@.type=="Covered")].status}`, "^True$")

	s.op.Kubectl(c, "delete", "namespace", name)
	s.op.Kubectl(c, "delete", "crd", shop.Vaults)
	has(c, s.davit(c, 1, "restore %s --yes --storage-class standard=gone --storage-class old=new", name),
		`no saved claim has the class "old"`, `storage class "gone", for data-cache-0, data-db-0, thumbs, uploads`)
	has(c, s.davit(c, 0, "restore %s --yes", name), "new secret/login", "new customresourcedefinition/vaults",
		"Create the namespace", "Let the Schedule "+name+" go on")
	shop.CheckWhole(c, data)
	s.awaitSchedule(c, name, "{.status.restored}", "^restore-")
	shop.Upgrade(c, "replicas=2,mode=second")
	c.Check(shop.Get(c, "deployment/web", "{.spec.replicas}"), check.Equals, "2")
}
