package follow

import (
	"cmp"
	"strings"

	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Lines implements Viewer.
func (d *Display) Lines(block runlog.Block) { d.take(printed{Block: block}) }

// Missing implements Viewer.
func (d *Display) Missing(lines int64) { d.take(printed{missing: lines}) }

func (d *Display) take(next printed) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.early = append(d.early, next)
	d.advance()
}

// advance merges the versions of the set and its lines, which come by two watches, into their true order.
// A version counts the lines before it, and an attempt is in a version before it prints.
func (d *Display) advance() {
	for {
		switch {
		case len(d.unshown) > 0 && linesOf(d.unshown[0].set) <= d.lines:
			d.showSteps(d.unshown[0].set)
			d.unshown = d.unshown[1:]
		case len(d.early) > 0 && (d.early[0].missing > 0 || d.hasAttempt(d.early[0].Place)):
			d.showPrinted(d.early[0])
			d.early = d.early[1:]
		default:
			return
		}
	}
}

// phasesUpTo returns the phases of a place's action, up to its own.
func (d *Display) phasesUpTo(place runlog.Place) (keys []phaseKey, phases []*v1alpha1.Phase) {
	phasesOf(d.set, func(key phaseKey, phase *v1alpha1.Phase) {
		if key.action == place.Action && len(keys) <= place.Phase {
			keys = append(keys, key)
			phases = append(phases, phase)
		}
	})
	return keys, phases
}

func (d *Display) hasAttempt(place runlog.Place) bool {
	_, phases := d.phasesUpTo(place)
	return len(phases) > 0 && phases[len(phases)-1].Attempt >= place.Attempt
}

func (d *Display) showPrinted(next printed) {
	d.lines += next.missing + next.Count()
	if next.missing > 0 {
		d.print(d.out.Paint(console.Yellow, MissingText(next.missing)))
		return
	}
	key := phaseKey{action: next.Action, name: next.PhaseName}
	// Whoever attaches late sees no version between the phases.
	if keys, phases := d.phasesUpTo(next.Place); len(keys) > 0 {
		key = keys[len(keys)-1]
		for i, earlier := range keys[:len(keys)-1] {
			d.showStep(d.set, earlier, phases[i])
		}
	}
	d.showStart(key)
	if next.Kind == runlog.Warning {
		d.note(warningText(key.name, strings.TrimSpace(next.Text)))
		return
	}
	margin := d.marginOf(key, next.Block)
	for line := range next.Lines() {
		if next.Kind == runlog.Result && d.out.Fancy {
			columns, _ := d.out.Size()
			d.print(d.out.Paint(console.Faint, console.Fit(margin+" "+console.Clean(line), columns)))
		} else {
			d.print(d.out.Paint(console.Faint, margin) + " " + console.Clean(line))
		}
	}
}

func (d *Display) marginOf(key phaseKey, block runlog.Block) string {
	shown := d.phase(key)
	shown.printed = true
	margin := "  │"
	if !d.out.Fancy {
		margin = console.OneLine(key.name) + " |"
	}
	// A function that runs in the operator has no pod.
	if block.Pod == "" {
		return margin
	}
	source := block.Pod + "/" + block.Container
	shown.source = cmp.Or(shown.source, source)
	shown.several = shown.several || source != shown.source
	if shown.several || len(actionsOf(d.set)) > 1 {
		margin += " [" + source + "]"
	}
	return margin
}
