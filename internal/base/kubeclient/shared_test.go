package kubeclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/davit/davit/internal/base/access"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

// counter answers with its value as it was when the request came, once it is let go.
type counter struct {
	value, requests atomic.Int32
	arrived, letGo  chan struct{}
}

func (s *counter) RoundTrip(*http.Request) (*http.Response, error) {
	s.requests.Add(1)
	answer := fmt.Sprint(s.value.Load())
	s.arrived <- struct{}{}
	<-s.letGo
	return &http.Response{Body: io.NopCloser(strings.NewReader(answer))}, nil
}

func (*Suite) TestReadersShareARequestButNeverAnOldAnswer(c *check.C) {
	server := &counter{arrived: make(chan struct{}, 10), letGo: make(chan struct{})}
	reads := newSharedReads(server)
	request := httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/api/v1/namespaces/a/pods/b", nil)
	first := reads.join(request)
	<-server.arrived
	server.value.Store(1)
	// Without a pause between them, these two come before the first has been given up on.
	second, third := reads.join(request), reads.join(request)
	reads.leave(second)
	close(server.letGo)
	<-first.done
	<-third.done
	c.Check([]string{string(first.body), string(third.body)}, check.DeepEquals, []string{"0", "1"})
	c.Check(server.requests.Load(), check.Equals, int32(2))
	c.Check(reads.latest, check.HasLen, 0)
}

func (*Suite) TestOnlyObjectsAreShared(c *check.C) {
	for path, want := range map[string]bool{
		"/api/v1/namespaces/a":                     true,
		"/apis/apps/v1/namespaces/a/deployments/b": true,
		"/api/v1/namespaces/a/pods":                false,
		"/api/v1/namespaces/a/pods/b/log":          false,
	} {
		c.Check(namedObject.MatchString(path), check.Equals, want, check.Commentf("%s", path))
	}
}

func (*Suite) TestATeamActsOnlyAsAnAccountOfItsNamespace(c *check.C) {
	users := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		users <- r.Header.Get("Impersonate-User")
		http.NotFound(w, r)
	}))
	defer server.Close()
	own, err := New(&rest.Config{Host: server.URL}, "own")
	c.Assert(err, check.IsNil)
	team, err := own.ForTeam(access.TeamAccount("shop", ""))
	c.Assert(err, check.IsNil)
	_, _ = team.Client.CoreV1().Pods("other").Get(context.Background(), "a", metav1.GetOptions{})
	c.Check(<-users, check.Equals, "system:serviceaccount:shop:davit")
	_, _ = own.Client.CoreV1().Pods("other").Get(context.Background(), "a", metav1.GetOptions{})
	c.Check(<-users, check.Equals, "")
	_, err = own.ForTeam(access.TeamAccount("shop", "a:b"))
	c.Check(err, check.ErrorMatches, `spec.serviceAccountName: "a:b" is not the name of a service account.*`)
}
