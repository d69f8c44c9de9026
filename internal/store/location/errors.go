package location

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// What errors.Is can tell about an error of this package.
var (
	ErrInvalid  = errors.New("invalid Profile, path or option")
	ErrNotFound = errors.New("no such object")
	ErrExists   = errors.New("the object exists already")
	ErrNoBucket = errors.New("no such bucket")
	ErrDenied   = errors.New("the credential was refused")
	ErrRegion   = errors.New("wrong region")
	ErrClock    = errors.New("the clock is skewed")
	ErrFull     = errors.New("no space left")
	ErrChanged  = errors.New("the object was replaced while it was being read")
	ErrNoLock   = errors.New("the store cannot lock objects")
	ErrArchived = errors.New("the object is archived")
)

// worded is an error with a text of its own.
type worded struct {
	text   string
	causes []error
}

func (w *worded) Error() string   { return w.text }
func (w *worded) Unwrap() []error { return w.causes }

func invalid(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &worded{err.Error(), []error{ErrInvalid, err}}
}

// refusal is a store's or token service's answer other than success.
type refusal struct {
	// kind is one of the Err values, or nil.
	kind          error
	status        int
	code, message string
	transient     bool
	fix           string
}

// refused sorts an answer by its HTTP status. Drivers refine that by its code.
func refused(status int, code, message string) *refusal {
	r := &refusal{status: status, code: code, message: message}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		r.kind = ErrDenied
	case http.StatusInsufficientStorage:
		r.kind = ErrFull
	case http.StatusProxyAuthRequired:
		r.fix = "check the login in httpProxy and httpsProxy"
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		r.transient = true
	default:
		r.transient = status >= 500 && status != http.StatusNotImplemented && status != http.StatusHTTPVersionNotSupported
	}
	return r
}

// refusedToken is refused for a token service, which says 400 to a bad credential.
func refusedToken(service string, status int, code, message string) *refusal {
	r := refused(status, code, service+" says: "+message)
	if !r.transient && r.fix == "" {
		r.kind = ErrDenied
	}
	return r
}

func (r *refusal) Unwrap() error { return r.kind }

func (r *refusal) Error() string {
	const longest = 300
	said := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, r.code))
	if message := strings.Join(strings.Fields(r.message), " "); message != "" {
		said += fmt.Sprintf(": %.*s", longest, message)
	}
	switch {
	case r.status == 0:
		return r.kind.Error()
	case r.kind == nil:
		return "the request was refused (" + said + ")"
	}
	return fmt.Sprintf("%v (%s)", r.kind, said)
}

// Signatures and signed tokens allow between 5 and 15 minutes.
const tolerableSkew = 5 * time.Minute

// A query may hold a SAS or the ID of an upload, and both grant access.
var urlQuery = regexp.MustCompile(`(https?://[^\s"?]*)\?[^\s"]*`)

// explain gives an error its place, cause and fix, and takes credentials out of it.
func (s *store) explain(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	if source, ok := errors.AsType[*sourceError](err); ok {
		return source.error
	}
	if _, explained := errors.AsType[*worded](err); explained {
		return err
	}
	causes := []error{err}
	text := err.Error()
	if request, ok := errors.AsType[*url.Error](err); ok {
		text = describeRequest(request, s.endpoint) // Without the SDK's layers around it.
	} else if answer, ok := errors.AsType[*refusal](err); ok && !errors.Is(err, ErrNoLock) {
		text = answer.Error()
	}
	if skew := s.wire.skew(); errors.Is(err, ErrDenied) && skew.Abs() > tolerableSkew {
		text = fmt.Sprintf("%v: this machine's differs from the server's by %v, and %s", ErrClock, skew.Abs().Round(time.Minute), text)
		causes = append(causes, ErrClock)
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		causes = append(causes, ErrFull)
	}
	text = urlQuery.ReplaceAllString(text, "$1")
	for _, secret := range s.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	if fix := fixFor(errors.Join(causes...)); fix != "" {
		text += "; " + fix
	}
	return &worded{fmt.Sprintf("%s %q in %s: %s", verb, key, s.place(), text), causes}
}

func (s *store) place() string {
	if s.location.Type == Local {
		return "the folder " + s.endpoint
	}
	place := fmt.Sprintf("bucket %q at %s", s.location.Bucket, s.endpoint)
	if s.wire.proxy != "" {
		// A proxy's refusal often looks like the store's.
		place += " through the proxy " + s.wire.proxy
	}
	return place
}

// describeRequest names the host only if it is another, such as a token service.
func describeRequest(request *url.Error, endpoint string) string {
	if target, err := url.Parse(request.URL); err == nil && !strings.HasPrefix(request.URL, endpoint) {
		return fmt.Sprintf("ask %s: %v", target.Host, request.Err)
	}
	return request.Err.Error()
}

func fixFor(err error) string {
	if answer, ok := errors.AsType[*refusal](err); ok && answer.fix != "" {
		return answer.fix
	}
	if certificate, ok := errors.AsType[x509.CertificateInvalidError](err); ok && certificate.Reason == x509.Expired {
		return "renew the certificate, or set this machine's clock"
	}
	_, unreachable := errors.AsType[*connectionError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, ErrClock):
		return "set the node's clock"
	case errors.Is(err, ErrDenied):
		return "check the Profile's credential and its rights on the bucket"
	case errors.Is(err, ErrNoBucket):
		return "create it, or correct the Profile's location.bucket"
	case errors.Is(err, ErrNotFound):
		return "check the path and the Profile's location.prefix"
	case errors.Is(err, ErrArchived):
		return "bring it back from the archive with the store's own tools, and try again when that has finished"
	case errors.Is(err, ErrRegion):
		return "correct the Profile's location.region"
	case errors.Is(err, ErrFull):
		return "free some space, or raise the quota"
	case speaksNoTLS(err):
		return "if the store has no TLS, start location.endpoint with http://"
	case unreachable && !untrusted:
		return "check the Profile's location.endpoint, and the address and login of any proxy"
	}
	return ""
}

func speaksNoTLS(err error) bool {
	_, garbled := errors.AsType[tls.RecordHeaderError](err)
	return garbled || errors.Is(err, http.ErrSchemeMismatch)
}

// isTransient reports whether the same request may succeed later.
func isTransient(err error) bool {
	if answer, ok := errors.AsType[*refusal](err); ok {
		return answer.transient
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, broken := errors.AsType[*connectionError](err)
	return broken && !untrusted && !speaksNoTLS(err) && !errors.Is(err, context.Canceled)
}
