//go:build e2e && rebuild

package rebuild

import (
	"fmt"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/testpg"
	"github.com/davit/davit/test/harness/teststore"
)

// shop is a database and a volume, with the values that a restore must bring back.
type shop struct {
	db    *testpg.Server
	files e2e.Folder
}

func newShop(c *check.C, cluster *e2e.Cluster) shop {
	return shop{testpg.StartIn(c, cluster, "default"), cluster.Claim(c, "default", "uploads")}
}

func (s shop) checksums(c *check.C) string {
	return s.db.Checksum(c, testpg.Name) + s.files.Shell(c, "sha256sum *")
}

func install(c *check.C, cluster *e2e.Cluster) (*e2e.Operator, func(format string, args ...any) string) {
	values := fmt.Sprintf("config: {toolsImage: %q}", cluster.ToolsImage(c))
	op := e2e.Install(c, e2e.Options{Namespace: "kanister", Target: "default", Values: values})
	return op, func(format string, args ...any) string {
		return op.Davit(c, 0, strings.Fields("-n kanister "+fmt.Sprintf(format, args...))...)
	}
}

// nightly uses a Blueprint of the cluster, which only the records can bring back.
const nightly = `
apiVersion: davit.dev/v1alpha1
kind: Schedule
metadata: {name: nightly}
spec:
  schedule: "@yearly"
  copyTo: {name: offsite}
  actionSetTemplate:
    spec:
      actions:
        - name: backup
          blueprint: postgres
          object: {kind: StatefulSet, namespace: default, name: shop}
          secrets: {postgres: {namespace: default, name: shop}}
          options: {database: shop}
          profile: {namespace: kanister, name: store}
        - name: backup
          blueprint: builtin/volume
          object: {kind: PVC, namespace: default, name: uploads}
          profile: {namespace: kanister, name: store}
`

// The kits and the folders of the two stores are all that goes from one cluster to the next.
func (*RebuildSuite) TestAKitAndItsBucketAreEnough(c *check.C) {
	cluster := e2e.Connect(c).Replace(c)
	near, far := teststore.StartMinIO(c, c.MkDir()), teststore.StartMinIO(c, c.MkDir())
	op, davit := install(c, cluster)
	args, kit := teststore.CreateArgs(c, "store", near.NewBucket(c, "backups", true))
	davit("%s --lock 1d", strings.Join(args, " "))
	args, offsiteKit := teststore.CreateArgs(c, "offsite", far.NewBucket(c, "offsite", false))
	davit("%s", strings.Join(args, " "))
	app := newShop(c, cluster)
	app.db.Fill(c)
	app.files.Shell(c, "head -c 3000000 /dev/urandom >picture")
	want, wantRows := app.checksums(c), app.db.Checksum(c, testpg.Name)
	op.Apply(c, e2e.Read(c, "blueprints/postgres/blueprint.yaml")+"\n---"+nightly)
	davit("schedule trigger nightly")
	e2e.Eventually(c, "two backups and their copies, with records", func() error {
		records := op.Kubectl(c, "get", "backups.davit.dev", "-n", "kanister", "-o", "jsonpath={..record.revision}")
		return e2e.Unless(len(strings.Fields(records)) == 4, "%s", davit("backups"))
	})
	near.Stop()
	far.Stop()

	c.Log("the kit restores with no operator and no CRDs")
	cluster = cluster.Replace(c)
	near.Resume(c)
	app = newShop(c, cluster)
	c.Check(cluster.Davit(c, 0, "recover", kit, "--embedded"), check.Matches, `(?s).*Restore: davit restore nightly-.*`)
	cluster.Davit(c, 0, "restore", "--latest", "--embedded", "--kit", kit, "--yes",
		"--set", "kandoImage="+cluster.DavitImage(c), "--set", "toolsImage="+cluster.ToolsImage(c))
	c.Check(app.checksums(c), check.Equals, want)
	c.Check(cluster.Kubectl(c, "get", "crds,secrets", "-o", "name"), check.Equals, "secret/shop\n")

	c.Log("the kit recovers")
	app.db.SQL(c, "postgres", "DROP DATABASE shop")
	app.files.Shell(c, "rm picture")
	_, davit = install(c, cluster)
	c.Check(davit("recover %s", kit), check.Matches,
		`(?s).*profile/store created.*blueprint/postgres created.*2 imported.*schedule/nightly created, suspended.*`)
	c.Check(davit("recover %s", kit), check.Matches, `(?s).*profile/store unchanged.*0 imported, 2 already here.*`)
	davit("restore --latest --yes")
	c.Check(app.checksums(c), check.Equals, want)
	near.Wipe(c, "backups")
	near.Stop()

	c.Log("the second copy recovers by itself")
	cluster = cluster.Replace(c)
	far.Resume(c)
	_, davit = install(c, cluster)
	c.Check(davit("recover %s", offsiteKit), check.Matches,
		`(?s).*First: the target statefulset/default/shop does not.*`)
	app = newShop(c, cluster)
	davit("restore --latest --yes")
	c.Check(app.checksums(c), check.Equals, want)
	far.Stop()

	c.Log("the locked dump outlives the wipe of its bucket, and the volume is known to be lost")
	cluster = cluster.Replace(c)
	near.Resume(c)
	// The next test wants the same names.
	defer cluster.Replace(c)
	defer near.Stop()
	_, davit = install(c, cluster)
	app = newShop(c, cluster)
	davit("recover %s", kit)
	davit("restore --latest --target statefulset/default/shop --yes")
	c.Check(app.db.Checksum(c, testpg.Name), check.Equals, wantRows)
	c.Check(davit("backups"), check.Matches, `(?s).*pvc/default/uploads +Lost.*`)

	c.Log("on a cluster with one operator, a command needs no -n")
	c.Check(cluster.Davit(c, 0, "backups"), check.Matches,
		`(?s)Using the operator's namespace "kanister", as no operator serves "default".\n.*pvc/default/uploads.*`)
}
