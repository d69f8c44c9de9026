//go:build e2e

package teams_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// reference is one place where a team can name another namespace, which is OTHER.
type reference struct {
	name string
	// action is the Blueprint's, and spec is laid over the set's.
	action, spec string
	// resource is what the audit log shows as refused. It is empty if an access review refuses before any request.
	resource string
}

func phaseOf(function, args string) string {
	return "phases: [{name: act, func: " + function + ", args: {" + args + "}}]"
}

const (
	ownProfile = `profile: {namespace: "${NAMESPACE}", name: store}`
	taskArgs   = `image: "${BUSYBOX}", command: [touch, /tmp/x]`
)

var references = []reference{
	{
		"target", execs("true"), `object: {kind: Pod, apiVersion: v1, resource: pods, namespace: OTHER, name: app}`,
		"pods",
	},
	{"namespace as target", execs("true"), `object: {kind: Namespace, name: OTHER}`, "namespaces"},
	{"Secret", execs("true"), `secrets: {db: {namespace: OTHER, name: login}}`, "secrets"},
	{"ConfigMap", execs("true"), `configMaps: {db: {namespace: OTHER, name: settings}}`, "configmaps"},
	{"Profile", execs("true"), `profile: {namespace: OTHER, name: store}`, "profiles"},
	{"Profile's Secret", execs("true"), `profile: {namespace: "${NAMESPACE}", name: borrows-OTHER}`, "secrets"},
	{"phase's Secret", execs("true", "objects: {db: {kind: Secret, namespace: OTHER, name: login}}"), "{}", "secrets"},
	{"exec", phaseOf("KubeExec", "namespace: OTHER, pod: app, command: [touch, /tmp/x]"), "{}", ""},
	{
		"artifact",
		phaseOf("KubeExec", `namespace: "{{ .ArtifactsIn.a.KeyValue.at }}", pod: app, command: [touch, /tmp/x]`),
		`artifacts: {a: {keyValue: {at: OTHER}}}`, "",
	},
	{"pod namespace", phaseOf("KubeTask", "namespace: OTHER, "+taskArgs), "{}", ""},
	{"account", phaseOf("KubeTask", "namespace: OTHER, podOverride: {serviceAccountName: davit}, "+taskArgs), "{}", ""},
	{
		"output, which no check ahead can see",
		"phases: [" + e2e.ExecPhase("find", "app", e2e.Marker("at", "OTHER")) + `, {name: act, func: KubeExec, ` +
			`args: {namespace: "{{ .Phases.find.Output.at }}", pod: app, command: [touch, /tmp/x]}}]`,
		"{}", "pods",
	},
	{
		"KubeOps delete",
		phaseOf("KubeOps", `operation: delete, `+
			`objectReference: {apiVersion: v1, resource: secrets, namespace: OTHER, name: login}`),
		"{}", "",
	},
	{
		"KubeOps create",
		phaseOf("KubeOps", `operation: create, namespace: OTHER, spec: '{"apiVersion": "v1", "kind": "Secret", `+
			`"metadata": {"name": "planted"}}'`),
		"{}", "",
	},
	{"scaling", phaseOf("ScaleWorkload", "kind: deployment, namespace: OTHER, name: davit, replicas: 0"), "{}", ""},
}

func (s *Suite) others() []string { return []string{s.blue.Namespace, s.op.Namespace} }

