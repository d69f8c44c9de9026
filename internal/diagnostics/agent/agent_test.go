package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/node"
)

func Test(t *testing.T) { check.TestingT(t) }

type AgentSuite struct {
	paths node.Paths
	// Each run sends its ID, and then waits for its result.
	started chan string
	results chan error
}

var _ = check.Suite(&AgentSuite{})

func (s *AgentSuite) SetUpTest(c *check.C) {
	s.paths = node.Paths{Config: c.MkDir(), Secret: c.MkDir(), State: c.MkDir(), LogListKey: "LOGS"}
	s.started, s.results = make(chan string), make(chan error)
}

// mount updates a folder as the kubelet does.
func mount(c *check.C, folder string, values map[string]string) {
	data, err := os.MkdirTemp(folder, "..20")
	c.Assert(err, check.IsNil)
	for key, value := range values {
		c.Assert(os.WriteFile(filepath.Join(data, key), []byte(value), 0o600), check.IsNil)
	}
	link := filepath.Join(folder, "..data")
	old, _ := os.Readlink(link)
	c.Assert(errors.Join(os.Symlink(data, link+"_tmp"), os.Rename(link+"_tmp", link), os.RemoveAll(old)), check.IsNil)
	for key := range values {
		_ = os.Symlink("..data/"+key, filepath.Join(folder, key))
	}
}

func (s *AgentSuite) serve(c *check.C) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	a := Agent{Paths: s.paths, FirstPause: time.Millisecond, Log: logging.New(io.Discard, nil).Entry, Run: func(ctx context.Context, id string) error {
		select {
		case s.started <- id:
		case <-ctx.Done():
		}
		select {
		case err := <-s.results:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
	ended := make(chan error)
	go func() { ended <- a.Serve(ctx) }()
	return func() { cancel(); c.Check(<-ended, check.IsNil) }
}

func (s *AgentSuite) awaitQueue(c *check.C, last string, pending ...string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		q, _ := loadQueue(filepath.Join(s.paths.State, "queue.json"))
		if q.state.Last == last && slices.Equal(q.pending(), pending) {
			return
		}
		c.Assert(time.Now().Before(deadline), check.Equals, true, check.Commentf("%+v", q.state))
	}
}

func (s *AgentSuite) expect(c *check.C, id string) {
	select {
	case got := <-s.started:
		c.Assert(got, check.Equals, id)
	case <-time.After(time.Minute):
		c.Fatalf("run %s did not start", id)
	}
}

func (s *AgentSuite) TestRunsEachIDOnceAcrossARestart(c *check.C) {
	stop := s.serve(c)
	mount(c, s.paths.Config, map[string]string{runIDKey: "\ufeffa\r\n"})
	s.expect(c, "a")
	mount(c, s.paths.Config, map[string]string{runIDKey: "b"})
	s.awaitQueue(c, "b", "a", "b")
	mount(c, s.paths.Config, map[string]string{runIDKey: "c"})
	s.awaitQueue(c, "c", "a", "b", "c")
	s.results <- nil
	s.expect(c, "b")
	stop()

	stop = s.serve(c)
	s.expect(c, "b")
	s.results <- ErrRefused
	s.expect(c, "c")
	s.results <- nil
	s.awaitQueue(c, "c")
	stop()

	defer s.serve(c)()
	mount(c, s.paths.Config, map[string]string{runIDKey: "c", "other": "x"})
	mount(c, s.paths.Config, map[string]string{})
	s.awaitQueue(c, "")
	mount(c, s.paths.Config, map[string]string{runIDKey: "d"})
	s.expect(c, "d")
}

func (s *AgentSuite) TestAFailingRunIsRetriedAndHoldsUpNoOther(c *check.C) {
	defer s.serve(c)()
	mount(c, s.paths.Config, map[string]string{runIDKey: "a"})
	s.expect(c, "a")
	mount(c, s.paths.Config, map[string]string{runIDKey: "b"})
	s.awaitQueue(c, "b", "a", "b")
	for _, next := range []string{"a", "b", "a"} {
		s.results <- errors.New("the store is down")
		s.expect(c, next)
	}
}

func (s *AgentSuite) TestReadsPeriscopesKeys(c *check.C) {
	mount(c, s.paths.Secret, map[string]string{"AZURE_BLOB_SAS_KEY": "?sv=1&sig=abc%2Bdefgh\n", "AZURE_STORAGE_SAS_KEY_TYPE": "Container"})
	mount(c, s.paths.Config, map[string]string{
		"COLLECTOR_LIST": "ConnectedCluster OSM other", "DIAGNOSTIC_CONTAINERLOGS_LIST": "shop\r\n\tkube-system", "LOGS": "/var/log/a /var/log/b",
		"DIAGNOSTIC_KUBEOBJECTS_LIST": "shop/pod nonsense shop/deployment.apps/web",
	})
	got, err := readSettings(s.paths)
	c.Assert(err, check.IsNil)
	c.Check(got.connected && got.blob.containerScoped, check.Equals, true)
	c.Check(got.namespaces(), check.DeepEquals, []string{"kube-system", "shop"})
	c.Check(got.objects, check.DeepEquals, []objectEntry{{collect.Scope{Namespace: "shop"}, "pod"}, {collect.Scope{Namespace: "shop", Name: "web"}, "deployment.apps"}})
	c.Check(got.nodeLogs, check.HasLen, 2)
	c.Check(errors.Join(got.ignored...), check.ErrorMatches, `DIAGNOSTIC_KUBEOBJECTS_LIST: "nonsense" is not of the form.*`)
	c.Check(got.meshes, check.DeepEquals, []string{"openservicemesh.io", "smi-spec.io"})
	c.Check(got.unknownModes, check.DeepEquals, []string{"other"})
	c.Check(got.scrubber.Text("abc+defgh"), check.Equals, "***")
	_, err = got.blob.profile()
	c.Check(err, check.ErrorMatches, "there is nowhere to store the run.*")

	mount(c, s.paths.Config, map[string]string{"DIAGNOSTIC_REDACT_PATTERNS": "a\n(", "DIAGNOSTIC_TIMEOUT": "5"})
	_, err = readSettings(s.paths)
	c.Check(err, check.ErrorMatches, "(?s)DIAGNOSTIC_TIMEOUT: .*DIAGNOSTIC_REDACT_PATTERNS: redaction pattern 2 .*")
}

func (s *AgentSuite) TestReadsNetworkSettings(c *check.C) {
	c.Check(nameServers("search a\n#nameserver 1.1.1.1\nnameserver\t10.0.0.1\nnameserver 10.0.0.2\noptions x"), check.DeepEquals, []string{"10.0.0.1", "10.0.0.2"})
	var found networkSettings
	found.readKubelet("kubelet --network-plugin=cni --max-pods=30\n")
	c.Check(found, check.DeepEquals, networkSettings{NetworkPlugin: "azurecni", MaxPodsPerNode: 30})
}
