package notifier

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup/notice"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/operator/metrics"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

// NotifierSuite has one Schedule in a team's namespace.
type NotifierSuite struct {
	api      client.WithWatch
	events   *record.FakeRecorder
	server   *httptest.Server
	notifier *Notifier
	now      time.Time
	// readOnly fails the Notifier's writes, and stale is what its cache shows, unless it is nil.
	readOnly bool
	stale    *davit.Schedule

	mu     sync.Mutex
	status int
	posts  []notice.Message
}

var (
	_   = check.Suite(&NotifierSuite{})
	ctx = context.Background()
	key = client.ObjectKey{Namespace: "red", Name: "nightly"}

	began   = metav1.Unix(1000, 0)
	lasting = davit.Fault{Reason: davit.HealthBackupFailed, Message: "disk full", Since: began}
	ended   = davit.Fault{Reason: davit.HealthDrillFailed, Message: "no rows", Since: began, Ended: &began}
)

func (s *NotifierSuite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var message notice.Message
	_ = json.NewDecoder(r.Body).Decode(&message)
	s.posts = append(s.posts, message)
	if s.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "3000")
	}
	w.WriteHeader(s.status)
}

func (s *NotifierSuite) answer(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
}

func (s *NotifierSuite) received() []notice.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.posts
}

func (s *NotifierSuite) SetUpTest(c *check.C) {
	*s = NotifierSuite{events: record.NewFakeRecorder(100), now: time.Now(), status: http.StatusOK}
	s.server = httptest.NewServer(s)
	scheme := runtime.NewScheme()
	c.Assert(davit.AddToScheme(scheme), check.IsNil)
	schedule := &davit.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	s.api = fake.NewClientBuilder().WithScheme(scheme).WithObjects(schedule).WithStatusSubresource(schedule).Build()
	live, err := config.NewLive(config.Settings{}, nil)
	c.Assert(err, check.IsNil)
	sender := NewSender(live, metrics.New(prometheus.NewRegistry(), nil))
	sender.pace.SetLimit(rate.Inf)
	s.notifier = New(Dependencies{
		Client: interceptor.NewClient(s.api, interceptor.Funcs{Get: s.get, SubResourceUpdate: s.update}),
		Live:   s.api, Sender: sender, Home: "ops", Events: s.events, Log: logging.New(io.Discard, nil).Entry,
		Now: func() time.Time { return s.now },
	}, key.Namespace)
	s.setURL(c, s.server.URL+"/hunter2")
}

func (s *NotifierSuite) TearDownTest(*check.C) { s.server.Close() }

func (s *NotifierSuite) get(
	ctx context.Context, api client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption,
) error {
	if schedule, ok := into.(*davit.Schedule); ok && s.stale != nil {
		s.stale.DeepCopyInto(schedule)
		return nil
	}
	return api.Get(ctx, key, into)
}

func (s *NotifierSuite) update(
	ctx context.Context, api client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption,
) error {
	if s.readOnly {
		return errors.New("no writes")
	}
	return api.Status().Update(ctx, object)
}

func (s *NotifierSuite) setURL(c *check.C, url string) {
	object := config.Object{Values: map[string]string{config.NotifyKey: url}}
	c.Assert(s.notifier.Sender.settings.Load(object), check.IsNil)
}

func (s *NotifierSuite) stored(c *check.C) *davit.Schedule {
	var schedule davit.Schedule
	c.Assert(s.api.Get(ctx, key, &schedule), check.IsNil)
	return &schedule
}

func (s *NotifierSuite) plant(c *check.C, faults ...davit.Fault) {
	schedule := s.stored(c)
	schedule.Status.Faults = faults
	c.Assert(s.api.Status().Update(ctx, schedule), check.IsNil)
}

func (s *NotifierSuite) reconcile(c *check.C) time.Duration {
	result, err := s.notifier.Reconcile(ctx, reconcile.Request{NamespacedName: key})
	c.Assert(err != nil, check.Equals, s.readOnly, check.Commentf("%v", err))
	return result.RequeueAfter
}

func (s *NotifierSuite) TestAStaleCacheRepeatsNothing(c *check.C) {
	s.plant(c, lasting)
	s.stale = s.stored(c)
	s.reconcile(c)
	s.reconcile(c)
	c.Check(s.received(), check.HasLen, 1)
}

func (s *NotifierSuite) TestAFailedWriteRepeatsNothing(c *check.C) {
	s.plant(c, lasting)
	s.readOnly = true
	s.reconcile(c)
	s.readOnly = false
	s.reconcile(c)
	c.Check(s.received(), check.HasLen, 1)
	c.Check(s.stored(c).Status.Faults[0].Told, check.Equals, true)
}

func (s *NotifierSuite) TestAFailureIsToldAndTriedEverLater(c *check.C) {
	s.answer(http.StatusNotFound)
	s.plant(c, ended)
	for _, seconds := range []int{2, 4, 8, 16, 32, 64, 120, 120} {
		want := time.Duration(seconds) * time.Second
		c.Check(s.reconcile(c), check.Equals, want)
		c.Check(s.reconcile(c), check.Equals, want)
		s.now = s.now.Add(want)
	}
	c.Check(s.received(), check.HasLen, 8)
	c.Assert(len(s.events.Events), check.Equals, 8)
	c.Check(<-s.events.Events, check.Matches, `.*NotifyFailed.* red/nightly .*/\*\*\* answered 404 .*`)

	s.answer(http.StatusOK)
	s.reconcile(c)
	c.Check(s.received()[8].Cause, check.Equals, "no rows")
	c.Check(s.stored(c).Status.Faults, check.HasLen, 0)
}

func (s *NotifierSuite) TestRetryAfterHoldsAllUntilTheURLChanges(c *check.C) {
	s.answer(http.StatusTooManyRequests)
	s.plant(c, lasting)
	s.now = s.now.Add(s.reconcile(c))
	c.Check(s.reconcile(c) > longestPause, check.Equals, true)
	c.Check(s.notifier.Sender.send(ctx, notice.OfTrial("ops", "1")), check.ErrorMatches, ".*asked for a pause.*")
	c.Check(s.received(), check.HasLen, 1)
	s.setURL(c, s.server.URL+"/another")
	s.reconcile(c)
	c.Check(s.received(), check.HasLen, 2)
}

func (s *NotifierSuite) TestAURLThatIsSetLaterHearsOnlyOfWhatLasts(c *check.C) {
	s.setURL(c, "")
	s.plant(c, lasting, ended)
	s.reconcile(c)
	c.Check(s.stored(c).Status.Faults, check.HasLen, 1)
	s.setURL(c, s.server.URL)
	s.reconcile(c)
	s.reconcile(c)
	c.Assert(s.received(), check.HasLen, 1)
	c.Check(s.received()[0].Cause, check.Equals, "disk full")
}

func (s *NotifierSuite) TestATeamThatRewritesItsStatusWaits(c *check.C) {
	var wait time.Duration
	for range 3 * teamBurst {
		s.plant(c, lasting)
		wait = s.reconcile(c)
	}
	c.Check(s.received(), check.HasLen, teamBurst)
	c.Check(wait, check.Equals, teamPause)
	s.now = s.now.Add(wait + time.Second)
	s.reconcile(c)
	c.Assert(s.received(), check.HasLen, teamBurst+1)
	c.Check(s.received()[0].Text, check.Matches, "(?s).*in the namespace `red`.*")
}
