//go:build e2e

// Package chart tests what helm/davit renders, and what a cluster makes of it.
package chart

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/test/harness/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

type ChartSuite struct{ cluster *e2e.Cluster }

var _ = check.Suite(&ChartSuite{})

func (s *ChartSuite) SetUpSuite(c *check.C) { s.cluster = e2e.Connect(c) }

// object has the fields that the tests read, of any kind in the chart.
type object struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Rules    []rbacv1.PolicyRule
	Subjects []rbacv1.Subject
	Spec     json.RawMessage
}

func (s *ChartSuite) template(values string) (string, error) {
	return s.cluster.Helm(values, "template", "backup", e2e.Path("helm/davit"), "-n", "kanister", "--values", "-", "--no-hooks")
}

func (s *ChartSuite) render(c *check.C, values string) []object {
	text, err := s.template(values)
	c.Assert(err, check.IsNil)
	var objects []object
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var next object
		err := documents.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		c.Assert(err, check.IsNil)
		objects = append(objects, next)
	}
}

func (s *ChartSuite) pod(c *check.C, values string) corev1.PodTemplateSpec {
	objects := s.render(c, values)
	var spec appsv1.DeploymentSpec
	at := slices.IndexFunc(objects, func(o object) bool { return o.Kind == "Deployment" })
	c.Assert(json.Unmarshal(objects[at].Spec, &spec), check.IsNil)
	return spec.Template
}

func variable(pod corev1.PodTemplateSpec, name string) string {
	env := pod.Spec.Containers[0].Env
	return env[slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name })].Value
}

func places(objects []object) []string {
	var found []string
	for _, o := range objects {
		found = append(found, o.Kind+" "+o.Metadata.Namespace)
	}
	slices.Sort(found)
	return found
}

func (s *ChartSuite) TestHasNoWebhookAndNoWildcard(c *check.C) {
	objects := s.render(c, "rbac: {targetNamespaces: [db, kanister, db, '123']}")
	c.Check(places(objects), check.DeepEquals, []string{
		"ClusterRole ", "ClusterRoleBinding ", "Deployment kanister", "Role 123", "Role db", "Role kanister",
		"RoleBinding 123", "RoleBinding db", "RoleBinding kanister", "Service kanister", "ServiceAccount kanister",
	})
	for _, o := range objects {
		c.Check(len(o.Rules) > 0, check.Equals, strings.HasSuffix(o.Kind, "Role"))
		for _, rule := range o.Rules {
			c.Check(rule.String(), check.Not(check.Matches), `.*\*.*`)
		}
	}
}

func (s *ChartSuite) TestRendersTheSameBytesTwice(c *check.C) {
	const values = "{rbac: {targetNamespaces: [b, a]}, config: {noProxy: x, logLevel: debug}, podLabels: {a: b, c: d}, nodeSelector: {e: f}}"
	first, err := s.template(values)
	c.Assert(err, check.IsNil)
	second, err := s.template(values)
	c.Assert(err, check.IsNil)
	c.Check(second, check.Equals, first)
}

func (s *ChartSuite) TestPassesTheRestrictedPodSecurityLevel(c *check.C) {
	namespace := s.cluster.NewNamespace(c)
	s.cluster.Kubectl(c, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	admit := func(values string) error {
		spec := s.pod(c, values).Spec
		spec.ServiceAccountName = "default"
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "operator"}, Spec: spec}
		return s.cluster.Client.Create(context.Background(), pod, client.DryRunAll)
	}
	e2e.Eventually(c, "the level to be enforced", func() error {
		err := admit("containerSecurityContext: {allowPrivilegeEscalation: true}")
		return e2e.Unless(err != nil && strings.Contains(err.Error(), "violates PodSecurity"), "a lax pod gave: %v", err)
	})
	c.Check(admit(""), check.IsNil)
}

func (s *ChartSuite) TestGrantsRightsOnlyWhereAsked(c *check.C) {
	own, target := s.cluster.NewNamespace(c), s.cluster.NewNamespace(c)
	manifest, err := s.cluster.Helm(`
replicas: 0
controller: {updateCRDs: false}
rbac:
  targetNamespaces: [`+target+`]
  extraRules: [{apiGroups: [batch], resources: [jobs], verbs: [create]}]`, "template", "davit", e2e.Path("helm/davit"), "-n", own, "--values", "-", "--no-hooks")
	c.Assert(err, check.IsNil)
	s.cluster.ApplyIn(c, own, manifest)

	type attributes = authorizationv1.ResourceAttributes
	for _, tc := range []struct {
		allowed bool
		attributes
	}{
		{true, attributes{Namespace: own, Verb: "watch", Group: "cr.kanister.io", Resource: "actionsets"}},
		{true, attributes{Namespace: target, Verb: "create", Resource: "pods", Subresource: "exec"}},
		{true, attributes{Namespace: target, Verb: "get", Resource: "namespaces", Name: target}},
		{true, attributes{Namespace: target, Verb: "create", Group: "batch", Resource: "jobs"}},
		{false, attributes{Namespace: target, Verb: "update", Resource: "secrets"}},
		{false, attributes{Namespace: target, Verb: "get", Group: "cr.kanister.io", Resource: "actionsets"}},
		{false, attributes{Namespace: "kube-system", Verb: "get", Resource: "secrets"}},
		{false, attributes{Namespace: "kube-system", Verb: "get", Resource: "namespaces", Name: "kube-system"}},
		{false, attributes{Verb: "list", Resource: "pods"}},
		{false, attributes{Verb: "create", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}},
	} {
		e2e.Eventually(c, "the right answer about "+tc.String(), func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + own + ":davit", ResourceAttributes: &tc.attributes,
			}}
			err := s.cluster.Client.Create(context.Background(), review)
			return errors.Join(err, e2e.Unless(review.Status.Allowed == tc.allowed, "allowed is %t", review.Status.Allowed))
		})
	}
}

