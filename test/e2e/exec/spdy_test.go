//go:build e2e

package exec_test

import (
	"context"
	"io"

	"gopkg.in/check.v1"
	"k8s.io/client-go/rest"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/supervise"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// A role written for Kanister grants create on pods/exec, which is enough for SPDY alone.
func (s *ExecSuite) TestRoleWithOnlyCreate(c *check.C) {
	s.op.Apply(c, `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: only-create, namespace: "${TARGET}"}
rules: [{apiGroups: [""], resources: [pods/exec], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: only-create, namespace: "${TARGET}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: only-create}
subjects: [{kind: User, name: only-create}]`)

	run := func(user string) (map[string]string, error) {
		config := rest.CopyConfig(s.op.REST)
		config.Impersonate.UserName = user
		cluster, err := kubeclient.New(config, s.op.Namespace)
		c.Assert(err, check.IsNil)
		cluster.Client = s.op.Clientset
		env := &phaseenv.Env{
			Cluster: cluster, Masker: redact.New(),
			LogOutput: io.Discard, LogFields: func() map[string]string { return nil },
		}
		e := supervise.New(user, supervise.Target{Namespace: s.op.Target, Pod: "busybox"})
		err = e.Start(context.Background(), supervise.Options{Env: env, Outputs: true, Save: func(context.Context) error { return nil }},
			supervise.Command{Args: []string{"sh", "-c", "yes | head -c 5000000; " + e2e.Marker("k", "v")}})
		c.Check(e.Clean(context.Background(), env), check.IsNil)
		return e.Output().Outputs, err
	}
	var outputs map[string]string
	e2e.Eventually(c, "the role to apply", func() (err error) {
		outputs, err = run("only-create")
		return err
	})
	c.Check(outputs, check.DeepEquals, map[string]string{"k": "v"})
	s.awaitTidy(c, "busybox", "ye[s]")

	_, err := run("nobody")
	c.Assert(err, check.ErrorMatches, `the operator may not create pods/exec in namespace .*rbac.targetNamespaces`)
	c.Check(failure.From(err).Reason, check.Equals, v1alpha1.ReasonForbidden)
}
