package location

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/davit/davit/internal/base/transport"
)

// wire sits under every SDK. It ends requests that stall, which no SDK does, tells
// broken connections from other errors, and notes the servers' clocks.
type wire struct {
	next       http.RoundTripper
	stallLimit time.Duration
	// proxy is the host of the proxy before the store, if there is one.
	proxy     string
	clockSkew atomic.Int64
}

// A store may take a while to commit a large object without saying anything.
const defaultStallLimit = 2 * time.Minute

func newWire(next *transport.Transport, endpoint string, skipVerify bool) (*wire, error) {
	if next == nil {
		var err error
		if next, err = transport.New(transport.Options{}); err != nil {
			return nil, err
		}
	}
	if skipVerify {
		next = next.Insecure()
	}
	w := &wire{next: next, stallLimit: defaultStallLimit}
	if target, err := url.Parse(endpoint); err == nil && target.Host != "" {
		if proxy, err := next.For(target).Proxy(&http.Request{URL: target}); err == nil && proxy != nil {
			w.proxy = proxy.Host
		}
	}
	return w, nil
}

// client follows no redirect: it would turn a write into a read that succeeds.
func (w *wire) client() *http.Client {
	return &http.Client{Transport: w, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (w *wire) skew() time.Duration { return time.Duration(w.clockSkew.Load()) }

// connectionError is a request or response that did not arrive whole.
type connectionError struct{ error }

func (e *connectionError) Unwrap() error { return e.error }

func (w *wire) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	watchdog := time.AfterFunc(w.stallLimit, func() { cancel(fmt.Errorf("no data moved for %v", w.stallLimit)) })
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &sentBody{ReadCloser: request.Body, moved: func() { watchdog.Reset(w.stallLimit) }}
	}
	response, err := w.next.RoundTrip(request)
	watchdog.Stop()
	if err != nil {
		cancel(nil)
		if speaksNoTLS(err) {
			return nil, err // http.Client words this one well, if it sees it bare.
		}
		if errors.Is(err, transport.ErrNotAllowed) {
			return nil, err // Trying again cannot help.
		}
		return nil, &connectionError{err}
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		w.clockSkew.Store(int64(time.Since(date)))
	}
	response.Body = &receivedBody{
		body: response.Body, watchdog: watchdog, limit: w.stallLimit, cancel: cancel,
		// A proxy that refuses a login resets the connection if it has left an upload unread.
		optional: response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusProxyAuthRequired,
	}
	return response, nil
}

type sentBody struct {
	io.ReadCloser
	moved func()
}

func (b *sentBody) Read(p []byte) (int, error) {
	b.moved()
	return b.ReadCloser.Read(p)
}

// receivedBody runs the watchdog only during a Read, so a slow consumer is no stall.
type receivedBody struct {
	body     io.ReadCloser
	watchdog *time.Timer
	limit    time.Duration
	cancel   context.CancelCauseFunc
	// optional says that the status is answer enough, if the body is cut.
	optional bool
}

func (b *receivedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.limit)
	n, err := b.body.Read(p)
	b.watchdog.Stop()
	if err != nil && b.optional {
		err = io.EOF
	} else if err != nil && !errors.Is(err, io.EOF) {
		err = &connectionError{err}
	}
	return n, err
}

func (b *receivedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
