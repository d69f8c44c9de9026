package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/engine"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Inventory is the list of the Backups of one namespace.
type Inventory struct {
	Namespace string
	// Client reads sets, Schedules and Blueprints from the namespace's cache, and writes.
	Client client.Client
	// Live reads from the API server.
	Live client.Reader
	// Cache holds the Backups as TrimForCache leaves them, with Indexers.
	Cache toolscache.Indexer
	// EngineAs returns the engine that has the rights of a team's service account, or else the operator's.
	EngineAs func(serviceAccountName string) (*engine.Engine, error)
	// OpenStore opens a backup's store from above the prefix, unless its Profile has come to point elsewhere.
	OpenStore func(context.Context, *davit.Backup) (backup.Store, error)
	Events    record.EventRecorder
	Log       *logrus.Entry
	Now       func() time.Time

	// deciding keeps a delete and a restore of one backup from both being let go.
	deciding sync.Mutex
	state    atomic.Pointer[state]
}

var _ engine.Inventory = (*Inventory)(nil)

type state struct {
	// installation tells this operator from others.
	installation string
	err          error
}

// ErrLoading says that the cache is still being filled.
var ErrLoading = errors.New("the Backups are being read")

// ErrFull is an ErrLoading that lasts until a team has deleted some of its objects.
var ErrFull = fmt.Errorf("%w, and do not fit", ErrLoading)

// SetReady says that the cache is filled.
func (inv *Inventory) SetReady(installation string) {
	inv.state.Store(&state{installation: installation})
}

// SetUnavailable says why the Backups cannot be read. Sets then run without them.
func (inv *Inventory) SetUnavailable(cause error) { inv.state.Store(&state{err: cause}) }

// Err is nil once the Backups can be read.
func (inv *Inventory) Err() error {
	if current := inv.state.Load(); current != nil {
		return current.err
	}
	return ErrLoading
}

// await is Err once the cache is filled, or cannot be.
func (inv *Inventory) await(ctx context.Context) error {
	return inv.awaitWhile(ctx, func(err error) bool { return errors.Is(err, ErrLoading) })
}

// awaitUnlessFull is for work that can be left for later, and meanwhile holds locks.
func (inv *Inventory) awaitUnlessFull(ctx context.Context) error {
	return inv.awaitWhile(ctx, func(err error) bool { return errors.Is(err, ErrLoading) && !errors.Is(err, ErrFull) })
}

func (inv *Inventory) awaitWhile(ctx context.Context, isPassing func(error) bool) error {
	const pause = 50 * time.Millisecond
	err := wait.PollUntilContextCancel(ctx, pause, true, func(context.Context) (bool, error) {
		return !isPassing(inv.Err()), nil
	})
	return cmp.Or(err, inv.Err())
}

// Blueprints finds the Blueprints of the namespace, and those that are compiled in.
func (inv *Inventory) Blueprints(ctx context.Context) backup.Blueprints {
	return func(name string) *cr.Blueprint {
		if blueprints.IsBuiltin(name) {
			return blueprints.Find(name)
		}
		var found cr.Blueprint
		if inv.Client.Get(ctx, inv.key(name), &found, client.UnsafeDisableDeepCopy) != nil {
			return nil
		}
		return &found
	}
}

func (inv *Inventory) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: inv.Namespace, Name: name}
}

// Sets returns the cache's sets, which nobody may change.
func (inv *Inventory) Sets(ctx context.Context, options ...client.ListOption) ([]*cr.ActionSet, error) {
	var list cr.ActionSetList
	if err := inv.Client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	sets := make([]*cr.ActionSet, len(list.Items))
	for i := range list.Items {
		sets[i] = &list.Items[i]
	}
	return sets, nil
}

// set returns the cache's set of that name, or nil.
func (inv *Inventory) set(ctx context.Context, name string) *cr.ActionSet {
	var set cr.ActionSet
	if inv.Client.Get(ctx, inv.key(name), &set, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return &set
}

// Guard returns what a delete must leave alone at this moment.
func (inv *Inventory) Guard(ctx context.Context) (*backup.Guard, error) {
	// A set is read before the Backup that it makes, so that no backup falls between the two lists.
	sets, err := inv.Sets(ctx)
	return &backup.Guard{Sets: sets, Backups: inv.All(), Blueprints: inv.Blueprints(ctx)}, err
}

// tell makes an event of the Backup, and of its Schedule, which outlasts it.
func (inv *Inventory) tell(ctx context.Context, b *davit.Backup, kind, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	inv.Events.Event(b, kind, reason, message)
	var schedule davit.Schedule
	if b.Spec.Origin.Schedule != "" && inv.Client.Get(ctx, inv.key(b.Spec.Origin.Schedule), &schedule) == nil {
		inv.Events.Event(&schedule, kind, reason, message)
	}
	log := inv.Log.WithField("Backup", b.Name)
	if kind == corev1.EventTypeWarning {
		log.Warn(message)
	} else {
		log.Info(message)
	}
}
