// Package config holds the settings that can change while the operator runs.
package config

import (
	"regexp"
	"slices"
	"time"

	"github.com/davit/davit/internal/base/transport"
)

//go:generate go run ./gen ../../../docs/reference/configuration.md

// Name is the Secret or ConfigMap that holds the settings.
const Name = "davit-config"

// Settings are the operator's live settings. The tags declare each key; kind
// names its syntax.
type Settings struct {
	CACerts                string         `key:"caCerts" kind:"certificates" doc:"Certificates to trust besides the image's own roots."`
	HTTPProxy              string         `key:"httpProxy" kind:"proxy" doc:"The proxy for http:// requests."`
	HTTPSProxy             string         `key:"httpsProxy" kind:"proxy" doc:"The proxy for https:// requests. It does not fall back to httpProxy."`
	NoProxy                []string       `key:"noProxy" kind:"list" doc:"Hosts, domains and CIDR ranges to reach directly. Loopback, the API server and cluster names need not be listed."`
	DangerousSkipTLSVerify []string       `key:"dangerousSkipTLSVerify" kind:"hosts" doc:"Hosts whose certificates are not checked. A host without a port covers all ports."`
	LogLevel               string         `key:"logLevel" kind:"level" default:"info" doc:"The least severe entries to log. Commands' output has the level info."`
	MaxConcurrentPhases    int            `key:"maxConcurrentPhases" kind:"count" default:"64" doc:"How many actions run at once, each one phase at a time. Others queue, and sets take turns. An action keeps its place to its end."`
	PhaseTimeout           time.Duration  `key:"phaseTimeout" kind:"duration" doc:"The timeout of a phase that has none. Unset or 0s, there is no limit."`
	DeferPhaseTimeout      time.Duration  `key:"deferPhaseTimeout" kind:"positive duration" default:"30m" doc:"The timeout of a deferPhase that has none, unless phaseTimeout is set."`
	PodStartTimeout        time.Duration  `key:"podStartTimeout" kind:"positive duration" default:"15m" doc:"How long a created pod may stay pending."`
	FinishedSetTTL         *time.Duration `key:"finishedSetTTL" kind:"duration" doc:"Deletes finished sets this long after their end, unless they hold artifacts or set ttlSecondsAfterFinished. Unset, they stay."`
	KandoImage             string         `key:"kandoImage" kind:"image" default:"davit:dev" doc:"The image from which kando is copied into tasks."`
	ToolsImage             string         `key:"toolsImage" kind:"image" default:"davit-tools:dev" doc:"The default image of the restic functions."`
	PodOverride            string         `key:"podOverride" kind:"pod" doc:"A patch for the spec of each pod that a phase creates. The Blueprint's and the set's podOverride win over it."`
	NotifyURL              Webhook        `key:"notifyURL" kind:"webhook" doc:"Gets a JSON POST for each fault of a Schedule, and for its end. It is a secret, so keep it in the Secret."`
}

// Snapshot is one immutable set of settings.
type Snapshot struct {
	Settings
	// Transport is for every request that does not go to the API server.
	Transport *transport.Transport
	// Direct lists this cluster's own addresses and domains, which bypass the proxy.
	Direct []string
	// Version is davit-config's resourceVersion, if that alone decides the proxies' logins.
	Version string
}

// EffectiveNoProxy lists everything that bypasses the proxy, in the syntax of NO_PROXY.
func (s *Snapshot) EffectiveNoProxy() []string {
	loopback := []string{"localhost", "127.0.0.1", "127.0.0.0/8", "::1"}
	cluster := []string{"kubernetes", "kubernetes.default", ".svc", ".cluster.local"}
	// A proxy would get the pod's token, or answer with its own identity. Many programs do not read a range.
	identity := []string{
		"169.254.0.0/16", "169.254.169.254", "169.254.170.2", "169.254.170.23",
		"fd00:ec2::23", "fd00:ec2::254", "metadata.google.internal",
	}
	return slices.Concat(s.NoProxy, loopback, cluster, identity, s.Direct)
}

// NewSnapshot builds the transport for the settings.
func NewSnapshot(settings Settings, direct []string) (*Snapshot, error) {
	snapshot := &Snapshot{Settings: settings, Direct: direct}
	var err error
	snapshot.Transport, err = transport.New(transport.Options{
		CACerts: settings.CACerts, HTTPProxy: settings.HTTPProxy, HTTPSProxy: settings.HTTPSProxy,
		NoProxy: snapshot.EffectiveNoProxy(), SkipVerify: settings.DangerousSkipTLSVerify,
	})
	return snapshot, err
}

// ForTeams returns the settings as a team's run may know them. Its pods get the proxies without their logins.
func (s *Snapshot) ForTeams(allowed []transport.Endpoint) *Snapshot {
	view := *s
	view.HTTPProxy = withoutLogin(s.HTTPProxy)
	view.HTTPSProxy = withoutLogin(s.HTTPSProxy)
	view.NotifyURL = ""
	view.Transport = s.Transport.Confined(allowed)
	return &view
}

var proxyLogin = regexp.MustCompile(`^([a-zA-Z0-9]+://)?.*@`)

func withoutLogin(proxy string) string { return proxyLogin.ReplaceAllString(proxy, "$1") }
