package backups

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// search is what --latest and --before ask for.
type search struct {
	// schedule, origin and target narrow it, unless they are empty.
	schedule, origin, target string
	// before is zero for --latest.
	before time.Time
}

// choice is what a search found.
type choice struct {
	backups []*davit.Backup
	// parts is nil unless the backups are those of an application.
	parts []*part
	// older are the backups of its Schedule from which a part that is lacking can be taken, the newest first.
	older []*davit.Backup
	// warnings tell of what the user may have expected, and does not get.
	warnings []string
}

// candidates returns the Backups, newest first, among which the search chooses.
// It refuses to guess between Schedules, or between installations of which one is foreign.
func (s search) candidates(all []*davit.Backup) ([]*davit.Backup, error) {
	found := filter(all, func(b *davit.Backup) bool {
		return !b.Spec.Failed && filters{schedule: s.schedule, target: s.target}.fit(b)
	})
	found, err := ofOrigin(found, s.origin)
	if err != nil {
		return nil, err
	}
	schedules := schedulesOf(found)
	if len(schedules) > 1 {
		return nil, session.UsageErrorf("there are backups of several Schedules; add --schedule with one of: %s",
			strings.Join(schedules, ", "))
	}
	if len(schedules) == 1 {
		found = OfSchedule(found, schedules[0])
	}
	origins := view.Origins(found)
	if len(origins) > 1 && slices.ContainsFunc(found, (*davit.Backup).IsForeign) {
		return nil, session.UsageErrorf("there are backups from several installations; add --origin with one of: %s",
			strings.Join(origins, ", "))
	}
	inTime := filter(found, s.isInTime)
	switch {
	case len(found) == 0:
		return nil, errNoSuchBackup
	case len(inTime) == 0:
		return nil, fmt.Errorf("%w: none was complete before %s", errNoSuchBackup, s.before.Format(time.RFC3339))
	}
	return inTime, nil
}

var errNoSuchBackup = errors.New("there is no such backup")

// isInTime goes by a backup's end. One that was still being taken at the moment of a mistake may hold that mistake.
func (s search) isInTime(b *davit.Backup) bool {
	end := b.Spec.EndTime.Time
	if end.IsZero() {
		end = b.Spec.StartTime.Time
	}
	return s.before.IsZero() || end.Before(s.before)
}

// choose takes the newest usable candidate of each subject. The Schedule may be nil.
func (s search) choose(
	candidates []*davit.Backup, schedule *davit.Schedule, sources backup.Blueprints,
) (choice, error) {
	subjects := s.subjectsOf(schedule, sources)
	isWanted := func(b *davit.Backup) bool {
		return slices.ContainsFunc(subjects, func(subject davit.Subject) bool { return isOf(b, subject, sources) })
	}
	if !slices.ContainsFunc(candidates, isWanted) {
		subjects = subjectsOfSet(candidates[0], candidates)
	}
	var chosen choice
	others := filter(candidates, func(b *davit.Backup) bool { return !isWanted(b) })
	switch {
	case len(others) == 0:
	case others[0].Spec.Origin.Schedule == "":
		return choice{}, session.UsageErrorf("there are backups of different data, such as %s and %s; "+
			"name one, or add --target", candidates[0].Name, others[0].Name)
	default:
		chosen.warnf("backups of other data are not restored, such as %s (%s)",
			others[0].Name, view.SubjectOf(others[0].Spec.Subject))
	}
	var lacking []error
	for _, subject := range subjects {
		isOfSubject := func(b *davit.Backup) bool { return isOf(b, subject, sources) }
		if _, err := chosen.addNewest(filter(candidates, isOfSubject)); err != nil {
			lacking = append(lacking, fmt.Errorf("%s: %w", view.SubjectOf(subject), err))
		}
	}
	if len(lacking) > 0 && len(chosen.backups) > 0 {
		lacking = append(lacking, errors.New("to restore only the others, add --target"))
	}
	return chosen, errors.Join(lacking...)
}

// isOf allows for a Backup's subject having been worked out with the Blueprint of its day, or with none.
func isOf(b *davit.Backup, subject davit.Subject, sources backup.Blueprints) bool {
	if b.Spec.Subject.Target != subject.Target {
		return false
	}
	today := backup.SubjectOf(b.Spec.Inputs, sources(b.Spec.Subject.Blueprint))
	return backup.SameData(b.Spec.Subject, subject) || backup.SameData(today, subject)
}

