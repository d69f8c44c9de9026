package backups

import (
	"fmt"
	"strings"
	"time"

	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/functions/archive"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// mostListed is how many objects a plan lists one by one, unless it is a dry run.
const mostListed = 60

// appPlan is the plan under -o.
type appPlan struct {
	Parts    []view.BackupRow  `json:"parts"`
	Objects  []archive.Finding `json:"objects,omitempty"`
	Missing  []string          `json:"missing,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`
	Set      *cr.ActionSet     `json:"set"`
}

func (a *appRestore) printPlan(set *cr.ActionSet) error {
	out, now := a.planStream(), time.Now()
	shown := appPlan{Objects: a.preview.Objects, Missing: a.missing, Warnings: a.warnings, Set: set}
	title := "Restore " + a.source
	if a.isClone() {
		title = "Clone " + a.source + " into " + a.target
	}
	out.Styledf(console.Bold, "%s\n", title)
	rows := [][]string{{"PART", "BLUEPRINT", "BACKUP", "AGE", "SIZE", "PROOF"}}
	for _, p := range a.parts {
		if p.chosen && p.backup != nil {
			row := view.BackupRowOf(p.backup, now)
			shown.Parts = append(shown.Parts, row)
			rows = append(rows, []string{
				p.name, p.subject.Blueprint, row.Name, row.Age, console.Cell(row.Size), row.Proof,
			})
		}
	}
	out.Table(rows)
	a.printObjects(out)
	out.Styledf(console.Bold, "\nIt will, in this order:")
	for i, step := range a.steps() {
		out.Linef("  %d. %s", i+1, step)
	}
	// These come last, so that they stand next to the question.
	for _, warning := range a.warnings {
		a.Messages.Warnf("%s", warning)
	}
	if a.dryRun && *a.format != "" {
		return a.Out.Print(*a.format, shown, request.QualifiedSet+set.Name)
	}
	return nil
}

func (a *appRestore) printObjects(out *console.Stream) {
	if !a.objects().chosen {
		return
	}
	counts := map[archive.Verdict]int{}
	var rows [][]string
	for _, finding := range a.preview.Objects {
		counts[finding.Verdict]++
		if a.dryRun || len(a.preview.Objects) <= mostListed || finding.Diff != "" {
			rows = append(rows, []string{"  " + string(finding.Verdict), finding.String()})
		}
	}
	var sums []string
	for _, verdict := range []archive.Verdict{
		archive.New, archive.Same, archive.Different, archive.Kept, archive.Unseen, archive.LeftOut,
	} {
		if counts[verdict] > 0 {
			sums = append(sums, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	out.Styledf(console.Bold, "\nObjects: %s", strings.Join(sums, ", "))
	out.Table(rows)
	if counts[archive.New] > 0 {
		out.Linef("The API server has judged %d of the new ones in a dry run.", counts[archive.New]-a.preview.Unjudged)
	}
	if counts[archive.Unseen] > 0 {
		out.Linef("You may not list the unseen ones. Each is created if it is missing, and else kept.")
	}
	for _, finding := range a.preview.Objects {
		printDiff(out, finding)
	}
	if counts[archive.Kept] > 0 && a.sparesSecrets {
		out.Linef("\nA live database keeps its workload, and all Secrets stay with it. --only KIND/NAME replaces one.")
	}
}

func printDiff(out *console.Stream, finding archive.Finding) {
	if finding.Diff == "" {
		return
	}
	fate := "is replaced"
	if finding.Verdict == archive.Kept {
		fate = "differs, and is kept"
	}
	out.Styledf(console.Bold, "\n%s %s:", finding, fate)
	styles := map[byte]console.Style{'+': console.Green, '-': console.Red}
	for line := range strings.Lines(finding.Diff) {
		out.Styledf(styles[line[0]], "  %s", strings.TrimSuffix(line, "\n"))
	}
}

// steps says in words what the set does.
func (a *appRestore) steps() []string {
	var steps []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			steps = append(steps, fmt.Sprintf(format, args...))
		}
	}
	var volumes, dumps []string
	for _, p := range a.data() {
		if p.isVolume() {
			volumes = append(volumes, p.name)
		} else {
			dumps = append(dumps, p.name)
		}
	}
	databases := a.databases(a.data())
	add(!a.targetExists && a.objects().chosen, "Create the namespace %s.", a.target)
	add(a.objects().chosen, "Create the new ones of these objects, and replace the different ones.")
	add(a.hasSteps, "Hold the workloads and jobs among them, except a database that runs.")
	add(len(volumes) > 0, "Overwrite the files of %s.", strings.Join(volumes, ", "))
	add(a.hasSteps && len(databases) > 0, "Start %s.", strings.Join(databases, ", "))
	add(len(dumps) > 0, "Overwrite the data of %s.", strings.Join(dumps, ", "))
	add(a.objects().chosen && a.isStopped(), "Leave the rest stopped, since a clone can reach what the original does.")
	add((a.hasSteps && !a.isStopped()) || a.app.start, "Start what is held, and wait until it is ready.")
	if a.resumesSchedule() {
		add(true, "Let the Schedule %s go on.", a.schedule.Name)
	}
	return steps
}
