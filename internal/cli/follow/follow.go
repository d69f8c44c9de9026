package follow

import (
	"context"
	"sync"
	"time"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// lastEntryPatience is how long after a set's end its last entry is waited for. The log level may hide it.
const lastEntryPatience = 2 * time.Second

// Viewer shows a run. Its methods are safe for concurrent use.
type Viewer interface {
	Watcher
	Entry(entry Entry)
}

// Run shows a set that the operator runs, from its start until it has finished.
// The Log is nil if the set was never launched.
func Run(ctx context.Context, cluster *connect.Cluster, set *v1alpha1.ActionSet, viewer Viewer) (*v1alpha1.ActionSet, *Log, error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	f := &follower{Viewer: viewer}
	f.launched = func(launched *v1alpha1.ActionSet) {
		f.log = NewLog(cluster, launched)
		if request.StateOf(launched).Finished() {
			return
		}
		f.following = true
		f.reader.Go(func() {
			f.log.Read(reading, viewer.Entry)
			f.log.Follow(reading, viewer.Entry)
		})
	}
	set, err := Wait(ctx, cluster, set, f)
	if f.following && err == nil {
		select {
		case <-f.log.finished:
		case <-time.After(lastEntryPatience):
		case <-ctx.Done():
		}
	}
	stop()
	f.reader.Wait()
	if f.log != nil && err == nil {
		if _, ended, _ := f.log.Seen(); !ended {
			f.log.Read(ctx, viewer.Entry)
		}
	}
	return set, f.log, err
}

// follower opens the log once the status says when the run began.
type follower struct {
	Viewer
	launched  func(*v1alpha1.ActionSet)
	log       *Log
	following bool
	reader    sync.WaitGroup
}

func (f *follower) Status(set *v1alpha1.ActionSet) {
	f.Viewer.Status(set)
	if f.log == nil && request.StateOf(set) != v1alpha1.StatePending {
		f.launched(set)
	}
}
