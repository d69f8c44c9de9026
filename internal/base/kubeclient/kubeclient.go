// Package kubeclient holds the clients by which Davit reaches Kubernetes.
package kubeclient

import (
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/object"
	"github.com/davit/davit/internal/base/remote"
)

// Cluster is a connection to one cluster under one identity.
type Cluster struct {
	REST    *rest.Config
	HTTP    *http.Client
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Dialer returns what opens exec streams.
	Dialer func() (*remote.Dialer, error)
	// Namespace is the operator's own, or the team's. Pods go there when a phase names none.
	Namespace string
	// ServiceAccount is the account in Namespace that makes the requests, if it is known.
	ServiceAccount string
	// Team says that the account is a team's, to which nothing of this process may be lent.
	Team bool
	// TokensForAll gives a token to a pod that names no account too: in Namespace, the operator's own.
	TokensForAll bool

	// connection carries the requests of every identity.
	connection http.RoundTripper
}

// New makes the clients. They have no rate limit of their own: the limit on
// concurrent phases bounds the load, and the API server has its flow control.
func New(restConfig *rest.Config, namespace string) (*Cluster, error) {
	cluster := &Cluster{REST: rest.CopyConfig(restConfig), Namespace: namespace}
	cluster.REST.QPS = -1
	var err error
	cluster.connection, err = rest.TransportFor(cluster.REST)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.connect(cluster.connection)
}

// ForTeam returns clients that impersonate a service account. They share c's connections.
func (c *Cluster) ForTeam(account access.Account) (*Cluster, error) {
	// With a colon in it, the name could stand for another kind of user.
	if len(validation.IsDNS1123Subdomain(account.Name)) > 0 {
		return nil, failure.InvalidActionSet("%.100q is not the name of a service account", account.Name).
			WithFix("correct it").At("spec.serviceAccountName")
	}
	team := &Cluster{
		REST:           rest.CopyConfig(c.REST),
		Namespace:      account.Namespace,
		ServiceAccount: account.Name,
		Team:           true,
	}
	team.REST.Impersonate = rest.ImpersonationConfig{UserName: account.User()}
	as := transport.ImpersonationConfig{UserName: account.User()}
	return team, team.connect(transport.NewImpersonatingRoundTripper(as, c.connection))
}

func (c *Cluster) connect(through http.RoundTripper) (err error) {
	c.HTTP = &http.Client{Transport: newSharedReads(through), Timeout: c.REST.Timeout}
	c.Dialer = sync.OnceValues(func() (*remote.Dialer, error) { return remote.NewDialer(c.REST) })
	c.Client, err = kubernetes.NewForConfigAndClient(c.REST, c.HTTP)
	if err != nil {
		return err
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(c.REST, c.HTTP)
	return err
}

// Explained rewords a denial among the causes of err for a team, whose account it is that lacks the right.
func (c *Cluster) Explained(err error) error {
	if !c.Team {
		return err
	}
	return access.Account{Namespace: c.Namespace, Name: c.ServiceAccount}.Explain(err)
}

// Objects returns the client for objects of any kind.
func (c *Cluster) Objects() object.Client { return object.Client{Dynamic: c.Dynamic} }
