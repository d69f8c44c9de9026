package actionset

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// pagePause is how long lines wait for more. It is also the rest after each page, which paces a flood.
	pagePause = 200 * time.Millisecond
	// After a run's first minute, few people watch it.
	watchedFor    = time.Minute
	unwatchedRest = time.Second
	// logTimeout bounds how long the log may hold up a run's status.
	logTimeout = 15 * time.Second
	logTries   = 3
)

// runLog stores what one run's commands print, in the set's LogPages. A failure of that never fails the run.
type runLog struct {
	client client.Client
	live   client.Reader
	queue  *engine.Queue
	log    *logging.Log
	book   runlog.Book
	// added wakes the writer.
	added chan struct{}

	// mu is held while pages are stored, and guards the rest.
	mu  sync.Mutex
	set *v1alpha1.ActionSet
	// exists says which slots are known to have a LogPage.
	exists [runlog.Slots]bool
	// unread is why a resumed log cannot go on, and failed why the latest pages were not stored.
	unread, failed error

	// attemptsEnded is their number when the pages were last stored for a status. Only storeBefore uses it.
	attemptsEnded int
}

func newRunLog(deps Dependencies) *runLog {
	return &runLog{
		client: deps.Client, live: deps.Live, queue: deps.Queue, log: deps.Log, added: make(chan struct{}, 1),
	}
}

// open reads what an earlier process has stored, and stores new lines until the returned function is called.
func (l *runLog) open(ctx context.Context, set *v1alpha1.ActionSet) (closeLog func()) {
	l.set = set
	if engine.IsLaunched(set) {
		l.unread = l.resume(ctx)
	}
	writing, stop := context.WithCancel(ctx)
	var writer sync.WaitGroup
	writer.Go(func() { l.write(ctx, writing) })
	return func() {
		stop()
		writer.Wait()
		l.store(ctx)
	}
}

func (l *runLog) resume(ctx context.Context) error {
	var stored davit.LogPageList
	_, err := access.Retry(ctx, func() (struct{}, error) {
		own := client.MatchingLabels{davit.SetUIDLabel: string(l.set.UID)}
		return struct{}{}, l.live.List(ctx, &stored, client.InNamespace(l.set.Namespace), own,
			client.Limit(runlog.Slots))
	})
	if err != nil {
		return err
	}
	pages, err := runlog.DecodeAll(stored.Items)
	if err != nil {
		return err
	}
	for _, page := range pages {
		l.exists[page.Slot()] = true
	}
	l.book.Resume(pages, cmp.Or(l.set.Status.Log, &v1alpha1.LogStatus{}).Lines)
	return nil
}

func (l *runLog) add(block runlog.Block) {
	l.book.Add(block)
	select {
	case l.added <- struct{}{}:
	default:
	}
}

// write stores lines soon after they come, until writing ends. A request under way lasts as long as ctx.
func (l *runLog) write(ctx, writing context.Context) {
	began := time.Now()
	for {
		select {
		case <-l.added:
		case <-writing.Done():
			return
		}
		// The pause grows with the load, so that a namespace's pages stay near twenty writes a second.
		running, _ := l.queue.LoadIn(l.set.Namespace)
		if access.Sleep(writing, pagePause*time.Duration(max(1, running/4))) != nil {
			return
		}
		rest := pagePause * time.Duration(l.store(ctx)-1)
		if time.Since(began) > watchedFor {
			rest += unwatchedRest
		}
		if access.Sleep(writing, rest) != nil {
			return
		}
	}
}

// storeBefore stores the lines that a status may count on, and returns what it says of them.
// During a flood it leaves them to the writer until an attempt ends, as later ones will push them out.
func (l *runLog) storeBefore(ctx context.Context, status *v1alpha1.ActionSetStatus) *v1alpha1.LogStatus {
	ended := 0
	for phase := range status.AllPhases() {
		ended += int(phase.Attempt)
		if phase.Run != nil && phase.Run.Stage == v1alpha1.AttemptRunning {
			ended--
		}
	}
	lines, flooded := l.book.State()
	if flooded && ended == l.attemptsEnded {
		return &v1alpha1.LogStatus{Lines: lines}
	}
	l.attemptsEnded = ended
	l.store(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	reported := &v1alpha1.LogStatus{Lines: lines}
	if l.failed != nil {
		reported.Error = fmt.Sprintf("%.500s", l.failed)
	}
	return reported
}

// store writes the pages that have changed, and returns how many those were.
func (l *runLog) store(ctx context.Context) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	pages := l.book.Take()
	for i, page := range pages {
		err := l.storePage(ctx, page)
		if err != nil && l.failed == nil && ctx.Err() == nil {
			l.log.WithField(logging.FieldActionSet, l.set.Name).WithError(err).Warn("Could not store the run's output")
		}
		l.failed = err
		if err != nil {
			l.book.PutBack(pages[i:])
			break
		}
	}
	return len(pages)
}

func (l *runLog) storePage(ctx context.Context, page runlog.Page) error {
	if l.unread != nil {
		// New pages would overwrite those that could not be read.
		return l.unread
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	object, exists := page.Object(l.set), &l.exists[page.Slot()]
	var err error
	for range logTries {
		if *exists {
			err = l.replace(ctx, object)
			// Foreground deletion of the set takes its pages while its deferPhase runs.
			*exists = !apierrors.IsNotFound(err)
		} else {
			err = l.client.Create(ctx, object.DeepCopy())
			*exists = err == nil || apierrors.IsAlreadyExists(err)
		}
		if !access.IsTransient(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	return err
}

func (l *runLog) replace(ctx context.Context, object *davit.LogPage) error {
	patch, err := json.Marshal([]patchOperation{{"replace", "/version", object.Version}, {"add", "/data", object.Data}})
	if err != nil {
		return err
	}
	return l.client.Patch(ctx, object.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))
}
