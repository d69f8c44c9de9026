package param

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// ReadProfile reads a Profile and the values of its credentials.
func ReadProfile(ctx context.Context, reader Reader, ref v1alpha1.ObjectReference) (*Profile, error) {
	resource, err := Read[v1alpha1.Profile](ctx, reader, Profiles, ref)
	if err != nil {
		return nil, err
	}
	return ResolveProfile(ctx, reader, resource)
}

// ResolveProfile reads the values of a Profile's credentials and its keys. The result has the
// location even when there is an error.
func ResolveProfile(ctx context.Context, reader Reader, resource *v1alpha1.Profile) (*Profile, error) {
	profile := &Profile{Location: resource.Location, SkipSSLVerify: resource.SkipSSLVerify}
	profile.Lock = resource.Lock
	if err := readEncryption(ctx, reader, resource.Encryption, profile); err != nil {
		return profile, failure.From(err).At("profile %q, encryption", resource.Name)
	}
	source, credential := resource.Credential, &profile.Credential
	credential.Type = source.Type
	var err error
	switch {
	case source.Type == v1alpha1.CredentialKeyPair:
		credential.KeyPair, err = readKeyPair(ctx, reader, source.KeyPair)
	case source.Type == v1alpha1.CredentialSecret:
		credential.Secret, err = readTypedSecret(ctx, reader, source.Secret)
	case source.Type == v1alpha1.CredentialKopia:
		credential.KopiaServerSecret, err = readKopia(ctx, reader, source.KopiaServerSecret)
	case source.Type == v1alpha1.CredentialAmbient:
		credential.Ambient = (*Ambient)(source.Ambient)
	case source.Type == "" && resource.Location.Type == v1alpha1.LocationLocal:
	default:
		err = failure.InvalidProfile("the type %q is unknown", source.Type).
			WithFix("%s", suggest.Among(string(source.Type), []string{"keyPair", "secret", "ambient", "kopia"}))
	}
	if err == nil {
		err = checkIdentity(source)
	}
	if err != nil {
		return profile, failure.From(err).At("profile %q, credential", resource.Name)
	}
	return profile, nil
}

// checkIdentity refuses a credential that names one identity while its type selects the pod's, or the reverse.
func checkIdentity(source v1alpha1.Credential) error {
	isAmbient := source.Type == v1alpha1.CredentialAmbient
	var unused string
	switch {
	case isAmbient && source.KeyPair != nil && source.KeyPair.Secret.Name != "":
		unused = "keyPair"
	case isAmbient && source.Secret != nil && source.Secret.Name != "":
		unused = "secret"
	case !isAmbient && source.Ambient != nil && source.Ambient.Role != "":
		unused = "ambient.role"
	default:
		return nil
	}
	return failure.InvalidProfile("the type is %s, so %s would not be used", source.Type, unused).
		WithFix("remove it, or change the type")
}

// ReadSecret reads a Secret as a typed client gives it, without kind and apiVersion.
func ReadSecret(ctx context.Context, reader Reader, ref v1alpha1.ObjectReference) (*corev1.Secret, error) {
	secret, err := Read[corev1.Secret](ctx, reader, Secrets, ref)
	if err == nil {
		secret.TypeMeta = metav1.TypeMeta{}
	}
	return secret, err
}

func valueOf(secret *corev1.Secret, key, field string) (string, error) {
	value, ok := secret.Data[key]
	if !ok {
		return "", failure.InvalidProfile("the Secret %s/%s has no key %q", secret.Namespace, secret.Name, key).
			WithFix("%s", suggest.Among(key, slices.Sorted(maps.Keys(secret.Data)))).At("%s", field)
	}
	return string(value), nil
}

func readKeyPair(ctx context.Context, reader Reader, source *v1alpha1.KeyPair) (*KeyPair, error) {
	if source == nil {
		return nil, failure.InvalidProfile("the type is keyPair, but there is no keyPair").WithFix("add keyPair with idField, secretField and secret")
	}
	secret, err := ReadSecret(ctx, reader, source.Secret)
	if err != nil {
		return nil, failure.From(err).At("keyPair.secret")
	}
	var pair KeyPair
	if pair.ID, err = valueOf(secret, source.IDField, "keyPair.idField"); err != nil {
		return nil, err
	}
	if pair.Secret, err = valueOf(secret, source.SecretField, "keyPair.secretField"); err != nil {
		return nil, err
	}
	return &pair, nil
}

var credentialSecretTypes = []string{
	"secrets.kanister.io/aws", "secrets.kanister.io/gcp", "secrets.kanister.io/azure", "secrets.kanister.io/filestore",
}

func readTypedSecret(ctx context.Context, reader Reader, ref *v1alpha1.ObjectReference) (*corev1.Secret, error) {
	if ref == nil {
		return nil, failure.InvalidProfile("the type is secret, but there is no secret").WithFix("add secret with name and namespace")
	}
	secret, err := ReadSecret(ctx, reader, *ref)
	if err != nil {
		return nil, failure.From(err).At("secret")
	}
	if !slices.Contains(credentialSecretTypes, string(secret.Type)) {
		return nil, failure.InvalidProfile("the Secret %s/%s has the type %q", ref.Namespace, ref.Name, secret.Type).
			WithFix("create it with one of the types %s, or use the credential type keyPair", strings.Join(credentialSecretTypes, ", "))
	}
	return secret, nil
}

func readKopia(ctx context.Context, reader Reader, source *v1alpha1.KopiaServerSecret) (*KopiaServerSecret, error) {
	if source == nil {
		return nil, failure.InvalidProfile("the type is kopia, but there is no kopiaServerSecret").WithFix("add it")
	}
	read := func(ref *v1alpha1.SecretKeyReference, field string) (string, error) {
		if ref == nil || ref.Secret == nil {
			return "", failure.InvalidProfile("it names no Secret").WithFix("give it key and secret").At("%s", field)
		}
		secret, err := ReadSecret(ctx, reader, *ref.Secret)
		if err != nil {
			return "", failure.From(err).At("%s", field)
		}
		return valueOf(secret, ref.Key, field)
	}
	login := KopiaServerSecret{Username: source.Username, Hostname: source.Hostname, ConnectOptions: source.ConnectOptions}
	var err error
	if login.Password, err = read(source.UserPassphrase, "kopiaServerSecret.userPassphrase"); err != nil {
		return nil, err
	}
	if login.Cert, err = read(source.TLSCert, "kopiaServerSecret.tlsCert"); err != nil {
		return nil, err
	}
	return &login, nil
}
