package actionset

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/prometheus/client_golang/prometheus"
	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/metadata"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/operator/metrics"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/fakeapi"
)

type ReconcilerSuite struct {
	api        *fakeapi.API
	events     *record.FakeRecorder
	set        *v1alpha1.ActionSet
	schemaErr  error
	reconciler *Reconciler
}

var _ = check.Suite(&ReconcilerSuite{})

var setKey = client.ObjectKey{Namespace: "own", Name: "s"}

const (
	expired = `spec: {ttlSecondsAfterFinished: 5}, status: {state: complete}`
	marked  = `annotations: {davit.dev/launched: old}`
)

// start stores one set, given as YAML, and makes a reconciler with the default settings.
func (s *ReconcilerSuite) start(c *check.C, metadata, fields string) {
	*s = ReconcilerSuite{set: setOf(c, fields), events: record.NewFakeRecorder(100)}
	c.Assert(yaml.Unmarshal([]byte("{"+metadata+"}"), &s.set.ObjectMeta), check.IsNil)
	s.set.Namespace = setKey.Namespace
	s.set.Name = setKey.Name
	s.api = fakeapi.New(s.set)

	defaults, err := config.Defaults(nil)
	c.Assert(err, check.IsNil)
	live, err := config.NewLive(defaults, nil)
	c.Assert(err, check.IsNil)
	c.Assert(live.Load(config.Object{}), check.IsNil)
	queue := engine.NewQueue(func() int { return 1 })
	log := logging.New(io.Discard, nil)
	counters := metrics.New(prometheus.NewRegistry(), queue)
	s.reconciler = New(context.Background(), Dependencies{
		Namespace: setKey.Namespace,
		Client:    s.api,
		Metadata:  s.metadataClient(),
		Enqueue:   func(string) {},
		EngineFor: func(*v1alpha1.ActionSet) (*engine.Engine, error) {
			return &engine.Engine{
				Cluster:  &kubeclient.Cluster{Client: kubefake.NewClientset()},
				Config:   live.Snapshot,
				Queue:    queue,
				Log:      log,
				Observer: &Observer{Blueprints: s.api.Store, Events: s.events, Metrics: counters, Queue: queue},
				Timeouts: engine.DefaultTimeouts,
			}, nil
		},
		Queue:     queue,
		Settings:  live,
		SchemaErr: func() error { return s.schemaErr },
		Events:    s.events,
		Metrics:   counters,
		Log:       log,
	})
}

// metadataClient passes a run's patches on to the fake API.
func (s *ReconcilerSuite) metadataClient() metadata.Interface {
	forwarder := metadatafake.NewSimpleMetadataClient(runtime.NewScheme())
	forwarder.PrependReactor("patch", "actionsets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		patch, _ := action.(clienttesting.PatchAction)
		set := s.set.DeepCopy()
		err := s.api.Patch(context.Background(), set, client.RawPatch(patch.GetPatchType(), patch.GetPatch()))
		return true, &metav1.PartialObjectMetadata{ObjectMeta: set.ObjectMeta}, err
	})
	return forwarder
}

// reconcile also waits for the run that it may have started.
func (s *ReconcilerSuite) reconcile() (reconcile.Result, error) {
	defer s.reconciler.runs.goroutines.Wait()
	return s.reconciler.Reconcile(context.Background(), reconcile.Request{NamespacedName: setKey})
}

func (s *ReconcilerSuite) mustReconcile(c *check.C) reconcile.Result {
	result, err := s.reconcile()
	c.Assert(err, check.IsNil)
	return result
}

func (s *ReconcilerSuite) stored(c *check.C) *v1alpha1.ActionSet {
	set := &v1alpha1.ActionSet{}
	c.Assert(s.api.Store.Get(context.Background(), setKey, set), check.IsNil)
	return set
}

// editBefore changes the set between the reconciler's read and its request with that verb.
func (s *ReconcilerSuite) editBefore(c *check.C, verb string) {
	s.api.Before = func(request fakeapi.Request) error {
		if request.Verb != verb {
			return nil
		}
		set := s.stored(c)
		set.Labels = map[string]string{"edited": "yes"}
		return s.api.Store.Update(context.Background(), set)
	}
}

func (s *ReconcilerSuite) TestAFailureAtAnyRequestOnlyDelaysAnExpiry(c *check.C) {
	s.start(c, "", expired)
	s.mustReconcile(c)
	c.Assert(s.api.Has(s.set), check.Equals, false)
	requests := s.api.Requests()

	for about, failure := range fakeapi.Failures() {
		for number := 1; number <= requests; number++ {
			when := check.Commentf("%s at request %d", about, number)
			s.start(c, "", expired)
			s.api.FailRequest(number, failure)
			_, err := s.reconcile()
			c.Check(err, check.Equals, client.IgnoreNotFound(failure), when)
			c.Check(s.api.Has(s.set), check.Equals, true, when)
			s.mustReconcile(c)
			c.Check(s.api.Has(s.set), check.Equals, false, when)
		}
	}
}

