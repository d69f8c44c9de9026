//go:build e2e && full

package teams_test

import (
	"context"
	"fmt"

	"gopkg.in/check.v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *Suite) TestANamespaceThatLosesItsLabelFinishesItsBackup(c *check.C) {
	namespace := s.op.NewNamespace(c)
	profile := s.minio.NewBucket(c, namespace, false)
	op := e2e.Install(c, e2e.Options{Values: fmt.Sprintf(
		`tenants: {selector: "${NAMESPACE}", allowedEndpoints: [%q]}`, profile.Location.Endpoint)})
	defer op.Uninstall(c)
	op.GiveAccount(c, namespace, "davit")
	op.Label(c, namespace, op.Namespace, "yes")
	t, ledger := op.Team(namespace), op.Ledger(c)
	t.Apply(c, teststore.Manifest(namespace, "store", profile))
	const push = "; kando location push --profile '{{ toJson .Profile }}' --path a -- echo a"
	script := ledger.Note("begun") + "; " + ledger.Gate("go") + push
	phase := fmt.Sprintf(`{name: dump, func: KubeTask,
  args: {image: "${BUSYBOX}", namespace: "${TARGET}", injectKando: true, command: [sh, -c, %q]}}`, script)
	t.Apply(c, `{apiVersion: cr.kanister.io/v1alpha1, kind: Blueprint, metadata: {name: notes},
  actions: {backup: {outputArtifacts: {dump: {keyValue: {path: a}}}, phases: [`+phase+`]}}}`)
	set := t.Start(c, "notes", t.Action(c, `{name: backup, profile: {name: store, namespace: "${NAMESPACE}"}}`))
	ledger.Await(c, "begun")

	_, err := op.Helm("", "upgrade", op.Namespace, e2e.Path("helm/davit"), "-n", op.Namespace,
		"--reuse-values", "--set", "tenants.selector=", "--dry-run=server")
	c.Check(err, check.ErrorMatches, "(?s).*is under way, and would lose its rights.*")

	op.Label(c, namespace, op.Namespace, "")
	op.FollowLog(c).Await(c, "the drain", func(entry e2e.Entry) bool {
		return entry.Msg == "The namespace is no longer enrolled; only its runs under way go on"
	})
	ledger.Open(c, "go")
	set.WaitComplete(c)
	e2e.Eventually(c, "the claim to go", func() error {
		left := op.Kubectl(c, "get", "leases", "-n", namespace, "-o", "name")
		return e2e.Unless(left == "", "%s", left)
	})
	var backups davit.BackupList
	c.Assert(op.Client.List(context.Background(), &backups, client.InNamespace(namespace)), check.IsNil)
	c.Assert(backups.Items, check.HasLen, 1)
	c.Check(s.minio.Objects(c, profile).Paths(c), check.DeepEquals, []string{"a", backups.Items[0].Status.Record.Path})
}
