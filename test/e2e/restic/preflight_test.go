//go:build e2e && full

package restic_test

import (
	"context"
	"fmt"
	"strings"

	"gopkg.in/check.v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// refusal is a set that must fail, and how.
type refusal struct {
	about   string
	set     *e2e.Set
	reason  v1alpha1.Reason
	message string
}

func (r refusal) check(c *check.C) {
	about := check.Commentf("%s", r.about)
	status := r.set.Wait(c).Status
	if c.Check(status.State, check.Equals, v1alpha1.StateFailed, about) {
		c.Check(status.Actions[0].Reason, check.Equals, r.reason, about)
		c.Check(status.Error.Message, check.Matches, "(?s).*"+r.message+".*", about)
	}
}

// checkNothingRan wants each set refused before its first phase.
func checkNothingRan(c *check.C, refusals []refusal) {
	for _, r := range refusals {
		began := func() bool { return len(r.set.Status.Actions) > 0 && r.set.Status.Actions[0].Phases[0].Attempt > 0 }
		if r.set.Await(c, "ending", func() bool { return began() || r.set.Status.State.Finished() }); began() {
			c.Errorf("%s: the first phase ran", r.about)
			continue
		}
		r.check(c)
	}
}

func withProfile(name string) e2e.Edit {
	return func(set *v1alpha1.ActionSet) { set.Spec.Actions[0].Profile.Name = name }
}

// addBadProfiles adds the Profiles "no-bucket" and "wrong-key".
func (s *Suite) addBadProfiles(c *check.C) {
	noBucket, wrongKey := s.profile, s.profile
	noBucket.Location.Bucket = "absent"
	wrongKey.Credential.KeyPair = &location.KeyPair{ID: s.profile.Credential.KeyPair.ID, Secret: "not-the-secret"}
	s.addProfile(c, "no-bucket", noBucket)
	s.addProfile(c, "wrong-key", wrongKey)
}

// stopAndRun stops a workload, runs the phases, and starts it again.
func (s *Suite) stopAndRun(c *check.C, workload, profile string, phases ...string) *e2e.Set {
	all := append(append([]string{stop()}, phases...), start())
	return s.run(c, call{workload: workload, profile: profile, phases: all})
}

// restoreOfDump starts the restore of the Redis or etcd Blueprint from an object.
func (s *Suite) restoreOfDump(c *check.C, blueprint, workload, path string) *e2e.Set {
	b := shipped{Suite: s, name: blueprint, workload: workload, secretKey: blueprint}
	b.apply(c)
	return b.start(c, "restore", nil, func(set *v1alpha1.ActionSet) {
		dump := map[string]string{"path": path, "sha256": strings.Repeat("0", 64), "size": "4"}
		set.Spec.Actions[0].Artifacts = map[string]v1alpha1.Artifact{"snapshot": {KeyValue: dump}}
	})
}

func taskPhase(name, script, override string) string {
	return fmt.Sprintf(`{name: %s, func: KubeTask, args: {namespace: "${TARGET}", image: "${BUSYBOX}", `+
		`command: [sh, -c, %s], podOverride: {%s}}}`, name, e2e.Quote(script), override)
}

// dryRun returns what davit run --dry-run says of a volume backup that cannot work.
func (s *Suite) dryRun(c *check.C, workload, profile string) string {
	return s.op.Davit(c, 1, "-n", s.op.Namespace, "run", "volume", "backup", "statefulset/"+s.op.Target+"/"+workload,
		"--profile", profile, "--secret", "restic="+s.op.Target+"/login", "--dry-run")
}

func (s *Suite) TestPreflightOfTheStore(c *check.C) {
	const claim = "volume: data-kept-0"
	volume := shipped{Suite: s, name: "volume", workload: "kept", secretKey: "restic"}
	volume.apply(c)
	s.addBadProfiles(c)
	s.sleepers(c, "kept", 1)
	before := s.pod(c, "kept-0").UID
	id := output(s.one(c, "", "CopyVolumeData", "kept", claim, withKey).WaitComplete(c), "backupID")
	restore := func(prefix, id string) *e2e.Set {
		args := []string{"backupIdentifier: " + e2e.Quote(id), "volumes: {data-kept-0: /mnt}", withKey}
		return s.stopAndRun(c, "kept", "", phase("a", "RestoreData", prefix, args...))
	}

	checkNothingRan(c, []refusal{
		{"a missing bucket", volume.start(c, "backup", nil, withProfile("no-bucket")),
			v1alpha1.ReasonNotFound, `bucket "absent".*NoSuchBucket`},
		{"a wrong key", volume.start(c, "backup", nil, withProfile("wrong-key")),
			v1alpha1.ReasonInvalidProfile, "SignatureDoesNotMatch"},
		{"a wrong password",
			s.stopAndRun(c, "kept", "", phase("a", "CopyVolumeData", "kept", claim, "encryptionKey: no")),
			v1alpha1.ReasonWrongPassword, "the password does not open it"},
		{"a missing repository", restore("nowhere", id), v1alpha1.ReasonNotFound, "nowhere: it does not exist"},
		{"a missing snapshot", restore("kept", "deadbeef"), v1alpha1.ReasonNotFound, "it has no snapshot deadbeef"},
		{"a missing dump, in a script", s.restoreOfDump(c, "redis", "kept", "gone.rdb"),
			v1alpha1.ReasonNotFound, "gone.rdb.*no such object"},
		{"a missing dump, in a list", s.restoreOfDump(c, "etcd", "kept", "gone.db"),
			v1alpha1.ReasonNotFound, "gone.db.*no such object"},
	})
	c.Check(s.dryRun(c, "kept", "no-bucket"), check.Matches, "(?s).*NoSuchBucket.*")
	c.Check(s.pod(c, "kept-0").UID, check.Equals, before)
}

// awaitAdmission waits until a plain pod in Target is refused with a text or, without one, admitted.
func (s *Suite) awaitAdmission(c *check.C, text string) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "plain-pod"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: e2e.Busybox}}},
	}
	dry := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	e2e.Eventually(c, "admission to follow its rules", func() error {
		_, err := s.op.Clientset.CoreV1().Pods(s.op.Target).Create(context.Background(), pod, dry)
		if text == "" {
			return err
		}
		return e2e.Unless(strings.Contains(fmt.Sprint(err), text), "it says %v", err)
	})
}

