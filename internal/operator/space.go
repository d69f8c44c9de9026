package operator

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/functions/diagnostics"
	"github.com/davit/davit/internal/operator/actionset"
	"github.com/davit/davit/internal/operator/inventory"
	"github.com/davit/davit/internal/operator/mirror"
	"github.com/davit/davit/internal/operator/schedule"
	"github.com/davit/davit/internal/operator/tenancy"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// space is all that serves one namespace. It lasts as long as its context.
type space struct {
	tenancy.Terms
	leader *leader
	ctx    context.Context //nolint:containedctx // Its lanes and runs start from it at any time.
	// team is the namespace, or empty for the operator's own.
	team   string
	log    *logging.Log
	events record.EventRecorder

	mirror                               *mirror.Mirror
	sets, blueprints, schedules, backups *mirror.Shelf
	// allowance is nil for the operator's own namespace.
	allowance *engine.Allowance
	runner    *actionset.Reconciler
	inventory *inventory.Inventory
	ages      *schedule.Metrics
	lanes     lanes
	// loading orders the answers to whether the Backups can be read.
	loading sync.Mutex
}

func (l *leader) newSpace(ctx context.Context, terms tenancy.Terms) *space {
	s := &space{Terms: terms, leader: l, ctx: ctx, log: l.log, events: l.events}
	maxBytes := 0
	if terms.Namespace != l.Namespace {
		s.team = terms.Namespace
		s.log = l.log.With(map[string]string{logging.FieldTeam: s.team})
		s.events = limitEvents(l.events)
		maxBytes = l.Teams.MemoryBytes
		s.allowance = engine.NewAllowance(maxBytes)
	}
	s.newMirror(maxBytes)
	s.ages = schedule.NewMetrics(s.team)
	s.inventory = &inventory.Inventory{
		Namespace: s.Namespace,
		Client:    s.mirror.Client(),
		Live:      l.api,
		Cache:     s.backups.Objects,
		EngineAs:  s.engineAs,
		OpenStore: inventory.Stores{EngineAs: s.engineAs, Settings: l.settings}.Open,
		Events:    s.events,
		Log:       s.log.Entry,
		Now:       time.Now,
	}
	s.runner = actionset.New(ctx, actionset.Dependencies{
		Namespace:  s.Namespace,
		Team:       s.team != "",
		Draining:   s.Draining,
		Client:     s.mirror.Client(),
		Live:       l.api,
		Reader:     l.identities.own.Reader,
		Metadata:   l.metadata,
		Namespaces: l.cluster.Client.CoreV1(),
		EngineFor:  s.engineFor,
		Enqueue:    func(name string) { s.lanes.sets.Add(name) },
		IsNoted:    s.isNoted,
		Queue:      l.queue,
		Settings:   l.settings,
		SchemaErr:  l.schemas.err,
		Events:     s.events,
		Metrics:    l.metrics,
		Log:        s.log,
	})
	s.newLanes()
	return s
}

func (s *space) newMirror(maxBytes int) {
	s.mirror = mirror.New(s.leader.api, s.Namespace, maxBytes, s.fullnessChanged)
	s.sets = s.mirror.Add(mirror.Kind{
		Object:   &v1alpha1.ActionSet{},
		List:     &v1alpha1.ActionSetList{},
		Trim:     func(set client.Object) { actionset.TrimForCache(set.(*v1alpha1.ActionSet)) },
		Indexers: schedule.SetIndexers(),
	})
	s.blueprints = s.mirror.Add(mirror.Kind{Object: &v1alpha1.Blueprint{}, List: &v1alpha1.BlueprintList{}})
	s.schedules = s.mirror.Add(mirror.Kind{Object: &davit.Schedule{}, List: &davit.ScheduleList{}})
	s.backups = s.mirror.Add(mirror.Kind{
		Object:   &davit.Backup{},
		List:     &davit.BackupList{},
		Trim:     func(b client.Object) { inventory.TrimForCache(b.(*davit.Backup)) },
		Indexers: inventory.Indexers(),
	})
}

