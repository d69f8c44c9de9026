package schedule

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/operator/inventory"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Scheduler does what a round of a Schedule calls for.
type Scheduler struct{ Dependencies }

// Reconcile implements reconcile.Reconciler.
func (s *Scheduler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	schedule, err := s.read(ctx, request)
	if schedule == nil {
		s.Metrics.forget(request.Name)
		return reconcile.Result{}, err
	}
	sets, err := s.Inventory.Sets(ctx, client.MatchingFields{scheduleIndex: schedule.Name})
	if err != nil {
		return reconcile.Result{}, err
	}
	// Asked first, since a cache that is still being filled has only some of them.
	unavailable := s.Inventory.Err()
	round := plan.New(schedule, s.Inventory.Blueprints(ctx)).NewRound(s.Now(), sets, s.Inventory.Of(schedule.Name))

	err = s.run(ctx, round, unavailable)
	switch {
	case apierrors.IsConflict(err):
		// The cache was behind, and its next event brings the Schedule back here.
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(round.Wake.Sub(s.Now()), time.Millisecond)}, nil
}

// run makes backups even if the Backups cannot be read. All else needs them.
func (s *Scheduler) run(ctx context.Context, round *plan.Round, unavailable error) error {
	stored := round.Status.DeepCopy()
	starter := func(start plan.Start) (bool, error) { return s.start(ctx, round, start) }
	served := round.ServeBackups(starter)
	switch {
	case unavailable == nil:
		served = errors.Join(served, round.ServeDrills(starter), s.copy(ctx, round))
		round.SummarizeBackups()
	case errors.Is(unavailable, inventory.ErrLoading):
		round.WakeBy(round.Now.Add(time.Second))
	default:
		round.WithoutBackups(unavailable)
	}
	round.SummarizeSets()
	// Nothing is removed until status has its slot and its outcome.
	if err := s.save(ctx, round, stored); err != nil {
		return errors.Join(served, err)
	}
	var tidied error
	if unavailable == nil {
		tidied = errors.Join(s.prune(ctx, round), s.removeSpentSets(ctx, round), s.save(ctx, round, stored))
	}
	if !errors.Is(unavailable, inventory.ErrLoading) {
		s.Metrics.observe(round)
	}
	return errors.Join(served, tidied)
}

// save writes status if it differs from the stored one, and tells the round's events.
func (s *Scheduler) save(ctx context.Context, round *plan.Round, stored *davit.ScheduleStatus) error {
	if !equality.Semantic.DeepEqual(*stored, round.Status) {
		if err := s.Client.Status().Update(ctx, round.Schedule); err != nil {
			// The next round finds the same problems, and warns of them then.
			isWarning := func(event plan.Event) bool { return event.Type == corev1.EventTypeWarning }
			round.Events = slices.DeleteFunc(round.Events, isWarning)
			s.tell(round)
			return err
		}
		round.Status.DeepCopyInto(stored)
	}
	s.tell(round)
	return nil
}

func (s *Scheduler) tell(round *plan.Round) {
	log := s.Log.WithField("Schedule", round.Name)
	for _, event := range round.Events {
		s.Events.Event(round.Schedule, event.Type, event.Reason, event.Message)
		if event.Type == corev1.EventTypeWarning {
			log.Warn(event.Message)
		} else {
			log.Info(event.Message)
		}
	}
	round.Events = nil
}

// copy starts the next second copy, if one is due.
func (s *Scheduler) copy(ctx context.Context, round *plan.Round) error {
	try := round.NextCopy()
	if try == nil {
		return nil
	}
	whole, err := s.Inventory.Whole(ctx, try.Backup)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	_, err = s.create(ctx, round, round.CopySet(whole, try.Number))
	return err
}

func (s *Scheduler) start(ctx context.Context, round *plan.Round, start plan.Start) (exists bool, err error) {
	if start.Create != nil {
		return s.create(ctx, round, start.Create)
	}
	for _, set := range start.Cancel {
		if set.Spec != nil && set.Spec.Cancel {
			continue
		}
		round.Tell("Replacing", "Cancelling the ActionSet %s, since the next slot has come", set.Name)
		cancel := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"cancel":true}}`))
		err = errors.Join(err, client.IgnoreNotFound(s.Client.Patch(ctx, set.DeepCopy(), cancel)))
	}
	return start.Exists, err
}

// create reports whether the set exists now.
func (s *Scheduler) create(ctx context.Context, round *plan.Round, set *cr.ActionSet) (bool, error) {
	err := s.Client.Create(ctx, set)
	if err == nil {
		round.Sets = append(round.Sets, set)
		round.Tell("Created", "Created the ActionSet %s", set.Name)
		return true, nil
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		round.Refused(set, err)
		return false, nil
	}
	if !apierrors.IsAlreadyExists(err) {
		return false, err
	}
	// The cache was behind, unless the name is another's.
	var other cr.ActionSet
	if err := s.Live.Get(ctx, client.ObjectKeyFromObject(set), &other); err != nil {
		return false, err
	}
	if other.Labels[davit.ScheduleLabel] != round.Name {
		round.Refused(set, errors.New("another ActionSet has the name "+set.Name))
		return false, nil
	}
	return true, nil
}

func (s *Scheduler) removeSpentSets(ctx context.Context, round *plan.Round) error {
	var errs []error
	for _, set := range round.SpentSets() {
		if set.DeletionTimestamp == nil {
			err := s.Client.Delete(ctx, set.DeepCopy(), client.Preconditions{UID: &set.UID})
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return errors.Join(errs...)
}
