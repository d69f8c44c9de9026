// Package agent is the resident collector of a node, which replaces AKS Periscope.
//
// The resident process only watches and queues. Each run is a process of its own, so
// that all its memory is given back and its crash ends nothing else.
package agent

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/davit/davit/internal/diagnostics/node"
)

const runIDKey = "DIAGNOSTIC_RUN_ID"

// ErrRefused ends a run for good: its ID is not valid, or not free.
var ErrRefused = errors.New("the run is refused")

// Agent runs once for each run ID that it sees, one run at a time.
type Agent struct {
	Paths node.Paths
	// Run does one run. After any error but ErrRefused, it is called again.
	Run func(ctx context.Context, id string) error
	// FirstPause is the wait before failed runs are tried again. It doubles, up to 16 times as long.
	FirstPause time.Duration
	// OnIdle is called whenever nothing is left to do. Optional.
	OnIdle func()
	Log    *logrus.Entry
}

// Serve works until ctx ends.
func (a *Agent) Serve(ctx context.Context) error {
	runs, err := loadQueue(filepath.Join(a.Paths.State, "queue.json"))
	if err != nil {
		a.Log.WithError(err).Warn("Starting with an empty queue")
	}
	seen := make(chan struct{}, 1)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return WatchContent(ctx, filepath.Join(a.Paths.Config, runIDKey), func(id string) {
			a.checkSaved(runs.see(id))
			select {
			case seen <- struct{}{}:
			default:
			}
		})
	})
	group.Go(func() error {
		var retry <-chan time.Time
		for pause := a.FirstPause; ; {
			select {
			case <-ctx.Done():
				return nil
			case <-seen:
			case <-retry:
			}
			if a.tryAll(ctx, runs) {
				retry, pause = nil, a.FirstPause
			} else {
				retry, pause = time.After(pause), min(2*pause, 16*a.FirstPause)
			}
		}
	})
	return group.Wait()
}

// tryAll gives each pending run one try, so one that keeps failing holds up no later one.
func (a *Agent) tryAll(ctx context.Context, runs *queue) (allEnded bool) {
	allEnded = true
	for _, id := range runs.pending() {
		switch err := a.Run(ctx, id); {
		case err == nil || errors.Is(err, ErrRefused):
			a.checkSaved(runs.finish(id))
		case ctx.Err() != nil:
			return false
		default:
			allEnded = false
			a.Log.WithField(fieldRunID, id).WithError(err).Warn("The run will be tried again")
		}
	}
	if len(runs.pending()) == 0 {
		if a.Log.Info("Waiting for a new " + runIDKey); a.OnIdle != nil {
			a.OnIdle()
		}
	}
	return allEnded
}

const fieldRunID = "RunID"

func (a *Agent) checkSaved(err error) {
	if err != nil {
		a.Log.WithError(err).Warn("Could not save the queue")
	}
}
