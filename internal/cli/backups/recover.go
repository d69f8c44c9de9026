package backups

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/kit"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

type recoverOptions struct {
	importOptions
	embedded bool
}

// NewRecoverCommand returns davit recover.
func NewRecoverCommand(s *session.Session) *cobra.Command {
	o := &recoverOptions{importOptions: importOptions{Session: s}}
	cmd := &cobra.Command{
		Use:   "recover FILE",
		Short: "Bring the backups of a recovery kit into a new cluster",
		Long: `Bring the backups of a recovery kit into a new cluster. It applies the Profile,
imports the catalogue, and says what can be restored and how. This machine must
reach the store. It restores nothing, replaces nothing, and may be repeated.

It also creates the Blueprints and Schedules that signed records hold. The
Schedules are suspended, so that none backs up an empty application.`,
		Example: `  davit recover store.kit.yaml -n kanister
  davit recover store.kit.yaml --embedded`,
		Args: cobra.ExactArgs(1),
		RunE: session.Run(o.run),
	}
	o.bind(cmd)
	cmd.Flags().BoolVar(&o.embedded, "embedded", false, "create nothing, and say how to restore without an operator")
	return cmd
}

func (o *recoverOptions) run(ctx context.Context, args []string) error {
	cluster, err := o.ConnectFor(ctx, o.embedded)
	if err != nil {
		return err
	}
	if o.embedded {
		return o.runEmbedded(ctx, cluster, args[0])
	}
	if err := cluster.RequireOperator(ctx); err != nil {
		return fmt.Errorf("%w\nWithout an operator, add --embedded", err)
	}
	k, records, err := o.readKit(ctx, o.Session, cluster, args[0])
	if err != nil {
		return err
	}
	if err := k.Apply(ctx, cluster, o.Out); err != nil {
		return err
	}
	if err := o.createBlueprints(ctx, cluster, records); err != nil {
		return err
	}
	if err := o.importCatalogue(ctx, cluster, &records); err != nil {
		return err
	}
	schedules, err := o.createSchedules(ctx, cluster, records, k.Reference())
	if err != nil {
		return err
	}
	listed, err := List(ctx, cluster, "")
	if err != nil {
		return err
	}
	// A Backup gets another name if its own is taken.
	listed = filter(listed, func(b *davit.Backup) bool { return backup.UsesProfile(b, new(k.Reference())) })
	o.advise(ctx, listedSource{cluster}, cluster.Namespace, listed)
	for _, name := range schedules {
		// The restore of an application lets its Schedule go on.
		if slices.Contains(applicationsOf(listed), name) {
			continue
		}
		o.Out.Linef("\nOnce its data is back, and the old cluster has stopped, let the Schedule %s go on:\n  %s\n  %s",
			name, o.Suggestion("backups", "adopt", "--schedule", name), o.Suggestion("schedule", "resume", name))
	}
	return records.err()
}

func (o *recoverOptions) runEmbedded(ctx context.Context, cluster *connect.Cluster, path string) error {
	from, err := o.openKit(ctx, o.Session, cluster, path)
	if err != nil {
		return err
	}
	flags := []string{"--embedded", "--kit", path, "--set", "kandoImage=IMAGE"}
	if o.trustUnsigned {
		flags = append(flags, "--trust-unsigned")
	}
	if o.writtenBefore != "" {
		flags = append(flags, "--written-before", o.writtenBefore)
	}
	o.advise(ctx, from, cluster.Namespace, from.backups, flags...)
	if len(from.backups) > 0 {
		o.Out.Linef("\nIMAGE is Davit's image, which gives each pod its kando. A volume also needs --set toolsImage.")
	}
	return from.err()
}

func (o *recoverOptions) createBlueprints(ctx context.Context, cluster *connect.Cluster, records catalogue) error {
	sources, err := records.blueprints()
	if err != nil {
		return err
	}
	client := cluster.Blueprints(cluster.Namespace)
	for _, source := range sources {
		_, err := client.Create(ctx, source, kit.Strict)
		if err == nil {
			o.Out.Linef("blueprint/%s created", source.Name)
			continue
		}
		if !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create the Blueprint %s: %w", source.Name, err)
		}
		live, err := client.Get(ctx, source.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(live.Actions, source.Actions) {
			o.Messages.Warnf("the Blueprint %s exists, and differs from the one that made the newest backup; "+
				"to get that one, delete it and recover again", source.Name)
		}
	}
	return nil
}

