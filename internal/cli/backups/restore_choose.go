package backups

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/cli/view"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func (o *restoreOptions) choose(ctx context.Context, args []string) (*connect.Cluster, choice, error) {
	cluster, err := o.ConnectFor(ctx, o.inputs.Embedded)
	if err != nil {
		return nil, choice{}, err
	}
	o.from = listedSource{cluster}
	listing := o.Suggestion("backups")
	if o.inputs.Embedded {
		listing = o.Suggestion("recover", o.kit, "--embedded")
		o.from, err = o.records.openKit(ctx, o.Session, cluster, o.kit)
	}
	var chosen choice
	switch {
	case err != nil:
	case len(args) > 0:
		chosen, err = o.chooseByName(ctx, cluster, args[0])
	default:
		chosen, err = o.chooseNewest(ctx, cluster)
	}
	if errors.Is(err, errNoSuchBackup) || errors.Is(err, request.ErrNoBackup) {
		err = fmt.Errorf("%w; see %s", err, listing)
		// The wrong namespace is the likelier cause where no operator serves it.
		if !o.inputs.Embedded {
			err = errors.Join(err, cluster.RequireOperator(ctx))
		}
	}
	return cluster, chosen, err
}

// chooseByName takes a name for a Backup's or a set's, and else for a Schedule's.
func (o *restoreOptions) chooseByName(ctx context.Context, cluster *connect.Cluster, name string) (choice, error) {
	scheduleName := request.ScheduleName(name)
	noBackup := fmt.Errorf("%w of a Schedule %q", request.ErrNoBackup, scheduleName)
	if scheduleName == name && o.before == "" {
		chosen, err := o.chooseNamed(ctx, cluster, name)
		if !errors.Is(err, request.ErrNoBackup) {
			return chosen, err
		}
		noBackup = err
	}
	all, err := o.from.all(ctx)
	switch {
	case err != nil:
		return choice{}, err
	case len(OfSchedule(all, scheduleName)) == 0 && len(schedulesOf(all)) > 0:
		return choice{}, fmt.Errorf("%w; of the Schedules with backups, %s", noBackup,
			suggest.Among(scheduleName, schedulesOf(all)))
	case len(OfSchedule(all, scheduleName)) == 0:
		return choice{}, noBackup
	case o.force || (o.search.schedule != "" && o.search.schedule != scheduleName):
		return choice{}, session.UsageErrorf("%s is a Schedule, so drop --force and --schedule", scheduleName)
	}
	o.search.schedule = scheduleName
	return o.chooseNewest(ctx, cluster)
}

func (o *restoreOptions) chooseNamed(ctx context.Context, cluster *connect.Cluster, name string) (choice, error) {
	named, err := o.from.named(ctx, name)
	if err != nil {
		return choice{}, err
	}
	target, err := spellTarget(cluster, o.search.target, named)
	if err != nil {
		return choice{}, err
	}
	wanted := filters{schedule: o.search.schedule, origin: o.search.origin, target: target}
	chosen := choice{backups: filter(named, wanted.fit)}
	if len(chosen.backups) == 0 {
		return choice{}, session.UsageErrorf(
			"%s does not fit --schedule, --target or --origin; correct the name, or drop those", name)
	}
	var refusals []error
	for _, b := range chosen.backups {
		refusals = append(refusals, checkRestorable(b, o.force))
		if why := whyUnusable(b); why != "" {
			chosen.warnf("%s is tried although %s", b.Name, why)
		}
	}
	if len(chosen.backups) > 1 && slices.ContainsFunc(chosen.backups, isOfObjects) {
		chosen.parts = partsOfSet(chosen.backups)
		chosen.older, err = o.olderThan(ctx, chosen.parts[0].backup)
		refusals = append(refusals, err)
	}
	return chosen, errors.Join(refusals...)
}

// olderThan returns the earlier backups of one's Schedule and installation.
func (o *restoreOptions) olderThan(ctx context.Context, b *davit.Backup) ([]*davit.Backup, error) {
	if b.Spec.Origin.Schedule == "" {
		return nil, nil
	}
	all, err := o.from.all(ctx)
	return filter(OfSchedule(all, b.Spec.Origin.Schedule), func(other *davit.Backup) bool {
		return view.OriginOf(other) == view.OriginOf(b) && backup.NewestFirst(b, other) < 0
	}), err
}

func (o *restoreOptions) chooseNewest(ctx context.Context, cluster *connect.Cluster) (choice, error) {
	all, err := o.from.all(ctx)
	if err != nil {
		return choice{}, err
	}
	wanted := o.search
	wanted.target, err = spellTarget(cluster, wanted.target, all)
	if err != nil {
		return choice{}, err
	}
	candidates, err := wanted.candidates(all)
	if err != nil {
		return choice{}, err
	}
	schedule, err := o.from.schedule(ctx, candidates[0].Spec.Origin.Schedule)
	if err != nil {
		return choice{}, err
	}
	choose := wanted.choose
	if wanted.target == "" && slices.ContainsFunc(candidates, isOfObjects) {
		choose = wanted.chooseParts
	}
	chosen, err := choose(candidates, schedule, o.blueprints(ctx, cluster).Source)
	chosen.noteUnscheduled(filter(all, wanted.isInTime))
	return chosen, err
}
