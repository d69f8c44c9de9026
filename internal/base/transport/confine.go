package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// ErrNotAllowed is the refusal of a confined Transport.
var ErrNotAllowed = errors.New("the operator does not call it for a team")

// Endpoint is a server that teams may have the operator call.
type Endpoint struct {
	// host may start with "*.", which stands for one or more labels.
	scheme, host, port string
}

// ParseEndpoint reads [SCHEME://]HOST[:PORT]. As in a Profile, the scheme is https unless it is given.
func ParseEndpoint(text string) (Endpoint, error) {
	address := strings.TrimSpace(text)
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || !isBare(parsed) {
		return Endpoint{}, errors.New("it is no endpoint; write it like https://store.example:9000 " +
			"or *.store.example, without a login or a path")
	}
	return endpointOf(parsed), nil
}

func isBare(address *url.URL) bool {
	name := strings.TrimPrefix(address.Hostname(), "*.")
	return defaultPorts[address.Scheme] != "" && name != "" && !strings.Contains(name, "*") &&
		address.User == nil && address.Path+address.RawQuery+address.Fragment == ""
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func endpointOf(address *url.URL) Endpoint {
	return Endpoint{
		scheme: address.Scheme,
		host:   strings.ToLower(address.Hostname()),
		port:   cmp.Or(address.Port(), defaultPorts[address.Scheme]),
	}
}

func (e Endpoint) covers(other Endpoint) bool {
	domain, isWildcard := strings.CutPrefix(e.host, "*")
	sameHost := e.host == other.host || (isWildcard && strings.HasSuffix(other.host, domain))
	return sameHost && e.scheme == other.scheme && e.port == other.port
}

// cloudService matches the stores and token services of Amazon, Google and Azure, and RDS. Their
// domains would not do: names under amazonaws.com also lead to private machines and load balancers.
var cloudService = regexp.MustCompile(`^(` +
	`(([a-z0-9.-]+\.)?s3|sts|rds)(-fips)?(\.dualstack)?([.-][a-z]{2}(-[a-z]+)+-\d+)?\.amazonaws\.com(\.cn)?` +
	`|(storage|oauth2)\.googleapis\.com|accounts\.google\.com` +
	`|[a-z0-9]+\.blob\.core\.(windows\.net|chinacloudapi\.cn|usgovcloudapi\.net)` +
	`)$`)

// Confined returns a view of t for a team. It calls only the clouds' own services and the allowed endpoints.
func (t *Transport) Confined(allowed []Endpoint) *Transport {
	view := *t
	view.confined = true
	view.allowed = allowed
	return &view
}

// IsConfined reports whether t, which may be nil, works for a team.
func (t *Transport) IsConfined() bool { return t != nil && t.confined }

// Check refuses an address that t does not call.
func (t *Transport) Check(address *url.URL) error {
	target := endpointOf(address)
	isCloud := target.scheme == "https" && target.port == "443" && cloudService.MatchString(target.host)
	if !t.confined || isCloud || slices.ContainsFunc(t.allowed, func(e Endpoint) bool { return e.covers(target) }) {
		return nil
	}
	return fmt.Errorf("%s://%s is not allowed, so %w; "+
		"ask an admin to add it to the chart value tenants.allowedEndpoints",
		address.Scheme, address.Host, ErrNotAllowed)
}
