package location

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Type is a kind of store.
type Type string

// The kinds of store. Kopia is known, but not supported.
const (
	S3    Type = "s3Compliant"
	GCS   Type = "gcs"
	Azure Type = "azure"
	Local Type = "local"
	Kopia Type = "kopia"
)

// Profile is what the template `toJson .Profile` prints, as far as a store needs it.
type Profile struct {
	Location      Location
	Credential    Credential
	SkipSSLVerify bool
	Protection
}

// Location is a place in a store.
type Location struct {
	Type Type `json:"type"`
	// Bucket is the container on Azure, and an absolute folder for Local.
	Bucket   string `json:"bucket"`
	Endpoint string `json:"endpoint"`
	Prefix   string `json:"prefix"`
	Region   string `json:"region"`
}

// CredentialType is a way to authenticate.
type CredentialType string

// The ways to authenticate.
const (
	ByKeyPair CredentialType = "keyPair"
	BySecret  CredentialType = "secret"
	ByAmbient CredentialType = "ambient"
)

// Credential holds the one field that its Type names.
type Credential struct {
	Type    CredentialType
	KeyPair *KeyPair
	Secret  *Secret
	Ambient *Ambient `json:",omitempty"`
}

// KeyPair is an access key and its secret, a project and its service account's
// JSON, or a storage account and its key.
type KeyPair struct {
	ID, Secret string
}

// Secret is a Kubernetes Secret.
type Secret struct {
	Type string            `json:"type"`
	Data map[string][]byte `json:"data"`
}

// Ambient holds what a pod's identity does not say by itself.
type Ambient struct {
	Role           string `json:",omitempty"`
	StorageAccount string `json:",omitempty"`
}

// ParseProfile reads a Profile's JSON. Its errors never quote the text.
func ParseProfile(text []byte) (Profile, error) {
	const fix = "pass the text of {{ toJson .Profile }}"
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return Profile{}, invalid("the Profile is not text: %w", err)
	}
	if trimmed := string(bytes.TrimSpace(text)); trimmed == "" || trimmed == "null" {
		return Profile{}, invalid("the Profile is empty; name a profile in the ActionSet, and %s", fix)
	}
	var profile Profile
	err = json.Unmarshal(unwrap(text), &profile)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Profile{}, invalid("the Profile is not valid JSON at byte %d of %d; %s, quoted for the shell", syntax.Offset, len(text), fix)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Profile{}, invalid("the Profile's %s has the wrong type; %s", cmp.Or(mismatch.Field, "JSON"), fix)
	}
	if err != nil {
		return Profile{}, invalid("the Profile cannot be read: %w; %s", err, fix)
	}
	return profile, nil
}

// Validate finds what Open would refuse in the Profile itself, whichever process opens it.
func (p Profile) Validate() error {
	login, err := p.login()
	if err != nil {
		return err
	}
	if _, err := p.Location.url(login); err != nil {
		return err
	}
	return p.validate(p.Location.Type)
}

func (l Location) validate() error {
	switch l.Type {
	case S3, GCS, Azure:
		if l.Bucket == "" || strings.ContainsAny(l.Bucket, "/ \t\r\n") {
			return invalid("the Profile's location.bucket is %q; give the bucket's bare name, and put folders in location.prefix", l.Bucket)
		}
	case Local:
		if !filepath.IsAbs(l.Bucket) {
			return invalid("the Profile's location.bucket is %q; a local location needs an absolute folder", l.Bucket)
		}
		if strings.TrimSpace(l.Endpoint) != "" {
			return invalid("the Profile's location has an endpoint, which the type local does not use; " +
				"remove it, or change the type")
		}
	case Kopia:
		return invalid("Kopia Profiles are not supported; use an image with Kanister's kando, or a Profile of type s3Compliant, gcs, azure or local")
	default:
		return invalid("the Profile's location.type is %q; use s3Compliant, gcs, azure or local", l.Type)
	}
	if climbs(relative(l.Prefix)) {
		return invalid("the Profile's location.prefix %q climbs out of the bucket", l.Prefix)
	}
	return nil
}

const amazonEndpoint = "https://s3.amazonaws.com"

// url is where the store is: the endpoint, or else the cloud's own.
func (l Location) url(login login) (string, error) {
	endpoint := strings.TrimSpace(l.Endpoint)
	switch {
	case l.Type == Local:
		return l.Bucket, nil
	case endpoint != "":
		return parseEndpoint(endpoint)
	case l.Type == S3:
		return amazonEndpoint, nil
	case l.Type == GCS:
		return "https://storage.googleapis.com", nil
	}
	return azureEndpoint(login)
}

func parseEndpoint(endpoint string) (string, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	// The text is not quoted, as it may hold a password or a SAS token.
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", invalid("the Profile's location.endpoint is not an HTTP URL; write it like https://store.example:9000")
	}
	if parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return "", invalid("the Profile's location.endpoint has a login or a query; put credentials in the Profile's credential")
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

// SameEndpoint reports whether two texts are spellings of one endpoint.
func SameEndpoint(x, y string) bool {
	host := func(endpoint string) string {
		_, rest, hasScheme := strings.Cut(endpoint, "://")
		if hasScheme {
			endpoint = rest
		}
		return strings.ToLower(strings.Trim(endpoint, "/ "))
	}
	return host(x) == host(y)
}
