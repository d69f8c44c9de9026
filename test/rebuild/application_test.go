//go:build e2e && rebuild

package rebuild

import (
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/testshop"
	"github.com/davit/davit/test/harness/teststore"
)

func (*RebuildSuite) TestOneCommandProtectsAndTwoBringItBack(c *check.C) {
	installDavit := func(cluster *e2e.Cluster) {
		values := fmt.Sprintf("{rbac: {allNamespaces: true}, config: {toolsImage: %q}}", cluster.ToolsImage(c))
		e2e.Install(c, e2e.Options{Namespace: "kanister", Target: "default", Values: values})
	}
	cluster := e2e.Connect(c).Replace(c)
	store := teststore.StartMinIO(c, c.MkDir())
	installDavit(cluster)
	args, kit := teststore.CreateArgs(c, "store", store.NewBucket(c, "backups", false))
	cluster.Davit(c, 0, args...)
	cluster.Kubectl(c, "create", "namespace", "shop")
	app := testshop.At(c, cluster, "shop")
	app.Install(c)
	data := app.Data(c)

	cluster.Davit(c, 0, strings.Fields("protect shop --profile store --yes")...)
	store.Stop()
	cluster = cluster.Replace(c)
	store.Resume(c)
	// The next test wants the same names.
	defer cluster.Replace(c)
	defer store.Stop()
	app = testshop.At(c, cluster, "shop")

	c.Log("a clone needs no operator")
	cluster.Davit(c, 0, "restore", "shop", "--to-namespace", "copy", "--embedded", "--kit", kit, "--yes",
		"--set", "kandoImage="+cluster.DavitImage(c), "--set", "toolsImage="+cluster.ToolsImage(c))
	c.Check(app.In("copy").SQL(c, "billing", "SELECT sum(amount) FROM invoices"), check.Equals, "5050\n")

	installDavit(cluster)
	c.Check(cluster.Davit(c, 0, "recover", kit), check.Matches,
		`(?s).*The application shop: cache, db, objects, web\n.*Restore: davit restore shop .*`)
	cluster.Davit(c, 0, strings.Fields("restore shop --yes")...)
	app.CheckWhole(c, data)
	app.Upgrade(c, "replicas=2,mode=second")
	c.Check(app.Get(c, "deployment/web", "{.spec.replicas}"), check.Equals, "2")

	c.Log("backups go on")
	e2e.Eventually(c, "the Schedule to go on", func() error {
		status := cluster.Kubectl(c, "get", "-n", "kanister", "schedules.davit.dev/shop", "-o",
			"jsonpath={.status.restored} {.status.nextRunTime}")
		return e2e.Unless(len(strings.Fields(status)) == 2, "it has %q", status)
	})
	cluster.Davit(c, 0, "schedule", "trigger", "shop")
}
