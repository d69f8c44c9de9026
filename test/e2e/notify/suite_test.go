//go:build e2e

// Package notify tests a Schedule's health, its notifications and its metrics on the real cluster.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/backup/notice"
	"github.com/davit/davit/internal/backup/plan"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

const (
	token    = "T0kenOfTheWebhook"
	password = "Passw0rd-of-the-shop"
)

var ctx = context.Background()

type NotifySuite struct {
	op       *e2e.Operator
	receiver *receiver
	server   *http.Server
	// base is the receiver's URL without its path.
	base string
}

var _ = check.Suite(&NotifySuite{})

// shop fails, and prints its password, while the pod has a file with the name of the option flag.
// It takes a second, since status orders outcomes by whole seconds.
var shop = `
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: shop}
actions:
  backup:
    phases: [` + e2e.ExecPhase("dump", "app", `sleep 1; test -e /tmp/{{ .Options.flag }} || exit 0
echo "FATAL: <!channel> refused {{ .Secrets.db.Data.password | toString }}"; echo bye; exit 3`) + `]
  drill:
    phases: [` + e2e.ExecPhase("try", "app", "true") + `]
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: ` + password + `}}`

func (s *NotifySuite) SetUpSuite(c *check.C) {
	s.op = e2e.Install(c, e2e.Options{})
	s.op.AppPod(c, "app", e2e.Busybox)
	s.op.Apply(c, shop)
	listener := s.op.Listen(c)
	s.base = "http://" + listener.Addr().String()
	s.receiver = &receiver{}
	s.server = &http.Server{Handler: s.receiver}
	go func() { _ = s.server.Serve(listener) }()
}

func (s *NotifySuite) TearDownSuite(*check.C) { _ = s.server.Close() }

func (s *NotifySuite) SetUpTest(c *check.C) {
	s.op.Kubectl(c, "delete", "schedules.davit.dev", "--all", "-n", s.op.Namespace)
	s.receiver.setDown(false)
	s.setURL(c, s.base+"/hooks/"+token)
}

func (s *NotifySuite) setURL(c *check.C, url string) {
	s.op.Configure(c, map[string]string{"notifyURL": url})
}

func (s *NotifySuite) davit(c *check.C, exitCode int, line string) string {
	return s.op.Davit(c, exitCode, strings.Fields(s.op.Expand(line+" -n ${NAMESPACE}"))...)
}

// create makes a Schedule that runs only when triggered. Its name is also its flag.
func (s *NotifySuite) create(c *check.C, name, flags string) {
	const line = "schedule create %s shop backup deployment/${NAMESPACE}/davit --secret db=${NAMESPACE}/db " +
		"--option flag=%[1]s --cron @yearly %s"
	s.davit(c, 0, fmt.Sprintf(line, name, flags))
}

func (s *NotifySuite) patch(c *check.C, name, patch string) {
	s.op.Kubectl(c, "patch", "schedules.davit.dev", name, "-n", s.op.Namespace, "--type=merge", "-p", patch)
}

func (s *NotifySuite) await(c *check.C, name, what string, reached func(davit.ScheduleStatus) bool) {
	e2e.Eventually(c, what, func() error {
		var found davit.Schedule
		err := s.op.Client.Get(ctx, client.ObjectKey{Namespace: s.op.Namespace, Name: name}, &found)
		return e2e.Unless(err == nil && reached(found.Status), "%v\n%s", err, e2e.YAML(found.Status))
	})
}

func (s *NotifySuite) awaitHealth(c *check.C, name string, reason davit.Health) {
	s.await(c, name, string(reason), func(status davit.ScheduleStatus) bool {
		health := meta.FindStatusCondition(status.Conditions, davit.ConditionHealthy)
		return health != nil && health.Reason == string(reason)
	})
}

// awaitTold returns all messages about a Schedule, once it has that health and no more to tell.
func (s *NotifySuite) awaitTold(c *check.C, name string, reason davit.Health) []notice.Message {
	s.awaitHealth(c, name, reason)
	s.await(c, name, "all to be told", func(status davit.ScheduleStatus) bool {
		return !slices.ContainsFunc(status.Faults, plan.IsNews)
	})
	return s.receiver.about(name)
}

// receiver takes messages at one path. While it is down, it hangs up.
type receiver struct {
	mu    sync.Mutex
	down  bool
	taken []notice.Message
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	var message notice.Message
	switch {
	case r.down:
		panic(http.ErrAbortHandler)
	case request.URL.Path != "/hooks/"+token:
		http.Error(w, "Cannot POST "+request.URL.Path, http.StatusNotFound)
	case json.Unmarshal(body, &message) != nil:
		http.Error(w, "invalid_payload", http.StatusBadRequest)
	default:
		r.taken = append(r.taken, message)
	}
}

func (r *receiver) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

func (r *receiver) about(schedule string) []notice.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.taken), func(m notice.Message) bool { return m.Schedule != schedule })
}
