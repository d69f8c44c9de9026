//go:build e2e && full

package restic_test

import (
	"net/http"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/teststore"
)

func (s *Suite) TestLocksAndDeletes(c *check.C) {
	s.sleepers(c, "locks", 1)
	inApp := []string{"pod: locks-0", "container: app", "includePath: /data"}
	// These find no repository at the same moment, and must not both create one.
	first, second := s.one(c, "", "BackupData", "locks", inApp...), s.one(c, "", "BackupData", "locks", inApp...)
	id := "backupID: " + e2e.Quote(output(first.WaitComplete(c), "backupID"))
	second.WaitComplete(c)
	c.Check(s.objects(c, "locks/keys"), check.HasLen, 1)
	c.Check(warnings(first), check.DeepEquals, []v1alpha1.Reason{v1alpha1.ReasonConstantPassword})
	e2e.Eventually(c, "a warning event", func() error {
		return e2e.Unless(strings.Contains(e2e.YAML(first.Events(c)), "public password"), "there is none")
	})

	s.onClaim(c, "data-locks-0", fill)
	byExec, byPod := s.gate(c, "stalled-exec", uploadsData), s.gate(c, "stalled-pod", uploadsData)
	defer close(byExec.opened)
	defer close(byPod.opened)
	stalled := []*e2e.Set{s.one(c, "stalled-exec", "BackupData", "locks", inApp...), s.one(c, "stalled-pod", "CopyVolumeData", "locks", "volume: data-locks-0")}
	byExec.await(c, "locks")
	byPod.await(c, "locks")
	c.Check(s.objects(c, "locks/locks"), check.HasLen, 2)
	checkFailure(c, s.one(c, "", "DeleteData", "locks", id, "lockTimeout: 1s"), "a", v1alpha1.ReasonRepositoryLocked, "backups/locks: another process has locked it; wait")

	for _, set := range stalled {
		set.Cancel(c)
	}
	for _, set := range stalled {
		checkFailure(c, set, "a", v1alpha1.ReasonCancelled, "")
	}
	c.Check(s.objects(c, "locks/locks"), check.HasLen, 0)
	c.Check(s.op.Shell(c, "locks-0", "ls -A /dev/shm | grep '[r]estic'; ps | grep '[r]estic'; true"), check.Equals, "")

	s.addProfile(c, "deaf", s.server.Behind(c, teststore.Front{Handle: func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/snapshots/") {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		store.ServeHTTP(w, r)
	}}))
	checkFailure(c, s.one(c, "deaf", "DeleteData", "locks", id), "a", v1alpha1.ReasonError, "the snapshot [0-9a-f]+ is still there after restic forget; check")
	c.Check(s.objects(c, "locks/snapshots"), check.HasLen, 2)

	s.one(c, "", "DeleteData", "locks", id, "lockTimeout: 1s").WaitComplete(c)
	c.Check(strings.Join(s.objects(c, "locks/snapshots"), " "), check.Matches, output(second, "backupID")+"[0-9a-f]{56}")
	again := s.one(c, "", "DeleteData", "locks", id).WaitComplete(c)
	c.Check(warnings(again), check.DeepEquals, []v1alpha1.Reason{v1alpha1.ReasonConstantPassword, v1alpha1.ReasonNotFound})
}