func (s *Suite) TestEachReferenceToAnotherNamespaceIsRefused(c *check.C) {
	for _, other := range s.others() {
		s.red.Apply(c, strings.ReplaceAll(`
apiVersion: cr.kanister.io/v1alpha1
kind: Profile
metadata: {name: borrows-OTHER}
location: {type: s3Compliant, bucket: any}
credential:
  type: keyPair
  keyPair: {idField: password, secretField: password, secret: {namespace: OTHER, name: login}}
`, "OTHER", other))
		sets := make([]*e2e.Set, len(references))
		for i, r := range references {
			fill := strings.NewReplacer("OTHER", other).Replace
			sets[i] = s.red.Run(c, fill(r.action), s.red.Action(c, fill(r.spec)))
		}
		for i, r := range references {
			message := sets[i].WaitFailed(c).Status.Error.Message
			c.Check(message, check.Matches,
				fmt.Sprintf(`(?s).*the service account %s/davit may not \w+ \S+ in namespace "%s"`+
					`.*bind it to a Role in namespace "%[2]s" with the rule .*`, s.red.Namespace, other),
				check.Commentf(r.name))
			if r.resource != "" {
				s.checkAudit(c, other, r.resource)
			}
		}
		s.checkUntouched(c, other)
	}
}

// checkAudit finds a refusal of the team's account in another namespace, and no success.
func (s *Suite) checkAudit(c *check.C, other, resource string) {
	refused := false
	for _, request := range s.op.Requests(c) {
		ref := request.ObjectRef
		if request.ImpersonatedUser.Username == s.red.account() && ref.Namespace == other {
			c.Check(request.ResponseStatus.Code, check.Equals, http.StatusForbidden, check.Commentf("%+v", request))
			refused = refused || ref.Resource == resource
		}
	}
	c.Check(refused, check.Equals, true, check.Commentf("no refusal on %s in %s", resource, other))
}

func (s *Suite) checkUntouched(c *check.C, other string) {
	c.Check(s.op.Kubectl(c, "exec", "-n", other, "app", "--", "ls", "/tmp"), check.Equals, "")
	secrets := s.op.Kubectl(c, "get", "secrets", "-n", other, "-o", "name")
	c.Check(strings.Contains(secrets, "secret/login") && !strings.Contains(secrets, "planted"), check.Equals, true)
}

func (s *Suite) TestDiagnosticsOfAnotherNamespaceAreRefused(c *check.C) {
	for _, other := range s.others() {
		logs := s.red.Run(c, phaseOf("CollectExec", "namespaces: ["+other+"], command: [touch, /tmp/x]"),
			s.red.Action(c, ownProfile))
		bundle := s.red.Run(c, execs("exit 1"),
			s.red.Action(c, "diagnosticsOnFailure: {profile: {namespace: "+other+", name: store}}"))
		c.Check(fmt.Sprint(logs.Wait(c).Phase("act").Warnings), check.Matches, `.*exec/`+other+`/\S+ \(denied\).*`)
		c.Check(bundle.WaitFailed(c).Phase("act").Diagnostics, check.Equals, "", bundle)
		s.checkAudit(c, other, "profiles")
		s.checkUntouched(c, other)
	}
}

// forge creates a set that looks as if the operator had launched it, with the given action and first phase.
func (t team) forge(c *check.C, launch string, phase cr.Phase, turn *cr.TurnRecord) *e2e.Set {
	set := t.NewSet("none")
	set.Status = &cr.ActionSetStatus{State: cr.StateFailed}
	c.Assert(t.Client.Create(context.Background(), set.ActionSet), check.IsNil)
	frozen, err := yaml.YAMLToJSON([]byte(t.Expand(
		`actions: [{spec: {name: run, object: {kind: Namespace, name: any}}, facts: {target: {}}, source: {` +
			launch + `}}]`)))
	c.Assert(err, check.IsNil)
	patch, err := json.Marshal(cr.ActionSet{Status: &cr.ActionSetStatus{
		State:   cr.StateRunning,
		Actions: []cr.ActionStatus{{Name: "run", Phases: []cr.Phase{phase}, Turn: turn}},
		Run:     &cr.RunRecord{Version: 2, UID: set.UID, Launch: string(frozen)},
	}})
	c.Assert(err, check.IsNil)
	t.Kubectl(c, "patch", "actionset", set.Name, "-n", t.Namespace, "--as", t.admin, "--type=merge", "-p",
		string(patch))
	return set
}

