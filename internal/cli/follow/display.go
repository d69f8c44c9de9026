package follow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const (
	tick = 100 * time.Millisecond
	// headStart is how long a status waits for the lines that it counts. They may be out of the user's reach.
	headStart = 1500 * time.Millisecond
	// launchPatience is how long a set may be without a status before the user hears of it.
	launchPatience = 5 * time.Second
	// transferInterval separates the lines on a transfer where there is no bar.
	transferInterval = 10 * time.Second
)

// Display shows the phases of a run and their output. On a terminal, the running
// phases stay below the output, with their times and transfers.
type Display struct {
	out    *console.Stream
	opened time.Time
	done   chan struct{}
	ticker sync.WaitGroup

	mu  sync.Mutex
	set *v1alpha1.ActionSet
	// unshown are the versions of the set that wait for their lines, and early the lines that wait for their version.
	unshown []version
	early   []printed
	// lines counts those that have been shown, or said to be missing.
	lines  int64
	phases map[phaseKey]*shownPhase
	said   map[string]bool
	footer footer
}

type version struct {
	at  time.Time
	set *v1alpha1.ActionSet
}

// printed is a block, or else a number of missing lines.
type printed struct {
	runlog.Block
	missing int64
}

type phaseKey struct {
	action   int
	name     string
	deferred bool
}

// shownPhase is what has been said of a phase.
type shownPhase struct {
	started, ended, printed bool
	lastTransfer            time.Time
	// retried is the last attempt that was said to be repeated.
	retried int32
	// source is the first container that printed. Once there is another, lines name theirs.
	source  string
	several bool
}

// NewDisplay starts to show a set. Close it.
func NewDisplay(out *console.Stream, set *v1alpha1.ActionSet) *Display {
	d := &Display{
		out: out, opened: time.Now(), done: make(chan struct{}), set: set, footer: footer{out: out},
		phases: map[phaseKey]*shownPhase{}, said: map[string]bool{},
	}
	d.ticker.Go(func() {
		for ticks := time.Tick(tick); ; {
			select {
			case <-ticks:
				d.refresh()
			case <-d.done:
				return
			}
		}
	})
	return d
}

func actionsOf(set *v1alpha1.ActionSet) []v1alpha1.ActionSpec {
	if set.Spec == nil {
		return nil
	}
	return set.Spec.Actions
}

// Close shows all that still waits, and clears the footer.
func (d *Display) Close() {
	close(d.done)
	d.ticker.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, next := range d.early {
		d.showPrinted(next)
	}
	d.showSteps(d.set)
	d.footer.clear()
}

// Status implements Watcher.
func (d *Display) Status(set *v1alpha1.ActionSet) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.set = set
	d.unshown = append(d.unshown, version{time.Now(), set})
	d.advance()
}

// Note implements Watcher. Each text is shown once.
func (d *Display) Note(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.note(text)
}

func (d *Display) note(text string) {
	if !d.said[text] {
		d.said[text] = true
		d.print(d.out.Paint(console.Yellow, d.out.Flow(text, "")))
	}
}

func (d *Display) print(line string) {
	d.footer.clear()
	fmt.Fprintln(d.out, line)
}

func (d *Display) phase(key phaseKey) *shownPhase {
	if d.phases[key] == nil {
		d.phases[key] = &shownPhase{}
	}
	return d.phases[key]
}

func warningText(phase, message string) string {
	return "Warning: " + strings.TrimPrefix(phase+": ", ": ") + message
}

func (d *Display) label(key phaseKey) string {
	label := cmp.Or(key.name, "(no name)")
	if key.deferred {
		label += " (deferred)"
	}
	if actions := actionsOf(d.set); len(actions) > 1 && key.action >= 0 && key.action < len(actions) {
		own := actions[key.action]
		label += " on " + request.ShowTarget(own.Object)
		isTwin := func(other v1alpha1.ActionSpec) bool {
			return other.ID != own.ID && other.Name == own.Name && other.Object == own.Object
		}
		if own.ID != "" && slices.ContainsFunc(actions, isTwin) {
			label += " (" + own.ID + ")"
		}
	}
	return console.OneLine(label)
}

func (d *Display) showStart(key phaseKey) {
	shown := d.phase(key)
	if shown.started || shown.ended {
		return
	}
	shown.started = true
	if d.out.Fancy {
		d.print(d.out.Paint(console.Cyan, "▸ ") + d.out.Paint(console.Bold, d.label(key)))
	} else {
		d.print(d.label(key) + ": started")
	}
}

// ending is how a phase's end is shown.
type ending struct {
	word, mark string
	style      console.Style
}

var (
	phaseCompleted = ending{"complete", "✓ ", console.Green}
	phaseFailed    = ending{"failed", "✗ ", console.Red}
	phaseSkipped   = ending{"skipped", "- ", console.Faint}
)

