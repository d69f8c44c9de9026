package analysis

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/scrub"
)

func Test(t *testing.T) { check.TestingT(t) }

type AnalysisSuite struct{}

var _ = check.Suite(&AnalysisSuite{})

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func ago(age time.Duration) string { return fmt.Sprintf("%q", stamp(now.Add(-age))) }

// world is a namespace in memory.
type world struct {
	objects []*unstructured.Unstructured
	// events are by the name of their object.
	events map[string][]bundle.Moment
	logs   map[string]string
	// setsHidden says that some ActionSets cannot be read.
	setsHidden bool
}

func worldOf(c *check.C, objects ...string) *world {
	w := &world{}
	for _, text := range objects {
		var object unstructured.Unstructured
		c.Assert(yaml.Unmarshal([]byte(text), &object), check.IsNil, check.Commentf("%s", text))
		object.SetNamespace("shop")
		if object.GetKind() == "Node" {
			object.SetNamespace("")
		}
		w.objects = append(w.objects, &object)
	}
	return w
}

func (w *world) Pods(context.Context, string) (pods []Pod, _ error) {
	for _, object := range w.objects {
		if pod, _ := decode[corev1.Pod](object); object.GetKind() == "Pod" {
			pods = append(pods, OutlinePod(pod))
		}
	}
	return pods, nil
}

func (w *world) Workloads(context.Context, string) (workloads []Workload, _ error) {
	for _, object := range w.objects {
		if object.GetKind() == "Deployment" || object.GetKind() == "StatefulSet" {
			workloads = append(workloads, OutlineWorkload(object))
		}
	}
	return workloads, nil
}

func (w *world) Actions(context.Context, string) (actions []Action, all bool, _ error) {
	for _, object := range w.objects {
		if object.GetKind() == "ActionSet" {
			actions = append(actions, OutlineActions(object)...)
		}
	}
	return actions, !w.setsHidden, nil
}

func (w *world) End(_ context.Context, name string, _ int64) (string, error) {
	return w.logs[name], nil
}

const password = "Pl4nted-known-value"

func (w *world) conclude(c *check.C) []bundle.Finding {
	scrubber, err := scrub.New(nil, nil)
	c.Assert(err, check.IsNil)
	scrubber.Learn(password)
	manifest := &bundle.Manifest{}
	history := bundle.History{Successes: bundle.Successes{}}
	for _, object := range w.objects {
		judge := Judge{Now: now, Events: w.events[object.GetName()], Around: w, Scrub: scrubber.Text}
		findings, err := judge.Object(context.Background(), object)
		c.Assert(err, check.IsNil)
		manifest.Findings = append(manifest.Findings, findings...)
		history.Successes.Add(Successes(object, scrubber.Text))
	}
	for name := range w.logs {
		manifest.Files = append(manifest.Files, bundle.File{Path: name})
	}
	c.Assert(Conclude(context.Background(), manifest, history, w), check.IsNil)
	return manifest.Findings
}

// row is a namespace and its verdicts.
type row struct {
	about   string
	objects []string
	events  map[string][]bundle.Moment
	logs    map[string]string
	// want is a pattern for lines of the form "Fault subject related...: summary".
	want string
}

func checkRows(c *check.C, rows []row) {
	for _, r := range rows {
		w := worldOf(c, r.objects...)
		w.events, w.logs = r.events, r.logs
		var lines []string
		for _, verdict := range w.conclude(c) {
			words := []string{verdict.Fault, verdict.Subject.Name}
			for _, related := range verdict.Related {
				words = append(words, related.Subject.Name)
			}
			lines = append(lines, strings.Join(words, " ")+": "+verdict.Summary)
		}
		c.Check(strings.Join(lines, "\n"), check.Matches, r.want, check.Commentf("%s", r.about))
	}
}

func of(objects ...string) []string { return objects }

