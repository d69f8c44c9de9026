package location

import (
	"cmp"
	"context"
	"strings"

	"github.com/davit/davit/internal/transport"
)

// Login is a Profile's credential for a program that has a client of its own.
type Login struct {
	// URL is where the store is.
	URL string
	// ID and Secret are as in KeyPair. Token is an AWS session token or an Azure SAS.
	ID, Secret, Token string
	// Role is an AWS role that the program must assume with the identity of its pod.
	Role string
}

// Login returns what another program needs to reach the store. Unless the Profile
// asks for the pod's identity, an AWS role is assumed here, for one hour.
func (p Profile) Login(ctx context.Context, via *transport.Transport) (Login, error) {
	own, err := p.login()
	if err != nil {
		return Login{}, err
	}
	address, err := p.Location.url(own)
	if err != nil {
		return Login{}, err
	}
	result := Login{URL: address, ID: own.id, Secret: own.secret, Token: own.token, Role: own.role}
	if p.Location.Type != S3 || p.Credential.Type == ByAmbient || !own.ambient && own.role == "" {
		return result, nil
	}
	connection, err := newWire(via, address, p.SkipSSLVerify)
	if err != nil {
		return Login{}, err
	}
	provider, err := awsCredentials(own, cmp.Or(strings.TrimSpace(p.Location.Region), "us-east-1"), address == amazonEndpoint, connection.client())
	if err != nil {
		return Login{}, err
	}
	session, err := provider.Retrieve(ctx)
	return Login{URL: address, ID: session.AccessKeyID, Secret: session.SecretAccessKey, Token: session.SessionToken}, err
}
