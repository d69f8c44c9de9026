// Package follow shows a run as it happens. A set's status says where the run is,
// and its LogPages have what the commands print.
package follow

import (
	"context"
	"sync"

	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Viewer shows a run. Its methods are safe for concurrent use.
type Viewer interface {
	Watcher
	// Lines gets each line of the log once, in order.
	Lines(block runlog.Block)
	// Missing says that so many lines, which came next, are not kept.
	Missing(lines int64)
}

// Run shows a set that the operator runs, from its start until it has finished.
// The Log says whether the viewer may lack lines of which it has not been told.
func Run(
	ctx context.Context, cluster *connect.Cluster, set *v1alpha1.ActionSet, viewer Viewer,
) (*v1alpha1.ActionSet, *Log, error) {
	log := NewLog(cluster, viewer)
	following, stop := context.WithCancel(ctx)
	var reader sync.WaitGroup
	reader.Go(func() { log.follow(following, set) })
	finished, err := Wait(ctx, cluster, set, viewer)
	stop()
	reader.Wait()
	if err == nil && log.cursor.Lines < linesOf(finished) {
		log.Read(ctx, finished)
	}
	return finished, log, err
}
