//go:build e2e && full

package restic_test

import (
	"fmt"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// volumeOf starts a workload of one pod, and returns the volume Blueprint for its claim.
func (s *Suite) volumeOf(c *check.C, workload string) (b shipped, contents string) {
	b = shipped{Suite: s, name: "volume", workload: workload, secretKey: "restic"}
	b.options = map[string]string{"claim": "data-" + workload + "-0"}
	b.apply(c)
	return b, s.sleepers(c, workload, 1)[0]
}

func (b shipped) replicas(c *check.C) string {
	return b.op.Kubectl(c, "get", "statefulset", b.workload, "-n", b.op.Target, "-o", "jsonpath={.spec.replicas}")
}

func (b shipped) awaitStopped(c *check.C) {
	e2e.Eventually(c, b.workload+" to be stopped", func() error {
		return e2e.Unless(b.replicas(c) == "0", "it is not")
	})
}

// heldAtGate keeps the set's pods, but for the first pass's, from starting until the file "open" is in the claim.
func (b shipped) heldAtGate(c *check.C) e2e.Edit {
	return b.op.Action(c, fmt.Sprintf(`
podOverride:
  terminationGracePeriodSeconds: 0
  volumes: [{name: gate, hostPath: {path: %s/%s}}]
  initContainers:
    - name: gate
      image: "${BUSYBOX}"
      command: [sh, -c, "hostname | grep -q first-pass || until [ -e /gate/open ]; do sleep 0.2; done"]
      volumeMounts: [{name: gate, mountPath: /gate}]`, b.volumeRoot(), b.options["claim"]))
}

func (s *Suite) TestABackupNeverHasAClaimDeleted(c *check.C) {
	b, _ := s.volumeOf(c, "shedding")
	s.op.Kubectl(c, "patch", "statefulset", b.workload, "-n", s.op.Target, "--patch",
		`{"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}}`)
	pod := s.pod(c, "shedding-0").UID

	backup := b.start(c, "backup", nil)

	checkFailure(c, backup, "stop", v1alpha1.ReasonInvalidArgument,
		"whenScaled: Delete.*snapshot=true.*allowClaimDeletion")
	c.Check(s.pod(c, "shedding-0").UID, check.Equals, pod)
	deleted := s.op.Kubectl(c, "get", "pvc", b.options["claim"], "-n", s.op.Target,
		"-o", "jsonpath={.metadata.deletionTimestamp}")
	c.Check(deleted, check.Equals, "")
}

func (s *Suite) TestTwoBackupsTakeTurns(c *check.C) {
	b, _ := s.volumeOf(c, "twice")
	first := b.start(c, "backup", nil, b.heldAtGate(c))
	b.awaitStopped(c)

	// This one must find its claim from the pods, which it can only once they are back.
	unnamed := b
	unnamed.options = nil
	later := []*e2e.Set{b.start(c, "backup", nil), unnamed.start(c, "backup", nil)}
	for _, set := range later {
		set.Await(c, "launched", func() bool { return true })
	}
	b.onClaim(c, b.options["claim"], "touch open")

	first.WaitComplete(c)
	for _, set := range later {
		set.WaitComplete(c)
		c.Check(set.Phase("stop").Output["originalReplicaCount"], check.Equals, int64(1), set)
		set.WaitClean(c)
	}
	c.Check(b.replicas(c), check.Equals, "1")
}

func (s *Suite) TestARestoreAfterAFailedRestoreStartsTheApplication(c *check.C) {
	b, want := s.volumeOf(c, "again")
	backup := b.start(c, "backup", nil).WaitComplete(c)
	s.onClaim(c, b.options["claim"], wipe)

	failed := b.start(c, "restore", backup)
	b.awaitStopped(c)
	failed.Cancel(c)
	failed.WaitFailed(c)
	c.Assert(b.replicas(c), check.Equals, "0")

	between := b.start(c, "backup", nil).Wait(c)
	c.Check(between.Status.Error.Message, check.Matches, ".*a restore of it has not completed.*")

	b.start(c, "restore", backup).WaitComplete(c)
	c.Check(b.replicas(c), check.Equals, "1")
	c.Check(s.onClaim(c, b.options["claim"], fingerprint), check.Equals, want)
}

func (s *Suite) TestACopyUnderARestartedApplicationFails(c *check.C) {
	b, _ := s.volumeOf(c, "healed")
	scale := func(replicas int) {
		s.op.Kubectl(c, "patch", "statefulset", b.workload, "-n", s.op.Target, "--field-manager", "argocd-controller",
			"--patch", fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas))
	}
	copying := func() *e2e.Set {
		set := b.start(c, "backup", nil, b.heldAtGate(c))
		return set.Await(c, "copying", func() bool { return set.Phase("copy").State == v1alpha1.StateRunning })
	}

	// It runs for a moment while no operator watches.
	unseen := copying()
	s.op.Scale(c, 0)
	scale(1)
	scale(0)
	s.onClaim(c, b.options["claim"], "touch open")
	s.op.Scale(c, 1)
	checkFailure(c, unseen, "copy", v1alpha1.ReasonWorkloadScaled, "argocd-controller")
	s.onClaim(c, b.options["claim"], "rm open")

	seen := copying()
	scale(1)
	checkFailure(c, seen, "copy", v1alpha1.ReasonWorkloadScaled, "argocd-controller scaled .* to 1")
	c.Check(b.replicas(c), check.Equals, "1")
}
