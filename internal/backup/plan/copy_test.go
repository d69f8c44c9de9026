package plan

import (
	"cmp"
	"slices"
	"time"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func withReceipt(b *davit.Backup) { b.Spec.Receipts = []cr.Receipt{{Bucket: "b", Key: b.Name}} }

// copyOf is the second copy that the first try has made.
func copyOf(c *check.C, hour int) *davit.Backup {
	return made(c, hour, func(b *davit.Backup) {
		b.Spec.CopyOf = &davit.Original{Backup: b.Name}
		b.Name += "-copy-1"
		b.Spec.Origin.Set, b.Spec.Subject.Series = b.Name, "copy in far"
		b.Spec.Inputs.Profile = &cr.ObjectReference{Namespace: "ops", Name: "far"}
	})
}

func (*ScheduleSuite) TestLocksAndOriginalsKeepBackups(c *check.C) {
	lockedFor := func(days int) func(*davit.Backup) {
		return func(b *davit.Backup) { b.Spec.LockedUntil = new(metav1.NewTime(epoch.AddDate(0, 0, days))) }
	}
	backups := []*davit.Backup{
		copyOf(c, 0), made(c, 1, lockedFor(30)), made(c, 2, lockedFor(40)), copyOf(c, 2), made(c, 3), copyOf(c, 3),
	}
	verdicts := judged(c, plan(c, `retention: {keepLast: 1}`), byPath, backups)
	for name, want := range map[string]string{
		"b0-copy-1": "", "b1": "", "b2": "locked until 2026-04-10T00:00:00Z", "b2-copy-1": "copy of b2",
	} {
		c.Check(verdicts[name], check.Equals, want, check.Commentf("%s", name))
	}
}

func (*ScheduleSuite) TestWhichBackupIsCopiedNext(c *check.C) {
	now := epoch.AddDate(0, 0, 1)
	try := func(b *davit.Backup, state cr.State, ago time.Duration) *cr.ActionSet {
		set := plan(c, `copyTo: {name: far}`).CopySet(b, 1)
		set.Status = &cr.ActionSetStatus{State: state, EndTime: new(metav1.NewTime(now.Add(-ago)))}
		return set
	}
	older, newer := made(c, 1, withReceipt), made(c, 2, withReceipt)
	lost, samePath := copyOf(c, 2), made(c, 3, withReceipt)
	lost.Status.State = davit.BackupLost
	samePath.Spec.Receipts = newer.Spec.Receipts
	for _, tc := range []struct {
		about, spec  string
		more         *davit.Backup
		set          *cr.ActionSet
		next, reason string
	}{
		{about: "the newest first", next: "b2-copy-1", reason: "Copying"},
		{about: "one that has a copy", more: copyOf(c, 2), next: "b1-copy-1", reason: "Copying"},
		{about: "one whose copy is lost", more: lost, next: "b2-copy-2", reason: "Copying"},
		{
			about: "one whose path a newer has used", more: samePath, set: try(samePath, cr.StateFailed, 0),
			next: "b1-copy-1", reason: "CopyFailed",
		},
		{about: "one at a time", set: try(newer, cr.StateRunning, 0), reason: "Copying"},
		{
			about: "a failure holds up no other", set: try(newer, cr.StateFailed, 0), next: "b1-copy-1",
			reason: "CopyFailed",
		},
		{
			about: "after its pause", set: try(newer, cr.StateFailed, time.Minute), next: "b2-copy-2",
			reason: "CopyFailed",
		},
		{about: "the newest has no receipts", more: made(c, 3), next: "b2-copy-1", reason: "NoReceipts"},
		{about: "an old one has none", more: made(c, 0), next: "b2-copy-1", reason: "Copying"},
		{about: "suspended", spec: `{copyTo: {name: far}, suspend: true}`, reason: "Copying"},
		{
			about: "another Profile now", spec: `copyTo: {name: new}`, more: copyOf(c, 2), next: "b2-copy-2",
			reason: "Copying",
		},
	} {
		backups := slices.DeleteFunc([]*davit.Backup{older, newer, tc.more}, func(b *davit.Backup) bool {
			return b == nil
		})
		sets := slices.DeleteFunc([]*cr.ActionSet{tc.set}, func(set *cr.ActionSet) bool { return set == nil })
		round := plan(c, cmp.Or(tc.spec, `copyTo: {name: far}`)).NewRound(now, sets, backups)
		next := ""
		if try := round.NextCopy(); try != nil {
			next = round.CopySet(try.Backup, try.Number).Name
		}
		c.Check(next, check.Equals, tc.next, check.Commentf("%s", tc.about))
		condition := meta.FindStatusCondition(round.Status.Conditions, davit.ConditionCopied)
		c.Check(condition.Reason, check.Equals, tc.reason, check.Commentf("%s", tc.about))
	}
}
