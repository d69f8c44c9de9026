package analysis

import (
	"fmt"
	"strings"
	"time"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

const (
	backupOfWeb  = `{name: backup, blueprint: pg, object: {kind: Deployment, namespace: shop, name: web}}`
	restoreOfWeb = `{name: restore, blueprint: pg, object: {kind: deployment, namespace: shop, name: web}}`
	restoreOfAll = `{name: restore, blueprint: objects, object: {kind: Namespace, name: shop}}`
	backupOfAll  = `{name: backup, blueprint: objects, object: {kind: Namespace, name: shop}}`
)

// set belongs to the Schedule nightly if its name starts so.
func set(name, action, status string) string {
	labels := ""
	if strings.HasPrefix(name, "nightly") {
		labels = "davit.dev/schedule: nightly, davit.dev/role: backup"
	}
	return fmt.Sprintf(`{apiVersion: cr.kanister.io/v1alpha1, kind: ActionSet, spec: {actions: [%s]}, status: {%s},
		metadata: {name: %s, creationTimestamp: %s, labels: {%s}}}`, action, status, name, ago(9*time.Hour), labels)
}

func failed(age time.Duration, line string) string {
	return fmt.Sprintf(`state: failed, endTime: %s, actions: [{phases: [{name: dump, state: failed,
		reason: CommandFailed,
		message: 'phase "dump": the command ended with exit code 1', lastLines: [%q]}]}]`, ago(age), line)
}

func complete(age time.Duration) string { return "state: complete, endTime: " + ago(age) }

func silent(age time.Duration) string {
	return fmt.Sprintf(`state: running, actions: [{phases: [{name: dump, state: running, startTime: %s,
		progress: {lastTransitionTime: %s}}]}]`, ago(8*time.Hour), ago(age))
}

func schedule(spec, status string) string {
	return `{apiVersion: davit.dev/v1alpha1, kind: Schedule, metadata: {name: nightly}, spec: {` + spec +
		`}, status: {` + status + `}}`
}

func (*AnalysisSuite) TestFailedSets(c *check.C) {
	old := set("a", backupOfWeb, failed(2*time.Hour, "10:00:01 access denied"))
	backup := func(more string) string {
		return `{apiVersion: davit.dev/v1alpha1, kind: Backup, spec: {inputs: ` + backupOfWeb + `, endTime: ` +
			ago(time.Hour) + more + `}}`
	}
	deletion := func(path string) string { return `{name: delete, artifacts: {a: {keyValue: {path: ` + path + `}}}}` }
	const stays = "FailedActionSet a: .*"
	refused := func(message string) string {
		return set("a", backupOfWeb, fmt.Sprintf(`state: failed, error: {message: %q}`, message))
	}
	checkRows(c, []row{
		{
			about:   "one cause, told by the newest",
			objects: of(old, set("b", backupOfAll, failed(time.Hour, "11:00:07 access denied"))),
			want:    "FailedActionSet b a: Phase dump failed: 11:00:07 access denied",
		},
		{
			about: "two causes", objects: of(old, set("b", backupOfWeb, failed(time.Hour, "no space left"))),
			want: stays + "\nFailedActionSet b: .*",
		},
		{
			about: "no output", objects: of(set("a", backupOfWeb, failed(time.Hour, ""))),
			want: "FailedActionSet a: Phase dump failed: the command ended with exit code 1",
		},
		{
			about: "a refused launch", objects: of(refused(`spec.actions[0].blueprint: there is no pg; create it`)),
			want: "FailedActionSet a: The run failed: there is no pg",
		},
		{
			about:   "the Secret that a pod lacks too",
			objects: of(refused(`secrets "db" not found`), pod("p", "", lacksSecret)),
			want:    "MissingSecret p a: .*",
		},
		{about: "a later success", objects: of(old, set("b", backupOfWeb, complete(time.Hour)))},
		{about: "a later Backup", objects: of(old, backup(""))},
		{about: "a later Backup that failed", objects: of(old, backup(", failed: true")), want: stays},
		{about: "an earlier success", objects: of(old, set("b", backupOfWeb, complete(3*time.Hour))), want: stays},
		{about: "a success of other work", objects: of(old, set("b", backupOfAll, complete(time.Hour))), want: stays},
		{
			about:   "a success in another store",
			objects: of(old, set("b", `{profile: {name: far}, `+backupOfWeb[1:], complete(time.Hour))), want: stays,
		},
		{
			about: "the delete of another backup", want: stays,
			objects: of(set("a", deletion("x"), failed(2*time.Hour, "")), set("b", deletion("z"), complete(time.Hour))),
		},
		{
			about: "a Schedule that has succeeded since",
			objects: of(set("nightly-1", backupOfWeb, failed(2*time.Hour, "")),
				schedule("", `lastSuccess: {time: `+ago(time.Hour)+`}`)),
		},
	})
}

func (*AnalysisSuite) TestATitleIsScrubbedBeforeItIsCut(c *check.C) {
	line := "error " + strings.Repeat("x", titleRunes-16) + " " + password + " and so on, and so forth"
	verdicts := worldOf(c, set("a", backupOfWeb, failed(time.Hour, line))).conclude(c)
	c.Assert(verdicts, check.HasLen, 1)
	c.Check(verdicts[0].Summary, check.Matches, `Phase dump failed: error x+ \*\*\* and.*…`)
}

func (*AnalysisSuite) TestHungRunsAndLateSchedules(c *check.C) {
	condition := func(kind, reason string) string {
		return `conditions: [{type: ` + kind + `, status: "False", reason: ` + reason + `, message: the reason}]`
	}
	overdue, waits := "nextRunTime: "+ago(time.Hour), schedule("", condition("OnTime", "SlotWaiting"))
	task := `{apiVersion: v1, kind: Pod, status: {` + lacksSecret + `}, metadata: {name: task,
		labels: {davit.dev/actionset-namespace: shop}, annotations: {davit.dev/actionset: a}}}`
	checkRows(c, []row{
		{about: "a long run that moves", objects: of(set("a", backupOfWeb, silent(time.Second)))},
		{about: "a short silence", objects: of(set("a", backupOfWeb, silent(5*time.Minute)))},
		{about: "a run that waits", objects: of(set("a", backupOfWeb, `state: running, actions: [{waiting: {}}]`))},
		{
			about: "a long silence", objects: of(set("a", backupOfWeb, silent(4*time.Hour))),
			want: "HungRun a: Phase dump of a has shown no progress for 4h.",
		},
		{
			about: "a run whose pod cannot start", objects: of(set("a", backupOfWeb, silent(time.Hour)), task),
			want: "MissingSecret task a: .*",
		},
		{
			about:   "a silence that makes a Schedule late",
			objects: of(set("nightly-1", backupOfWeb, silent(5*time.Minute)), waits),
			want:    "HungRun nightly-1 nightly: .*",
		},
		{
			about:   "a slow run that makes a Schedule late",
			objects: of(set("nightly-1", backupOfWeb, silent(time.Second)), waits),
			want:    "LateSchedule nightly: Schedule nightly is late: the reason",
		},
		{
			about: "the operator's word", objects: of(schedule("", condition("Healthy", "BackupLate"))),
			want: "LateSchedule nightly: Schedule nightly is late: the reason",
		},
		{about: "another ailment", objects: of(schedule("", condition("Healthy", "NoBackup")))},
		{about: "a slot just now", objects: of(schedule("", "nextRunTime: "+ago(time.Minute)))},
		{about: "a suspended Schedule", objects: of(schedule("suspend: true", overdue))},
		{about: "a set that nobody starts", objects: of(set("a", backupOfWeb, "")), want: "HungRun a: No operator .*"},
		{
			about: "no operator", objects: of(schedule("", overdue), set("a", backupOfWeb, "")),
			want: "LateSchedule nightly a: .* no operator has served its slot of 2026-03-01T11:00:00Z",
		},
	})
}

const stoppedMarks = `davit.dev/stopped-by: restore, davit.dev/scaled-from: "3 by phase x"`

func (*AnalysisSuite) TestLeftAtZero(c *check.C) {
	stopped := workloadOf("Deployment", stoppedMarks, 0, "")
	held := workloadOf("Deployment", `davit.dev/held: "2"`, 0, "")
	const left = `LeftAtZero web: Davit's action "restore" left Deployment web at zero replicas.`
	moving := silent(time.Second)
	collecting := `state: running, actions: [{phases: [{state: running, startTime: ` + ago(0) +
		`, run: {func: CollectObjects}}]}]`
	checkRows(c, []row{
		{about: "nothing works on it", objects: of(stopped), want: left},
		{
			about:   "with the failure that did it",
			objects: of(stopped, service, set("a", restoreOfWeb, failed(time.Hour, "no space"))),
			want:    "LeftAtZero web a svc: .*",
		},
		{
			about: "with another failure", objects: of(stopped, set("a", backupOfWeb, failed(time.Hour, "no space"))),
			want: "FailedActionSet a: .*\n" + left,
		},
		{about: "a restore works on it", objects: of(stopped, service, set("a", restoreOfWeb, moving))},
		{about: "a backup of its namespace runs", objects: of(stopped, set("a", backupOfAll, moving)), want: left},
		{about: "this very collection runs", objects: of(stopped, set("a", backupOfWeb, collecting)), want: left},
		{about: "it runs again", objects: of(workloadOf("Deployment", stoppedMarks, 3, ""))},
		{about: "it had none before", objects: of(workloadOf("Deployment", `davit.dev/held: "0"`, 0, ""))},
		{about: "a restore holds it", objects: of(held), want: "LeftAtZero web: A restore holds Deployment web .*"},
		{about: "that restore still runs", objects: of(held, service, set("a", restoreOfAll, moving))},
		{
			about: "an old ReplicaSet with its Deployment's marks",
			objects: of(`{apiVersion: apps/v1, kind: ReplicaSet, spec: {replicas: 0}, metadata: {
				annotations: {` + stoppedMarks + `}, ownerReferences: [{kind: Deployment, controller: true}]}}`),
		},
	})
}

func (*AnalysisSuite) TestLeftAtZeroSaysWhatItCannotKnow(c *check.C) {
	w := worldOf(c, workloadOf("Deployment", stoppedMarks, 0, ""))
	w.setsHidden = true
	verdict := w.conclude(c)[0]
	c.Check(verdict.Severity, check.Equals, bundle.Warning)
	c.Check(verdict.NextStep, check.Matches, ".*kubectl scale -n shop deployment/web --replicas=3")
	c.Check(verdict.Evidence, check.DeepEquals, []string{
		"Not every namespace's ActionSets could be read, so one may still work on it.",
		"Something else has set its count since, perhaps on purpose.",
	})
}
