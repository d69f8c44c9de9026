package operator

import (
	"k8s.io/utils/lru"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/runtime/param"
)

// keptIdentities bounds the clients that are kept for their next use. Each takes about 100 KiB.
const keptIdentities = 64

// identity is the clients that act as one account.
type identity struct {
	Cluster *kubeclient.Cluster
	Reader  param.Reader
	Rights  *access.Reviewer
}

func newIdentity(cluster *kubeclient.Cluster) *identity {
	return &identity{
		Cluster: cluster,
		Reader:  param.APIReader{Client: cluster.Dynamic},
		Rights:  access.NewReviewer(cluster.Client.AuthorizationV1()),
	}
}

// identities is the one place that decides whose rights a piece of work has.
type identities struct {
	own   *identity
	teams *lru.Cache
}

func newIdentities(own *kubeclient.Cluster) *identities {
	return &identities{own: newIdentity(own), teams: lru.New(keptIdentities)}
}

// of returns the operator's own identity for its own namespace, and never for another.
func (i *identities) of(namespace, serviceAccountName string) (*identity, error) {
	if namespace == i.own.Cluster.Namespace {
		return i.own, nil
	}
	account := access.TeamAccount(namespace, serviceAccountName)
	if known, isKnown := i.teams.Get(account); isKnown {
		return known.(*identity), nil
	}
	cluster, err := i.own.Cluster.ForTeam(account)
	if err != nil {
		return nil, err
	}
	fresh := newIdentity(cluster)
	i.teams.Add(account, fresh)
	return fresh, nil
}
