package config

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The ConfigMap, and its key, in which the operator publishes its Report.
const (
	ReportName = "davit-config-status"
	ReportKey  = "report.json"
)

// ReportVersion is the format of a Report.
const ReportVersion = 1

// Report says which settings are in force and why. It holds no credential.
type Report struct {
	Version  int       `json:"version"`
	Source   Source    `json:"source"`
	LoadedAt time.Time `json:"loadedAt"`
	Settings []Shown   `json:"settings"`
	// Hidden is a ConfigMap that is ignored because there is a Secret.
	Hidden   *Source  `json:"hidden,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Rejected is the last change that was refused.
	Rejected *Rejection `json:"rejected,omitempty"`
	// Holding says that no good settings have been loaded yet, so no new run starts.
	Holding bool `json:"holding,omitempty"`
}

// IsRejected reports whether the latest change was refused.
func (r Report) IsRejected() bool {
	return r.Rejected != nil && (r.Holding || r.Rejected.At.After(r.LoadedAt))
}

// Latest is the last state of davit-config that the operator has seen, in force or not.
func (r Report) Latest() Source {
	if r.IsRejected() {
		return r.Rejected.Source
	}
	return r.Source
}

// Value returns a setting as people may see it.
func (r Report) Value(key string) string {
	for _, setting := range r.Settings {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}

// The kinds of Source.
const (
	FromDefaults  = "defaults"
	FromSecret    = "Secret"
	FromConfigMap = "ConfigMap"
)

// Source is one version of the object that holds the settings.
type Source struct {
	Kind            string `json:"kind"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

func (s Source) String() string {
	switch {
	case s.Kind == FromDefaults:
		return "the defaults"
	case s.ResourceVersion == "":
		return s.Kind + " " + Name
	}
	return fmt.Sprintf("%s %s (version %s)", s.Kind, Name, s.ResourceVersion)
}

// Reference names the object, for an event.
func (s Source) Reference(namespace string) *corev1.ObjectReference {
	kind := s.Kind
	if kind == FromDefaults {
		kind = FromConfigMap
	}
	return &corev1.ObjectReference{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: Name}
}

// Rejection is a change that was refused whole.
type Rejection struct {
	Source Source    `json:"source"`
	At     time.Time `json:"at"`
	Cause  string    `json:"cause"`
	// OnlyNotify says that only notifyURL is bad. An operator that starts with that holds no run.
	OnlyNotify bool `json:"onlyNotify,omitempty"`
}

// Shown is one setting as people may see it.
type Shown struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Default says that the source does not set it.
	Default bool `json:"default"`
}

func show(settings Settings, values map[string]string) []Shown {
	var shown []Shown
	for _, key := range Keys() {
		field := reflect.ValueOf(settings).Field(key.field)
		var text string
		if !field.IsZero() {
			text = fmt.Sprint(reflect.Indirect(field).Interface())
		}
		switch key.kind {
		case "certificates":
			text = subjects(text)
		case "proxy":
			text = withoutCredentials(text)
		case "list", "hosts":
			list, _ := field.Interface().([]string)
			text = strings.Join(list, ",")
		}
		shown = append(shown, Shown{Key: key.Name, Value: text, Default: strings.TrimSpace(values[key.Name]) == ""})
	}
	return shown
}

func subjects(certificates string) string {
	var names []string
	for block, rest := pem.Decode([]byte(certificates)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			names = append(names, fmt.Sprintf("%s (until %s)", certificate.Subject, certificate.NotAfter.Format(time.DateOnly)))
		}
	}
	return strings.Join(names, "; ")
}

// withoutCredentials hides the user's name too, where some proxies take a token.
func withoutCredentials(proxy string) string {
	parsed, err := url.Parse(proxy)
	switch {
	case err != nil:
		return "***"
	case parsed.User == nil:
		return proxy
	}
	return parsed.Scheme + "://***@" + parsed.Host
}

// SecretValues lists the proxies' passwords, for masking.
func (s Settings) SecretValues() []string {
	var values []string
	for _, proxy := range []string{s.HTTPProxy, s.HTTPSProxy} {
		if parsed, err := url.Parse(proxy); err == nil && parsed.User != nil {
			password, _ := parsed.User.Password()
			values = append(values, password, parsed.User.String())
		}
	}
	return values
}
