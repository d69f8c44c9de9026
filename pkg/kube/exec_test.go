package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"gopkg.in/check.v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/davit/davit/pkg/format"
	"github.com/davit/davit/pkg/kube"
)

func Test(t *testing.T) { check.TestingT(t) }

// ExecSuite runs over WebSocket, and over SPDY after a 403.
type ExecSuite struct {
	forbidden string
	stop      func()
}

var (
	_ = check.Suite(&ExecSuite{})
	_ = check.Suite(&ExecSuite{forbidden: http.MethodGet})

	options = kube.ExecOptions{Namespace: "ns", Pod: "pod", Container: "app", Command: []string{"sh", "-c", "a&b c"}}
)

func (s *ExecSuite) serve(run func(process) string) *rest.Config {
	server := (&apiServer{forbidden: s.forbidden, run: run}).start()
	s.stop = server.Close
	return &rest.Config{Host: server.URL + "/prefix", BearerToken: "token"}
}

func (s *ExecSuite) TearDownTest(*check.C) { s.stop() }

func (s *ExecSuite) TestSuccess(c *check.C) {
	stdout, stderr, err := kube.Exec(context.Background(), s.serve(func(p process) string {
		fmt.Fprint(p.stdout, p.request.Header.Get("Authorization"), " ", p.request.URL)
		fmt.Fprint(p.stderr, strings.Repeat("x", 100_000))
		return exitStatus(0)
	}), options)
	c.Check(err, check.IsNil)
	c.Check(stdout, check.Equals, "Bearer token /prefix/api/v1/namespaces/ns/pods/pod/exec?command=sh&command=-c&command=a%26b+c&container=app&stderr=true&stdout=true")
	c.Check(stderr, check.HasLen, 100_000)
}

func (s *ExecSuite) TestExitCodeComesWithLastLines(c *check.C) {
	_, _, err := kube.Exec(context.Background(), s.serve(func(p process) string {
		for i := range 5000 {
			fmt.Fprintf(p.stderr, "%d\r\n", i)
		}
		return exitStatus(7)
	}), options)
	exit, ok := errors.AsType[*kube.ExitError](err)
	c.Assert(ok, check.Equals, true)
	c.Check(exit, check.DeepEquals, &kube.ExitError{Code: 7, LastLines: strings.Fields("4990 4991 4992 4993 4994 4995 4996 4997 4998 4999")})
	c.Check(err, check.ErrorMatches, "(?s)exec in pod ns/pod: command terminated with exit code 7;.*4999")
}

func (s *ExecSuite) TestNoStatusIsAnError(c *check.C) {
	statuses := make(chan string, 1)
	config := s.serve(func(p process) string {
		fmt.Fprint(p.stdout, "part")
		return <-statuses
	})
	for _, status := range []string{"", `{"status":"Succ`} {
		statuses <- status
		stdout, _, err := kube.Exec(context.Background(), config, options)
		c.Check(errors.Is(err, kube.ErrNoStatus), check.Equals, true, check.Commentf("%v", err))
		c.Check(stdout, check.Equals, "part")
	}
}

func (s *ExecSuite) TestRuntimeError(c *check.C) {
	_, _, err := kube.Exec(context.Background(), s.serve(func(process) string { return `{"status":"Failure","message":"no such program"}` }), options)
	c.Check(err, check.ErrorMatches, ".*no such program")
}

func (s *ExecSuite) TestRefusalKeepsItsType(c *check.C) {
	server := (&apiServer{forbidden: "GET POST"}).start()
	s.stop = server.Close
	_, _, err := kube.Exec(context.Background(), &rest.Config{Host: server.URL}, options)
	c.Check(apierrors.IsForbidden(err), check.Equals, true)
	c.Check(err, check.ErrorMatches, ".*no exec for you")
}

func (s *ExecSuite) TestStdin(c *check.C) {
	config := s.serve(func(p process) string {
		_, _ = io.Copy(p.stdout, p.stdin)
		return exitStatus(0)
	})
	piped := options
	piped.Stdin = strings.NewReader("input")
	stdout, _, err := kube.Exec(context.Background(), config, piped)
	c.Check(err, check.IsNil)
	c.Check(stdout, check.Equals, "input")

	piped.Stdin = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("disk on fire")))
	_, _, err = kube.Exec(context.Background(), config, piped)
	c.Check(err, check.ErrorMatches, ".*read the command's input: disk on fire")
}

func (s *ExecSuite) TestFailedWriterFailsTheCall(c *check.C) {
	config := s.serve(func(p process) string {
		fmt.Fprint(p.stdout, "no newline")
		return exitStatus(0)
	})
	reader, writer := io.Pipe()
	c.Assert(reader.Close(), check.IsNil)
	for _, entries := range []*format.Options{nil, {}} {
		formatted := options
		formatted.Format = entries
		c.Check(errors.Is(kube.ExecOutput(context.Background(), config, formatted, writer, nil), io.ErrClosedPipe), check.Equals, true)
	}
}

func (s *ExecSuite) TestOutputArrivesBeforeTheEndAndCancelReturns(c *check.C) {
	ends := make(chan struct{})
	defer close(ends)
	config := s.serve(func(p process) string {
		fmt.Fprint(p.stdout, "x")
		<-ends
		return exitStatus(0)
	})
	ctx, cancel := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	go func() {
		_, _ = reader.Read(make([]byte, 1))
		cancel()
	}()
	c.Check(errors.Is(kube.ExecOutput(ctx, config, options, writer, nil), context.Canceled), check.Equals, true)
}
