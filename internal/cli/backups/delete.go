package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/engine/blueprint"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// removalTime is how long the operator gets to remove a Backup's record and object, once its data is gone.
const removalTime = time.Minute

type deleteOptions struct {
	*session.Session
	action string
	yes    bool
}

func newDeleteCommand(s *session.Session) *cobra.Command {
	o := &deleteOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Delete backups, with their data",
		Long: `Delete backups, with their data and their records in the catalogue. It shows what
goes, and asks first. If any of them is pinned or in use, none is deleted.

To take a Backup off the list and keep its data, delete the object with kubectl.`,
		Example:           "  davit backups delete nightly-20260301-023000 -n kanister",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeBackups(s),
		RunE:              session.Run(o.run),
	}
	cmd.Flags().StringVar(&o.action, "action", "", "the Blueprint's `ACTION` (default: the Schedule's, or delete)")
	session.YesFlag(cmd, &o.yes)
	return cmd
}

// deletion is how one backup goes.
type deletion struct {
	backup *davit.Backup
	// action deletes the data. Without one, the operator is told to forget the backup.
	action string
	// heir is the newer Backup that holds all of its objects now.
	heir string
}

func (o *deleteOptions) run(ctx context.Context, args []string) error {
	cluster, named, err := open(ctx, o.Session, args...)
	if err != nil {
		return err
	}
	if err := cluster.RequireOperator(ctx); err != nil {
		return err
	}
	actions, err := o.actionsBySchedule(ctx, cluster, named)
	if err != nil {
		return err
	}
	survey, err := ReadSurvey(ctx, cluster)
	if err != nil {
		return err
	}
	deletions, refusal := planDeletions(survey.Guard, request.NamesOf(named), actions)
	if err := cmp.Or(survey.Blueprints.Err(), refusal); err != nil {
		return fmt.Errorf("%w\nNothing was deleted", err)
	}
	o.show(deletions)
	if !o.Confirm("Delete for good?", o.yes) {
		return errors.New("nothing was deleted; answer y, or add --yes")
	}
	for i, deletion := range deletions {
		err := o.carryOut(ctx, cluster, deletion, survey.Blueprints)
		if err != nil && i < len(deletions)-1 {
			o.Messages.Warnf("the %d after %s were not tried", len(deletions)-1-i, deletion.backup.Name)
		}
		if err != nil {
			return err
		}
		o.Out.Linef("backup/%s deleted", deletion.backup.Name)
	}
	return nil
}

// actionsBySchedule says which action deletes the backups of each Schedule. The key "" is for those of none.
func (o *deleteOptions) actionsBySchedule(
	ctx context.Context, cluster *connect.Cluster, named []*davit.Backup,
) (map[string]string, error) {
	actions := map[string]string{}
	for _, name := range append(schedulesOf(named), "") {
		actions[name] = cmp.Or(o.action, blueprint.DeleteAction)
		if o.action != "" {
			continue
		}
		schedule, err := findSchedule(ctx, cluster, name)
		if err != nil {
			return nil, fmt.Errorf("%w; name the action that deletes with --action", err)
		}
		if schedule != nil {
			actions[name] = (&plan.Plan{Schedule: schedule}).DeleteAction()
		}
	}
	return actions, nil
}

// planDeletions decides how each of the named Backups goes, or gives every reason why one cannot.
// Those that are only forgotten come first, since they could stand in the way of their heirs.
func planDeletions(guard *backup.Guard, names []string, actions map[string]string) ([]deletion, error) {
	var forgotten, deleted []deletion
	var refusals []error
	for _, name := range names {
		i := slices.IndexFunc(guard.Backups, func(b *davit.Backup) bool { return b.Name == name })
		if i < 0 {
			refusals = append(refusals, fmt.Errorf("%s %w", name, errGone))
			continue
		}
		b := guard.Backups[i]
		action := actions[b.Spec.Origin.Schedule]
		refusals = append(refusals, checkMayGo(guard, b, action))
		heir := guard.Removal(b, action, func(*davit.Backup) bool { return false }).Heir
		switch {
		case b.Spec.Failed || b.Status.State == davit.BackupDeleted:
			forgotten = append(forgotten, deletion{backup: b})
		case heir != "":
			forgotten = append(forgotten, deletion{backup: b, heir: heir})
		default:
			deleted = append(deleted, deletion{backup: b, action: action})
		}
	}
	goesFirst := func(b *davit.Backup) bool {
		return slices.ContainsFunc(forgotten, func(d deletion) bool { return d.backup == b })
	}
	for _, d := range deleted {
		if refusal := guard.Removal(d.backup, d.action, goesFirst).Refusal; refusal != nil {
			refusals = append(refusals, errors.New(refusal.Message))
		}
	}
	return append(forgotten, deleted...), errors.Join(refusals...)
}

