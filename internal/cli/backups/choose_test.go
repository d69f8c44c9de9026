package backups

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

type edit = func(*davit.Backup)

func actionOn(target string) v1alpha1.ActionSpec {
	object := v1alpha1.ObjectReference{Kind: "statefulset", Namespace: "shop", Name: target}
	return v1alpha1.ActionSpec{Name: "backup", Blueprint: "db", Object: object}
}

// made returns an available backup by the Schedule nightly. The set of that hour made it.
func made(name, target string, hoursAgo int, edits ...edit) *davit.Backup {
	start := now.Add(-time.Duration(hoursAgo) * time.Hour)
	b := &davit.Backup{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{}},
		Spec: davit.BackupSpec{
			Subject:   backup.SubjectOf(actionOn(target), nil),
			Origin:    davit.BackupOrigin{Installation: "here", Schedule: "nightly", Set: fmt.Sprint("set-", hoursAgo)},
			StartTime: metav1.NewMicroTime(start),
			EndTime:   metav1.NewTime(start.Add(30 * time.Minute)),
			Inputs:    actionOn(target),
			Artifacts: map[string]v1alpha1.Artifact{"dump": {KeyValue: map[string]string{"path": name}}},
		},
	}
	b.SetCustody(davit.CustodyMade)
	backup.Admit(b)
	for _, edit := range edits {
		edit(b)
	}
	return b
}

func damaged(b *davit.Backup) {
	backup.Lose(b, davit.Loss{Reason: davit.LossMissing, Message: "the dump is gone"}, now)
}

func unchecked(b *davit.Backup) { b.Status.State = "" }
func going(b *davit.Backup)     { backup.BeginDeletion(b, "x") }
func failed(b *davit.Backup)    { b.Spec.Failed = true }
func pinned(b *davit.Backup)    { b.Labels[davit.PinnedLabel] = "true" }

func by(schedule string) edit { return func(b *davit.Backup) { b.Spec.Origin.Schedule = schedule } }

func from(origin string, custody davit.CustodyKind) edit {
	return func(b *davit.Backup) {
		b.Spec.Origin.Installation = origin
		b.SetCustody(custody)
	}
}

func scheduleOf(targets ...string) *davit.Schedule {
	schedule := &davit.Schedule{}
	template := &schedule.Spec.ActionSetTemplate.Spec
	for _, target := range targets {
		template.Actions = append(template.Actions, actionOn(target))
	}
	return schedule
}

func list(backups ...*davit.Backup) []*davit.Backup { return backups }

func (*Suite) TestChoice(c *check.C) {
	older := made("old", "a", 9)
	for _, row := range []struct {
		about    string
		search   search
		schedule *davit.Schedule
		backups  []*davit.Backup
		// want is a pattern for the names and then the warnings, or for the error.
		want string
	}{
		{about: "takes the newest", backups: list(made("new", "a", 1), older), want: "new"},
		{about: "takes one that is not checked yet", backups: list(made("new", "a", 1, unchecked), older), want: "new"},
		{about: "passes over leftovers in silence", backups: list(made("new", "a", 1, failed), older), want: "old"},
		{
			about:   "says that it skips a lost one",
			backups: list(made("new", "a", 1, damaged), older),
			want:    "old; old IS NOT THE NEWEST.* new: it is lost: the dump is gone",
		},
		{
			about: "skips one that is going", backups: list(made("new", "a", 1, going), older),
			want: "old; .*may be gone",
		},
		{about: "has only a lost one", backups: list(made("new", "a", 1, damaged)), want: ".*new cannot be restored.*"},
		{
			about:   "skips one that was still being taken",
			search:  search{before: now.Add(-45 * time.Minute)},
			backups: list(made("new", "a", 1), older),
			want:    "old",
		},
		{
			about:   "finds none before the first",
			search:  search{before: now.AddDate(-1, 0, 0)},
			backups: list(older),
			want:    "there is no such backup: none was complete before .*",
		},
		{
			about:    "takes each subject from its own newest set",
			schedule: scheduleOf("a", "b"),
			backups:  list(made("b1", "b", 1), older, made("b9", "b", 9)),
			want:     "old b1",
		},
		{
			about:    "refuses to restore a part of the template",
			schedule: scheduleOf("a", "b"),
			backups:  list(older),
			want:     "(?s).*statefulset/shop/b: there is no such backup.*add --target",
		},
		{
			about:    "restores a part on request",
			search:   search{target: "statefulset/shop/a"},
			schedule: scheduleOf("a", "b"),
			backups:  list(made("b1", "b", 1), older),
			want:     "old",
		},
		{
			about:    "leaves out what the template no longer has",
			schedule: scheduleOf("a"),
			backups:  list(made("b1", "b", 1), older),
			want:     "old; backups of other data are not restored, such as b1.*",
		},
		{
			about: "goes by the newest set if no backup fits", schedule: scheduleOf("c"), backups: list(older),
			want: "old",
		},
		{
			about:   "goes by the newest set without a Schedule",
			backups: list(made("a1", "a", 1), made("b1", "b", 1), older),
			want:    "a1 b1",
		},
		{
			about:   "refuses to guess the Schedule",
			backups: list(made("new", "a", 1, by("hourly")), older),
			want:    ".*add --schedule with one of: hourly, nightly",
		},
		{
			about:   "refuses to guess the origin",
			backups: list(made("new", "a", 1, from("there", davit.CustodyImported)), older),
			want:    ".*add --origin with one of: here, there",
		},
		{
			about:   "takes the named origin",
			search:  search{origin: "here"},
			backups: list(made("new", "a", 1, from("there", davit.CustodyImported)), older),
			want:    "old",
		},
		{
			about:   "counts adopted ones as its own",
			backups: list(made("new", "a", 1, from("there", davit.CustodyAdopted)), older),
			want:    "new",
		},
		{about: "takes one by hand if there is no other", backups: list(made("new", "a", 1, by(""))), want: "new"},
		{
			about:   "tells of a newer one by hand",
			backups: list(made("new", "a", 1, by("")), older),
			want:    "old; new is newer than old.*",
		},
		{
			about:   "refuses to guess among those by hand",
			backups: list(made("a1", "a", 1, by("")), made("b2", "b", 2, by(""))),
			want:    "there are backups of different data.*",
		},
	} {
		var chosen choice
		candidates, err := row.search.candidates(row.backups)
		if err == nil {
			chosen, err = row.search.choose(candidates, row.schedule, func(string) *v1alpha1.Blueprint { return nil })
			chosen.noteUnscheduled(row.backups)
		}
		names := strings.Join(request.NamesOf(chosen.backups), " ")
		got := strings.Join(append([]string{names}, chosen.warnings...), "; ")
		if err != nil {
			got = err.Error()
		}
		c.Check(got, check.Matches, row.want, check.Commentf("%s", row.about))
	}
}

func (*Suite) TestOnlyALostBackupCanBeForced(c *check.C) {
	c.Check(checkRestorable(made("b", "a", 1, damaged), false), check.ErrorMatches, ".*the dump is gone.*--force")
	c.Check(checkRestorable(made("b", "a", 1, damaged), true), check.IsNil)
	c.Check(checkRestorable(made("b", "a", 1, damaged, going), true), check.ErrorMatches, ".*deletion has begun.*")
	c.Check(checkRestorable(made("b", "a", 1, failed), true), check.ErrorMatches, ".*failed action.*")
}
