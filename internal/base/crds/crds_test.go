package crds

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

type CRDSuite struct{}

var _ = check.Suite(&CRDSuite{})

func (*CRDSuite) TestShortfallNamesWhatIsPruned(c *check.C) {
	definitions, err := All()
	c.Assert(err, check.IsNil)
	byKind := map[string]*shape{}
	for _, definition := range definitions {
		encoded, err := json.Marshal(definition.Spec.Versions[0].Schema.OpenAPIV3Schema)
		c.Assert(err, check.IsNil)
		served := &shape{Kinds: []schema.GroupVersionKind{v1alpha1.GroupVersion.WithKind(definition.Spec.Names.Kind)}}
		c.Assert(json.Unmarshal(encoded, served), check.IsNil)
		byKind[definition.Spec.Names.Kind] = served
	}
	shortfall, err := compare(v1alpha1.GroupVersion, []*shape{byKind["ActionSet"], byKind["Blueprint"], byKind["Profile"]})
	c.Check(err, check.IsNil)
	c.Check(shortfall.Err(), check.IsNil)

	delete(byKind["ActionSet"].Properties["status"].Properties["actions"].Items.Properties, "reason")
	byKind["Blueprint"].Properties["actions"].Values = []byte(`{"x-kubernetes-preserve-unknown-fields": true, "properties": {"deferPhase": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"retry": {}}}}}`)
	shortfall, err = compare(v1alpha1.GroupVersion, []*shape{byKind["ActionSet"], byKind["Blueprint"]})
	c.Check(err, check.IsNil)
	c.Check(shortfall, check.DeepEquals, Shortfall{
		Kinds:  []string{"Profile"},
		Fields: []string{"ActionSet.status.actions[].reason", "Blueprint.actions.*.deferPhase.retry.backoff", "Blueprint.actions.*.deferPhase.retry.limit"},
	})
}

func (*CRDSuite) TestAwaitOutlastsALatePublication(c *check.C) {
	const published = `{"components": {"schemas": {"Schedule": {"x-kubernetes-preserve-unknown-fields": true,
		"x-kubernetes-group-version-kind": [{"group": "davit.dev", "version": "v1alpha1", "kind": "Schedule"},
		{"group": "davit.dev", "version": "v1alpha1", "kind": "Backup"},
		{"group": "davit.dev", "version": "v1alpha1", "kind": "LogPage"}]}}}}`
	var looks atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if looks.Add(1) <= 3 {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write([]byte(published))
	}))
	defer server.Close()
	client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()

	shortfall, err := Await(context.Background(), client, davit.GroupVersion, 0)
	c.Check(err, check.IsNil)
	c.Check(shortfall, check.DeepEquals, Shortfall{Kinds: []string{"Backup", "LogPage", "Schedule"}})

	shortfall, err = Await(context.Background(), client, davit.GroupVersion, time.Minute)
	c.Check(err, check.IsNil)
	c.Check(shortfall, check.DeepEquals, Shortfall{})
	c.Check(looks.Load(), check.Equals, int32(4))
}