// engineAs returns an engine with the rights of a team's account, or with the operator's in its own namespace.
func (s *space) engineAs(serviceAccountName string) (*engine.Engine, error) {
	l := s.leader
	account, err := l.identities.of(s.Namespace, serviceAccountName)
	if err != nil {
		return nil, err
	}
	settings := l.settings.Snapshot
	if s.team != "" {
		settings = func() *config.Snapshot { return l.settings.Snapshot().ForTeams(l.Teams.AllowedEndpoints) }
	}
	return &engine.Engine{
		Cluster:   account.Cluster,
		Reader:    account.Reader,
		Rights:    account.Rights,
		Functions: l.functions,
		Config:    settings,
		Queue:     l.queue,
		Allowance: s.allowance,
		Log:       s.log,
		Observer:  &actionset.Observer{Blueprints: s.mirror, Events: s.events, Metrics: l.metrics, Queue: l.queue},
		Timeouts:  engine.DefaultTimeouts,
		Evidence:  diagnostics.OnFailure,
		Inventory: s.inventory,
	}, nil
}

func (s *space) engineFor(set *v1alpha1.ActionSet) (*engine.Engine, error) {
	e, err := s.engineAs(set.ServiceAccountName())
	if err != nil {
		return nil, err
	}
	e.ConfirmLocks = func(ctx context.Context) error { return s.confirmLocks(ctx, set) }
	return e, nil
}

// Run implements tenancy.Team.
func (s *space) Run() {
	var work sync.WaitGroup
	follow := func(served <-chan struct{}, shelf *mirror.Shelf, changed func(client.Object), loaded func()) {
		work.Go(func() {
			select {
			case <-served:
				shelf.Follow(s.ctx, changed, loaded)
			case <-s.ctx.Done():
			}
		})
	}
	always := make(chan struct{})
	close(always)
	follow(always, s.sets, s.setChanged, s.setsLoaded)
	follow(always, s.blueprints, s.blueprintChanged, func() {})
	follow(s.leader.schedulesServed, s.schedules, s.scheduleChanged, func() {})
	follow(s.leader.backupsServed, s.backups, s.backupChanged, s.updateInventory)
	work.Go(func() {
		// The sweep must know which sets this process runs, and comes after what is urgent.
		if s.mirror.Await(s.ctx, s.sets, s.blueprints) == nil {
			s.sweep(s.ctx)
		}
	})
	work.Go(func() { s.runner.MarkRegularly(s.ctx) })
	work.Wait()
	s.lanes.wait()
	s.runner.Close(s.ctx)
}

// IsIdle implements tenancy.Team. A backup that has just ended gets time for its record in the store.
func (s *space) IsIdle(ctx context.Context) bool {
	awaitsRecord := func(item any) bool {
		b := item.(*davit.Backup)
		isDue := b.Spec.Inputs.Profile != nil && !b.Spec.Failed && b.Status.Record.Path == ""
		return isDue && time.Since(b.CreationTimestamp.Time) < time.Minute
	}
	return s.runner.IsIdle(ctx) && !slices.ContainsFunc(s.backups.Objects.List(), awaitsRecord)
}

// updateInventory has all that needs the Backups wait while the cache may lack some.
func (s *space) updateInventory() {
	s.loading.Lock()
	defer s.loading.Unlock()
	switch {
	case s.mirror.Full():
		s.inventory.SetUnavailable(inventory.ErrFull)
	case s.backups.IsLoaded():
		s.inventory.SetReady(s.leader.installation)
	default:
		s.inventory.SetUnavailable(inventory.ErrLoading)
	}
}

func (s *space) fullnessChanged() {
	s.updateInventory()
	if !s.mirror.Full() {
		s.log.Info("The namespace's objects fit again")
		s.Report("")
		return
	}
	problem := fmt.Sprintf("its ActionSets, Blueprints, Schedules and Backups take more than %d MiB of the operator's "+
		"memory; delete some, or ask an admin to raise the chart value tenants.memoryMiB",
		s.leader.Teams.MemoryBytes>>20)
	s.log.WithField("error", problem).Error("Nothing starts in the namespace")
	s.Report(problem)
}
