package analysis

import (
	"testing"
	"time"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

func Test(t *testing.T) { check.TestingT(t) }

type AnalysisSuite struct{}

var _ = check.Suite(&AnalysisSuite{})

func (*AnalysisSuite) TestNamesFaultsAndOnlyThose(c *check.C) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	pod := func(container string) string {
		return `{apiVersion: v1, kind: Pod, status: {initContainerStatuses: [` + container + `]}}`
	}
	for object, want := range map[string]string{
		pod(`{state: {waiting: {reason: CrashLoopBackOff}}}`):                                                             CrashLoop,
		pod(`{restartCount: 3, lastState: {terminated: {exitCode: 1, finishedAt: "2026-03-01T11:59:00Z"}}}`):              CrashLoop,
		pod(`{restartCount: 3, ready: true, lastState: {terminated: {exitCode: 1, finishedAt: "2026-03-01T09:00:00Z"}}}`): "",
		pod(`{state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {reason: OOMKilled}}}`):               OOMKill,
		pod(`{ready: true, lastState: {terminated: {reason: OOMKilled, finishedAt: "2026-01-01T00:00:00Z"}}}`):            "",
		pod(`{state: {waiting: {reason: ImagePullBackOff}}}`):                                                             PullError,
		pod(`{state: {waiting: {reason: ContainerCreating}}}`):                                                            "",
		`{apiVersion: v1, kind: Node, status: {conditions: [{type: Ready, status: Unknown}]}}`:                            UnreadyNode,
		`{apiVersion: v1, kind: Node, status: {conditions: [{type: Ready, status: "True"}]}}`:                             "",
		`{apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Bound}}`:                                           "",
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, status: {expectedPods: 1, disruptionsAllowed: 0}}`:            BlockedBudget,
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, status: {expectedPods: 0, disruptionsAllowed: 0}}`:            "",
		`{apiVersion: cr.kanister.io/v1alpha1, kind: ActionSet, status: {state: failed}}`:                                 FailedActionSet,
		`{apiVersion: cr.kanister.io/v1alpha1, kind: ActionSet}`:                                                          "",
		`{apiVersion: example.com/v1, kind: Node}`:                                                                        "",
	} {
		var parsed unstructured.Unstructured
		c.Assert(yaml.Unmarshal([]byte(object), &parsed), check.IsNil)
		got := ""
		for _, finding := range Object(&parsed, now) {
			got += finding.Fault
		}
		c.Check(got, check.Equals, want, check.Commentf("%s", object))
	}
}

func (*AnalysisSuite) TestConcludesFromTheWholeBundle(c *check.C) {
	lazy, stuck := bundle.Subject{Name: "lazy"}, bundle.Subject{Name: "stuck"}
	unbound := bundle.Finding{Fault: UnboundClaim, Subject: stuck, Files: []string{"gone", "there"}}
	manifest := &bundle.Manifest{Files: []bundle.File{{Path: "there"}}, Findings: []bundle.Finding{unbound, {Fault: UnboundClaim, Subject: lazy}, unbound}}
	Conclude(manifest, []bundle.Moment{
		{Subject: lazy, Reason: "WaitForFirstConsumer"}, {Subject: stuck, Reason: "ProvisioningFailed", Message: "no class", Warning: true},
	})
	c.Check(manifest.Findings, check.DeepEquals, []bundle.Finding{
		{Fault: UnboundClaim, Subject: stuck, Files: []string{"there"}, Evidence: []string{"ProvisioningFailed: no class"}},
	})
}