func (s *Suite) TestPreflightOfPods(c *check.C) {
	volume := shipped{Suite: s, name: "volume", workload: "ruled", secretKey: "restic"}
	volume.apply(c)
	s.sleepers(c, "ruled", 1)
	s.server.Direct(c, s.profile).Write(c, "dump", []byte("rows"))
	before := s.pod(c, "ruled-0").UID
	const needsAbsent = `objects: {login: {kind: Secret, name: absent, namespace: "${TARGET}"}}`
	task := func(override string) *e2e.Set { return s.stopAndRun(c, "ruled", "", taskPhase("a", "true", override)) }

	checkNothingRan(c, []refusal{
		{"a missing claim", s.stopAndRun(c, "ruled", "", phase("a", "CopyVolumeData", "ruled", "volume: absent")),
			v1alpha1.ReasonNotFound, `persistentvolumeclaims "absent" not found`},
		{"a missing claim in an override", task("volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}]"),
			v1alpha1.ReasonNotFound, `persistentvolumeclaims "absent" not found`},
		{"a missing Secret", task("volumes: [{name: v, secret: {secretName: absent}}]"),
			v1alpha1.ReasonNotFound, `secrets "absent" not found`},
		{"a phase's missing object", s.stopAndRun(c, "ruled", "", e2e.TaskPhase("a", "true", needsAbsent)),
			v1alpha1.ReasonNotFound, `"absent" not found`},
		{"a missing account", task("serviceAccountName: absent"),
			v1alpha1.ReasonPodStartFailed, `serviceaccount "absent" not found`},
	})

	const enforce, violates = "pod-security.kubernetes.io/enforce", `violates PodSecurity "restricted`
	s.op.Kubectl(c, "label", "namespace", s.op.Target, enforce+"=restricted")
	defer s.awaitAdmission(c, "")
	defer s.op.Kubectl(c, "label", "namespace", s.op.Target, enforce+"-")
	s.awaitAdmission(c, violates)
	const count = `{{ .Phases.stop.Output.originalReplicaCount }}`
	fromOutputs := `{name: a, func: KubeTask, args: {namespace: "${TARGET}", image: "app:` + count + `", ` +
		`podOverride: {hostPID: true}, command: [echo, "` + count + `"], podLabels: {count: "` + count + `"}}}`
	checkNothingRan(c, []refusal{
		{"a volume's backup", volume.start(c, "backup", nil), v1alpha1.ReasonPodStartFailed, violates},
		{"Redis's restore", s.restoreOfDump(c, "redis", "ruled", "dump"), v1alpha1.ReasonPodStartFailed, violates},
		{"etcd's restore", s.restoreOfDump(c, "etcd", "ruled", "dump"), v1alpha1.ReasonPodStartFailed, violates},
		{"arguments from outputs", s.stopAndRun(c, "ruled", "", fromOutputs), v1alpha1.ReasonPodStartFailed, violates},
	})
	c.Check(s.dryRun(c, "ruled", "store"), check.Matches, "(?s).*"+violates+".*")
	c.Check(s.pod(c, "ruled-0").UID, check.Equals, before)
}