func (s *ReconcilerSuite) TestTheTTLWaitsUntilTheScheduleHasNotedTheOutcome(c *check.C) {
	s.start(c, fmt.Sprintf("labels: {%s: nightly, %s: backup}", davit.ScheduleLabel, davit.RoleLabel), expired)
	for _, noted := range []bool{false, true} {
		s.reconciler.IsNoted = func(*v1alpha1.ActionSet) bool { return noted }
		c.Check(s.mustReconcile(c).RequeueAfter > 0, check.Equals, !noted)
		c.Check(s.api.Has(s.set), check.Equals, !noted)
	}
}

func (s *ReconcilerSuite) TestWhatTheTTLKeeps(c *check.C) {
	const ttl = `spec: {ttlSecondsAfterFinished: 5}, `
	for _, row := range []struct{ about, metadata, fields string }{
		{"a set with no TTL", "", `status: {state: complete}`},
		{"a set whose TTL is not over", "", ttl + `status: {state: failed, endTime: "2200-01-01T00:00:00Z"}`},
		{"a set that Helm would create again", `annotations: {meta.helm.sh/release-name: r}`, expired},
	} {
		s.start(c, row.metadata, row.fields)
		s.mustReconcile(c)
		c.Check(s.api.Has(s.set), check.Equals, true, check.Commentf("%s", row.about))
		c.Check(s.api.Requests(), check.Equals, 1, check.Commentf("%s costs only the cache's read", row.about))
	}
}

func (s *ReconcilerSuite) TestASetComesBackAtItsExpiry(c *check.C) {
	s.start(c, "", `spec: {ttlSecondsAfterFinished: 5}, status: {state: failed, endTime: "2200-01-01T00:00:00Z"}`)
	c.Check(s.mustReconcile(c).RequeueAfter > 0, check.Equals, true)
}

func (s *ReconcilerSuite) TestASetThatChangedSinceItsReadIsNotDeleted(c *check.C) {
	s.start(c, "", expired)
	s.editBefore(c, "delete")
	s.mustReconcile(c)
	c.Check(s.stored(c).Labels["edited"], check.Equals, "yes")
}

func (s *ReconcilerSuite) TestACopyIsHeldWithOneWrite(c *check.C) {
	s.start(c, `finalizers: [other.example/keep, `+davit.CleanupFinalizer+`]`, `spec: {}`)
	s.mustReconcile(c)
	s.mustReconcile(c)
	held := s.stored(c)
	c.Check(held.Status.Error.Message, check.Matches, "held: the set seems to have run before.*")
	c.Check(held.Annotations[davit.LaunchedAnnotation], check.Equals, "u")
	c.Check(held.Finalizers, check.DeepEquals, []string{"other.example/keep"})
	c.Check(fakeapi.Events(s.events), check.DeepEquals, []string{"Warning Held"})
}

func (s *ReconcilerSuite) TestAnOldSchemaHoldsANewSetWithoutMarkingIt(c *check.C) {
	s.start(c, "", `spec: {}`)
	s.schemaErr = errors.New("the CRDs are old")
	s.mustReconcile(c)
	c.Check(s.stored(c).Status.Error.Message, check.Equals, "held: the CRDs are old")
	c.Check(isMarked(s.stored(c)), check.Equals, false)
}

func (s *ReconcilerSuite) TestAHoldDoesNotOverwriteAChange(c *check.C) {
	s.start(c, marked, `spec: {}`)
	s.editBefore(c, "patch")
	s.mustReconcile(c)
	c.Check(s.stored(c).Status, check.IsNil)
	c.Check(fakeapi.Events(s.events), check.HasLen, 0)
}

func (s *ReconcilerSuite) TestAFailedHoldIsReturned(c *check.C) {
	s.start(c, marked, `spec: {}`)
	outage := fakeapi.Failures()["an outage"]
	s.api.FailRequest(2, outage)
	_, err := s.reconcile()
	c.Check(err, check.Equals, outage)
}

func (s *ReconcilerSuite) TestNoRunStartsBeforeTheQueueIsRestored(c *check.C) {
	s.start(c, "", `spec: {}`)
	outage := fakeapi.Failures()["an outage"]
	s.api.FailRequest(2, outage)
	_, err := s.reconcile()
	c.Check(err, check.Equals, outage)
	c.Check(s.stored(c).Status, check.IsNil)
}

func (s *ReconcilerSuite) TestARunsResultOutlastsAFailedWrite(c *check.C) {
	s.start(c, "", `spec: {cancel: true}`)
	s.api.FailRequest(3, fakeapi.Failures()["an outage"])
	s.mustReconcile(c)
	c.Check(s.stored(c).Status.State, check.Equals, v1alpha1.StateFailed)
	c.Check(isMarked(s.stored(c)), check.Equals, true)
	c.Check(s.reconciler.IsRunning(s.set.UID), check.Equals, false)
}

func (s *ReconcilerSuite) TestAnotherOperatorsFinishedSetIsMarked(c *check.C) {
	s.start(c, "", `status: {state: complete}`)
	c.Assert(s.reconciler.markFinished(context.Background()), check.IsNil)
	c.Check(s.stored(c).Annotations[davit.LaunchedAnnotation], check.Equals, "u")
}
