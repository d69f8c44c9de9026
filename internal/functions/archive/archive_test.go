package archive

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

// pieces are what YAML gives a meaning to.
var pieces = []string{
	"", " ", "\n", "\n\n", "\r\n", "\t", "a", "yes", "No", "~", "null", "1", "0x1f", "1e3", "1:30",
	"2001-01-01", "<<", "=",
	"-", "---", "...", "#", ": ", "|", ">", "'", `"`, `\`, "{", "[", ",", "&a", "*a", "!", "%", "\x00",
	"\x7f", "\u0085",
	"\u00a0", "\u2028", "\ufeff", "é", "😀", strings.Repeat("long words ", 30),
}

func randomText(random *rand.Rand) string {
	var text strings.Builder
	for range random.IntN(5) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func randomValue(random *rand.Rand, depth int) any {
	switch pick := random.IntN(8); {
	case pick == 0 && depth > 0:
		list := []any{}
		for range random.IntN(4) {
			list = append(list, randomValue(random, depth-1))
		}
		return list
	case pick < 3 && depth > 0:
		nested := fields{}
		for range random.IntN(4) {
			nested[randomText(random)] = randomValue(random, depth-1)
		}
		return nested
	case pick == 3:
		return []any{nil, true, random.Int64(), int64(-1), 0.5, 1e21, 1.5e-9}[random.IntN(7)]
	}
	return randomText(random)
}

func checkRoundTrip(c *check.C, value any) {
	object := &unstructured.Unstructured{Object: fields{"metadata": fields{"name": "a"}, "spec": value}}
	text, err := encode(object)
	c.Assert(err, check.IsNil)
	decoded, err := decode(text)
	c.Assert(err, check.IsNil, check.Commentf("%.2000s", text))
	c.Assert(decoded.Object, check.DeepEquals, object.Object, check.Commentf("%.2000s", text))
}

func (*Suite) TestEachValueComesBackAsItWas(c *check.C) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		checkRoundTrip(c, randomValue(random, 3))
	}
	// A ConfigMap of this size has more commas and lines than a manifest may.
	checkRoundTrip(c, fields{"a.json": strings.Repeat("1,\n", 300_000)})
}

func (*Suite) TestAListThatIsCutIsAnError(c *check.C) {
	const list = `{"kind":"List","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],` +
		`"metadata":{"continue":"c"}}`
	var seen []string
	note := func(object *unstructured.Unstructured) bool {
		seen = append(seen, object.GetName())
		return true
	}
	next, err := readList(strings.NewReader(list), note)
	c.Assert(err, check.IsNil)
	c.Check(append(seen, next), check.DeepEquals, []string{"a", "b", "c"})
	for end := range len(list) {
		_, err := readList(strings.NewReader(list[:end]), note)
		c.Check(err, check.NotNil, check.Commentf("%s", list[:end]))
	}
}

func parse(c *check.C, text string) *unstructured.Unstructured {
	object, err := decode([]byte(text))
	c.Assert(err, check.IsNil)
	return object
}

func (*Suite) TestWhatAnObjectLoses(c *check.C) {
	const managers = `managedFields: [{manager: davit, operation: Update, fieldsV1: {"f:spec": {"f:replicas": {},
  "f:ports": {'k:{"port":1,"protocol":"TCP"}': {"f:nodePort": {}}}}}}]`
	for _, tc := range []struct{ group, resource, live, saved string }{{
		"", "services",
		`{metadata: {name: a, ` + managers + `}, spec: {clusterIP: 10.0.0.1,
  ports: [{port: 1, protocol: TCP, nodePort: 30001}, {port: 2, protocol: TCP, nodePort: 30002}]}}`,
		`{ports: [{port: 1, protocol: TCP, nodePort: 30001}, {port: 2, protocol: TCP}]}`,
	}, {
		"apps", "deployments",
		`{metadata: {name: a, ` + managers + `,
  annotations: {davit.dev/stopped-by: backup, davit.dev/scaled-from: 3 by phase x}}, spec: {replicas: 0}}`,
		`{replicas: 3}`,
	}, {
		"", "persistentvolumeclaims",
		`{metadata: {name: a, uid: u, finalizers: [f], annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {volumeName: v, storageClassName: s}, status: {phase: Bound}}`,
		`{storageClassName: s}`,
	}, {
		"", "pods",
		`{metadata: {name: a}, spec: {nodeName: n1, volumes: [{name: kube-api-access-x}],
  containers: [{volumeMounts: [{name: kube-api-access-x}, {name: data}]}]}}`,
		`{containers: [{volumeMounts: [{name: data}]}]}`,
	}} {
		k, object := kind{Group: tc.group, Version: "v1", Resource: tc.resource, Kind: "K"}, parse(c, tc.live)
		clean(k, object)
		want := parse(c, "{apiVersion: "+k.apiVersion()+", kind: K, metadata: {name: a}, spec: "+tc.saved+"}")
		c.Check(object.Object, check.DeepEquals, want.Object)
	}
}

func (*Suite) TestAMistypedKindIsRefused(c *check.C) {
	kinds := []kind{secrets, {
		Group: "apps", Resource: "deployments", Kind: "Deployment", ShortNames: []string{"deploy"},
	}}
	chosen := func(only, exclude words) choice { return choice{ChoiceArgs: ChoiceArgs{Kinds: only, Exclude: exclude}} }
	c.Check(chosen(words{"Secret", "deploy", "*.apps"}, words{"crd", "events", "*.gone.io"}).check(kinds), check.IsNil)
	c.Check(chosen(nil, words{"secrts"}).check(kinds), check.ErrorMatches, `.*exclude.*did you mean "secrets".*`)
	c.Check(chosen(words{"secrets.apps"}, nil).check(kinds), check.ErrorMatches, `.*"secrets.apps" names no kind.*`)
	c.Check(chosen(words{"secrets"}, nil).mayTakeFrom("a.io"), check.Equals, true)
	c.Check(chosen(nil, words{"*.a.io"}).mayTakeFrom("a.io"), check.Equals, false)
}

func (*Suite) TestAHoldCanBeUndone(c *check.C) {
	for resource, specs := range map[string][]string{
		"deployments.apps": {"{replicas: 3}", "{replicas: 0}"},
		"cronjobs.batch":   {"{suspend: false}", "{suspend: true}"},
	} {
		name, group, _ := strings.Cut(resource, ".")
		k := kind{Group: group, Version: "v1", Resource: name, Kind: "K"}
		for _, spec := range specs {
			saved := parse(c, "{apiVersion: "+k.apiVersion()+", kind: K, metadata: {name: a}, spec: "+spec+"}")
			live := saved.DeepCopy()
			// A restore that is run again holds it twice.
			hold(k, live)
			hold(k, live)
			c.Check(countOf(k, live), check.Equals, int64(0))
			c.Check(isSame(k, saved, live), check.Equals, true)
			c.Check(tokenOf(k, live), check.Equals, tokenOf(k, saved))
			release(k, live)
			c.Check(live.Object, check.DeepEquals, saved.Object)
		}
	}
}

func (*Suite) TestAHoldNeverCostsClaims(c *check.C) {
	k := kind{Group: "apps", Version: "v1", Resource: "statefulsets"}
	live := parse(c, `{metadata: {name: a}, spec: {replicas: 1, volumeClaimTemplates: [{}],
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}`)
	update := live.DeepCopy()
	c.Check(checkClaimsStay(live, update), check.IsNil)
	hold(k, update)
	c.Check(checkClaimsStay(live, update), check.ErrorMatches, ".*would delete claims.*")
}

func (*Suite) TestADiffHasNoValueOfASecret(c *check.C) {
	const text = `{metadata: {name: a, annotations: {copy: %[1]s,
  kubectl.kubernetes.io/last-applied-configuration: %[1]s}}, data: {same: hidden0, changed: %[1]s, %[2]s: hidden3}}`
	live, saved := parse(c, fmt.Sprintf(text, "hidden1", "gone")), parse(c, fmt.Sprintf(text, "hidden2", "back"))
	shown := diff(secrets, live, saved)
	c.Check(shown, check.Not(check.Matches), "(?s).*hidden.*")
	c.Check(shown, check.Matches, `(?s).*\+  back: .*\+  changed: '\*\*\* \(another value\)'.*\n   same: .*`)
	c.Check(shown, check.Matches, `(?s).*-  gone: .*`)
	c.Check(tokenOf(secrets, live), check.Not(check.Equals), tokenOf(secrets, saved))
}

func (*Suite) TestAStandInHasThePodsClaimsAndCannotRun(c *check.C) {
	live := parse(c, `{kind: StatefulSet, metadata: {name: a, annotations: {davit.dev/held: "3"}}, spec: {replicas: 0,
  volumeClaimTemplates: [{metadata: {name: x}}, {metadata: {name: z}}],
  template: {spec: {initContainers: [{image: "r.test:5000/i"}], containers: [{image: "web:1@sha256:0"}]}}}}`)
	pods, err := standInsOf(live, map[string]bool{"x-a-0": false, "z-a-0": false, "x-a-1": true, "z-a-1": true})
	c.Assert(err, check.IsNil)
	c.Assert(pods, check.HasLen, 1)
	spec := pods[0].Spec
	c.Check([]string{
		spec.Volumes[0].PersistentVolumeClaim.ClaimName, spec.Volumes[1].PersistentVolumeClaim.ClaimName,
		spec.InitContainers[0].Image, spec.Containers[0].Image, string(spec.Containers[0].ImagePullPolicy),
	}, check.DeepEquals, []string{"x-a-1", "z-a-1", "r.test:5000/i:davit-stand-in", "web:davit-stand-in", "Never"})
}
