package engine

import (
	"context"
	"errors"
	"time"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// FormatVersion is the version of status.run, the frozen launch and the checkpoints.
// Format 2 adds turns. All actions of a run of format 1 have theirs.
const FormatVersion = 2

// Engine holds what all runs share.
type Engine struct {
	Cluster   *kubeclient.Cluster
	Functions function.Catalog
	Reader    param.Reader
	Rights    Rights
	Config    func() *config.Snapshot
	Queue     *Queue
	Log       *logging.Log
	Observer  Observer
	Timeouts  Timeouts
	// Allowance bounds what the runs of a team keep in memory together. Optional.
	Allowance *Allowance
	// Evidence serves diagnosticsOnFailure. Optional.
	Evidence Evidence
	// Inventory hears of each action's start and end. Optional.
	Inventory Inventory
	// ConfirmLocks returns once the Queue is sure to know every holder of a lock.
	// A run calls it before it asks for or relies on one. Optional.
	ConfirmLocks func(ctx context.Context) error
}

// Rights answers whether the engine may make a call.
type Rights interface {
	Allowed(ctx context.Context, right access.Right) (bool, error)
}

// Timeouts says how long the engine waits for things.
type Timeouts struct {
	// Write is how long a change may wait for the next write, to share it.
	Write time.Duration
	// Stop and Clean bound the tries to end an attempt and to remove what it left.
	Stop, Clean time.Duration
	// Rejoin is the grace period of an attempt whose timeout passed while no engine was running.
	// The attempt may have ended in time, and the engine needs a moment to find that out.
	Rejoin time.Duration
	// DeletedDefer bounds a deferPhase without a timeout of its own once its set is deleted.
	DeletedDefer time.Duration
}

// DefaultTimeouts are the values that the docs state.
var DefaultTimeouts = Timeouts{
	Write:        time.Second,
	Stop:         2 * time.Minute,
	Clean:        2 * time.Minute,
	Rejoin:       5 * time.Second,
	DeletedDefer: 10 * time.Minute,
}

// writeDelay grows with the load, so that a namespace's writes that can wait stay near ten a second in all.
func (r *Run) writeDelay() time.Duration {
	running, queued := r.engine.Queue.LoadIn(r.set.Namespace)
	return r.engine.Timeouts.Write * time.Duration(min(max(1, (running+queued)/10), 30))
}

// Store keeps one run. Only one call of Save runs at a time.
type Store interface {
	// Save makes the status durable, and waits out outages. While hold is true,
	// the set must keep its finalizer.
	Save(ctx context.Context, status *v1alpha1.ActionSetStatus, hold bool) error
	// Print adds lines to the set's log. It does not block, and may be called at any time.
	Print(block runlog.Block)
	// PutLaunch keeps a launch that is too large or too private for status, in place of any of that name.
	PutLaunch(ctx context.Context, name string, launch []byte) error
	GetLaunch(ctx context.Context, name string) ([]byte, error)
	// DeleteLaunch succeeds if the launch is absent.
	DeleteLaunch(ctx context.Context, name string) error
}

// A Store returns these errors when trying again cannot help.
var (
	ErrGone       = errors.New("the set no longer exists")
	ErrSuperseded = errors.New("another writer has changed the run")
	ErrTooLarge   = errors.New("the set is too large to store")
)

// ErrShutdown, as the cause that ends the context of [Run.Execute], says that no other
// process takes the run up before Execute has returned. The run may then make one more write.
var ErrShutdown = errors.New("the operator is shutting down")

// ErrNewerFormat means that the run is left alone, for the release that began it.
var ErrNewerFormat = errors.New("a newer release of Davit began this run; upgrade the operator again to finish it")
