package crds

import (
	"encoding/json"
	"testing"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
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
