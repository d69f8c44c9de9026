//go:build e2e

package blueprints_test

import (
	"slices"
	"strings"

	"gopkg.in/check.v1"

	"github.com/davit/davit/test/harness/e2e"
)

// contract is what every Blueprint must do: the application works on an empty server afterwards.
// The Profile has a key, and the bucket must show nothing of the data.
func (s *Suite) contract(c *check.C, d driver) {
	db := s.start(c, d)
	db.encrypt(c)
	db.run(c, d.fill)
	db.run(c, d.useAsApp)
	want := db.run(c, d.describe)
	c.Assert(d.sample != "" && strings.Contains(want, d.sample), check.Equals, true,
		check.Commentf("the description lacks %q:\n%s", d.sample, want))

	backup := db.act(c, "backup", nil).WaitComplete(c)
	db.checkDescribes(c, want, "after the backup")
	s.checkKeepsPasswords(c, backup)
	e2e.Eventually(c, "the record", func() error {
		paths := db.objects(c).Paths(c)
		return e2e.Unless(len(paths) > len(db.objects(c).DataPaths(c)), "there are %q", paths)
	})
	db.objects(c).CheckSecret(c, d.sample)
	db.act(c, "drill", backup).WaitComplete(c)

	db.replace(c)
	empty, _ := db.try(d.describe) // It may fail, for lack of what it describes.
	c.Assert(empty, check.Not(check.Equals), want, check.Commentf("the new server is not empty"))
	db.act(c, "restore", backup).WaitComplete(c)
	db.checkDescribes(c, want, "after a restore on a new server")
	db.run(c, d.useAsApp)

	db.run(c, d.change)
	changed := db.run(c, d.describe)
	c.Assert(changed, check.Not(check.Equals), want, check.Commentf("the description does not show the change"))
	db.checkDamage(c, backup, changed)

	db.act(c, "restore", backup).WaitComplete(c)
	db.checkDescribes(c, want, "after a restore in place")
	db.run(c, d.useAsApp)

	db.act(c, "delete", backup).WaitComplete(c)
	c.Check(db.stored(c), check.HasLen, 0)
}

// released backs up with the Blueprint of the last release. Today's must drill, restore and delete that backup,
// though the Profile has got a key since.
func (s *Suite) released(c *check.C, d driver) {
	db := s.start(c, d)
	db.run(c, d.fill)
	want := db.run(c, d.describe)
	db.blueprint = s.applyReleased(c, d.blueprint)
	backup := db.act(c, "backup", nil).WaitComplete(c)

	db.blueprint = d.blueprint
	db.encrypt(c)
	db.run(c, d.change)
	db.act(c, "drill", backup).WaitComplete(c)
	db.act(c, "restore", backup).WaitComplete(c)
	db.checkDescribes(c, want, "after the restore")
	db.run(c, d.useAsApp)
	db.act(c, "delete", backup).WaitComplete(c)
	c.Check(db.stored(c), check.HasLen, 0)
}

// stored lists the objects that a restore reads. Of a repository these are the snapshots, and the largest
// pack of data: another may hold only what a first pass saw, and its keys outlast each backup.
func (db *server) stored(c *check.C) []string {
	objects := db.objects(c)
	paths := objects.DataPaths(c)
	if !db.restic {
		return paths
	}
	var needed []string
	largest, size := "", 0
	for _, path := range paths {
		switch length := len(objects.Read(c, path)); {
		case strings.Contains(path, "/snapshots/"):
			needed = append(needed, path)
		case strings.Contains(path, "/data/") && length > size:
			largest, size = path, length
		}
	}
	if largest != "" {
		needed = slices.Insert(needed, 0, largest)
	}
	return needed
}

// checkDamage changes one byte of each stored object in turn. The restore must fail, and leave the live data alone.
func (db *server) checkDamage(c *check.C, backup *e2e.Set, live string) {
	objects := db.objects(c)
	paths := db.stored(c)
	c.Assert(paths, check.Not(check.HasLen), 0)
	for _, path := range paths {
		whole := objects.Read(c, path)
		damaged := slices.Clone(whole)
		damaged[len(damaged)/2]++
		objects.Write(c, path, damaged)
		db.act(c, "restore", backup).WaitFailed(c)
		db.checkDescribes(c, live, "after a restore of the damaged "+path)
		if path == paths[0] {
			db.act(c, "drill", backup).WaitFailed(c)
		}
		objects.Write(c, path, whole)
	}
}

// checkDescribes ends the test at the first line that differs.
func (db *server) checkDescribes(c *check.C, want, when string) {
	got := db.run(c, db.describe)
	if got == want {
		return
	}
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	same := 0
	for same < min(len(gotLines), len(wantLines)) && gotLines[same] == wantLines[same] {
		same++
	}
	around := func(lines []string) string { return strings.Join(lines[max(0, same-2):min(len(lines), same+8)], "\n") }
	c.Fatalf("%s, the description differs at line %d.\ngot:\n%s\n\nwant:\n%s",
		when, same+1, around(gotLines), around(wantLines))
}

func (s *Suite) checkKeepsPasswords(c *check.C, set *e2e.Set) {
	// These parts of the passwords survive any quoting.
	c.Check(e2e.YAML(set.ActionSet), check.Not(check.Matches), "(?s).*pass[:@]word.*")
	c.Check(e2e.YAML(s.op.Log(c)), check.Not(check.Matches), "(?s).*pass[:@]word.*")
}
