package sets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/follow"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type logsOptions struct {
	*session.Session
	follow             bool
	phase              string
	prefix, timestamps bool
	format             *console.Format
}

// NewLogsCommand returns davit logs.
func NewLogsCommand(s *session.Session) *cobra.Command {
	o := &logsOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "logs SET",
		Short: "Print what a set's commands printed",
		Long: `Print what the commands of one set printed, with secrets masked.

The lines are stored with the set, and go when it does. Of a long output, about
the first 256 KiB and the last 640 KiB are kept, and a message says what is not.`,
		Example: `  davit logs backup-x7k2p -n kanister
  davit logs backup-x7k2p -f --phase dump`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSets(s, anyState),
		RunE:              session.Steps(o.validate, o.run),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on until the set has finished")
	flags.StringVar(&o.phase, "phase", "", "only the lines of this phase")
	flags.BoolVar(&o.prefix, "prefix", false, "start each line with its phase, pod and container")
	flags.BoolVar(&o.timestamps, "timestamps", false, "start each line with its time")
	o.format = session.OutputFlag(cmd)
	return cmd
}

func (o *logsOptions) validate([]string) error {
	if *o.format == console.Name {
		return errors.New("lines have no names; use -o json or -o yaml")
	}
	return nil
}

func (o *logsOptions) run(ctx context.Context, args []string) error {
	cluster, set, err := Open(ctx, o.Session, args[0])
	if err != nil {
		return err
	}
	names := phaseNames(set)
	if o.phase != "" && len(names) > 0 && !slices.Contains(names, o.phase) {
		return fmt.Errorf("%s has no phase %q; %s", set.Name, o.phase, suggest.Among(o.phase, names))
	}
	printer := &logPrinter{notePrinter: notePrinter{to: o.Messages}, options: o, printed: map[string]bool{}}
	if !o.follow {
		log := follow.NewLog(cluster, printer)
		log.Read(ctx, set)
		return o.finish(printer, set, log)
	}
	err = requireRunner(ctx, cluster, set)
	if err != nil {
		return err
	}
	set, log, err := follow.Run(ctx, cluster, set, printer)
	if err != nil {
		return err
	}
	return o.finish(printer, set, log)
}

func phaseNames(set *v1alpha1.ActionSet) []string {
	var names []string
	for phase := range set.Status.AllPhases() {
		names = append(names, phase.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// finish adds what the status keeps of phases that the log has lost, and says what is missing.
func (o *logsOptions) finish(printer *logPrinter, set *v1alpha1.ActionSet, log *follow.Log) error {
	phases := slices.Collect(set.Status.AllPhases())
	ran := func(phase *v1alpha1.Phase) bool { return phase.State != v1alpha1.StatePending && phase.Attempt > 0 }
	if !slices.ContainsFunc(phases, ran) && request.StateOf(set) != v1alpha1.StateComplete {
		o.Messages.Linef("No phase of %s has run; see %s", set.Name, o.Suggestion("describe", set.Name))
		return nil
	}
	problem := log.Problem(set)
	isKept := set.Status.Log != nil
	for _, phase := range phases {
		if (isKept && problem == nil) || printer.printed[phase.Name] {
			continue
		}
		for _, text := range phase.LastLines {
			printer.print(view.LogLine{Phase: phase.Name, Text: text})
		}
	}
	if problem != nil {
		return fmt.Errorf("at most a part of the output is shown: %w", problem)
	}
	if !isKept {
		o.Messages.Warnf("no output was stored with %s, so only the last lines of a failed phase are left.", set.Name)
	}
	return printer.err
}

// logPrinter is the follow.Viewer that shows only output.
type logPrinter struct {
	notePrinter
	options *logsOptions

	mu sync.Mutex
	// printed has the phases of which the log had a line.
	printed map[string]bool
	err     error
}

func (p *logPrinter) Lines(block runlog.Block) {
	for text := range block.Lines() {
		if block.Kind == runlog.Warning {
			p.to.Warnf("%s: %s", block.PhaseName, text)
			continue
		}
		p.print(view.LogLine{
			Time: block.Time, Phase: block.PhaseName, Pod: block.Pod, Container: block.Container, Text: text,
		})
	}
}

func (p *logPrinter) Missing(lines int64) {
	p.to.Styledf(console.Yellow, "%s", follow.MissingText(lines))
}

func (p *logPrinter) print(line view.LogLine) {
	if p.options.phase != "" && line.Phase != p.options.phase {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.printed[line.Phase] = true
	p.err = cmp.Or(p.options.printLine(line), p.err)
}

func (o *logsOptions) printLine(line view.LogLine) error {
	if *o.format == console.YAML {
		o.Out.Linef("---")
	}
	if *o.format != "" {
		return o.Out.Print(*o.format, line)
	}
	margin := ""
	if o.timestamps && !line.Time.IsZero() {
		margin = line.Time.UTC().Format("2006-01-02T15:04:05.000Z ")
	}
	if o.prefix {
		margin += fmt.Sprintf("[%s %s/%s] ", line.Phase, line.Pod, line.Container)
	}
	_, err := fmt.Fprintln(o.Out, o.Out.Paint(console.Faint, margin)+console.Clean(line.Text))
	return err
}
