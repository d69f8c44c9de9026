// Package claim is the format of the Lease by which an operator says that it serves a team's namespace.
//
// A claim has the name of an operator's own Lease, so a namespace has either an operator of its own or one claim.
// It is never renewed. It holds for as long as its operator renews its own Lease with the same acquireTime.
package claim

import (
	"context"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/davit/davit/internal/base/rbac"
)

// holderPrefix is in no pod's name, and so tells a claim from an operator's own Lease.
const holderPrefix = "namespace/"

// Holder returns the holderIdentity of the claims of the operator in a namespace.
func Holder(operatorNamespace string) string { return holderPrefix + operatorNamespace }

// OperatorOf returns the namespace of a claim's operator. It is empty for a Lease that is no claim.
func OperatorOf(lease *coordinationv1.Lease) string {
	namespace, isClaim := strings.CutPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), holderPrefix)
	if !isClaim || len(validation.IsDNS1123Label(namespace)) > 0 {
		return ""
	}
	return namespace
}

// ListOf returns the namespaces that an operator has claimed.
func ListOf(ctx context.Context, leases coordinationclient.LeasesGetter, operatorNamespace string) ([]string, error) {
	// A role can grant a list by name only if the list asks for that name.
	byName := metav1.ListOptions{FieldSelector: "metadata.name=" + rbac.LeaseName}
	list, err := leases.Leases(metav1.NamespaceAll).List(ctx, byName)
	if err != nil {
		return nil, err
	}
	var namespaces []string
	for i := range list.Items {
		if OperatorOf(&list.Items[i]) == operatorNamespace {
			namespaces = append(namespaces, list.Items[i].Namespace)
		}
	}
	return namespaces, nil
}
