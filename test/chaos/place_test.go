//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
)

// place is a namespace with sets. All places use the same names for their sets, pods and notes.
type place struct {
	op         *e2e.Operator
	ledger     *e2e.Ledger
	blueprints map[variant]string
	follower   string
	seen       *witness
	waves      []Wave
	// shard is the one that selects a team now.
	shard int
}

func newPlace(c *check.C, op *e2e.Operator, nodes []string) *place {
	s := &place{op: op, ledger: op.Ledger(c), blueprints: map[variant]string{}}
	for i, node := range nodes {
		op.Apply(c, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: app-%d, namespace: "${TARGET}"}
spec:
  nodeName: %s
  terminationGracePeriodSeconds: 0
  containers: [{name: app, image: "${BUSYBOX}", command: [sleep, "86400"]}]`, i, node))
	}
	for i := range nodes {
		op.AwaitPod(c, op.Target, fmt.Sprint("app-", i))
	}
	for _, v := range []variant{{false, false}, {false, true}, {true, false}, {true, true}} {
		s.blueprints[v] = op.Blueprint(c, s.action(v))
	}
	// Reading .Object makes the action keep what it read at its turn in a Secret.
	follow := strings.Join([]string{
		"set -e # {{ .Object.metadata.name }}",
		s.ledger.Note("{{ .Options.run }}." + followerName + ".start"),
		s.ledger.Note("{{ .Options.run }}." + followerName + ".end"),
	}, "\n")
	s.follower = op.Blueprint(c, "{exclusive: true, phases: ["+e2e.ExecPhase(followerName, appPod, follow)+"]}")
	return s
}

// variant is what a Run asks of its Blueprint.
type variant struct{ task, exclusive bool }

const appPod = `"{{ .Options.pod }}"`

// action chains its phases by their outputs, and has each note its start and end.
func (s *place) action(v variant) string {
	script := func(name, path string) string {
		return strings.Join([]string{
			"set -e",
			s.ledger.Note("{{ .Options.run }}." + name + ".start"),
			e2e.Marker("path", path+"/"+name),
			"sleep {{ .Options." + name + "Sleep }}",
			s.ledger.Note("{{ .Options.run }}." + name + ".end"),
			"exit {{ .Options." + name + "Exit }}",
		}, "\n")
	}
	var phases []string
	path := "{{ .Options.run }}"
	for _, name := range phaseNames {
		if v.task && name == "dump" {
			phases = append(phases, e2e.TaskPhase(name, script(name, path)))
		} else {
			phases = append(phases, e2e.ExecPhase(name, appPod, script(name, path)))
		}
		path = "{{ .Phases." + name + ".Output.path }}"
	}
	return fmt.Sprintf("{exclusive: %t, phases: [%s], deferPhase: %s, outputArtifacts: {dump: {keyValue: {path: %q}}}}",
		v.exclusive, strings.Join(phases, ", "), e2e.ExecPhase(deferName, appPod, script(deferName, "")), path)
}

// submit is one user: it creates a set and may stop it, whether or not the API server is up.
func (s *place) submit(c *check.C, run Run) *e2e.Set {
	ctx := context.Background()
	options := map[string]string{"run": run.Name, "pod": fmt.Sprint("app-", run.Node)}
	for name, step := range run.Steps {
		options[name+"Sleep"] = fmt.Sprintf("%.2f", step.Sleep.Seconds())
		options[name+"Exit"] = fmt.Sprint(step.ExitCode)
	}
	set := s.op.NewSet(s.blueprints[variant{run.Task, run.Exclusive}])
	first := &set.Spec.Actions[0]
	set.Name, first.ID, first.Options = run.Name, "first", options
	if run.Followed {
		second := *first
		second.ID, second.After, second.Blueprint = "second", []string{"first"}, s.follower
		set.Spec.Actions = append(set.Spec.Actions, second)
	}

	time.Sleep(run.StartAt)
	e2e.Eventually(c, "the creation of "+run.Name, func() error {
		return client.IgnoreAlreadyExists(s.op.Client.Create(ctx, set.ActionSet))
	})
	time.Sleep(run.StopAfter)
	e2e.Eventually(c, "the end of "+run.Name, func() error {
		switch run.Stop {
		case Cancel:
			return set.TryCancel()
		case Delete:
			return client.IgnoreNotFound(s.op.Client.Delete(ctx, set.ActionSet))
		case DeleteForeground:
			return client.IgnoreNotFound(s.op.Client.Delete(ctx, set.ActionSet,
				client.PropagationPolicy(metav1.DeletePropagationForeground)))
		default:
			return nil
		}
	})
	return set
}

func (s *place) checkNothingIsLeft(c *check.C, nodes int) {
	e2e.Eventually(c, "leftover pods and Secrets to go", func() error {
		return s.op.NothingLabelled(davit.SetNamespaceLabel, s.op.Namespace)
	})
	for i := range nodes {
		e2e.Eventually(c, "leftover journals and processes to go", func() error {
			left := s.op.Shell(c, fmt.Sprint("app-", i), `
find /tmp /dev/shm -mindepth 1 -maxdepth 1 | while read -r path; do echo "$path:" $(ls "$path"); done
ps -o pid,ppid,stat,args | awk -v me=$$ 'NR > 1 && $1 != 1 && $1 != me && $2 != me && $3 !~ /Z/'`)
			unused := len(unusedJournal.FindAllString(left, -1))
			isClean := unusedJournal.ReplaceAllString(left, "") == "" && unused <= s.stoppedRuns(i)
			return e2e.Unless(isClean, "app-%d has:\n%s", i, left)
		})
	}
}

// unusedJournal matches the one leftover that docs/internals/exec-protocol.md allows. No command has run in it.
// It stays if a fault keeps its record from being stored, and its set is stopped before another try.
var unusedJournal = regexp.MustCompile(`(?m)^/dev/shm/\.davit\.app\.\S+: err\.0 go out\.0$\n?`)

// stoppedRuns counts the sets on a node that their users have cancelled or deleted.
func (s *place) stoppedRuns(node int) (count int) {
	for _, wave := range s.waves {
		for _, run := range wave.Runs {
			if run.Node == node && run.Stop != Leave {
				count++
			}
		}
	}
	return count
}

// tally is what the judge has counted.
type tally struct {
	ends                             map[string]int
	started, interrupted, violations int
}

func (s *place) judge(c *check.C, counts *tally) {
	notes := s.ledger.Notes(c, "")
	for _, wave := range s.waves {
		for _, overlap := range wave.SharedLocks(notes) {
			counts.violations++
			c.Errorf("%s: %s\nplan: %+v", s.op.Namespace, overlap, wave)
		}
		for _, run := range wave.Runs {
			s.judgeRun(c, run, wave.Strikes, counts)
		}
	}
}

func (s *place) judgeRun(c *check.C, run Run, strikes []Strike, counts *tally) {
	outcome := Outcome{Run: run, Notes: s.ledger.Notes(c, run.Name+"."), Status: s.seen.last(run.Name)}
	found := s.seen.reversals(run.Name)
	if run.deleted() {
		counts.ends["deleted"]++
	} else {
		set := s.op.Set(c, run.Name)
		outcome.Status = set.Status
		counts.ends[string(set.Status.State)]++
		found = append(found, s.lostLines(c, set.ActionSet, outcome)...)
	}
	for _, phase := range outcome.Phases() {
		if phase.Attempt > 0 {
			counts.started++
		}
		if phase.Reason == v1alpha1.ReasonInterrupted {
			counts.interrupted++
			fmt.Printf("chaos: %s was Interrupted: %s\n", run.Name, phase.Message)
		}
	}
	if found = append(found, outcome.Violations()...); len(found) > 0 {
		counts.violations += len(found)
		c.Errorf("%s/%s: %s\nplan: %+v\nfaults: %v\nnotes: %v\n%s", s.op.Namespace, run.Name, strings.Join(found, "; "),
			run, strikes, outcome.Notes, e2e.YAML(outcome.Status))
	}
}

// lostLines checks that the set's log has the output of each complete phase, once.
func (s *place) lostLines(c *check.C, set *v1alpha1.ActionSet, outcome Outcome) (found []string) {
	var stored davit.LogPageList
	own := client.MatchingLabels{davit.SetUIDLabel: string(set.UID)}
	c.Assert(s.op.Client.List(context.Background(), &stored, client.InNamespace(set.Namespace), own), check.IsNil)
	pages, err := runlog.DecodeAll(stored.Items)
	c.Assert(err, check.IsNil)
	var text strings.Builder
	for _, page := range pages {
		for _, block := range page.Blocks {
			text.WriteString(block.Text)
		}
	}
	for i, phase := range outcome.Phases() {
		if i < len(phaseNames) && phase.State == v1alpha1.StateComplete {
			if count := strings.Count(text.String(), "path = "+Output(set.Name, i)+"\n"); count != 1 {
				found = append(found, fmt.Sprintf("the log has the output of %s %d times", phase.Name, count))
			}
		}
	}
	return found
}
