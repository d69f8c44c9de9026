package request

import (
	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type ParentSuite struct{}

var _ = check.Suite(&ParentSuite{})

func (*ParentSuite) TestEachActionNamesItsBackup(c *check.C) {
	for _, row := range []struct {
		about, action string
		recorded      []string
		targets       int
		want          string
	}{
		{"one for each", "backup", []string{"a", "b"}, 1, "a,b"},
		{"the same for each target", "backup", []string{"a", "b"}, 2, "a,a,b,b"},
		{"a gap for an action without one", "backup", []string{"", "b"}, 1, ",b"},
		{"none without any", "backup", []string{"", ""}, 1, ""},
		{"not the one that a drill tried", "drill", []string{"a"}, 1, ""},
	} {
		set := NewSet("ns", "old", make([]v1alpha1.ActionSpec, len(row.recorded)))
		set.Status = &v1alpha1.ActionSetStatus{State: v1alpha1.StateComplete}
		for _, name := range row.recorded {
			ran := v1alpha1.ActionStatus{Name: row.action, Recorded: &v1alpha1.Recorded{Backup: name}}
			set.Status.Actions = append(set.Status.Actions, ran)
		}
		parent, err := ParentOfSet(set)
		c.Assert(err, check.IsNil)
		child := NewSet("ns", "new", make([]v1alpha1.ActionSpec, len(row.recorded)*row.targets))
		parent.NameBackups(child)
		c.Check(child.Annotations[davit.BackupAnnotation], check.Equals, row.want, check.Commentf("%s", row.about))
	}
}

func (*ParentSuite) TestASetStandsForItsBackupsOfOneRun(c *check.C) {
	of := func(name, set string, run types.UID, action int32) *davit.Backup {
		b := &davit.Backup{ObjectMeta: metav1.ObjectMeta{Name: name}}
		b.Spec.Origin = davit.BackupOrigin{Set: set, SetUID: run, Action: action}
		return b
	}
	all := []*davit.Backup{
		of("s-1", "s", "u", 1), of("s-0", "s", "u", 0), of("t-0", "t", "v", 0), of("t-1", "t", "w", 1),
	}
	found, err := BackupsOfSet(all, "s")
	c.Assert(err, check.IsNil)
	c.Check(NamesOf(found), check.DeepEquals, []string{"s-0", "s-1"})
	_, err = BackupsOfSet(all, "t")
	c.Check(err, check.ErrorMatches, "several sets had the name t.*t-0, t-1")
	_, err = ParentOfSaved(all)
	c.Check(err, check.ErrorMatches, ".*Backups of several sets.*")
}
