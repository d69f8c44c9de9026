// Package kit is the recovery kit: one file with a Profile, its credentials and its keys.
// With the bucket, it is all that a new cluster needs.
package kit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/crypt"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// format is the version of a kit, which its Profile has as an annotation.
const format = "1"

// Kit is a Profile with the Secrets that it names.
type Kit struct {
	Profile *cr.Profile
	Secrets []*corev1.Secret
}

// need is what a Profile reads of one Secret. Without keys, it reads all.
type need struct {
	secret *cr.ObjectReference
	keys   []string
}

func needsOf(profile *cr.Profile) []need {
	var needs []need
	switch credential := profile.Credential; {
	case credential.Type == cr.CredentialKeyPair && credential.KeyPair != nil:
		pair := credential.KeyPair
		needs = append(needs, need{&pair.Secret, []string{pair.IDField, pair.SecretField}})
	case credential.Type == cr.CredentialSecret && credential.Secret != nil:
		needs = append(needs, need{secret: credential.Secret})
	}
	if profile.Encrypts() && profile.Encryption.Key.Secret != nil {
		needs = append(needs, need{profile.Encryption.Key.Secret, []string{profile.Encryption.Key.Key}})
	}
	return needs
}

// Of returns the kit of a Profile, all in one namespace. It has only what the Profile reads of each Secret.
func Of(ctx context.Context, reader param.Reader, source *cr.Profile, namespace string) (*Kit, error) {
	resolved, err := param.ResolveProfile(ctx, reader, source)
	if err == nil {
		_, err = resolved.ForStore()
	}
	if err != nil {
		return nil, err
	}
	k := &Kit{Profile: source.DeepCopy()}
	k.Profile.TypeMeta = metav1.TypeMeta{APIVersion: cr.GroupVersion.String(), Kind: "Profile"}
	k.Profile.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: source.Name}
	for _, needed := range needsOf(k.Profile) {
		stored, err := param.ReadSecret(ctx, reader, *needed.secret)
		if err != nil {
			return nil, err
		}
		own := k.secret(stored.Name)
		for key, value := range stored.Data {
			if needed.keys == nil || slices.Contains(needed.keys, key) {
				own.Data[key] = value
			}
		}
		if needed.keys == nil {
			own.Type = stored.Type
		}
		needed.secret.Namespace = namespace
	}
	return k, nil
}

// secret returns the kit's Secret of that name, which it adds if need be.
func (k *Kit) secret(name string) *corev1.Secret {
	for _, secret := range k.Secrets {
		if secret.Name == name {
			return secret
		}
	}
	k.Secrets = append(k.Secrets, &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: k.Profile.Namespace, Name: name},
		Type:       corev1.SecretTypeOpaque,
		Data:       map[string][]byte{},
	})
	return k.Secrets[len(k.Secrets)-1]
}

// SetKeyPair gives the Profile a credential, in a Secret of its own.
func (k *Kit) SetKeyPair(id, secret string) {
	holder := k.secret(k.Profile.Name + "-creds")
	holder.Data["id"], holder.Data["secret"] = []byte(id), []byte(secret)
	ref := cr.ObjectReference{Namespace: holder.Namespace, Name: holder.Name}
	k.Profile.Credential = cr.Credential{
		Type:    cr.CredentialKeyPair,
		KeyPair: &cr.KeyPair{IDField: "id", SecretField: "secret", Secret: ref},
	}
}

// SetKeys puts keys where the Profile has them, or else into a Secret of their own. It returns that Secret.
func (k *Kit) SetKeys(keys crypt.Keys) *corev1.Secret {
	if !k.Profile.Encrypts() {
		ref := &cr.ObjectReference{Namespace: k.Profile.Namespace, Name: k.Profile.Name + "-key"}
		k.Profile.Encryption = &cr.Encryption{Key: &cr.SecretKeyReference{Key: "key", Secret: ref}}
	}
	ref := k.Profile.Encryption.Key
	holder := k.secret(ref.Secret.Name)
	holder.Data[ref.Key] = []byte(keys.Text())
	return holder
}

// Reference names the kit's Profile.
func (k *Kit) Reference() cr.ObjectReference {
	return cr.ObjectReference{Namespace: k.Profile.Namespace, Name: k.Profile.Name}
}

// Files returns the kit's objects, and more Blueprints, for a reader that looks there first.
func (k *Kit) Files(blueprints ...*cr.Blueprint) *embedded.Files {
	files := &embedded.Files{}
	files.Add(param.Profiles, k.Profile)
	for _, secret := range k.Secrets {
		files.Add(param.Secrets, secret)
	}
	for _, blueprint := range blueprints {
		files.Add(param.Blueprints, blueprint)
	}
	return files
}

// Resolve returns the Profile with its credentials and keys, from the kit alone.
func (k *Kit) Resolve(ctx context.Context) (*param.Profile, error) {
	return param.ResolveProfile(ctx, k.Files().Over(nothing{}), k.Profile)
}

// nothing is the Reader behind a kit, which must be enough by itself.
type nothing struct{ param.Reader }

func (nothing) Get(
	_ context.Context, resource schema.GroupVersionResource, _, name string,
) (*unstructured.Unstructured, error) {
	return nil, fmt.Errorf("the kit lacks %s/%s; use the whole file, as Davit wrote it", resource.Resource, name)
}
