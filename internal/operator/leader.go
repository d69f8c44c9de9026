package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/keyed"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/operator/inventory"
	"github.com/davit/davit/internal/operator/notifier"
	"github.com/davit/davit/internal/operator/schedule"
	"github.com/davit/davit/internal/operator/settings"
	"github.com/davit/davit/internal/operator/tenancy"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// leader holds what lasts as long as this replica has the lease.
type leader struct {
	*operator
	// api reaches the API server as the operator, without a cache.
	api        client.WithWatch
	identities *identities
	events     record.EventRecorder
	schemas    *schemas
	// backupsServed and schedulesServed are closed once those kinds can be used. installation is set before.
	backupsServed, schedulesServed chan struct{}
	installation                   string

	sender *notifier.Sender
	// hasURL gets a value when notifyURL is set.
	hasURL chan struct{}

	home *space
	// teamWorkers bounds what the teams' reconcilers do at once, by reconciler.
	teamWorkers *keyed.Semaphore[string]
	// teamsSettled is closed once the teams of the start have their spaces.
	teamsSettled chan struct{}
	mu           sync.Mutex
	teams        map[string]*space
}

// lead runs the reconcilers until ctx ends, and returns once nothing acts any more.
func (o *operator) lead(ctx context.Context, term metav1.MicroTime) error {
	api, err := newClient(o.cluster)
	if err != nil {
		return fmt.Errorf("set up the controllers: %w", err)
	}
	events, stopEvents := newRecorder(o.cluster.Client.CoreV1(), api.Scheme())
	defer stopEvents()
	defer o.queue.Clear()
	l := &leader{
		operator:        o,
		api:             api,
		identities:      newIdentities(o.cluster),
		events:          events,
		schemas:         &schemas{check: o.checkCRDs, log: o.log},
		backupsServed:   make(chan struct{}),
		schedulesServed: make(chan struct{}),
		sender:          notifier.NewSender(o.settings, o.metrics),
		hasURL:          make(chan struct{}, 1),
		teamWorkers:     keyed.NewSemaphore[string](allTeamsWorkers, time.Hour),
		teamsSettled:    make(chan struct{}),
		teams:           map[string]*space{},
	}
	if err := l.schemas.refresh(ctx); err != nil {
		return err
	}
	l.home = l.newSpace(ctx, tenancy.Terms{Namespace: o.Namespace})
	if err := ctrlmetrics.Registry.Register(l); err == nil {
		defer ctrlmetrics.Registry.Unregister(l)
	}
	followSettings, err := l.loadSettings(ctx)
	if err != nil {
		return err
	}
	var work sync.WaitGroup
	work.Go(l.home.Run)
	work.Go(followSettings)
	work.Go(func() { l.answerNotifyTests(ctx) })
	work.Go(func() { l.schemas.awaitUpgrade(ctx, l.enqueueSets) })
	work.Go(func() { l.awaitBackups(ctx) })
	work.Go(func() { l.awaitSchedules(ctx) })
	work.Go(func() { l.serveTeams(ctx, term) })
	work.Wait()
	return nil
}

func newClient(cluster *kubeclient.Cluster) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), davit.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(cluster.REST, cluster.HTTP)
	if err != nil {
		return nil, err
	}
	return client.NewWithWatch(cluster.REST, client.Options{Scheme: scheme, Mapper: mapper, HTTPClient: cluster.HTTP})
}

// loadSettings loads davit-config before any set is reconciled. It returns what follows its changes.
func (l *leader) loadSettings(ctx context.Context) (follow func(), err error) {
	reconciler := &settings.Reconciler{
		Namespace:    l.Namespace,
		Client:       l.api,
		Settings:     l.settings,
		LimitChanged: l.queue.LimitChanged,
		EnqueueSets:  l.enqueueSets,
		Events:       l.events,
		Metrics:      l.metrics,
		Log:          l.log,
	}
	core := l.cluster.Client.CoreV1()
	first := config.Read(ctx, core, l.Namespace)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	load := func(object config.Object) {
		reconciler.Reconcile(ctx, object)
		l.wakeNotifiers()
	}
	load(first)
	return func() { config.Watch(ctx, core, l.Namespace, first, load) }, nil
}

func (l *leader) spaces() []*space {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append(slices.Collect(maps.Values(l.teams)), l.home)
}

// enqueueSets has every set reconciled again. A space that is still loading does that anyway.
func (l *leader) enqueueSets(ctx context.Context) {
	for _, s := range l.spaces() {
		if s.sets.IsLoaded() {
			s.runner.EnqueueAll(ctx)
		}
	}
}

// Describe implements prometheus.Collector.
func (*leader) Describe(descriptions chan<- *prometheus.Desc) {
	inventory.Describe(descriptions)
	schedule.Describe(descriptions)
	descriptions <- pendingNotifications
}

// Collect implements prometheus.Collector.
func (l *leader) Collect(samples chan<- prometheus.Metric) {
	for _, s := range l.spaces() {
		s.inventory.Collect(s.team, samples)
		s.ages.Collect(samples)
		s.collectPending(samples)
	}
}
