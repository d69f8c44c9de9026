//go:build e2e

package diagnostics

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

type agents struct {
	*e2e.Operator
	namespace string
}

func (a agents) pods(c *check.C) (pods []corev1.Pod) {
	e2e.Eventually(c, "an agent on each node", func() error {
		list, err := a.Clientset.CoreV1().Pods(a.namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=agent"})
		pods = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
		})
		return e2e.Unless(len(pods) == 2, "%d run; %v", len(pods), err)
	})
	return pods
}

// await waits for so many events that match. Annotating a pod makes its kubelet
// refresh the volumes now, and not within a minute.
func (a agents) await(c *check.C, count int, pattern string) {
	var nudged time.Time
	e2e.Eventually(c, "the agents to report "+pattern, func() error {
		if time.Since(nudged) > 2*time.Second {
			nudged = time.Now()
			for _, pod := range a.pods(c) {
				patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"nudge": %q}}}`, rand.Text())
				_, _ = a.Clientset.CoreV1().Pods(a.namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
		}
		events, err := a.Clientset.CoreV1().Events(a.namespace).List(ctx, metav1.ListOptions{FieldSelector: "source=davit-agent"})
		var said strings.Builder
		for _, event := range events.Items {
			fmt.Fprintln(&said, event.Reason, event.Message)
		}
		return e2e.Unless(len(regexp.MustCompile(pattern).FindAllString(said.String(), -1)) >= count, "%v\n%s", err, &said)
	})
}

func (s *DiagnosticsSuite) configureAgents(c *check.C, a agents, runID, more string) {
	a.ApplyIn(c, a.namespace, fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: diagnostic-config}
data: {DIAGNOSTIC_RUN_ID: %q, DIAGNOSTIC_REDACT_PATTERNS: 'Pl4nted-(?:order-\d+|known-value)', DIAGNOSTIC_CONTAINERLOGS_LIST: %[2]s,
  DIAGNOSTIC_KUBEOBJECTS_LIST: "%[2]s/pod %[2]s/pod/app", DIAGNOSTIC_NODELOGS_LIST_LINUX: "%[3]s/allowed/link.log %[3]s/allowed/app.log", %[4]s}
`, runID, a.Target, s.logs, more))
}

func (a agents) grant(c *check.C, profile location.Profile, until time.Time) {
	pair := profile.Credential.KeyPair
	key, err := azblob.NewSharedKeyCredential(pair.ID, pair.Secret)
	teststore.NoError(c, err)
	query, err := sas.AccountSignatureValues{Version: "2021-06-08", ExpiryTime: until.UTC(), Permissions: "rwlac", ResourceTypes: "sco"}.SignWithSharedKey(key)
	teststore.NoError(c, err)
	a.ApplyIn(c, a.namespace, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: azureblob-secret}
stringData: {AZURE_BLOB_ACCOUNT_NAME: %s, AZURE_BLOB_CONTAINER_NAME: %s, AZURE_BLOB_SAS_KEY: "?%s", AZURE_BLOB_ENDPOINT: %q}
`, pair.ID, profile.Location.Bucket, query.Encode(), profile.Location.Endpoint))
}

// splitTraffic makes an object of SMI. Its CRD stays, since other tests may be listing every kind just then.
func (s *DiagnosticsSuite) splitTraffic(c *check.C) {
	s.op.Kubectl(c, "apply", "-f", e2e.Path("test/e2e/diagnostics/testdata/trafficsplits.yaml"))
	e2e.Eventually(c, "the kind to be served", func() error {
		_, err := s.op.TryKubectl("get", "trafficsplits.split.smi-spec.io", "-n", s.op.Target)
		return err
	})
	s.op.ApplyIn(c, s.op.Target, `
apiVersion: split.smi-spec.io/v1alpha2
kind: TrafficSplit
metadata: {name: canary}
spec: {service: shop}
`)
}

func (s *DiagnosticsSuite) TestAgentRunsOnEachConfigMapEdit(c *check.C) {
	a := agents{s.op, s.op.Namespace + "-nodes"}
	before := a.pods(c)
	profile := s.azure.Profile()
	// The agents must create this container.
	profile.Location.Bucket, profile.Location.Prefix = "periscope", ""
	store := teststore.Objects{Store: s.azure.Open(c, profile, location.Options{})}

	a.grant(c, profile, time.Now().Add(-time.Hour))
	s.configureAgents(c, a, "one", "")
	a.await(c, 1, "RunFailed Run one will be tried again: .*403")
	a.grant(c, profile, time.Now().Add(time.Hour))
	a.await(c, 2, "RunCompleted .*/one")
	one := download(c, store, "one")
	s.splitTraffic(c)
	s.configureAgents(c, a, "two", "COLLECTOR_LIST: OSM")
	a.await(c, 2, "RunCompleted .*/two")
	two := download(c, store, "two")
	contains(c, two["objects/trafficsplits.split.smi-spec.io.yaml"], "namespace: "+a.Target, "service: shop")
	c.Check(one["objects/trafficsplits.split.smi-spec.io.yaml"], check.Equals, "")

	for _, run := range []files{one, two} {
		contains(c, run.verify(c).incomplete(), "link.log is a symbolic link that leads out")
		contains(c, run.only(c, "logs/*/app/app.log"), ordinary)
		run.only(c, "objects/*/pods_app.txt")
		run.only(c, "report.html")
		for _, node := range s.op.Nodes(c) {
			own := run.under(node)
			c.Check(own.verify(c).Owner, check.Matches, "agent .* on "+node)
			contains(c, own.only(c, "var_log_*app.log"), "on "+node, ordinary)
			contains(c, own["AKS API Server"], `"Status": "Connected"`)
			contains(c, own["networkconfig"], `"HostName": "`+node+`"`, e2e.Host)
			contains(c, own["iptables"], "KUBE-SERVICES")
			zipped := unzip(c, []byte(own[node+".zip"]))
			contains(c, zipped["kubeletcmd/kubeletcmd"], node+"/kubelet.yaml")
			c.Check(zipped.only(c, "nodelogs/*"), check.Equals, own.only(c, "var_log_*app.log"))
		}
	}

	stored := store.Paths(c)
	s.configureAgents(c, a, "one", "")
	a.await(c, 2, "RunRefused the run ID is sealed")
	s.configureAgents(c, a, "../x", "")
	a.await(c, 2, "RunRefused the run ID is not valid")
	c.Check(store.Paths(c), check.DeepEquals, stored)
	c.Check(download(c, store, "one"), check.DeepEquals, one)

	for i, pod := range a.pods(c) {
		c.Check(pod.UID, check.Equals, before[i].UID)
		c.Check(pod.Status.ContainerStatuses[0].RestartCount, check.Equals, int32(0))
		c.Logf("the idle agent of %s has %.1f MiB resident", pod.Spec.NodeName, a.resident(c, pod))
	}
}

func (a agents) resident(c *check.C, pod corev1.Pod) float64 {
	rss := a.On(c, pod.Spec.NodeName, "sh", "-c",
		`for pid in $(pgrep -fx '/usr/local/bin/davit agent'); do grep -qa "POD_UID=$1" /proc/$pid/environ && ps -o rss= -p $pid; done; true`, "sh", string(pod.UID))
	kib, err := strconv.ParseFloat(strings.TrimSpace(rss), 64)
	teststore.NoError(c, err)
	return kib / 1024
}
