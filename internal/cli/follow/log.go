package follow

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/kubewatch"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Log passes a set's stored lines on to a viewer, each once. One goroutine at a time uses it.
type Log struct {
	cluster *connect.Cluster
	viewer  Viewer
	cursor  runlog.Cursor
	// Err is why the log could last not be read.
	Err error
}

// NewLog returns a Log that has read nothing.
func NewLog(cluster *connect.Cluster, viewer Viewer) *Log {
	return &Log{cluster: cluster, viewer: viewer}
}

// linesOf is how many lines had been printed when the set's status was written.
func linesOf(set *v1alpha1.ActionSet) int64 {
	if set.Status == nil || set.Status.Log == nil {
		return 0
	}
	return set.Status.Log.Lines
}

// Read passes on the lines that are stored now, and says which of those that the set counts are not.
func (l *Log) Read(ctx context.Context, set *v1alpha1.ActionSet) {
	l.list(ctx, set)
	if l.Err == nil {
		l.tellMissing(l.cursor.SkipTo(linesOf(set)))
	}
}

// list returns the version from which a watch goes on.
func (l *Log) list(ctx context.Context, set *v1alpha1.ActionSet) (resourceVersion string) {
	stored, err := access.Retry(ctx, func() (*davit.LogPageList, error) {
		return l.cluster.LogPages(set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: runlog.Selector(set)})
	})
	var pages []runlog.Page
	if err == nil {
		pages, err = runlog.DecodeAll(stored.Items)
	}
	if ctx.Err() == nil {
		l.Err = err
	}
	if err != nil {
		return ""
	}
	for _, page := range pages {
		l.show(page)
	}
	return stored.ResourceVersion
}

// follow passes on lines as they are stored, until ctx ends or the log cannot be read.
func (l *Log) follow(ctx context.Context, set *v1alpha1.ActionSet) {
	loop := kubewatch.Loop{
		Open:    l.cluster.LogPages(set.Namespace).Watch,
		Options: metav1.ListOptions{LabelSelector: runlog.Selector(set), TimeoutSeconds: new(int64(60))},
	}
	// A watch without a version would begin with the pages in the order of their names.
	loop.Options.ResourceVersion = l.list(ctx, set)
	if l.Err != nil {
		return
	}
	for events := range loop.Watches(ctx) {
		for event := range events {
			if object, isPage := event.Object.(*davit.LogPage); isPage {
				// The next list reports a page that cannot be read.
				page, _ := runlog.Decode(object)
				l.show(page)
			}
		}
		if access.Sleep(ctx, pause) != nil {
			return
		}
		loop.Options.ResourceVersion = l.list(ctx, set)
		if l.Err != nil {
			return
		}
	}
}

func (l *Log) show(page runlog.Page) {
	missing, blocks := l.cursor.Read(page)
	l.tellMissing(missing)
	for _, block := range blocks {
		l.viewer.Lines(block)
	}
}

func (l *Log) tellMissing(lines int64) {
	if lines > 0 {
		l.viewer.Missing(lines)
	}
}

// MissingText says that lines are not kept.
func MissingText(lines int64) string {
	if lines == 1 {
		return "[1 line is not kept here; the operator's log has all]"
	}
	return fmt.Sprintf("[%d lines are not kept here; the operator's log has all]", lines)
}

// Problem says why a set's stored output may lack more than the viewer was told, or is nil.
func (l *Log) Problem(set *v1alpha1.ActionSet) error {
	switch {
	case apierrors.IsForbidden(l.Err):
		return fmt.Errorf("%w; the output needs list and watch on logpages.davit.dev", l.Err)
	case l.Err != nil:
		return connect.Explain(l.Err, set.Namespace)
	case set.Status != nil && set.Status.Log != nil && set.Status.Log.Error != "":
		return fmt.Errorf("the operator could not store it: %s", set.Status.Log.Error)
	}
	return nil
}