// subjectsOf returns what a Schedule's template backs up now.
func (s search) subjectsOf(schedule *davit.Schedule, sources backup.Blueprints) []davit.Subject {
	if schedule == nil {
		return nil
	}
	var subjects []davit.Subject
	for _, action := range schedule.Spec.ActionSetTemplate.Spec.Actions {
		subject := backup.SubjectOf(action, sources(action.Blueprint))
		if s.target == "" || s.target == subject.Target {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// subjectsOfSet returns what the set of one of the candidates has backed up.
func subjectsOfSet(newest *davit.Backup, candidates []*davit.Backup) []davit.Subject {
	members := filter(candidates, func(b *davit.Backup) bool {
		// Each second copy has a set of its own.
		if b.IsSecondCopy() && newest.IsSecondCopy() {
			return b.Spec.CopyOf.Set == newest.Spec.CopyOf.Set
		}
		return b.Spec.Origin.Set == newest.Spec.Origin.Set && b.Spec.Origin.SetUID == newest.Spec.Origin.SetUID
	})
	slices.SortFunc(members, func(x, y *davit.Backup) int {
		return cmp.Compare(x.Spec.Origin.Action, y.Spec.Origin.Action)
	})
	subjects := make([]davit.Subject, len(members))
	for i, b := range members {
		subjects[i] = b.Spec.Subject
	}
	return subjects
}

// addNewest takes the first usable one of a subject's backups. One that the operator has yet
// to look at counts, or a restore right after an import would go back in time.
func (c *choice) addNewest(backups []*davit.Backup) (*davit.Backup, error) {
	i := slices.IndexFunc(backups, func(b *davit.Backup) bool { return checkRestorable(b, false) == nil })
	switch {
	case len(backups) == 0:
		return nil, errNoSuchBackup
	case i < 0:
		return nil, checkRestorable(backups[0], false)
	case i > 0 && backup.IsCopyOf(backups[i], backups[0]):
		c.warnf("%s is the second copy of %s, which cannot be restored: %s",
			backups[i].Name, backups[0].Name, whyUnusable(backups[0]))
	case i > 0:
		c.warnf("%s IS NOT THE NEWEST backup of its data. Newer ones cannot be restored (%d), and the newest is %s: %s",
			backups[i].Name, i, backups[0].Name, whyUnusable(backups[0]))
	}
	if !slices.Contains(c.backups, backups[i]) {
		c.backups = append(c.backups, backups[i])
	}
	return backups[i], nil
}

// noteUnscheduled tells of a newer backup of the same data that someone took by hand.
func (c *choice) noteUnscheduled(inTime []*davit.Backup) {
	for _, taken := range c.backups {
		i := slices.IndexFunc(inTime, func(b *davit.Backup) bool {
			byHand := b.Spec.Origin.Schedule == ""
			return byHand && b.IsAvailable() && backup.SameData(b.Spec.Subject, taken.Spec.Subject)
		})
		if i >= 0 && backup.NewestFirst(inTime[i], taken) < 0 {
			c.warnf("%s is newer than %s, but no Schedule made it; name it to restore it", inTime[i].Name, taken.Name)
		}
	}
}

func (c *choice) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// whyUnusable says why a backup would not restore whole, or is empty.
func whyUnusable(b *davit.Backup) string {
	switch {
	case b.Spec.Failed:
		return "it is only what a failed action left"
	case backup.IsGoing(b):
		return "its deletion has begun, so its data may be gone"
	case b.Status.Loss != nil:
		return "it is lost: " + b.Status.Loss.Message
	case b.Status.State == davit.BackupLost:
		return "it is lost"
	}
	return ""
}

// checkRestorable refuses a backup that would not restore whole. Only a lost one can be forced.
func checkRestorable(b *davit.Backup, force bool) error {
	why := whyUnusable(b)
	switch {
	case why == "":
		return nil
	case b.Spec.Failed:
		return fmt.Errorf("%s cannot be restored: %s; choose another", b.Name, why)
	case backup.IsGoing(b):
		return fmt.Errorf("%s cannot be restored: %s; choose another, or try it with davit run --from", b.Name, why)
	case force:
		return nil
	}
	return fmt.Errorf("%s cannot be restored: %s; choose another, or name it and add --force", b.Name, why)
}

// parseMoment takes a time without a zone to be in this machine's.
func parseMoment(text string) (time.Time, error) {
	layouts := []string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly,
	}
	for _, layout := range layouts {
		moment, err := time.ParseInLocation(layout, strings.TrimSpace(text), time.Local)
		if err == nil && !moment.IsZero() {
			return moment, nil
		}
	}
	const forms = `2026-03-01T14:30:00Z, "2026-03-01 14:30" or 2026-03-01`
	return time.Time{}, fmt.Errorf("%q is no time; write it as %s", text, forms)
}
