package kubeclient

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"
)

// namedObject matches the path of a namespace, or of one object in it. A subresource may be a stream.
var namedObject = regexp.MustCompile(`/(api|apis/[^/]+)/[^/]+/namespaces/[^/]+(/[^/]+/[^/]+)?$`)

// longestWait is how long a read waits for the one before it, whose connection may have died.
const longestWait = time.Second

// sharedReads lets callers who ask for one object at the same time share a request, as a burst of
// sets does for its Blueprint and its target. A caller never joins a request that has been sent, so
// its answer is as fresh as one of its own. That is why singleflight does not fit.
type sharedReads struct {
	next http.RoundTripper

	mu sync.Mutex
	// latest has the last unanswered read of each object.
	latest map[string]*read
}

type read struct {
	// waiters and closed are guarded by sharedReads.mu. Nobody joins a closed read.
	waiters int
	closed  bool
	cancel  context.CancelFunc

	// The rest may be read once done is closed.
	done     chan struct{}
	response *http.Response
	body     []byte
	err      error
}

func newSharedReads(next http.RoundTripper) *sharedReads {
	return &sharedReads{next: next, latest: map[string]*read{}}
}

func (s *sharedReads) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet || request.URL.RawQuery != "" || !namedObject.MatchString(request.URL.Path) {
		return s.next.RoundTrip(request)
	}
	shared := s.join(request)
	defer s.leave(shared)
	select {
	case <-shared.done:
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
	if shared.err != nil {
		return nil, shared.err
	}
	response := *shared.response
	response.Request = request
	response.Header = response.Header.Clone()
	response.Body = io.NopCloser(bytes.NewReader(shared.body))
	return &response, nil
}

func (s *sharedReads) join(request *http.Request) *read {
	key := request.URL.Path + " " + request.Header.Get("Accept")
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.latest[key]
	if earlier != nil && !earlier.closed {
		earlier.waiters++
		return earlier
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(request.Context()))
	own := &read{waiters: 1, cancel: cancel, done: make(chan struct{})}
	s.latest[key] = own
	go s.send(key, own, earlier, request.Clone(ctx))
	return own
}

// leave ends the request once nobody waits for it.
func (s *sharedReads) leave(shared *read) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared.waiters--
	if shared.waiters == 0 {
		shared.closed = true
		shared.cancel()
	}
}

func (s *sharedReads) send(key string, own, earlier *read, request *http.Request) {
	defer close(own.done)
	if earlier != nil {
		select {
		case <-earlier.done:
		case <-time.After(longestWait):
		}
	}
	s.mu.Lock()
	own.closed = true
	s.mu.Unlock()

	response, err := s.next.RoundTrip(request)
	if err == nil {
		own.body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	own.response, own.err = response, err

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[key] == own {
		delete(s.latest, key)
	}
}
