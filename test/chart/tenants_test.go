//go:build e2e

package chart

import (
	"slices"

	"gopkg.in/check.v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// grants lists where a verb on a resource is granted, by the kind and namespace of its role.
func grants(objects []object, verb, resource string) []string {
	return places(slices.DeleteFunc(slices.Clone(objects), func(o object) bool {
		return !slices.ContainsFunc(o.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Verbs, verb) && slices.Contains(rule.Resources, resource)
		})
	}))
}

func (s *ChartSuite) TestOnlyTenantsGiveTheRightToImpersonate(c *check.C) {
	c.Check(grants(s.render(c, "{}"), "impersonate", "serviceaccounts"), check.HasLen, 0)
	c.Check(grants(s.render(c, "tenants: null"), "watch", "logpages"), check.HasLen, 0)
	listed := s.render(c, "tenants: {namespaces: [shop]}")
	c.Check(grants(listed, "impersonate", "serviceaccounts"), check.DeepEquals, []string{"Role shop"})
	c.Check(slices.Contains(places(listed), "ServiceAccount shop"), check.Equals, true)
	selected := s.render(c, "tenants: {selector: {a: b}}")
	c.Check(grants(selected, "impersonate", "serviceaccounts"), check.DeepEquals, []string{"ClusterRole "})
	c.Check(grants(selected, "get", "secrets"), check.DeepEquals, []string{"Role kanister"})
}

func (s *ChartSuite) TestASelectorIsTakenInEachUsualForm(c *check.C) {
	const expressions = `{matchExpressions: [{key: a, operator: In, values: [b, c]}, {key: d, operator: DoesNotExist}]}`
	for given, want := range map[string]string{
		`"a=b"`:                     "a=b",
		`{a: true, b: 1}`:           "a=true,b=1",
		`{matchLabels: {x.y/z: b}}`: "x.y/z=b",
		expressions:                 "a in (b,c),!d",
	} {
		c.Check(variable(s.pod(c, "tenants: {selector: "+given+"}"), "DAVIT_TENANT_SELECTOR"), check.Equals, want)
	}
}

func (s *ChartSuite) TestMistakesUnderTenantsAreNamed(c *check.C) {
	for given, want := range map[string]string{
		`{namespace: [shop]}`:                      "tenants.namespace is no value",
		`{namespaces: shop}`:                       "tenants.namespaces must be a list",
		`{namespaces: [kanister]}`:                 "holds the release's own",
		`{selector: {example: {com/team: a}}}`:     "is no label's value",
		`{selector: [a]}`:                          "must be labels",
		`{allowedEndpoints: minio}`:                "must be a list",
		`{allowedEndpoints: ["https://a/bucket"]}`: "without a login or a path",
		`{memoryMiB: 64Mi}`:                        "without a unit",
	} {
		_, err := s.template("tenants: " + given)
		c.Check(err, check.ErrorMatches, "(?s).*"+want+".*")
	}
}