func attempting(function, checkpoint string, stage cr.AttemptStage) cr.Phase {
	return cr.Phase{Name: "act", State: cr.StateRunning, Attempt: 1, Run: &cr.AttemptRecord{
		Stage: stage, Since: metav1.NowMicro(), Func: function, Checkpoint: checkpoint,
	}}
}

func (s *Suite) TestAForgedStatusGainsNothing(c *check.C) {
	pending := cr.Phase{Name: "act", State: cr.StatePending}
	for _, other := range s.others() {
		exec := s.red.forge(c, phaseOf("KubeExec",
			"namespace: "+other+", pod: app, command: [touch, /tmp/x]"), pending, nil)
		// A stop would delete the pod that the checkpoint names.
		stop := s.red.forge(c, phaseOf("KubeTask", taskArgs), attempting("KubeTask",
			`{"version": 1, "uid": "any", "namespace": "`+other+`", "name": "app", "containers": ["app"]}`,
			cr.AttemptStopping), nil)
		c.Check(exec.WaitFailed(c).Phase("act").Reason, check.Equals, cr.ReasonForbidden, exec)
		stop.Await(c, "refused", func() bool {
			return slices.ContainsFunc(s.op.Requests(c), func(request e2e.Request) bool {
				return request.Verb == "delete" && request.ObjectRef.Namespace == other &&
					request.ObjectRef.Name == "app"
			})
		})
		s.checkAudit(c, other, "pods")
		s.checkUntouched(c, other)
	}

	c.Log("a lock of another namespace holds nobody up")
	locks := &cr.TurnRecord{Taken: true, Locks: []string{"namespaces/" + s.blue.Namespace}}
	holder := s.red.forge(c, execs("sleep 600"), pending, locks)
	holder.Await(c, "running", func() bool { return holder.Phase("act").State == cr.StateRunning })
	s.blue.Run(c, "{exclusive: true, "+execs("true")+"}").WaitComplete(c)
	holder.Delete(c)
	holder.WaitGone(c)
}

func (s *Suite) TestAForgedBackupGainsNothing(c *check.C) {
	for _, other := range s.others() {
		name := "forged-" + other
		s.red.Apply(c, fmt.Sprintf(`
apiVersion: davit.dev/v1alpha1
kind: Backup
metadata: {name: %[1]s, labels: {davit.dev/schedule: nightly}}
spec:
  subject: {blueprint: any, action: backup, target: any}
  origin: {set: any, namespace: %[2]s}
  startTime: "2020-01-01T00:00:00.000000Z"
  inputs: {name: backup, object: {name: any}, profile: {namespace: %[2]s, name: store}}
  location: {type: s3Compliant, bucket: %[2]s}
  artifacts: {dump: {keyValue: {path: any}}}
  receipts: [{bucket: %[2]s, key: any, created: true}]
  failed: true`, name, other))
		// This state has the operator remove the objects of the receipts.
		e2e.Eventually(c, "the forged state", func() error {
			var b davit.Backup
			err := s.red.Client.Get(context.Background(), client.ObjectKey{Namespace: s.red.Namespace, Name: name}, &b)
			if err != nil || b.Status.Deletion != nil {
				return cmp.Or(err, e2e.Unless(strings.Contains(b.Status.Deletion.Error, "the service account "+
					s.red.Namespace+"/davit may not get profiles"), "%s", e2e.YAML(b.Status)))
			}
			b.Status.State = davit.BackupFailed
			b.SetCustody(davit.CustodyMade)
			return cmp.Or(s.red.Client.Status().Update(context.Background(), &b), errors.New("it was just written"))
		})
		s.checkAudit(c, other, "profiles")
		s.red.Kubectl(c, "delete", "backups.davit.dev", name, "-n", s.red.Namespace)
	}
}

