package notice

import (
	"fmt"
	"strings"
	"time"

	"github.com/davit/davit/internal/backup/plan"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// maxQuoted keeps a text below the 4,000 characters that fit into one post of any chat.
const maxQuoted = 2000

var headlines = map[davit.Health]string{
	davit.HealthBackupLost:   "A backup of %s is lost.",
	davit.HealthBackupFailed: "The backup of %s failed.",
	davit.HealthBackupLate:   "The backup of %s is late.",
	davit.HealthDrillFailed:  "The restore drill of %s failed.",
	davit.HealthCopyFailed:   "The second copy of %s failed.",
}

// textOf uses only code spans and blocks, the markup on which Slack and Mattermost agree.
func textOf(m Message, schedule *davit.Schedule, fault davit.Fault) string {
	subject := inline(m.Application)
	headline := fmt.Sprintf(headlines[m.Reason], subject)
	origin := fmt.Sprintf("Schedule %s in the namespace %s", inline(m.Schedule), inline(m.Namespace))
	cause := block(m.Cause)
	var lines []string
	if m.Event == Fault {
		lines = []string{"🔴 " + headline, origin + ", since " + stamp(m.Since) + ".", cause}
	} else {
		lines = []string{
			fmt.Sprintf(ending(schedule, fault), subject),
			fmt.Sprintf("%s. The fault lasted from %s to %s.", origin, stamp(m.Since), stamp(m.Ended)),
		}
		if !fault.Told {
			lines = append(lines, "It ended before it could be told: "+headline, cause)
		}
		lines = append(lines, stillWrong(schedule)...)
	}
	return strings.Join(append(lines, "Next: "+command(m.Command)), "\n")
}

// ending claims no more than what ends the fault.
func ending(schedule *davit.Schedule, fault davit.Fault) string {
	switch topic := plan.TopicOf(fault); {
	case topic == plan.TopicLost:
		return "🟢 Well again: no listed backup of %s is lost."
	case topic == plan.TopicDrill && schedule.Spec.Drill == nil:
		return "⚪ The drills of %s were turned off."
	case topic == plan.TopicDrill:
		return "🟢 Well again: a restore drill of %s has passed."
	case topic == plan.TopicCopy && schedule.Spec.CopyTo == nil:
		return "⚪ The second copies of %s were turned off."
	case topic == plan.TopicCopy:
		return "🟢 Well again: no backup of %s waits for its second copy."
	}
	return "🟢 Well again: a backup of %s has completed."
}

func stillWrong(schedule *davit.Schedule) []string {
	var lines []string
	for _, other := range schedule.Status.Faults {
		if !plan.HasEnded(other) {
			lines = append(lines, "Still wrong: "+inline(string(other.Reason))+".")
		}
	}
	return lines
}

func stamp(moment time.Time) string { return moment.Format("2006-01-02 15:04 UTC") }