func checkMayGo(guard *backup.Guard, b *davit.Backup, action string) error {
	user := guard.User(b)
	switch {
	case b.IsPinned():
		return fmt.Errorf("%s is pinned; run davit backups unpin %[1]s first", b.Name)
	case b.IsLocked(time.Now()) && (!b.Spec.Failed || backup.HasVersions(b)):
		return fmt.Errorf("%s is %s, and nobody can lift a lock", b.Name, backup.LockOf(b))
	case user != "":
		return fmt.Errorf("%s is in use by %s; wait for that set to end", b.Name, user)
	case action == b.Spec.Subject.Action || action == backup.DrillAction || backup.IsRestore(action):
		// A restore would overwrite the target, and its success would end the Backup.
		return fmt.Errorf("the action %q removes no backup; name the one that does with --action", action)
	}
	return nil
}

func (o *deleteOptions) show(deletions []deletion) {
	for _, d := range deletions {
		b := view.BackupOf(d.backup, time.Now())
		o.Messages.Styledf(console.Bold, "%s: %s, taken %s", b.Name, b.Subject, b.Taken)
		switch {
		case d.heir != "":
			o.Messages.Linef("Only its records go, since its objects are those of %s now.", d.heir)
		case d.backup.Spec.Failed:
			o.Messages.Linef("What its failed action uploaded goes, unless another backup holds it:")
			sets.PrintPairs(o.Messages, b.Receipts)
		case d.action == "":
			o.Messages.Linef("Its data is gone already, and only its records are left.")
		case len(b.Receipts) > 0:
			o.Messages.Linef("The action %s deletes:", d.action)
			sets.PrintPairs(o.Messages, b.Receipts)
		default:
			o.Messages.Linef("The action %s deletes what its artifacts name:", d.action)
			sets.PrintPairs(o.Messages, b.Artifacts)
		}
		if d.backup.IsForeign() {
			o.Messages.Warnf("it comes from %s, which may still count on it, and whose pins are not seen here",
				b.Origin)
		}
	}
}

func (o *deleteOptions) carryOut(ctx context.Context, cluster *connect.Cluster, d deletion, sources *Blueprints) error {
	latest, err := readAgain(ctx, cluster, d.backup)
	if errors.Is(err, errGone) {
		return nil
	}
	if err != nil {
		return err
	}
	if d.action == "" {
		err = forget(ctx, cluster, d.backup)
	} else {
		// The operator looks at the pin again before the action begins.
		set := backup.DeleteSet(latest, d.action, sources.Find(latest.Spec.Subject.Blueprint))
		set.Name = request.Name(latest.Name, "delete")
		set.Spec.ServiceAccountName = cluster.InheritAccount(ctx, latest.Spec.ServiceAccountName)
		err = sets.Launch(ctx, o.onlyMessages(), cluster, set, sets.LaunchOptions{})
	}
	if err != nil {
		return err
	}
	return awaitRemoval(ctx, cluster, d.backup)
}

// onlyMessages leaves stdout to the names of what was deleted.
func (o *deleteOptions) onlyMessages() *session.Session {
	s := *o.Session
	s.Out = s.Messages
	return &s
}

// forget writes only over the version that was judged, so that it cannot pass over a new pin.
func forget(ctx context.Context, cluster *connect.Cluster, judged *davit.Backup) error {
	if judged.Status.State == davit.BackupDeleted {
		return nil
	}
	b := judged.DeepCopy()
	backup.Forget(b)
	_, err := cluster.Backups(b.Namespace).UpdateStatus(ctx, b, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return fmt.Errorf("%s has changed meanwhile, and was not deleted; run the command again", b.Name)
	}
	return err
}

// awaitRemoval waits for the object to go, since an action that deletes in the wrong place succeeds too.
func awaitRemoval(ctx context.Context, cluster *connect.Cluster, b *davit.Backup) error {
	const pause = 200 * time.Millisecond
	err := wait.PollUntilContextTimeout(ctx, pause, removalTime, true, func(ctx context.Context) (bool, error) {
		latest, err := readAgain(ctx, cluster, b)
		if errors.Is(err, errGone) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		b = latest
		if deletion := b.Status.Deletion; deletion != nil && deletion.Error != "" {
			return false, fmt.Errorf("%s was not deleted: %s", b.Name, deletion.Error)
		}
		return false, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		cause := cmp.Or(b.Status.Record.Error, "see the operator's log")
		return fmt.Errorf("%s is still listed, and the operator goes on trying to remove it: %s", b.Name, cause)
	}
	return err
}
