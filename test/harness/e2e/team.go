package e2e

import (
	"fmt"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/claim"
	"github.com/davit/davit/internal/base/rbac"
)

// Team returns the release as a team sees it: Namespace and Target are both the team's. Only
// the helpers for Blueprints, sets and applications work on it.
func (op *Operator) Team(namespace string) *Operator {
	return &Operator{Cluster: op.Cluster, Namespace: namespace, Target: namespace, image: op.image, serving: op}
}

// GiveAccount makes the service account that a team makes for itself, and waits until it has its rights.
// A release with tenants must be installed, since that adds Davit's kinds to the role edit.
func (k *Cluster) GiveAccount(c *check.C, namespace, name string) {
	k.ApplyIn(c, namespace, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[2]s}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]`, namespace, name))
	k.awaitRight(c, namespace, "system:serviceaccount:"+namespace+":"+name)
}

// NewUser returns the name of a user whose only right is a ClusterRole, such as admin, in one namespace.
func (k *Cluster) NewUser(c *check.C, namespace, role string) string {
	user := namespace + "-" + role
	k.Kubectl(c, "create", "rolebinding", user, "-n", namespace, "--clusterrole", role, "--user", user)
	k.awaitRight(c, namespace, user)
	return user
}

func (k *Cluster) awaitRight(c *check.C, namespace, user string) {
	Eventually(c, "the rights of "+user, func() error {
		_, err := k.TryKubectl("auth", "can-i", "get", "blueprints.cr.kanister.io", "-n", namespace, "--as", user)
		return err
	})
}

// Label sets a label of a namespace, or removes it if the value is empty. It outlasts an outage.
func (k *Cluster) Label(c *check.C, namespace, key, value string) {
	text := "null"
	if value != "" {
		text = Quote(value)
	}
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	Eventually(c, "a label on "+namespace, func() error {
		return k.Client.Patch(ctx, object, merge(fmt.Sprintf(`{"metadata":{"labels":{%q:%s}}}`, key, text)))
	})
}

// AwaitClaim waits until the release serves a team's namespace.
func (op *Operator) AwaitClaim(c *check.C, namespace string) {
	err := await(func() error {
		lease, err := op.Clientset.CoordinationV1().Leases(namespace).Get(ctx, rbac.LeaseName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return Unless(claim.OperatorOf(lease) == op.Namespace, "it is %s", YAML(lease))
	})
	if err != nil {
		c.Fatalf("%s has not claimed %s: %v\n%s", op.Namespace, namespace, err, op.logTail(namespace))
	}
}
