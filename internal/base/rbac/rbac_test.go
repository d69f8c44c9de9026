package rbac_test

import (
	"slices"
	"testing"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/crds"
	"github.com/davit/davit/internal/base/rbac"
)

func Test(t *testing.T) { check.TestingT(t) }

type RBACSuite struct{}

var _ = check.Suite(&RBACSuite{})

func (*RBACSuite) TestTheChartGrantsTheMinimum(c *check.C) {
	for _, row := range []struct {
		role    rbac.Role
		minimum []rbac.Rule
	}{
		{rbac.Operator, rbac.OperatorMinimum},
		{rbac.Phases, rbac.PhasesMinimum},
	} {
		granted := access.RightsOf("own", row.role.Rules)
		for _, needed := range access.RightsOf("own", row.minimum) {
			onAnyName := needed
			onAnyName.Name = ""
			isGranted := slices.Contains(granted, needed) || slices.Contains(granted, onAnyName)
			c.Check(isGranted, check.Equals, true, check.Commentf("%s", needed))
		}
	}
}

func (*RBACSuite) TestTheOperatorMayApplyExactlyItsOwnCRDs(c *check.C) {
	definitions, err := crds.All()
	c.Assert(err, check.IsNil)
	var names []string
	for _, definition := range definitions {
		var crd metav1.PartialObjectMetadata
		c.Assert(yaml.Unmarshal(definition.YAML, &crd), check.IsNil)
		names = append(names, crd.Name)
	}
	slices.Sort(names)
	c.Check(slices.Sorted(slices.Values(rbac.CRDs.Rules[0].Names)), check.DeepEquals, names)
}

// A namespace's objects can be of any kind. A team's account may only read them all.
func (*RBACSuite) TestOnlyTheRulesForObjectsHaveAWildcard(c *check.C) {
	for _, role := range rbac.Roles {
		for _, rule := range role.Rules {
			words := slices.Concat(rule.Groups, rule.Resources, rule.Verbs)
			onlyReads := slices.Equal(rule.Verbs, []string{"get", "list"})
			if role.Template == "davit.allObjectsRules" || (role.Template == "davit.teamAccountRules" && onlyReads) {
				words = rule.Verbs
			}
			c.Check(slices.Contains(words, "*"), check.Equals, false, check.Commentf("%s: %v", role.Template, rule))
		}
	}
}
