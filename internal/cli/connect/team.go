package connect

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/claim"
	"github.com/davit/davit/internal/base/rbac"
)

// readLease returns the Namespace's Lease davit-operator as it was when it was first asked for.
func (c *Cluster) readLease(ctx context.Context) (*coordinationv1.Lease, error) {
	c.leaseRead.Do(func() {
		c.lease, c.leaseErr = c.Client.CoordinationV1().Leases(c.Namespace).
			Get(ctx, rbac.LeaseName, metav1.GetOptions{})
	})
	return c.lease, c.leaseErr
}

// Claim returns the claim by which an operator serves the Namespace as a team's, or nil if none can be seen.
func (c *Cluster) Claim(ctx context.Context) *coordinationv1.Lease {
	lease, err := c.readLease(ctx)
	if err != nil || claim.OperatorOf(lease) == "" {
		return nil
	}
	return lease
}

// OperatorNamespace is where the Namespace's operator runs, if it has one.
func (c *Cluster) OperatorNamespace(ctx context.Context) string {
	if lease := c.Claim(ctx); lease != nil {
		return claim.OperatorOf(lease)
	}
	return c.Namespace
}

// InheritAccount returns an earlier run's service account for a new set. Outside a team's namespace
// it returns none, since the backup may have been recovered from one.
func (c *Cluster) InheritAccount(ctx context.Context, name string) string {
	if name == "" {
		return ""
	}
	if _, err := c.readLease(ctx); apierrors.IsForbidden(err) || c.Claim(ctx) != nil {
		return name
	}
	return ""
}

// OnlyOperator names the namespace of the cluster's one operator, if it is certain that no operator
// serves the Namespace. Otherwise it returns "".
func (c *Cluster) OnlyOperator(ctx context.Context) string {
	if _, err := c.readLease(ctx); !apierrors.IsNotFound(err) {
		return ""
	}
	namespaces := c.operatorNamespaces(ctx)
	if len(namespaces) != 1 || namespaces[0] == c.Namespace {
		return ""
	}
	return namespaces[0]
}

// operatorNamespaces is empty for a user who may not list the pods of all namespaces.
func (c *Cluster) operatorNamespaces(ctx context.Context) []string {
	everywhere, _ := c.OperatorPods(ctx, metav1.NamespaceAll)
	var namespaces []string
	for _, pod := range everywhere {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// AccountRights answers whether a service account has a right.
type AccountRights struct {
	*Cluster
	Account access.Account
}

// Allowed needs the user's right to create SubjectAccessReviews, or in that namespace LocalSubjectAccessReviews.
func (a AccountRights) Allowed(ctx context.Context, right access.Right) (bool, error) {
	question := authorizationv1.SubjectAccessReviewSpec{
		User: a.Account.User(),
		Groups: []string{
			"system:serviceaccounts", "system:serviceaccounts:" + a.Account.Namespace, "system:authenticated",
		},
		ResourceAttributes: right.Attributes(),
	}
	reviews := a.Client.AuthorizationV1()
	answer, err := reviews.SubjectAccessReviews().
		Create(ctx, &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if !apierrors.IsForbidden(err) || right.Namespace == "" {
		return err == nil && answer.Status.Allowed, err
	}
	// The admin of a namespace may ask this.
	local, err := reviews.LocalSubjectAccessReviews(right.Namespace).
		Create(ctx, &authorizationv1.LocalSubjectAccessReview{
			ObjectMeta: metav1.ObjectMeta{Namespace: right.Namespace},
			Spec:       question,
		}, metav1.CreateOptions{})
	return err == nil && local.Status.Allowed, err
}
