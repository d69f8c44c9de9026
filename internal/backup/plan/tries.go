package plan

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// The pause after a failed delete or copy doubles from the first to the longest.
const (
	firstPause   = 10 * time.Second
	longestPause = time.Hour
)

// Try is one try to delete or to copy a backup.
type Try struct {
	Backup *davit.Backup
	Number int
}

// triedSet is the set of a try.
type triedSet struct {
	set    *cr.ActionSet
	number int
}

// isOver reports whether the try has ended, and the Backups show what it did.
func (t triedSet) isOver() bool {
	return t.set != nil && backup.IsFinished(t.set) && !backup.AwaitsRecord(t.set)
}

// tryName is the name of a try's set.
func tryName(backup, role string, number int) string {
	return fmt.Sprintf("%s-%s-%d", backup, role, number)
}

// numberOf undoes tryName. It is 0 for any other name.
func numberOf(set, backup, role string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(set, backup+"-"+role+"-"))
	return number
}

// latestTries has the latest set with a role that was made for each backup.
func (r *Round) latestTries(role string) map[string]triedSet {
	latest := map[string]triedSet{}
	for _, set := range r.Sets {
		name := backup.NamedBy(set, 0)
		number := numberOf(set.Name, name, role)
		if set.Labels[davit.RoleLabel] == role && number > latest[name].number {
			latest[name] = triedSet{set, number}
		}
	}
	return latest
}

// mayRepeat reports whether the pause after a try has passed. If not, the Schedule wakes when it has.
func (r *Round) mayRepeat(last triedSet) bool {
	due := backup.EndOf(last.set).Add(min(firstPause<<min(last.number-1, 16), longestPause))
	if r.Now.Before(due) {
		r.WakeBy(due)
		return false
	}
	return true
}
