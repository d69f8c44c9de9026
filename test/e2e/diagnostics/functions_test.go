//go:build e2e

package diagnostics

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *DiagnosticsSuite) to(c *check.C, profile string, more ...string) e2e.Edit {
	return s.op.Action(c, fmt.Sprintf("profile: {name: %s, namespace: %s}\n%s", profile, s.op.Namespace, strings.Join(more, "\n")))
}

func (s *DiagnosticsSuite) shipped(c *check.C, profile, options string) *e2e.Set {
	return s.op.Start(c, "diagnostics", s.to(c, profile, "name: collect", fmt.Sprintf("options: {redact: %s, %s}", e2e.Quote(userPattern), options)))
}

func (s *DiagnosticsSuite) TestFunctionsOfTheShippedBlueprint(c *check.C) {
	name, store := s.profile(c, s.azure.Profile())
	first := s.shipped(c, name, fmt.Sprintf(`runID: one, nodes: "true", nodeLogs: "%[1]s/allowed/app.log %[1]s/allowed/link.log %[1]s/outside"`, s.logs))
	second, climbing := s.shipped(c, name, ""), s.shipped(c, name, "runID: ../x")

	artifact := second.WaitComplete(c).Status.Actions[0].Artifacts["bundle"].KeyValue
	c.Check(artifact["location"], check.Equals, "az://"+path.Join(teststore.Bucket, name, artifact["runID"]))
	derived := download(c, store, artifact["runID"])
	c.Check(derived.verify(c).faults(), check.DeepEquals, []string{})
	c.Check(derived.verify(c).incomplete(), check.Not(check.Matches), `(?s).*(davit\.dev|kanister\.io) denied.*`)
	contains(c, derived.only(c, "logs/*/app/app.log"), ordinary)
	contains(c, derived.only(c, "network/*.json"), "10.96.0.1")
	contains(c, climbing.WaitFailed(c).Status.Error.Message, `the run ID is not valid: "../x"`)

	first.WaitComplete(c).WaitClean(c)
	one := download(c, store, "one")
	incomplete := one.verify(c).incomplete()
	for _, node := range s.op.Nodes(c) {
		onNode := one.under("nodes/" + node)
		contains(c, onNode.only(c, "*app.log"), "on "+node, ordinary)
		contains(c, onNode["kubeletcmd"], node+"/kubelet.yaml")
		contains(c, onNode["iptables"], "KUBE-SERVICES")
		contains(c, onNode["kubernetes"], "nameserver "+e2e.Host)
		onNode.only(c, "virtualmachine")
	}
	contains(c, incomplete, "link.log is a symbolic link that leads out of the allowed roots", `outside" is no file under the allowed roots`)

	contains(c, s.shipped(c, name, "runID: one").WaitFailed(c).Status.Error.Message, "the run ID is sealed")
	c.Check(download(c, store, "one"), check.DeepEquals, one)
	c.Check(store.Paths(c), check.HasLen, len(one)+len(derived))
}

func (s *DiagnosticsSuite) TestFunctionsSurviveHungDeniedAndFailingCollectors(c *check.C) {
	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	web.Listener.Close()
	web.Listener = s.op.Listen(c)
	web.Start()
	defer web.Close()
	closed, absent := "tcp://"+net.JoinHostPort(e2e.Host, fmt.Sprint(s.op.FreePort(c))), "dns://absent."+s.op.Target+".svc.cluster.local."
	name, store := s.profile(c, s.azure.Profile())
	set := s.op.Run(c, fmt.Sprintf(`phases:
- {name: hung, func: CollectExec, args: {name: hung, selector: app=shop, timeout: 8s, command: [sh, -c, "echo so far; sleep 60"]}}
- {name: denied, func: CollectObjects, args: {resources: [roles, pods, nonsense]}}
- {name: network, func: CollectNetwork, args: {checks: [%q, %q, %q]}}
- {name: export, func: ExportDiagnostics}`, web.URL+"/?token=Pl4nted12", closed, absent), s.to(c, name))

	down, _ := s.profile(c, s.azure.Behind(c, teststore.Front{Handle: func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}}))
	outage := s.op.Run(c, `phases: [{name: logs, func: CollectLogs}]`, s.to(c, down))
	contains(c, outage.WaitFailed(c).Status.Error.Message, "503")

	output := set.WaitComplete(c).Phase("export").Output
	c.Check(fmt.Sprint(output["findings"], output["incomplete"]), check.Equals, "2 3", set)
	contains(c, e2e.YAML(set.Phase("denied").Warnings), "DiagnosticsIncomplete", "(denied)")
	got := download(c, store, output["runID"].(string))
	manifest := got.verify(c)
	c.Check(manifest.faults(), check.DeepEquals, []string{"DNSFailure " + absent, "OutboundFailure " + closed})
	contains(c, manifest.incomplete(), "/hung [app=shop] timedOut: it did not end within 8s", "/roles denied", "/nonsense failed: the cluster serves no such resource")
	c.Check(got.only(c, "exec/*/app/hung.stdout.txt"), check.Equals, "so far\n")
	contains(c, got.only(c, "network/*.json"), "404 Not Found")
	got.only(c, "objects/*/pods.yaml")
}

func (s *DiagnosticsSuite) TestFailureLeavesABundleAndTheSameResult(c *check.C) {
	name, store := s.profile(c, s.azure.Profile())
	asks := fmt.Sprintf("diagnosticsOnFailure: {timeout: 2m, redact: [%s]}", e2e.Quote(userPattern))
	task := s.op.Run(c, `phases: [`+e2e.TaskPhase("dump", "echo disk full; exit 3")+`]`, s.to(c, name, asks))
	exec := s.op.Run(c, `phases: [`+e2e.ExecPhase("dump", "app", "exit 3")+`]`, s.to(c, name, asks, `object: {kind: ConfigMap, apiVersion: v1, resource: configmaps, name: app, namespace: "${TARGET}"}`))
	nowhere := s.op.Run(c, `phases: [`+e2e.ExecPhase("dump", "app", "exit 3")+`]`, s.op.Action(c, asks))
	fine := s.op.Run(c, `phases: [`+e2e.ExecPhase("dump", "app", "true")+`]`, s.to(c, name, asks))

	for _, set := range []*e2e.Set{task, exec, nowhere} {
		c.Check(set.WaitFailed(c).Phase("dump").Reason, check.Equals, v1alpha1.ReasonCommandFailed, set)
		set.WaitClean(c)
	}
	c.Check(fine.WaitComplete(c).Phase("dump").Diagnostics, check.Equals, "")
	contains(c, e2e.YAML(nowhere.Phase("dump").Warnings), "no bundle of diagnostics was sealed")

	c.Assert(task.Phase("dump").Diagnostics, check.Matches, "az://.*", task)
	got := download(c, store, path.Base(task.Phase("dump").Diagnostics))
	c.Check(got.verify(c).Findings[0].Subject.Name, check.Equals, task.Name)
	c.Check(got.only(c, "logs/*/kanister-job-*/container.log"), check.Equals, "disk full\n")
	contains(c, got.only(c, "objects/*/pods_kanister-job-*.yaml"), "exitCode: 3")
	contains(c, got.only(c, "events/*/events.txt"), "kanister-job-")
	contains(c, got.only(c, "logs/*/app/app.log"), ordinary)

	got = download(c, store, path.Base(exec.Phase("dump").Diagnostics))
	c.Check(got.verify(c).incomplete(), check.Equals, "")
	got.only(c, "objects/*/configmaps_app.yaml")
	got.only(c, "objects/*/pods_app.yaml")
}
