package location

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/davit/davit/internal/base/transport"
)

// AWSConfig returns the SDK's settings for another service of AWS than S3, with
// the same rules for credentials and stalled requests. It sends no request.
func AWSConfig(credential Credential, region string, through *transport.Transport) (aws.Config, error) {
	login, err := Profile{Location: Location{Type: S3, Bucket: "unused"}, Credential: credential}.login()
	if err != nil {
		return aws.Config{}, err
	}
	if err := login.checkConfined(through); err != nil {
		return aws.Config{}, err
	}
	wire, err := newWire(through, "", false)
	if err != nil {
		return aws.Config{}, err
	}
	provider, err := awsCredentials(login, region, true, wire.client())
	return aws.Config{Region: region, Credentials: provider, HTTPClient: wire.client()}, err
}
