package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Application is a Schedule in full.
type Application struct {
	Named
	// Health is the reason of its condition Healthy, and Why that condition's message.
	Health, Why string
	Healthy     bool
	Timetable   string
	Next        string
	Commands    []Pair
	Parts       []Item
	// Backups have the newest first.
	Backups []TimedBackup
	Runs    []SetRow
}

// TimedBackup is a backup on an application's timeline.
type TimedBackup struct {
	BackupRow
	Part string
	// Set has made it, and Drill has last tried it. Both may be gone.
	Set, Drill string
	Time       time.Time
	Bytes      int64
	Took       time.Duration
	// RestoreTook is zero unless a drill has passed.
	RestoreTook time.Duration
	// IsPlotted is false for what is lost, and for a second copy.
	IsPlotted bool
	// Kept says why retention keeps it, or what becomes of it.
	Kept    string
	Restore string
}

// mostRuns is how many sets an application shows.
const mostRuns = 20

// ApplicationOf describes the only Schedule of a stock, whose Backups are whole. The sets have the newest last.
func ApplicationOf(stock Stock, sets []*cr.ActionSet, sources backup.Blueprints) Application {
	schedule := stock.Schedules[0]
	app := Application{
		Named: Named{schedule.Namespace, schedule.Name}, Health: "Unknown",
		Timetable: schedule.Spec.Schedule + " in " + cmp.Or(schedule.Spec.TimeZone, "UTC"),
		Next:      nextRun(schedule, stock.Now), Commands: commandsFor(schedule, stock.Suggest),
	}
	if health := meta.FindStatusCondition(schedule.Status.Conditions, davit.ConditionHealthy); health != nil {
		app.Health, app.Why, app.Healthy = health.Reason, health.Message, health.Status == metav1.ConditionTrue
	}
	app.Parts = slices.DeleteFunc(OverviewOf(stock).Items, func(item Item) bool {
		// What appears in an application later belongs on its page too.
		return item.Schedule == nil && (item.State == Gone || item.Namespace != application.NamespaceOf(schedule))
	})
	guard := &backup.Guard{Backups: stock.Backups, Sets: sets, Blueprints: sources}
	checked := plan.New(schedule, sources)
	hold := checked.Hold(stock.Backups, stock.Now)
	for _, verdict := range checked.Judge(stock.Backups, func() *backup.Guard { return guard }, stock.Now) {
		shown := timedBackupOf(verdict.Backup, stock)
		shown.Kept = strings.Join(VerdictOf(verdict).Why, ", ")
		if verdict.Expires() && hold != nil {
			shown.Kept += ", but " + hold.Message
		}
		app.Backups = append(app.Backups, shown)
	}
	for _, set := range slices.Backward(sets[max(0, len(sets)-mostRuns):]) {
		app.Runs = append(app.Runs, SetRowOf(set, stock.Now))
	}
	return app
}

func commandsFor(schedule *davit.Schedule, suggest Suggest) []Pair {
	command := func(args ...string) string { return suggest(schedule.Namespace, args...) }
	commands := []Pair{{"Restore", command("restore", schedule.Name)}}
	if namespace := application.NamespaceOf(schedule); namespace != "" {
		commands = append(commands, Pair{
			"Clone", command("restore", schedule.Name, "--to-namespace", namespace+"-copy"),
		})
	}
	commands = append(commands, Pair{"Back up now", command("schedule", "trigger", schedule.Name)})
	if schedule.Spec.Drill != nil {
		commands = append(commands, Pair{"Prove a restore", command("schedule", "trigger", schedule.Name, "--drill")})
	}
	return commands
}

func timedBackupOf(b *davit.Backup, stock Stock) TimedBackup {
	shown := TimedBackup{
		BackupRow: BackupRowOf(b, stock.Now), Part: application.PartName(b.Spec.Subject), Set: b.Spec.Origin.Set,
		Time: b.Spec.StartTime.UTC(), Bytes: b.Spec.Size, IsPlotted: b.IsAvailable() && !b.IsSecondCopy(),
		// The end has whole seconds.
		Took: max(time.Second, b.Spec.EndTime.Sub(b.Spec.StartTime.Time).Round(time.Second)),
	}
	if b.IsAvailable() {
		shown.Restore = stock.Suggest(b.Namespace, "restore", b.Name)
	}
	if proof := b.Status.Proof; proof != nil {
		shown.Drill = proof.Drill
	}
	if b.Status.Proof.Passed() {
		shown.RestoreTook = time.Duration(max(1, b.Status.Proof.Seconds)) * time.Second
	}
	return shown
}
