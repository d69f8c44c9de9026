package probe

import (
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/script"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

func (*Suite) TestTransfers(c *check.C) {
	const pull = "kando location pull --path a/dump -"
	artifacts := map[string]v1alpha1.Artifact{"dump": {KeyValue: map[string]string{"path": "a/dump"}}}
	pulls, uses, unsure := Transfers{Any: true, Pulls: []string{"a/dump"}}, Transfers{Any: true}, Transfers{}
	for _, tc := range []struct {
		about, script string
		want          Transfers
	}{
		{"a plain pull", pull + " | load", pulls},
		{"quotes and a second line", "kando location pull \\\n --path='a/dump' -", pulls},
		{"a function that is called", "get() { " + pull + "; }\nget", pulls},
		{"an output elsewhere in the script", "echo {{ .Phases.a.Output.x }}\n" + pull, pulls},
		{"a variable", "AT=a/dump\nkando location pull --path \"${AT}\" -", pulls},
		{"after a branch has ended", "if true; then exit 1; fi\n" + pull, pulls},
		{"a variable that changes", "AT=a/dump\nAT=b\nkando location pull --path $AT -", uses},
		{"a variable that a branch sets",
			"AT=b\nif test -e f; then AT=a/dump; fi\nkando location pull --path $AT -", uses},
		{"a longer path", "kando location pull --path 'a/dump'.gz -", uses},
		{"a path that is no artifact", "kando location pull --path other -", uses},
		{"a script that pushes too", "kando location push --path a/dump f\n" + pull,
			Transfers{Any: true, Pushes: true}},
		{"a failure that may pass", pull + " || true", unsure},
		{"a condition", "if " + pull + "; then load; fi", unsure},
		{"a branch", "if test -e f; then\n" + pull + "\nfi", unsure},
		{"after an early exit", "test -e f && exit 0\n" + pull, unsure},
		{"a template's branch", "{{ if .Phases.a.Output.x }}" + pull + "{{ end }}", unsure},
		{"a comment", "date\n# " + pull, unsure},
	} {
		calls := script.Transfers([]string{"sh", "-ec", tc.script}, nil)
		c.Check(TransfersOf(calls, artifacts), check.DeepEquals, tc.want, check.Commentf("%s", tc.about))
	}
}

func (*Suite) TestAStoreThatDiffersForPodsIsNotAsked(c *check.C) {
	keys := param.Credential{Type: v1alpha1.CredentialKeyPair, KeyPair: &param.KeyPair{ID: "id", Secret: "secret"}}
	env := &phaseenv.Env{Config: func() *config.Snapshot { return &config.Snapshot{} },
		Cluster: &kubeclient.Cluster{Namespace: "operator"}, Params: &param.Params{}}
	for _, tc := range []struct {
		about, endpoint, namespace, variable string
		credential                           param.Credential
		asked                                bool
	}{
		{about: "keys and a full name", endpoint: "http://minio.store:9000", credential: keys, asked: true},
		{about: "the pod's identity", endpoint: "minio.store",
			credential: param.Credential{Type: v1alpha1.CredentialAmbient}},
		{about: "a sidecar", endpoint: "http://127.0.0.1:9000", credential: keys},
		{about: "a short name elsewhere", endpoint: "minio:9000", namespace: "app", credential: keys},
		{about: "a short name at home", endpoint: "minio:9000", namespace: "operator", credential: keys, asked: true},
		{about: "an override of the key", endpoint: "minio.store", variable: "AWS_ACCESS_KEY_ID", credential: keys},
	} {
		at := v1alpha1.Location{Type: v1alpha1.LocationS3, Bucket: "b", Endpoint: tc.endpoint}
		s := Store{
			Env: env, Profile: &param.Profile{Location: at, Credential: tc.credential},
			Namespace: tc.namespace, PodOverride: map[string]any{"name": tc.variable},
		}
		c.Check(s.differsForPods() == "", check.Equals, tc.asked, check.Commentf("%s", tc.about))
	}
}
