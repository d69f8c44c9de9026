package schedules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/cli/console"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// printPlan writes to the messages, since a dry run's output is the YAML.
func (p *protection) printPlan(checked *plan.Plan) {
	out := p.Messages
	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			out.Styledf(console.Bold, "%s", title)
			out.Table(rows)
			out.Linef("")
		}
	}
	section("Covered:", p.covered)
	section("Not covered:", p.uncovered)
	section("No longer backed up, though its backups stay:", p.dropped)
	stops := "nothing"
	if len(p.stopped) > 0 {
		stops = strings.Join(p.stopped, ", ") + ", while the last changes are copied"
	}
	spec := checked.Spec
	zone := cmp.Or(spec.TimeZone, "UTC")
	profile := spec.ActionSetTemplate.Spec.Actions[0].Profile
	rows := [][]string{
		{"Backups", spec.Schedule + " in " + zone + ", to the Profile " + profile.Name},
		{"Stopped", stops},
		{"Kept", retentionOf(spec.Retention)},
		{"Drills", none},
	}
	if spec.Drill != nil {
		rows[3][1] = spec.Drill.Schedule + " in " + zone + ", of every part"
	}
	if spec.CopyTo != nil {
		rows = append(rows, []string{"Copies", "to the Profile " + spec.CopyTo.Name})
	}
	out.Table(rows)
}

func retentionOf(r *davit.Retention) string {
	r = cmp.Or(r, &davit.Retention{})
	var rules []string
	words := []string{"newest", "hourly", "daily", "weekly", "monthly", "yearly"}
	for i, count := range []int32{r.KeepLast, r.KeepHourly, r.KeepDaily, r.KeepWeekly, r.KeepMonthly, r.KeepYearly} {
		switch {
		case count < 0:
			rules = append(rules, "all "+words[i])
		case count > 0:
			rules = append(rules, fmt.Sprintf("%d %s", count, words[i]))
		}
	}
	if r.KeepWithin != "" {
		rules = append(rules, "all within "+r.KeepWithin)
	}
	return cmp.Or(strings.Join(rules, ", "), "all")
}

// howOf says what an action does with a holder. The user may be empty.
func howOf(holder application.Holder, action cr.ActionSpec, user string) string {
	claims := strings.Join(holder.Claims, ", ")
	writers := holder.Writers(action)
	var facts []string
	switch {
	case action.Blueprint != application.VolumeBlueprint:
		facts = append(facts, strings.TrimSuffix("a dump, as "+user, ", as "))
		if claims != "" {
			facts[0] += ", in place of " + claims
		}
	case len(writers) > 0:
		facts = append(facts, "the files of "+claims+", while "+strings.Join(writers, ", ")+" may change them")
	default:
		facts = append(facts, "the files of "+claims)
	}
	for _, key := range slices.Sorted(maps.Keys(action.Options)) {
		value := action.Options[key]
		if redact.LooksSecret(key, value) {
			value = "***"
		}
		facts = append(facts, key+"="+value)
	}
	for _, key := range slices.Sorted(maps.Keys(action.Secrets)) {
		facts = append(facts, "the Secret "+action.Secrets[key].Name)
	}
	return strings.Join(facts, "; ")
}
