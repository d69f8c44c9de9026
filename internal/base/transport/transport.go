// Package transport builds HTTP transports from explicit settings for trust and
// routing. It reads no proxy variable and changes nothing outside itself.
package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// Options say whom to trust and how to route.
type Options struct {
	// CACerts is PEM that is trusted besides the system's roots.
	CACerts    string
	HTTPProxy  string
	HTTPSProxy string
	NoProxy    []string
	// SkipVerify lists each host, or host:port, whose certificate is not checked.
	SkipVerify []string
}

// Transport is an http.RoundTripper that follows one set of Options.
type Transport struct {
	verifying, trusting *http.Transport
	skipVerify          []string
	skipAll             bool
	// confined says that only the clouds' own services and the allowed endpoints may be called.
	confined bool
	allowed  []Endpoint
}

// New returns a transport with connection pools of its own.
func New(options Options) (*Transport, error) {
	// Nil means the system's roots, which are then loaded only when they are needed.
	var roots *x509.CertPool
	if options.CACerts != "" {
		var err error
		if roots, err = x509.SystemCertPool(); err != nil {
			return nil, fmt.Errorf("load the system's roots: %w", err)
		}
		if !roots.AppendCertsFromPEM([]byte(options.CACerts)) {
			return nil, errors.New("caCerts holds no certificate")
		}
	}
	proxy := proxyFunc(options)
	return &Transport{
		verifying:  pool(proxy, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}),
		trusting:   pool(proxy, &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}), // Only for hosts that the user lists.
		skipVerify: options.SkipVerify,
	}, nil
}

func proxyFunc(options Options) func(*http.Request) (*url.URL, error) {
	config := httpproxy.Config{HTTPProxy: options.HTTPProxy, HTTPSProxy: options.HTTPSProxy, NoProxy: strings.Join(options.NoProxy, ",")}
	choose := config.ProxyFunc()
	return func(request *http.Request) (*url.URL, error) {
		// A name without a dot is a Service of this namespace, which no proxy can resolve.
		if !strings.ContainsAny(request.URL.Hostname(), ".:") {
			return nil, nil // No URL is how net/http spells "no proxy".
		}
		return choose(request.URL)
	}
}

func pool(proxy func(*http.Request) (*url.URL, error), trust *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:                 proxy,
		TLSClientConfig:       trust,
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   16,
		// An object stored with a Content-Encoding must come back byte for byte.
		DisableCompression: true,
	}
}

// Insecure returns a view of t that checks no certificate, for a Profile's skipSSLVerify.
func (t *Transport) Insecure() *Transport {
	view := *t
	view.skipAll = true
	return &view
}

// For returns the underlying transport for a URL.
func (t *Transport) For(target *url.URL) *http.Transport {
	port := target.Port()
	if port == "" {
		port = "443"
	}
	host := target.Hostname()
	listed := func(entry string) bool {
		return strings.EqualFold(strings.Trim(entry, "[]"), host) || strings.EqualFold(entry, net.JoinHostPort(host, port))
	}
	if t.skipAll || slices.ContainsFunc(t.skipVerify, listed) {
		return t.trusting
	}
	return t.verifying
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.Check(request.URL); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := t.For(request.URL).RoundTrip(request)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return nil, fmt.Errorf("%w (to trust its issuer, add it to caCerts in davit-config)", err)
	}
	return response, err
}

// CloseIdleConnections leaves requests under way undisturbed.
func (t *Transport) CloseIdleConnections() {
	t.verifying.CloseIdleConnections()
	t.trusting.CloseIdleConnections()
}