// createSchedules returns the names of those that are suspended.
func (o *recoverOptions) createSchedules(
	ctx context.Context, cluster *connect.Cluster, records catalogue, profile v1alpha1.ObjectReference,
) ([]string, error) {
	schedules, err := records.schedules()
	if err != nil {
		return nil, err
	}
	var suspended []string
	for _, schedule := range schedules {
		settle(schedule, profile)
		live, err := cluster.Schedules().Create(ctx, schedule, kit.Strict)
		if err == nil {
			o.Out.Linef("schedule/%s created, suspended", schedule.Name)
		}
		if apierrors.IsAlreadyExists(err) {
			live, err = cluster.Schedules().Get(ctx, schedule.Name, metav1.GetOptions{})
		}
		if err != nil {
			return nil, fmt.Errorf("create the Schedule %s: %w", schedule.Name, err)
		}
		if live.Spec.Suspend {
			suspended = append(suspended, schedule.Name)
		}
	}
	return suspended, nil
}

// settle keeps a recovered Schedule from backing up or deleting anything, and leads it to the kit's Profile,
// which may be in another namespace now.
func settle(schedule *davit.Schedule, profile v1alpha1.ObjectReference) {
	spec := &schedule.Spec
	spec.Suspend, spec.AdoptImported = true, false
	for _, action := range spec.ActionSetTemplate.Spec.Actions {
		if action.Profile != nil && action.Profile.Name == profile.Name {
			action.Profile.Namespace = profile.Namespace
		}
	}
	if spec.CopyTo != nil && spec.CopyTo.Name == profile.Name {
		spec.CopyTo.Namespace = ""
	}
}

// advise gives the command that restores the newest backup of each subject, and what that still lacks.
func (o *recoverOptions) advise(
	ctx context.Context, from source, namespace string, backups []*davit.Backup, flags ...string,
) {
	backups = filter(backups, func(b *davit.Backup) bool { return whyUnusable(b) == "" })
	if len(backups) == 0 {
		o.Out.Linef("\nThe store has no backup that can be restored.")
	}
	for _, name := range applicationsOf(backups) {
		own := OfSchedule(backups, name)
		backups = filter(backups, func(b *davit.Backup) bool { return b.Spec.Origin.Schedule != name })
		parts := map[string]bool{}
		for _, b := range own {
			parts[application.PartName(b.Spec.Subject)] = true
		}
		o.Out.Styledf(console.Bold, "\nThe application %s: %s", name,
			strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		o.Out.Linef("  Backups: %d; the newest was taken %s.", len(own),
			view.Moment(own[0].Spec.StartTime.Time, time.Now()))
		o.Out.Linef("  Restore: %s", o.Suggestion(slices.Concat([]string{"restore", name}, flags)...))
	}
	for len(backups) > 0 {
		newest := backups[0]
		count := len(backups)
		backups = filter(backups, func(b *davit.Backup) bool {
			return !backup.SameData(b.Spec.Subject, newest.Spec.Subject)
		})
		o.Out.Styledf(console.Bold, "\n%s", view.SubjectOf(newest.Spec.Subject))
		o.Out.Linef("  Backups: %d; the newest was taken %s.", count-len(backups),
			view.Moment(newest.Spec.StartTime.Time, time.Now()))
		restore := []v1alpha1.ActionSpec{backup.FollowUp(newest, "restore")}
		for _, lack := range whatIsMissing(ctx, from.reader(), namespace, restore, nothingComes) {
			o.Out.Linef("  First: %s.", lack)
		}
		o.Out.Linef("  Restore: %s", o.Suggestion(slices.Concat([]string{"restore", newest.Name}, flags)...))
	}
}

// applicationsOf names the Schedules that have saved a namespace's objects.
func applicationsOf(backups []*davit.Backup) []string {
	return schedulesOf(filter(backups, isOfObjects))
}
