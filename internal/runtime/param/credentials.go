package param

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/render"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// credentialSource is the data of a Secret, or of a Profile's credential.
type credentialSource struct {
	title string
	data  map[string][]byte
	// opensStore says that even a short and plain password counts.
	opensStore bool
}

func sourceOf(secret *corev1.Secret) credentialSource {
	return credentialSource{title: "the Secret " + secret.Namespace + "/" + secret.Name, data: secret.Data}
}

func sourcesOf(secrets map[string]corev1.Secret) []credentialSource {
	var sources []credentialSource
	for _, secret := range secrets {
		sources = append(sources, sourceOf(&secret))
	}
	return sources
}

func profileSource(credential Credential) credentialSource {
	source := credentialSource{title: "the Profile's credential", opensStore: true}
	switch {
	case credential.KeyPair != nil:
		source.data = map[string][]byte{"secret": []byte(credential.KeyPair.Secret)}
	case credential.Secret != nil:
		source.data = credential.Secret.Data
	case credential.KopiaServerSecret != nil:
		source.data = map[string][]byte{"password": []byte(credential.KopiaServerSecret.Password)}
	}
	return source
}

func keySource(profile *Profile) credentialSource {
	source := credentialSource{title: "the Profile's encryption", opensStore: true, data: map[string][]byte{}}
	for i, secret := range KeysOf(profile).Secrets() {
		source.data[fmt.Sprintf("secret %d password", i+1)] = []byte(secret)
	}
	return source
}

// Credentials lists the keys and passwords among the SecretValues of an action.
func Credentials(params *Params, spec v1alpha1.ActionSpec) redact.Credentials {
	sources := sourcesOf(params.Secrets)
	if params.Profile != nil {
		sources = append(sources, profileSource(params.Profile.Credential), keySource(params.Profile))
	}
	if IsSecret(spec.Object) {
		if secret, err := convert[corev1.Secret](params.Object); err == nil {
			sources = append(sources, sourceOf(secret))
		}
	}
	return credentialsIn(sources, params, spec)
}

// PhaseCredentials is Credentials for the Secrets of one phase.
func PhaseCredentials(phase *Phase, params *Params, spec v1alpha1.ActionSpec) redact.Credentials {
	return credentialsIn(sourcesOf(phase.Secrets), params, spec)
}

func credentialsIn(sources []credentialSource, params *Params, spec v1alpha1.ActionSpec) redact.Credentials {
	public, _ := json.Marshal(spec) // It was JSON before.
	if params.Profile != nil {
		public = append(public, params.Profile.Location.Bucket+" "+params.Profile.Location.Prefix...)
	}
	return func(yield func(source, value string) bool) {
		for _, source := range sources {
			names := string(public) + source.names()
			for key, data := range source.data {
				value := source.credential(key, string(data))
				// Where the password is also the namespace's name, say, every path holds it.
				if value == "" || redact.ReadsLikeName(value) && strings.Contains(names, value) {
					continue
				}
				if !yield(`the key "`+key+`" of `+source.title, value) {
					return
				}
			}
		}
	}
}

// names joins the values whose keys say that they are names.
func (s credentialSource) names() string {
	var names strings.Builder
	for key, value := range s.data {
		if redact.IsNameKey(key) {
			names.WriteString(" " + string(value))
		}
	}
	return names.String()
}

// credential returns the part of a value that no output may hold, or "".
func (s credentialSource) credential(key, value string) string {
	value = strings.TrimSpace(value)
	if password := redact.PasswordInURL(value); password != "" && !strings.Contains(value, "\n") {
		key, value = "password", password
	}
	if redact.IsCredential(key, value) || s.opensStore && redact.IsPasswordKey(key) && len(value) >= redact.MinPassword {
		return value
	}
	return ""
}

// SecretValueAt returns the value of a Secret or Profile that a template's path names, or "". It
// also returns "" for a URL with a login, of which a template may take a harmless part.
func SecretValueAt(params *Params, path []string) string {
	var credential Credential
	if params.Profile != nil {
		credential = params.Profile.Credential
	}
	is := func(names ...string) bool {
		return len(path) == len(names) && render.Ref{Path: path}.Touches(names...)
	}
	var value []byte
	switch {
	case is("Profile", "Credential", "KeyPair", "Secret") && credential.KeyPair != nil:
		return credential.KeyPair.Secret
	case is("Profile", "Credential", "KopiaServerSecret", "Password") && credential.KopiaServerSecret != nil:
		return credential.KopiaServerSecret.Password
	case is("Profile", "Credential", "Secret", "Data", render.Any) && credential.Secret != nil:
		value = credential.Secret.Data[path[4]]
	case is("Servers", render.Any, "Password") && params.Servers[path[1]] != nil:
		return params.Servers[path[1]].Password
	case is("Secrets", render.Any, "Data", render.Any):
		value = params.Secrets[path[1]].Data[path[3]]
	case is("Phases", render.Any, "Secrets", render.Any, "Data", render.Any) && params.Phases[path[1]] != nil:
		value = params.Phases[path[1]].Secrets[path[3]].Data[path[5]]
	case is("DeferPhase", "Secrets", render.Any, "Data", render.Any):
		value = params.DeferPhase.Secrets[path[2]].Data[path[4]]
	}
	if redact.PasswordInURL(string(value)) != "" {
		return ""
	}
	return string(value)
}
