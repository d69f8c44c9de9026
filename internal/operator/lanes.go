package operator

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/operator/blueprint"
	"github.com/davit/davit/internal/operator/inventory"
	"github.com/davit/davit/internal/operator/lane"
	"github.com/davit/davit/internal/operator/mirror"
	"github.com/davit/davit/internal/operator/schedule"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// lanes are the reconcilers of one namespace.
type lanes struct {
	sets, blueprints, recorder, keeper     *lane.Lane
	scheduler, launchChecker, storeChecker *lane.Lane
	coverageChecker, notifier              *lane.Lane
}

func (l lanes) wait() {
	for _, each := range []*lane.Lane{
		l.sets, l.blueprints, l.recorder, l.keeper, l.scheduler, l.launchChecker, l.storeChecker,
		l.coverageChecker, l.notifier,
	} {
		each.Wait()
	}
}

func (s *space) newLanes() {
	l := s.leader
	deps := schedule.Dependencies{
		Client:    s.mirror.Client(),
		Live:      l.api,
		Inventory: s.inventory,
		Settings:  l.settings,
		Events:    s.events,
		Log:       s.log.Entry,
		Metrics:   s.ages,
		Now:       time.Now,
	}
	checker := &blueprint.Reconciler{Client: s.mirror, Functions: l.functions, Events: s.events}
	launches := &schedule.LaunchChecker{Dependencies: deps}
	stores := &schedule.StoreChecker{Dependencies: deps}
	s.lanes = lanes{
		sets:          s.newLane("actionset", s.runner, 1, time.Minute),
		blueprints:    s.newLane("blueprint", checker, 1, time.Minute),
		recorder:      s.newLane("recorder", &inventory.Recorder{Inventory: s.inventory}, 1, time.Minute, s.backups),
		keeper:        s.newLane("backup", &inventory.Keeper{Inventory: s.inventory}, 4, 5*time.Minute, s.backups),
		scheduler:     s.newLane("schedule", &schedule.Scheduler{Dependencies: deps}, 16, 10*time.Second, s.schedules),
		launchChecker: s.newLane("launch-check", launches, 4, time.Minute, s.schedules),
		storeChecker:  s.newLane("store-check", stores, 2, time.Minute, s.schedules),
		notifier:      s.newNotifierLane(),
	}
	coverage := &schedule.CoverageChecker{Dependencies: deps, Schedules: s.listSchedules}
	s.lanes.coverageChecker = s.newLane("coverage-check", coverage, 2, time.Minute, s.schedules)
}

// listSchedules returns the cache's own objects.
func (s *space) listSchedules() []*davit.Schedule {
	var all []*davit.Schedule
	for _, item := range s.schedules.Objects.List() {
		all = append(all, item.(*davit.Schedule))
	}
	return all
}

// isNoted reports whether a finished backup's Schedule knows its outcome, or is gone.
func (s *space) isNoted(set *v1alpha1.ActionSet) bool {
	if !s.schedules.IsLoaded() {
		return false
	}
	// A store in memory does not fail.
	item, _, _ := s.schedules.Objects.GetByKey(s.Namespace + "/" + set.Labels[davit.ScheduleLabel])
	owner, exists := item.(*davit.Schedule)
	return !exists || owner.DeletionTimestamp != nil || plan.HasNoted(owner, set)
}

// newLane returns a lane that works once the sets, the Blueprints and what else it needs are loaded.
func (s *space) newLane(
	name string, reconciler reconcile.Reconciler, workers int, slowest time.Duration, needs ...*mirror.Shelf,
) *lane.Lane {
	needs = append(needs, s.sets, s.blueprints)
	if s.team != "" {
		workers = min(workers, oneTeamsWorkers)
	}
	if s.Draining && !slices.Contains([]string{"actionset", "recorder", "backup"}, name) {
		workers = 0
	}
	return lane.New(s.ctx, lane.Options{
		Namespace:  s.Namespace,
		Reconciler: reconciler,
		Workers:    workers,
		Slowest:    slowest,
		Log:        s.log.WithField("controller", name),
		Admit: func(ctx context.Context) (func(), error) {
			if err := s.mirror.Await(ctx, needs...); err != nil || s.team == "" {
				return func() {}, err
			}
			return s.leader.teamWorkers.Acquire(ctx, name)
		},
	})
}

// setsLoaded looks at the sets that had turns under an earlier space, and may have been deleted since.
func (s *space) setsLoaded() {
	for _, name := range s.leader.queue.SetsIn(s.Namespace) {
		s.lanes.sets.Add(name)
	}
}

func (s *space) setChanged(set client.Object) {
	s.lanes.sets.Add(set.GetName())
	if inventory.NeedsRecorder(set.(*v1alpha1.ActionSet)) {
		// The Recorder takes all sets in one reconcile.
		s.lanes.recorder.Add("")
	}
	s.wakeScheduleOf(set)
}

func (s *space) backupChanged(b client.Object) {
	s.lanes.keeper.Add(b.GetName())
	s.wakeScheduleOf(b)
}

func (s *space) wakeScheduleOf(object client.Object) {
	for _, name := range schedule.Of(object) {
		s.lanes.scheduler.Add(name)
	}
}

func (s *space) blueprintChanged(source client.Object) {
	s.lanes.blueprints.Add(source.GetName())
	for _, user := range s.listSchedules() {
		if schedule.Uses(user, source.GetName()) {
			s.lanes.scheduler.Add(user.Name)
			s.lanes.launchChecker.Add(user.Name)
		}
	}
}

func (s *space) scheduleChanged(changed client.Object) {
	s.lanes.scheduler.Add(changed.GetName())
	s.lanes.launchChecker.Add(changed.GetName())
	s.lanes.storeChecker.Add(changed.GetName())
	s.lanes.notifier.Add(changed.GetName())
	s.lanes.coverageChecker.Add(changed.GetName())
}