func (s *ChartSuite) TestTakesKanistersValues(c *check.C) {
	const values = `
image: {repository: registry.test/davit, tag: "1.10", pullPolicy: Always}
serviceAccount: {create: false, name: kanister-kanister-operator}
controller: {logLevel: debug, updateCRDs: false, metrics: {enabled: true}, service: {port: 443}}
bpValidatingWebhook: {enabled: true, tls: {mode: auto}}
repositoryServerController: {enabled: false}
secureDefaultsForJobPods: false
healthCheckPort: 9000
livenessProbe: {httpGet: {path: /alive}, periodSeconds: 7}
readinessProbe: {enabled: false}
tolerations: [{key: backup, operator: Exists}]`
	pod := s.pod(c, values)
	container := pod.Spec.Containers[0]
	c.Check(container.Image, check.Equals, "registry.test/davit:1.10")
	c.Check(container.LivenessProbe.HTTPGet.Path, check.Equals, "/alive")
	c.Check(container.LivenessProbe.PeriodSeconds, check.Equals, int32(7))
	c.Check(container.ReadinessProbe, check.IsNil)
	c.Check(container.Ports[0].ContainerPort, check.Equals, int32(9000))
	c.Check(pod.Spec.ServiceAccountName, check.Equals, "kanister-kanister-operator")
	c.Check(pod.Spec.Tolerations, check.HasLen, 1)
	c.Check(pod.Labels["app.kubernetes.io/name"]+" "+pod.Labels["app.kubernetes.io/component"], check.Equals, "davit operator")
	for name, want := range map[string]string{
		"LOG_LEVEL": "debug", "CREATEORUPDATE_CRDS": "false",
		"SECURE_DEFAULTS_FOR_JOB_PODS": "false", "HEALTH_CHECK_PORT": "9000", "LIVENESS_PATH": "/alive",
	} {
		c.Check(variable(pod, name), check.Equals, want)
	}
	c.Check(places(s.render(c, values)), check.DeepEquals, []string{"Deployment kanister", "Role kanister", "RoleBinding kanister", "Service kanister"})
}

func (s *ChartSuite) TestPassesSettingsAsText(c *check.C) {
	c.Check(variable(s.pod(c, ""), "DAVIT_DEFAULTS"), check.Equals, `{"kandoImage":"davit:dev","toolsImage":"davit-tools:dev"}`)
	c.Check(variable(s.pod(c, `image: {repository: "registry.test:5000/davit", tag: "1.2@sha256:ab"}`), "DAVIT_DEFAULTS"), check.Matches,
		`.*"toolsImage":"registry.test:5000/davit-tools:1.2".*`)
	pod := s.pod(c, `config: {maxConcurrentPhases: 1000000, finishedSetTTL: 0, noProxy: [a.test, b.test], caCerts: "# $(POD_NAME)\nx", toolsImage: null}`)
	c.Check(variable(pod, "DAVIT_DEFAULTS"), check.Equals,
		`{"caCerts":"# $$(POD_NAME)\nx","finishedSetTTL":"0","kandoImage":"davit:dev","maxConcurrentPhases":"1000000","noProxy":"a.test,b.test","toolsImage":"davit-tools:dev"}`)
}

func (s *ChartSuite) TestRefusesBadValues(c *check.C) {
	for values, want := range map[string]string{
		"config: {httpsProxy: 'http://me:hunter2@proxy.test'}":    "config.httpsProxy holds credentials.*Secret davit-config",
		"config: {httpProxy: 'me:hunter2@proxy.test:3128'}":       "config.httpProxy holds credentials",
		"config: {notifyURL: 'https://chat.test/hunter2'}":        "config.notifyURL is a secret.*Secret davit-config",
		"config: {httpProxi: x}":                                  "config.httpProxi is no setting; use one of: .*httpProxy",
		"config: {caCerts: " + strings.Repeat("x", 130_000) + "}": "put caCerts into the ConfigMap davit-config",
		"rbac: {targetNamespaces: default}":                       "rbac.targetNamespaces must be a list",
		"rbac: {targetNamespaces: ['*']}":                         `"\*" is not the name of a namespace`,
		"image: {tag: 1.10}":                                      "image.tag is a number.*quotes",
	} {
		_, err := s.template(values)
		c.Check(err, check.ErrorMatches, "(?s).*"+want+".*")
		c.Check(err, check.Not(check.ErrorMatches), "(?s).*hunter2.*")
	}
}