func warned(name, reason, message string) map[string][]bundle.Moment {
	return map[string][]bundle.Moment{name: {{At: now, Reason: reason, Message: message, Warning: true, Count: 1}}}
}

func (*AnalysisSuite) TestNodesClaimsAndBudgets(c *check.C) {
	node := func(ready string) string {
		return `{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {conditions: [{type: Ready, status: "` +
			ready + `"}]}}`
	}
	budget := func(status string) string {
		return `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: pdb},
			spec: {selector: {matchLabels: {app: web}}}, status: {` + status + `}}`
	}
	checkRows(c, []row{
		{about: "a ready node", objects: of(node("True"))},
		{about: "a silent node", objects: of(node("Unknown")), want: "UnreadyNode n1: .*"},
		{about: "another group's Node", objects: of(`{apiVersion: example.com/v1, kind: Node}`)},
		{about: "a bound claim", objects: of(`{apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Bound}}`)},
		{about: "a budget without pods", objects: of(budget("expectedPods: 0"))},
		{
			about:   "a budget that a pod's fault blocks",
			objects: of(budget("expectedPods: 2, desiredHealthy: 1"), pod("a", "", lacksSecret)),
			want:    "MissingSecret a pdb: .*",
		},
		{
			about:   "a budget that would block anyway",
			objects: of(budget("expectedPods: 1, desiredHealthy: 1"), pod("a", "", lacksSecret)),
			want:    "MissingSecret a: .*\nBlockedBudget pdb: .*",
		},
		{
			about:   "the pods of a silent node",
			objects: of(node("Unknown"), pod("a", "nodeName: n1", ""), service),
			want:    "UnreadyNode n1 svc: .*",
		},
	})
}

// An earlier release's findings have no ties. Its unfinished run may be resumed by this one.
func (*AnalysisSuite) TestConcludesFindingsWithoutTies(c *check.C) {
	lazy, stuck, other := bundle.Subject{Name: "lazy"}, bundle.Subject{Name: "stuck"}, bundle.Subject{Name: "twin"}
	unbound := func(subject bundle.Subject, files ...string) bundle.Finding {
		return bundle.Finding{Fault: UnboundClaim, Subject: subject, Files: files}
	}
	manifest := &bundle.Manifest{
		Files:    []bundle.File{{Path: "there"}},
		Findings: []bundle.Finding{unbound(stuck, "gone", "there"), unbound(lazy), unbound(stuck), unbound(other)},
	}
	c.Assert(Conclude(context.Background(), manifest, bundle.History{Moments: []bundle.Moment{
		{Subject: lazy, Reason: "WaitForFirstConsumer"},
		{Subject: stuck, Reason: "ProvisioningFailed", Message: "no class", Warning: true},
	}}, &world{}), check.IsNil)
	want := unbound(stuck, "there")
	want.Evidence = []string{"ProvisioningFailed: no class"}
	c.Check(manifest.Findings, check.DeepEquals, []bundle.Finding{want, unbound(other)})
}

func (*AnalysisSuite) TestFindsTheDecisiveLine(c *check.C) {
	for _, tc := range []struct{ about, log, want string }{
		{"prefers the cause", "cp: no space left\nError: exit status 1\nso long", "cp: no space left"},
		{"takes an error", "FATAL bad page\nshutting down", "FATAL bad page"},
		{"takes the last line", "step one\nstep two\n\n", "step two"},
		{"passes over chatter", "KeyError: 'a b'\nINFO cache not found", "KeyError: 'a b'"},
		{"drops colours", "\x1b[31mit failed\x1b[0m", "it failed"},
		{"forgets old errors", "it failed\n" + strings.Repeat("all well\n", linesSearched), "all well"},
		{"quotes no piece of a key", "MIIEvQIBADANBg/error+hkiG9w0\n-----END PRIVATE " + "KEY-----", ""},
	} {
		c.Check(decisiveLine(tc.log), check.Equals, tc.want, check.Commentf("%s", tc.about))
	}
}
