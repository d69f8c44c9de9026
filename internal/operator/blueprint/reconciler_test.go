package blueprint

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/fakeapi"
)

func Test(t *testing.T) { check.TestingT(t) }

type BlueprintSuite struct {
	api        *fakeapi.API
	events     *record.FakeRecorder
	reconciler *Reconciler
}

var _ = check.Suite(&BlueprintSuite{})

// create stores a Blueprint whose phases each call a function that does not exist.
func (s *BlueprintSuite) create(c *check.C, phases int) *v1alpha1.Blueprint {
	var list []string
	for i := range phases {
		list = append(list, fmt.Sprintf("{name: p%d, func: Nothing}", i))
	}
	const format = "{metadata: {namespace: own, name: b, uid: u}, actions: {run: {phases: [%s]}}}"
	text := fmt.Sprintf(format, strings.Join(list, ", "))
	blueprint := &v1alpha1.Blueprint{}
	c.Assert(yaml.Unmarshal([]byte(text), blueprint), check.IsNil)
	s.api = fakeapi.New(blueprint)
	s.events = record.NewFakeRecorder(100)
	s.reconciler = &Reconciler{Client: s.api, Functions: function.NewCatalog(), Events: s.events}
	return blueprint
}

func (s *BlueprintSuite) reconcile() ([]string, error) {
	request := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "own", Name: "b"}}
	_, err := s.reconciler.Reconcile(context.Background(), request)
	return fakeapi.Events(s.events), err
}

func (s *BlueprintSuite) TestAMistakeIsReportedForEachVersionAndTheAdditionOnce(c *check.C) {
	blueprint := s.create(c, 1)
	events, err := s.reconcile()
	c.Assert(err, check.IsNil)
	c.Check(events, check.DeepEquals, []string{"Normal Added", "Warning InvalidBlueprint"})
	events, err = s.reconcile()
	c.Assert(err, check.IsNil)
	c.Check(events, check.HasLen, 0)
	c.Assert(s.api.Store.Get(context.Background(), client.ObjectKeyFromObject(blueprint), blueprint), check.IsNil)
	blueprint.Generation++
	c.Assert(s.api.Store.Update(context.Background(), blueprint), check.IsNil)
	events, err = s.reconcile()
	c.Assert(err, check.IsNil)
	c.Check(events, check.DeepEquals, []string{"Warning InvalidBlueprint"})
}

func (s *BlueprintSuite) TestFindingsAreBounded(c *check.C) {
	s.create(c, 2*maxFindings)
	events, err := s.reconcile()
	c.Assert(err, check.IsNil)
	c.Check(events, check.HasLen, 1+maxFindings)
}

func (s *BlueprintSuite) TestADeletedBlueprintIsForgotten(c *check.C) {
	blueprint := s.create(c, 1)
	_, err := s.reconcile()
	c.Assert(err, check.IsNil)
	c.Assert(s.api.Store.Delete(context.Background(), blueprint), check.IsNil)
	events, err := s.reconcile()
	c.Check(err, check.IsNil)
	c.Check(events, check.HasLen, 0)
	c.Check(s.reconciler.checked, check.HasLen, 0)
}

func (s *BlueprintSuite) TestAFailedReadIsReturned(c *check.C) {
	s.create(c, 1)
	outage := fakeapi.Failures()["an outage"]
	s.api.FailRequest(1, outage)
	events, err := s.reconcile()
	c.Check(err, check.Equals, outage)
	c.Check(events, check.HasLen, 0)
}
