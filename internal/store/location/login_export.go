package location

import (
	"cmp"
	"context"
	"strings"

	"github.com/davit/davit/internal/base/transport"
)

// Login is a Profile's credential for a program that has a client of its own.
type Login struct {
	// URL is where the store is.
	URL string
	// ID and Secret are as in KeyPair. Token is an AWS session token or an Azure SAS.
	ID, Secret, Token string
	// Role is an AWS role that the program must assume with the identity of its pod.
	Role string
	// SASFile says that the Azure SAS is in the file that AZURE_SAS_TOKEN_FILE names.
	SASFile bool
}

// StatedLogin returns what the Profile itself says. It sends no request.
func (p Profile) StatedLogin() (Login, error) {
	own, err := p.login()
	if err != nil {
		return Login{}, err
	}
	address, err := p.Location.url(own)
	return own.at(address), err
}

func (l login) at(address string) Login {
	return Login{URL: address, ID: l.id, Secret: l.secret, Token: l.token, Role: l.role, SASFile: l.sasFile}
}

// LoginTo returns what another program needs to reach the store. Unless the Profile asks for the pod's
// identity, an AWS role is assumed here, for one hour. It is no method, because templates could call that.
func LoginTo(ctx context.Context, p Profile, via *transport.Transport) (Login, error) {
	if err := CheckConfined(p, via); err != nil {
		return Login{}, err
	}
	own, err := p.login()
	if err != nil {
		return Login{}, err
	}
	address, err := p.Location.url(own)
	if err != nil {
		return Login{}, err
	}
	if p.Location.Type != S3 || p.Credential.Type == ByAmbient || !own.ambient && own.role == "" {
		return own.at(address), nil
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
