package tenancy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/claim"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/operator/actionset"
)

// Enrolment says which namespaces are teams'. The zero value enrols none.
type Enrolment struct {
	Namespaces []string
	// Selector may be nil.
	Selector labels.Selector
}

// IsZero reports whether no namespace can be enrolled.
func (e Enrolment) IsZero() bool { return len(e.Namespaces) == 0 && e.Selector == nil }

func (e Enrolment) covers(namespace metav1.Object) bool {
	selected := e.Selector != nil && e.Selector.Matches(labels.Set(namespace.GetLabels()))
	return selected || slices.Contains(e.Namespaces, namespace.GetName())
}

// Team is one namespace's reconcilers and runs.
type Team interface {
	// Run returns once its context has ended, and nothing acts any more.
	Run()
	// IsIdle reports whether no set is under way.
	IsIdle(ctx context.Context) bool
}

// Terms are what a Team is opened with.
type Terms struct {
	Namespace string
	Draining  bool
	// Report tells the team why nothing starts, or with "" that all is well. It does not block.
	Report func(problem string)
}

// Tenancy serves the enrolled namespaces for as long as this replica leads.
type Tenancy struct {
	Enrolment
	// Home is the operator's namespace, and Term the acquireTime of its Lease.
	Home string
	Term metav1.MicroTime
	// Marks returns annotations for a claim.
	Marks    func() map[string]string
	Leases   coordinationclient.LeasesGetter
	Metadata metadata.Interface
	// Open prepares a Team that lasts as long as ctx.
	Open func(ctx context.Context, terms Terms) Team
	// Left hears of a namespace whose runs are no longer this operator's.
	Left func(namespace string)
	// Settled is called once each namespace of the start has been opened, or found to be another's.
	Settled func()
	Log     *logging.Log

	mu      sync.Mutex
	tenants map[string]*tenant
	// strays are being deleted, and are not known to have been served. Each has what ends the wait for it.
	strays  map[string]context.CancelFunc
	tending sync.WaitGroup
	// claiming bounds the requests of a start with many namespaces.
	claiming *semaphore.Weighted
}

const concurrentClaims = 16

// Run returns once ctx has ended, and nothing acts any more.
func (t *Tenancy) Run(ctx context.Context) {
	t.tenants = map[string]*tenant{}
	t.strays = map[string]context.CancelFunc{}
	t.claiming = semaphore.NewWeighted(concurrentClaims)
	defer t.tending.Wait()
	// An earlier leader may have left runs in a namespace that is not enrolled any more.
	claimed, err := access.Retry(ctx, func() ([]string, error) { return claim.ListOf(ctx, t.Leases, t.Home) })
	if err != nil && ctx.Err() == nil {
		t.Log.WithError(err).Error("Could not list the claims on teams' namespaces")
		t.Settled()
	}
	namespaces := t.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	see := func(item any) {
		namespace := item.(*metav1.PartialObjectMetadata)
		t.see(ctx, namespace.Name, t.standingOf(namespace), slices.Contains(claimed, namespace.Name))
	}
	_, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ObjectType: &metav1.PartialObjectMetadata{},
		ListerWatcher: &toolscache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return namespaces.List(ctx, options)
			},
			WatchFuncWithContext: namespaces.Watch,
		},
		Transform: func(item any) (any, error) {
			namespace := item.(*metav1.PartialObjectMetadata)
			namespace.ManagedFields, namespace.Annotations = nil, nil
			return namespace, nil
		},
		Handler: toolscache.ResourceEventHandlerFuncs{
			AddFunc:    see,
			UpdateFunc: func(_, item any) { see(item) },
			DeleteFunc: func(item any) {
				name, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(item) // A namespace has a name.
				t.see(ctx, name, gone, false)
			},
		},
	})
	t.tending.Go(func() {
		if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			t.awaitFirstTries(ctx)
		}
	})
	informer.RunWithContext(ctx)
}

func (t *Tenancy) standingOf(namespace *metav1.PartialObjectMetadata) standing {
	isEnrolled := t.covers(namespace)
	switch {
	case namespace.Name == t.Home:
		return gone
	case namespace.DeletionTimestamp != nil && isEnrolled:
		return terminating
	case namespace.DeletionTimestamp != nil:
		return terminatingUnenrolled
	case isEnrolled:
		return enrolled
	}
	return withdrawn
}

// see passes on how a namespace stands. One that is not enrolled matters only if this operator has served it.
func (t *Tenancy) see(ctx context.Context, name string, now standing, wasClaimed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.tenants[name]
	switch {
	case known != nil:
		known.change(now)
	case now == enrolled || now == terminating || (wasClaimed && now != gone):
		fresh := newTenant(t, name, now)
		t.tenants[name] = fresh
		t.tending.Go(func() { fresh.tend(ctx) })
	case now == terminatingUnenrolled && t.strays[name] == nil:
		waiting, cancel := context.WithCancel(ctx)
		t.strays[name] = cancel
		t.tending.Go(func() { t.releaseStray(waiting, name) })
	}
	if cancel := t.strays[name]; cancel != nil && now == gone {
		cancel()
		delete(t.strays, name)
	}
}

// strayGrace is ample for an operator that serves a namespace to end its runs.
const strayGrace = 2 * time.Minute

// releaseStray lets a namespace go that nobody serves any more. Its claim went with it, and may have been ours.
func (t *Tenancy) releaseStray(ctx context.Context, name string) {
	if access.Sleep(ctx, strayGrace) != nil {
		return
	}
	_, err := access.Retry(ctx, func() (struct{}, error) {
		return struct{}{}, actionset.ReleaseAll(ctx, t.Metadata, name)
	})
	if err != nil && ctx.Err() == nil {
		t.Log.WithField(logging.FieldTeam, name).WithError(err).Warn(releaseFailed)
	}
}

func (t *Tenancy) awaitFirstTries(ctx context.Context) {
	t.mu.Lock()
	tenants := slices.Collect(maps.Values(t.tenants))
	t.mu.Unlock()
	for _, known := range tenants {
		select {
		case <-known.tried:
		case <-ctx.Done():
			return
		}
	}
	t.Settled()
}