func (s *Suite) TestNothingOfTheOperatorsIsLent(c *check.C) {
	private := s.op.Listen(c)
	defer private.Close()
	var called atomic.Bool
	go func() {
		if _, err := private.Accept(); err == nil {
			called.Store(true)
		}
	}()
	profile := func(name, body string) string {
		s.red.Apply(c, "{apiVersion: cr.kanister.io/v1alpha1, kind: Profile, metadata: {name: "+name+"}, "+body+"}")
		return `profile: {namespace: "${NAMESPACE}", name: ` + name + `}`
	}
	const keys = `credential: {type: keyPair, keyPair: {idField: password, secretField: password, ` +
		`secret: {namespace: "${NAMESPACE}", name: login}}}`
	const notLent = "which is not lent to a team"
	deletes := phaseOf("LocationDelete", "artifact: any")
	cases := []struct{ action, spec, want string }{
		{execs(`echo {{ env "OPERATOR_SECRET" }}`), "{}", notLent},
		{execs(`echo {{ expandenv "$OPERATOR_SECRET" }}`), "{}", notLent},
		{execs(`echo {{ getHostByName "localhost" }}`), "{}", notLent},
		{
			phaseOf("Wait", `timeout: 2s, conditions: {anyOf: [{condition: '{{ env "OPERATOR_SECRET" }}', `+
				`objectReference: {apiVersion: v1, resource: pods, namespace: "${NAMESPACE}", name: app}}]}`),
			"{}", notLent,
		},
		{
			deletes, profile("private", `location: {type: s3Compliant, bucket: b, endpoint: "http://`+
				private.Addr().String()+`"}, `+keys),
			"add it to the chart value tenants.allowedEndpoints",
		},
		{
			deletes, profile("ambient", "location: {type: s3Compliant, bucket: b}, credential: {type: ambient}"),
			"its own identity",
		},
		{
			phaseOf("CreateRDSSnapshot", "instanceID: db, region: eu-west-1, credentialsSource: eks_service_account"),
			"{}", "its own identity",
		},
		{phaseOf("CollectObjects", ""), profile("folder", "location: {type: local, bucket: /var/run}"), "local"},
		{phaseOf("CollectNodes", ""), ownProfile, "does not lend a team its access to the nodes"},
		{phaseOf("CollectNetwork", `checks: ["tcp://`+private.Addr().String()+`"]`), ownProfile, "its network"},
		{
			phaseOf("DeleteCSISnapshotContent", "name: any"), "{}",
			"may not .* volumesnapshotcontents.* at cluster scope",
		},
	}
	sets := make([]*e2e.Set, len(cases))
	for i, tc := range cases {
		sets[i] = s.red.Run(c, tc.action, s.red.Action(c, tc.spec))
	}
	for i, tc := range cases {
		c.Check(sets[i].WaitFailed(c).Status.Error.Message, check.Matches, "(?s).*"+tc.want+".*")
		c.Check(strings.Contains(e2e.YAML(sets[i].Status), operatorSecret), check.Equals, false)
	}
	c.Check(called.Load(), check.Equals, false)
	own := s.op.Run(c, phaseOf("KubeExec",
		`namespace: "${NAMESPACE}", pod: app, command: [test, '{{ env "OPERATOR_SECRET" }}', `+
			`"=", `+operatorSecret+`]`), s.op.Action(c, `object: {kind: Namespace, name: "${NAMESPACE}"}`))
	own.WaitComplete(c)

	c.Log("a team's pod gets the proxy without its login, and no token")
	s.op.Configure(c, map[string]string{"httpsProxy": "http://user:" + operatorSecret + "@proxy.test:3128"})
	defer s.op.Configure(c, nil)
	s.op.AwaitSetting(c, "httpsProxy", "http://***@proxy.test:3128")
	task := s.red.Run(c, "phases: ["+e2e.TaskPhase("act", "test ! -e /var/run/secrets/kubernetes.io && "+
		e2e.Marker("proxy", "$https_proxy"))+"]")
	c.Check(task.WaitComplete(c).Phase("act").Output["proxy"], check.Equals, "http://proxy.test:3128")
}
