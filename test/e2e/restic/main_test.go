//go:build e2e

// Package restic_test runs the restic functions and the Blueprint for volumes under a real operator.
package restic_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func TestMain(m *testing.M) { e2e.Main(m) }
func Test(t *testing.T)     { check.TestingT(t) }

// password has all that a shell, the kubelet or a URL would change.
const password = `it's a "long" $ecret $$ $(HOME) \ pass:word`

// Suite shares one operator and one store, which the Profile "store" names.
type Suite struct {
	op      *e2e.Operator
	server  *teststore.Server
	profile location.Profile
	tools   string
	volumes []string
}

var _ = check.Suite(&Suite{})

func (s *Suite) SetUpSuite(c *check.C) {
	s.tools = e2e.Connect(c).ToolsImage(c)
	s.op = e2e.Install(c, e2e.Options{Values: fmt.Sprintf("config: {toolsImage: %q}", s.tools)})
	s.server = teststore.Start(c, location.S3)
	s.profile = s.server.Profile()
	s.addProfile(c, "store", s.profile)
	s.op.ApplyIn(c, s.op.Target, `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": `+e2e.Quote(password)+`}}`)
}

func (s *Suite) TearDownSuite(c *check.C) {
	s.server.Stop()
	if len(s.volumes) > 0 {
		s.op.Kubectl(c, append([]string{"delete", "persistentvolume", "--wait=false"}, s.volumes...)...)
		s.op.On(c, s.op.Nodes(c)[0], "rm", "-rf", s.volumeRoot())
	}
}

func (s *Suite) addProfile(c *check.C, name string, profile location.Profile) {
	s.op.ApplyIn(c, s.op.Namespace, teststore.Manifest(s.op.Namespace, name, profile)+teststore.NoKey)
}

func (s *Suite) volumeRoot() string { return "/var/tmp/" + s.op.Target }

// claim makes a ReadWriteOnce claim in Target, bound to a fresh folder on the first node.
func (s *Suite) claim(c *check.C, name string) { s.claimWith(c, name, "ReadWriteOnce") }

func (s *Suite) claimWith(c *check.C, name, mode string) {
	volume := s.op.Target + "-" + name
	s.volumes = append(s.volumes, volume)
	s.op.ApplyIn(c, s.op.Target, fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [%[6]s]
  claimRef: {namespace: %[4]s, name: %[2]s}
  hostPath: {path: %[5]s/%[2]s, type: DirectoryOrCreate}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[3]s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[2]s}
spec: {accessModes: [%[6]s], storageClassName: "", volumeName: %[1]s, resources: {requests: {storage: 1Gi}}}
`, volume, name, s.op.Nodes(c)[0], s.op.Target, s.volumeRoot(), mode))
}

// onClaim runs a script in a claim's folder, from its node, and returns the trimmed output.
func (s *Suite) onClaim(c *check.C, claim, script string) string {
	folder := s.volumeRoot() + "/" + claim
	return strings.TrimSpace(s.op.On(c, s.op.Nodes(c)[0], "sh", "-ec", fmt.Sprintf("mkdir -p %[1]s; cd %[1]s; %s", folder, script)))
}

const (
	// fill writes files with awkward names, owners and modes. It differs each time.
	fill = `mkdir -p 'a folder'; head -c 200000 /dev/urandom >rows; echo "$PWD" >'a folder/naïve $name'; : >empty; ln -sf rows link; chown 12:34 rows; chmod 640 rows`
	// fingerprint prints all that a restore must bring back.
	fingerprint = `find . -mindepth 1 -printf '%p %y %U:%G %m %l\n' | sort; find . -type f -exec sha256sum {} + | sort`
	wipe        = `find . -mindepth 1 -delete`
)

// workload starts a StatefulSet with a Service, whose container "app" has the claim
// data-<pod> at /data, and the password in $PASSWORD. It does not wait.
func (s *Suite) workload(c *check.C, name string, replicas int, container string) {
	for i := range replicas {
		s.claim(c, fmt.Sprintf("data-%s-%d", name, i))
	}
	s.op.ApplyIn(c, s.op.Target, fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: %[1]s}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  serviceName: %[1]s
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: app, %[3]s, volumeMounts: [{name: data, mountPath: /data}],
           env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Gi}}}
`, name, replicas, container))
}

func sleeper(image string) string { return fmt.Sprintf(`image: %q, command: [sleep, "86400"]`, image) }

// sleepers starts a workload of idle pods on the tools image, fills its claims and waits.
func (s *Suite) sleepers(c *check.C, name string, replicas int) (fingerprints []string) {
	s.workload(c, name, replicas, sleeper(s.tools))
	for i := range replicas {
		pod := fmt.Sprintf("%s-%d", name, i)
		fingerprints = append(fingerprints, s.onClaim(c, "data-"+pod, fill+"; "+fingerprint))
		s.op.AwaitPod(c, s.op.Target, pod)
	}
	return fingerprints
}

func (s *Suite) pod(c *check.C, name string) *corev1.Pod {
	pod, err := s.op.Clientset.CoreV1().Pods(s.op.Target).Get(context.Background(), name, metav1.GetOptions{})
	teststore.NoError(c, err)
	return pod
}

// on aims a set at a StatefulSet, with the Profile "store" and the Secret "login" under a key.
func (s *Suite) on(workload, secretKey string) e2e.Edit {
	return func(set *v1alpha1.ActionSet) {
		action := &set.Spec.Actions[0]
		if workload != "" {
			action.Object = v1alpha1.ObjectReference{Kind: "StatefulSet", Name: workload, Namespace: s.op.Target}
		}
		action.Profile = &v1alpha1.ObjectReference{Name: "store", Namespace: s.op.Namespace}
		action.Secrets = map[string]v1alpha1.ObjectReference{secretKey: {Name: "login", Namespace: s.op.Target}}
	}
}

// shipped is a Blueprint of blueprints/, aimed at one workload.
type shipped struct {
	*Suite
	name, workload, secretKey string
	options                   map[string]string
}

func (b shipped) apply(c *check.C) {
	text, err := os.ReadFile(e2e.Path("blueprints/" + b.name + "/blueprint.yaml"))
	teststore.NoError(c, err)
	b.op.ApplyIn(c, b.op.Namespace, string(text))
}

// start runs an action, with the artifacts of an earlier set if one is given.
func (b shipped) start(c *check.C, action string, from *e2e.Set, edits ...e2e.Edit) *e2e.Set {
	own := func(set *v1alpha1.ActionSet) {
		spec := &set.Spec.Actions[0]
		spec.Name, spec.Options = action, b.options
		if from != nil {
			spec.Artifacts = from.Status.DeepCopy().Actions[0].Artifacts
		}
	}
	return b.op.Start(c, b.name, append([]e2e.Edit{b.on(b.workload, b.secretKey), own}, edits...)...)
}

// objects lists what is below a folder of the bucket.
func (s *Suite) objects(c *check.C, folder string) []string {
	profile := s.profile
	profile.Location.Prefix = folder
	return s.server.Direct(c, profile).Paths(c)
}

func checkFailure(c *check.C, set *e2e.Set, phase string, reason v1alpha1.Reason, message string) {
	if got := set.WaitFailed(c).Phase(phase).Reason; got != reason {
		c.Errorf("the reason is %q and not %q\n%s", got, reason, set.Report())
	}
	c.Check(set.Status.Error.Message, check.Matches, "(?s).*"+message+".*")
}
