package param

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/render"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// SecretValues lists every secret value in the parameters of an action on target.
func SecretValues(params *Params, target v1alpha1.ObjectReference) []string {
	values := append(valuesOf(params.Secrets), CredentialValues(params.Profile)...)
	if IsSecret(target) {
		if secret, err := convert[corev1.Secret](params.Object); err == nil {
			values = appendData(values, secret)
		}
	}
	return values
}

// PhaseSecretValues lists the values of a phase's Secrets.
func PhaseSecretValues(phase *Phase) []string { return valuesOf(phase.Secrets) }

// CredentialValues lists the secret values of a Profile, which may be nil.
func CredentialValues(profile *Profile) []string {
	if profile == nil {
		return nil
	}
	values := KeysOf(profile).Secrets()
	if pair := profile.Credential.KeyPair; pair != nil {
		values = append(values, pair.ID, pair.Secret)
	}
	if secret := profile.Credential.Secret; secret != nil {
		values = appendData(values, secret)
	}
	if login := profile.Credential.KopiaServerSecret; login != nil {
		values = append(values, login.Password)
	}
	return values
}

func valuesOf(secrets map[string]corev1.Secret) []string {
	var values []string
	for _, secret := range secrets {
		values = appendData(values, &secret)
	}
	return values
}

func appendData(values []string, secret *corev1.Secret) []string {
	for _, value := range secret.Data {
		values = append(values, string(value))
		if password := redact.PasswordInURL(string(value)); password != "" {
			values = append(values, password)
		}
	}
	return values
}

// kubectl apply copies a Secret's data into an annotation, so metadata counts too.
var secretPatterns = func() [][]string {
	patterns := [][]string{{"Profile", "Credential", "KeyPair"}, {"Profile", "Credential", "KopiaServerSecret"}}
	patterns = append(patterns, []string{"Servers", render.Any, "Password"})
	for _, secret := range [][]string{
		{"Secrets", render.Any},
		{"Profile", "Credential", "Secret"},
		{"Phases", render.Any, "Secrets", render.Any},
		{"DeferPhase", "Secrets", render.Any},
		{"CurrentPhase", "Secrets", render.Any},
	} {
		for _, part := range [][]string{{"Data"}, {"Annotations"}, {"GetAnnotations"}, {"ObjectMeta", "Annotations"}, {"String"}} {
			patterns = append(patterns, slices.Concat(secret, part))
		}
	}
	return patterns
}()

// ReadsSecret reports whether a template of an action on target may read a secret value.
func ReadsSecret(template *render.Template, target v1alpha1.ObjectReference) bool {
	if IsSecret(target) && (template.Touches("Object", "data") || template.Touches("Object", "metadata", "annotations")) {
		return true
	}
	return slices.ContainsFunc(secretPatterns, func(pattern []string) bool { return template.Touches(pattern...) })
}
