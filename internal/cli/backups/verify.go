package backups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/follow"
	"github.com/davit/davit/internal/cli/session"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// exitUnknown says that no backup is known to be lost, but that not all could be verified.
const exitUnknown = 4

type verifyOptions struct {
	*session.Session
	accessFlags
	schedule string
	read     bool
}

func newVerifyCommand(s *session.Session) *cobra.Command {
	o := &verifyOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "verify [NAME...]",
		Short: "Check that the store still has the data of backups",
		Long: `Check, in the cluster, that each object and snapshot of the backups exists, and
that restic's check passes. With --read, all data is read and compared with its
checksum. Without names, all available and lost backups are verified. The
operator marks each Backup with the result.

The exit code is 1 if a backup is lost, and else 4 if one could not be verified.`,
		Example: `  davit backups verify -n kanister
  davit backups verify --schedule nightly --read -n kanister`,
		ValidArgsFunction: completeBackups(s),
		RunE:              session.Steps(o.validate, o.run),
	}
	cmd.Flags().BoolVar(&o.read, "read", false, "read all data")
	cmd.Flags().StringVar(&o.schedule, "schedule", "", "only the backups of this Schedule")
	session.CompleteFlag(cmd, "schedule", s.CompleteSchedules)
	o.bind(cmd)
	return cmd
}

func (o *verifyOptions) validate(names []string) error {
	if len(names) > 0 && o.schedule != "" {
		return errors.New("give names or --schedule, and not both")
	}
	return o.accessFlags.validate()
}

func (o *verifyOptions) choose(ctx context.Context, names []string) (*connect.Cluster, []*davit.Backup, error) {
	cluster, chosen, err := open(ctx, o.Session, names...)
	if err != nil || len(names) > 0 {
		return cluster, chosen, err
	}
	chosen, err = List(ctx, cluster, "")
	if err != nil {
		return nil, nil, err
	}
	chosen = slices.DeleteFunc(chosen, func(b *davit.Backup) bool {
		return b.Spec.Failed || backup.IsGoing(b) || o.schedule != "" && b.Spec.Origin.Schedule != o.schedule
	})
	if len(chosen) == 0 {
		// A mistyped name or namespace must not pass for a clean result.
		cause := fmt.Errorf("there is no backup to verify in namespace %q; see %s",
			cluster.Namespace, o.Suggestion("backups"))
		return nil, nil, &session.ExitError{Code: exitUnknown, Cause: cause}
	}
	return cluster, chosen, nil
}

func (o *verifyOptions) run(ctx context.Context, names []string) error {
	cluster, chosen, err := o.choose(ctx, names)
	if err != nil {
		return err
	}
	how, err := o.access(cluster.Namespace)
	if err != nil {
		return err
	}
	report := &verifyReport{Session: o.Session, counts: map[verdict]int{}}
	for _, b := range chosen {
		report.width = max(report.width, len(b.Name))
	}
	batches, unverifiable := planVerification(chosen, how, o.read)
	for _, found := range unverifiable {
		report.add(found)
	}
	if len(batches) > 0 {
		err = cluster.RequireOperator(ctx)
	}
	ctx, stop := session.Interruptible(ctx)
	defer stop()
	for i := 0; i < len(batches) && err == nil; i++ {
		err = o.runBatch(ctx, cluster, batches[i], report)
	}
	if errors.Is(err, session.ErrInterrupted) {
		return err
	}
	return report.conclude(len(chosen), err)
}

func (o *verifyOptions) runBatch(ctx context.Context, cluster *connect.Cluster, b *batch, report *verifyReport) error {
	set := b.set()
	set.Spec.ServiceAccountName = cluster.InheritAccount(ctx, b.backups[0].Spec.ServiceAccountName)
	// Ctrl-C must not leave a run whose name the user has not seen.
	set, err := cluster.Sets(cluster.Namespace).Create(context.WithoutCancel(ctx), set, metav1.CreateOptions{})
	if err != nil {
		return connect.Explain(err, cluster.Namespace)
	}
	o.Messages.Linef("actionset/%s created", set.Name)
	watcher := &batchWatcher{to: o.Messages, batch: b, read: o.read, found: func(found finding) {
		report.add(excused(ctx, cluster, found))
	}}
	_, err = follow.Wait(ctx, cluster, set, watcher)
	if errors.Is(err, session.ErrInterrupted) {
		o.Messages.Linef("\nThis set goes on and marks its Backups, and no further set is started.\nCancel:  %s",
			o.Suggestion("cancel", set.Name))
	}
	return err
}

// excused takes back the failure of a Backup that has been deleted since it was listed.
func excused(ctx context.Context, cluster *connect.Cluster, found finding) finding {
	if found.verdict == intact {
		return found
	}
	now, err := cluster.Backups(cluster.Namespace).Get(ctx, found.backup.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && backup.IsGoing(now) {
		return finding{found.backup, deleted, "its deletion began after it was listed"}
	}
	return found
}

// batchWatcher hands on the finding of each action as soon as that has ended.
type batchWatcher struct {
	to    *console.Stream
	batch *batch
	read  bool
	found func(finding)

	handedOn map[int]bool
	lastNote string
}

func (w *batchWatcher) Status(set *cr.ActionSet) {
	if set.Status == nil {
		return
	}
	if w.handedOn == nil {
		w.handedOn = map[int]bool{}
	}
	busy := false
	var waiting *cr.Waiting
	for i, b := range w.batch.backups {
		var action cr.ActionStatus
		if i < len(set.Status.Actions) {
			action = set.Status.Actions[i]
		}
		switch {
		case w.handedOn[i]:
		case action.Reason != "" || backup.IsFinished(set):
			w.handedOn[i] = true
			w.found(findingOf(b, set, i, w.read))
		case action.Waiting == nil:
			busy = true
		case waiting == nil:
			waiting = action.Waiting
		}
	}
	if !busy && waiting != nil && len(w.handedOn) == 0 {
		w.Note("Waiting: " + waiting.Message)
	}
}

func (w *batchWatcher) Note(text string) {
	if text != w.lastNote {
		w.lastNote = text
		w.to.Linef("%s", text)
	}
}

// verifyReport prints a line for each Backup, and gives the command's result.
type verifyReport struct {
	*session.Session
	// width is that of the longest name.
	width  int
	counts map[verdict]int
}

func (r *verifyReport) add(found finding) {
	r.counts[found.verdict]++
	style := map[verdict]console.Style{lost: console.Red, unknown: console.Yellow}[found.verdict]
	detail := console.OneLine(strings.ReplaceAll(found.detail, "\n", "; "))
	r.Out.Styledf(style, "%-*s   %-7s   %s", r.width, found.backup.Name, found.verdict, detail)
}

// conclude counts as unknown each Backup that an error has kept from being verified.
func (r *verifyReport) conclude(total int, err error) error {
	undecided := total - r.counts[intact] - r.counts[lost] - r.counts[deleted]
	r.Messages.Linef("%d intact, %d lost, %d unknown.", r.counts[intact], r.counts[lost], undecided)
	switch {
	case r.counts[lost] > 0:
		return &session.ExitError{Code: session.ExitFailed, Cause: err}
	case undecided > 0 || err != nil:
		return &session.ExitError{Code: exitUnknown, Cause: err}
	}
	return nil
}