func (d *Display) showEnd(key phaseKey, ending ending, took string) {
	shown := d.phase(key)
	if shown.ended {
		return
	}
	result := ending.word
	if took != "" {
		result += " in " + took
	}
	shown.ended = true
	if d.out.Fancy {
		d.print(d.out.Paint(ending.style, ending.mark+d.label(key)) + " " + d.out.Paint(console.Faint, result))
	} else {
		d.print(d.label(key) + ": " + result)
	}
}

// phasesOf calls visit for every phase of the set.
func phasesOf(set *v1alpha1.ActionSet, visit func(phaseKey, *v1alpha1.Phase)) {
	if set.Status == nil {
		return
	}
	for i := range set.Status.Actions {
		action := &set.Status.Actions[i]
		for index, phase := range action.AllPhases() {
			visit(phaseKey{i, phase.Name, index == len(action.Phases)}, phase)
		}
	}
}

func (d *Display) showSteps(set *v1alpha1.ActionSet) {
	if held := view.HeldBecause(set); held != "" {
		d.note("The operator holds the set: " + held)
	}
	d.showWaits(set)
	phasesOf(set, func(key phaseKey, phase *v1alpha1.Phase) { d.showStep(set, key, phase) })
}

func (d *Display) showStep(set *v1alpha1.ActionSet, key phaseKey, phase *v1alpha1.Phase) {
	if phase.Attempt > 0 {
		d.showStart(key)
	}
	for _, warning := range phase.Warnings {
		d.note(warningText(phase.Name, warning.Message))
	}
	switch shown := d.phase(key); {
	case phase.Reason == v1alpha1.ReasonRetrying && phase.Attempt > shown.retried:
		shown.retried = phase.Attempt
		shown.source, shown.several = "", false
		d.print(d.out.Paint(console.Yellow, d.out.Flow(d.label(key)+" will be tried again: "+phase.Message, "")))
	case phase.Reason == v1alpha1.ReasonSkipped:
		d.showEnd(key, phaseSkipped, "")
	case phase.State == v1alpha1.StateComplete:
		d.showEnd(key, phaseCompleted, tookOf(phase))
	case phase.State == v1alpha1.StateFailed && set.Status.Run != nil:
		d.showEnd(key, phaseFailed, tookOf(phase))
	}
}

func tookOf(phase *v1alpha1.Phase) string {
	if phase.Milliseconds > 0 {
		return Elapsed(time.Duration(phase.Milliseconds) * time.Millisecond)
	}
	return view.Took(phase.StartTime, phase.EndTime, time.Now())
}

func (d *Display) showWaits(set *v1alpha1.ActionSet) {
	if set.Status == nil {
		return
	}
	for i, action := range set.Status.Actions {
		// The display runs a little behind, and a wait that is over is no news.
		if action.Waiting != nil && d.isWaiting(i) {
			name := cmp.Or(action.ID, action.Name) + " on " + request.ShowTarget(action.Object)
			d.note(console.OneLine(name + " waits for " + action.Waiting.Message + "."))
		}
	}
}

func (d *Display) isWaiting(action int) bool {
	status := d.set.Status
	return status != nil && action < len(status.Actions) && status.Actions[action].Waiting != nil
}

func (d *Display) refresh() {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Once the set has finished, the rest of the log is read before Close.
	for len(d.unshown) > 0 && time.Since(d.unshown[0].at) > headStart && !request.StateOf(d.set).Finished() {
		d.showSteps(d.unshown[0].set)
		d.unshown = d.unshown[1:]
	}
	d.advance()
	if d.set.Status == nil && time.Since(d.opened) > launchPatience {
		d.note("The set has not been launched yet. If that lasts, davit doctor says why.")
	}
	var running []runningPhase
	phasesOf(d.set, func(key phaseKey, phase *v1alpha1.Phase) {
		shown := d.phase(key)
		if phase.State != v1alpha1.StateRunning || shown.ended {
			return
		}
		running = append(running, runningPhase{d.label(key), phase})
		if moved := view.Moved(phase.Progress.Transfer); !d.out.Fancy && moved != "" && time.Since(shown.lastTransfer) > transferInterval {
			shown.lastTransfer = time.Now()
			d.print(d.label(key) + ": " + moved)
		}
	})
	d.footer.draw(running)
}

const lastLinesHeading = "\nlast lines of output:\n"

// Failure says why the set failed, without the lines that have been shown already.
func (d *Display) Failure() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	message := d.set.Status.Error.Message
	phasesOf(d.set, func(key phaseKey, phase *v1alpha1.Phase) {
		if d.phase(key).printed && len(phase.LastLines) > 0 {
			message = strings.Replace(message, lastLinesHeading+strings.Join(phase.LastLines, "\n"), "", 1)
		}
	})
	return message
}
