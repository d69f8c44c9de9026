//go:build e2e

package restic_test

import (
	"gopkg.in/check.v1"
)

func (s *Suite) TestVolumeBlueprint(c *check.C) {
	const claim = "data-files-0"
	b := shipped{Suite: s, name: "volume", workload: "files", secretKey: "restic"}
	b.apply(c)
	want := s.sleepers(c, "files", 1)[0]
	s.onClaim(c, claim, "chown 56:78 .; chmod 750 .")
	before := s.pod(c, "files-0").UID

	backup := b.start(c, "backup", nil).WaitComplete(c)
	copied := backup.Phase("copy")
	c.Check(copied.Output["fileCount"], check.Equals, "3", backup)
	c.Check(copied.Progress.SizeUploadedB > 200000, check.Equals, true, backup)
	c.Check(copied.Warnings, check.HasLen, 0, backup)
	c.Check(s.pod(c, "files-0").UID, check.Not(check.Equals), before)
	repository := s.profile.Location.Prefix + "/volumes/" + s.op.Target + "/" + claim
	c.Check(s.objects(c, repository+"/snapshots"), check.HasLen, 1)

	s.onClaim(c, claim, "rm -r 'a folder'; echo damage >rows; echo later >extra; chown 0:0 .; chmod 777 .")
	restore := b.start(c, "restore", backup).WaitComplete(c)
	c.Check(s.onClaim(c, claim, fingerprint), check.Equals, want)
	c.Check(s.op.Shell(c, "files-0", "stat -c '%u:%g %a' /data"), check.Equals, "56:78 750")
	c.Check(restore.Phase("restore").Progress.SizeDownloadedB, check.Equals, copied.Progress.SizeUploadedB, restore)

	deletion := b.start(c, "delete", backup).WaitComplete(c)
	c.Check(deletion.Phase("delete").Output["spaceFreed"], check.Matches, `20\d{4} B`)
	for _, folder := range []string{"snapshots", "data", "locks"} {
		c.Check(s.objects(c, repository+"/"+folder), check.HasLen, 0, check.Commentf("%s", folder))
	}
	deletion.WaitClean(c)
}
