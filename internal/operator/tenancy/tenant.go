package tenancy

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/operator/actionset"
)

// standing is what the operator's enrolment and a namespace's metadata say of it.
type standing int

const (
	enrolled standing = iota
	withdrawn
	terminating
	terminatingUnenrolled
	gone
)

const (
	// pollPause is between two looks at a claim that another operator holds, or at a namespace that drains.
	pollPause = 2 * time.Second
	// releasePause is between two searches for finalizers, which another operator may add until the end.
	releasePause = 10 * time.Second
)

// tenant takes one namespace through its states.
type tenant struct {
	*Tenancy
	name string
	log  *logging.Log
	// tried is closed after the first try at the claim.
	tried     chan struct{}
	markTried func()

	// standing and interrupt are guarded by Tenancy.mu. interrupt ends what is being done for the standing.
	standing  standing
	interrupt context.CancelFunc
}

func newTenant(tenancy *Tenancy, name string, now standing) *tenant {
	t := &tenant{
		Tenancy: tenancy, name: name, standing: now, interrupt: func() {}, tried: make(chan struct{}),
		log: tenancy.Log.With(map[string]string{logging.FieldTeam: name}),
	}
	t.markTried = sync.OnceFunc(func() { close(t.tried) })
	return t
}

func (t *tenant) change(now standing) {
	if now != t.standing {
		t.standing = now
		t.interrupt()
	}
}

// tend does what the standing calls for, until nothing is left to do or ctx ends.
func (t *tenant) tend(ctx context.Context) {
	defer t.markTried()
	for ctx.Err() == nil {
		current, cancel := context.WithCancel(ctx)
		t.mu.Lock()
		was := t.standing
		t.interrupt = cancel
		t.mu.Unlock()
		switch was {
		case enrolled:
			t.serve(current)
		case withdrawn:
			t.drain(current)
		case terminating, terminatingUnenrolled:
			t.release(current)
		case gone:
			t.Left(t.name)
		}
		done := t.leaveUnlessInterrupted(current)
		cancel()
		if done {
			return
		}
	}
}

func (t *tenant) leaveUnlessInterrupted(current context.Context) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if current.Err() != nil {
		return false
	}
	delete(t.tenants, t.name)
	return true
}

// serve returns only when ctx ends.
func (t *tenant) serve(ctx context.Context) {
	for t.awaitClaim(ctx) == nil {
		t.log.Info("Serving the namespace")
		t.runTeam(ctx, false)
		// A team can take its own claim away, as often as it likes.
		_ = access.Sleep(ctx, pollPause) // awaitClaim sees to ctx.
	}
}

func (t *tenant) drain(ctx context.Context) {
	held, err := t.renewOwnClaim(ctx)
	if held {
		t.log.Info("The namespace is no longer enrolled; only its runs under way go on")
		t.runTeam(ctx, true)
		err = t.giveUpClaim(ctx)
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		t.log.WithError(err).Warn("Could not give up the claim on the namespace")
	}
	t.Left(t.name)
	t.log.Info("No longer serving the namespace")
}

// runTeam returns when ctx ends or the claim is lost, or when a draining team is idle or wanted.
func (t *tenant) runTeam(ctx context.Context, draining bool) {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var helpers sync.WaitGroup
	reporter := &reporter{tenant: t, ctx: running, helpers: &helpers}
	team := t.Open(running, Terms{Namespace: t.name, Draining: draining, Report: reporter.report})
	t.markTried()
	helpers.Go(func() { stop(t.watchClaim(running, draining)) })
	if draining {
		helpers.Go(func() {
			for access.Sleep(running, pollPause) == nil && !team.IsIdle(running) {
			}
			stop(nil)
		})
	}
	team.Run()
	helpers.Wait()
	if ctx.Err() == nil && errors.Is(context.Cause(running), actionset.ErrLeaseLost) {
		t.log.Warn("Lost the claim on the namespace; its runs are left for whoever takes it")
		t.Left(t.name)
	}
}

const releaseFailed = "Could not remove the finalizers in a namespace that is being deleted"

// release returns only when ctx ends, which it does when the namespace is gone.
func (t *tenant) release(ctx context.Context) {
	t.markTried()
	t.Left(t.name)
	for ctx.Err() == nil {
		if err := actionset.ReleaseAll(ctx, t.Metadata, t.name); err != nil && ctx.Err() == nil {
			t.log.WithError(err).Warn(releaseFailed)
		}
		_ = access.Sleep(ctx, releasePause) // The loop's condition sees to ctx.
	}
}