func (s *Suite) TestBadInputOverwritesNothing(c *check.C) {
	s.sleepers(c, "bad", 2)
	// Restores that run side by side need a claim each.
	idle := []string{"idle-0", "idle-1", "idle-2", "idle-3"}
	for _, claim := range idle {
		s.claim(c, claim)
	}
	s.op.AppPod(c, "plain", e2e.Busybox)
	backup := s.run(c, call{workload: "bad", phases: []string{phase("a", "BackupDataAll", "bad", "container: app", "includePath: /data", withKey)}}).WaitComplete(c)
	claims := append([]string{"data-bad-0", "data-bad-1"}, idle...)
	var want []string
	for _, claim := range claims {
		want = append(want, s.onClaim(c, claim, fill+"; "+fingerprint))
	}

	const repository, latest, otherKey = "bad/bad-0", "backupIdentifier: latest", "encryptionKey: another-key"
	restoreAll := func(info string) *e2e.Set {
		return s.run(c, call{workload: "bad", phases: []string{phase("a", "RestoreDataAll", "bad", "backupInfo: "+e2e.Quote(info), "allowInUse: true", withKey)}})
	}
	checked, opened := s.one(c, "", "CheckRepository", repository, otherKey), s.one(c, "", "CheckRepository", repository, withKey)
	for _, tc := range []struct {
		set     *e2e.Set
		reason  v1alpha1.Reason
		message string
	}{
		{s.one(c, "", "RestoreData", repository, latest, "volumes: {idle-0: /data}", otherKey), v1alpha1.ReasonWrongPassword, "backups/bad/bad-0: the password does not open it; give the encryptionKey"},
		{s.one(c, "", "BackupData", repository, "pod: bad-0", "container: app", "includePath: /data"), v1alpha1.ReasonWrongPassword, "the password does not open it"},
		{s.one(c, "", "RestoreData", repository, "backupIdentifier: deadbeef", "volumes: {idle-1: /data}", withKey), v1alpha1.ReasonNotFound, "it has no snapshot deadbeef; check"},
		{s.one(c, "", "BackupDataStats", repository, "backupID: deadbeef", withKey), v1alpha1.ReasonNotFound, "it has no snapshot deadbeef"},
		{s.one(c, "", "DeleteData", repository, "backupTag: none", withKey), v1alpha1.ReasonNotFound, `it has no snapshot with the tag "none"`},
		{s.one(c, "", "RestoreData", "nowhere", latest, "volumes: {idle-2: /data}", withKey), v1alpha1.ReasonNotFound, "backups/nowhere: it does not exist; give"},
		{s.one(c, "", "RestoreData", repository, latest, "volumes: {data-bad-0: /data}", withKey), v1alpha1.ReasonClaimInUse, "data-bad-0 is in use by pod bad-0; scale"},
		{s.one(c, "", "RestoreData", repository, latest, "volumes: {absent: /data}", withKey), v1alpha1.ReasonNotFound, `"absent"`},
		{s.one(c, "", "RestoreData", repository, latest, "volumes: {idle-3: /elsewhere}", withKey), v1alpha1.ReasonInvalidArgument, "/data would be restored below /, outside the claims at /elsewhere"},
		{s.one(c, "", "BackupData", "plain", "pod: plain", "container: app", "includePath: /etc"), v1alpha1.ReasonExecutableNotFound, "the container has no restic; use"},
		{s.one(c, "", "BackupData", "nothing", "pod: bad-0", "container: app", "includePath: /absent"), v1alpha1.ReasonCommandFailed, "/absent does not exist"},
		{restoreAll(`{"bad-0": {"BackupID": "latest"}}`), v1alpha1.ReasonNotFound, `it has no backup of pod "bad-1"`},
		{restoreAll(`{"bad-0": {"BackupID": "latest"}, "bad-1": {"BackupID": "deadbeef"}}`), v1alpha1.ReasonNotFound, "bad/bad-1: it has no snapshot deadbeef"},
	} {
		checkFailure(c, tc.set, "a", tc.reason, tc.message)
	}
	c.Check(output(checked.WaitComplete(c), "passwordIncorrect")+" "+output(checked, "repoUnavailable"), check.Equals, "true false")
	c.Check(output(opened.WaitComplete(c), "passwordIncorrect")+" "+output(opened, "repoUnavailable"), check.Equals, "false false")
	for i, claim := range claims {
		c.Check(s.onClaim(c, claim, fingerprint), check.Equals, want[i], backup)
	}
	c.Check(s.objects(c, "nowhere"), check.HasLen, 0)
}
