package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/backup"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Verdict says what becomes of one backup.
type Verdict struct {
	Backup *davit.Backup
	// Keep lists why it is kept. Without any reason it has expired.
	Keep []string
	// Removal says how an expired backup goes.
	Removal backup.Removal
}

// Expires reports whether nothing keeps the backup.
func (v Verdict) Expires() bool { return len(v.Keep) == 0 }

// Judge returns a verdict for each of the Schedule's backups, the newest first. It asks for
// the guard only if one has expired. What failed actions left, and what is deleted, has no verdict.
func (p *Plan) Judge(backups []*davit.Backup, guard func() *backup.Guard, now time.Time) []Verdict {
	verdicts := make([]Verdict, 0, len(backups))
	subjects := map[string][]*Verdict{}
	for _, b := range slices.SortedFunc(slices.Values(backups), backup.NewestFirst) {
		if b.Spec.Failed || b.Status.State == davit.BackupDeleted {
			continue
		}
		verdicts = append(verdicts, Verdict{Backup: b})
		verdict := &verdicts[len(verdicts)-1]
		if b.IsPinned() {
			verdict.keep("pinned")
		}
		switch {
		case b.IsForeign():
			verdict.keep(strings.ToLower(string(b.Custody())))
		case b.Status.State == "" || b.DeletionTimestamp != nil:
			verdict.keep("unchecked")
		case b.Status.State != davit.BackupDeleting:
			key := backup.SubjectKey(b.Spec.Subject)
			subjects[key] = append(subjects[key], verdict)
		}
	}
	for _, members := range subjects {
		p.judgeSubject(members, now)
	}
	keepLocked(verdicts, now)
	keepCopies(verdicts)
	if slices.ContainsFunc(verdicts, Verdict.Expires) {
		p.judgeRemovals(verdicts, guard())
	}
	return verdicts
}

func keepLocked(verdicts []Verdict, now time.Time) {
	for i := range verdicts {
		if b := verdicts[i].Backup; verdicts[i].Expires() && b.IsLocked(now) {
			verdicts[i].keep(backup.LockOf(b))
		}
	}
}

// keepCopies keeps a second copy for as long as its original is listed, or it would be made again.
func keepCopies(verdicts []Verdict) {
	listed := map[string]*davit.Backup{}
	for _, verdict := range verdicts {
		listed[verdict.Backup.Name] = verdict.Backup
	}
	for i := range verdicts {
		b := verdicts[i].Backup
		if !b.IsSecondCopy() || !verdicts[i].Expires() || backup.IsGoing(b) {
			continue
		}
		if original := listed[b.Spec.CopyOf.Backup]; original != nil && backup.IsCopyOf(b, original) {
			verdicts[i].keep("copy of " + original.Name)
		}
	}
}

func (v *Verdict) keep(why string) {
	if !slices.Contains(v.Keep, why) {
		v.Keep = append(v.Keep, why)
	}
}

// judgeSubject counts only the available backups, so that a lost one takes no good one's place.
// A lost one stays for as long as it would have, since its objects may come back.
func (p *Plan) judgeSubject(members []*Verdict, now time.Time) {
	good := slices.DeleteFunc(slices.Clone(members), func(v *Verdict) bool { return !v.Backup.IsAvailable() })
	for i, reasons := range p.applyPolicy(good, now) {
		good[i].Keep = append(good[i].Keep, reasons...)
	}
	if len(good) < len(members) {
		for i, reasons := range p.applyPolicy(members, now) {
			if !members[i].Backup.IsAvailable() {
				members[i].Keep = append(members[i].Keep, reasons...)
			}
		}
	}
	keepNewest := func(why string, fits func(*davit.Backup) bool) {
		i := slices.IndexFunc(good, func(v *Verdict) bool { return fits(v.Backup) })
		if i >= 0 {
			good[i].keep(why)
		}
	}
	keepNewest("newest", func(*davit.Backup) bool { return true })
	// A wrong clock can date older backups into the future.
	keepNewest("newest", func(b *davit.Backup) bool { return !b.Spec.StartTime.After(now) })
	keepNewest("newest proven", func(b *davit.Backup) bool { return b.Status.Proof.Passed() })
	// A later drill may have failed for a reason of its own.
	keepNewest("newest proven", func(b *davit.Backup) bool { return b.Status.Proof.EverPassed() })
}

func (p *Plan) applyPolicy(members []*Verdict, now time.Time) [][]string {
	times := make([]time.Time, len(members))
	for i, member := range members {
		times[i] = member.Backup.Spec.StartTime.Time
	}
	return p.Policy.Apply(times, now)
}

const inUse = "in use by "

// judgeRemovals keeps the backups that other sets are reading, and finds how the rest can go.
func (p *Plan) judgeRemovals(verdicts []Verdict, guard *backup.Guard) {
	expired := map[string]bool{}
	for i := range verdicts {
		verdict := &verdicts[i]
		if !verdict.Expires() {
			continue
		}
		if user := guard.User(verdict.Backup); user != "" {
			verdict.keep(inUse + user)
		}
		expired[verdict.Backup.Name] = verdict.Expires()
	}
	goes := func(b *davit.Backup) bool { return expired[b.Name] }
	for i := range verdicts {
		if verdicts[i].Expires() {
			verdicts[i].Removal = guard.Removal(verdicts[i].Backup, p.DeleteAction(), goes)
		}
	}
}
