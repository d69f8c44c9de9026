// Package lane runs one reconciler for one namespace.
//
// controller-runtime's controllers do not fit hundreds of namespaces. One for all of them would let a
// team whose store hangs take every worker. One for each would keep thousands of goroutines waiting.
// A lane has none while it is idle.
package lane

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/base/failure"
)

// soonest is the first pause after an error.
const soonest = 250 * time.Millisecond

// Options describe a Lane.
type Options struct {
	Namespace  string
	Reconciler reconcile.Reconciler
	Workers    int
	// Slowest is the longest pause after errors.
	Slowest time.Duration
	// Admit waits until a reconcile may start, and returns what to call after it. It fails only when ctx ends.
	Admit func(ctx context.Context) (done func(), err error)
	Log   *logrus.Entry
}

// Lane reconciles each name that it is given, and never one name twice at once.
type Lane struct {
	Options
	ctx      context.Context //nolint:containedctx // The workers outlive the calls that start them.
	queue    workqueue.TypedInterface[string]
	failures workqueue.TypedRateLimiter[string]
	workers  sync.WaitGroup

	mu      sync.Mutex
	running int
	timers  map[string]*time.Timer
}

// New returns a lane that works until ctx ends.
func New(ctx context.Context, options Options) *Lane {
	return &Lane{
		Options:  options,
		ctx:      ctx,
		queue:    workqueue.NewTyped[string](),
		failures: workqueue.NewTypedItemExponentialFailureRateLimiter[string](soonest, options.Slowest),
		timers:   map[string]*time.Timer{},
	}
}

// Add has a name reconciled. It does not block.
func (l *Lane) Add(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	l.queue.Add(name)
	if l.running < l.Workers {
		l.running++
		l.workers.Go(l.work)
	}
}

// Wait returns once nothing of the lane runs any more. Its context must have ended.
func (l *Lane) Wait() {
	l.mu.Lock()
	for _, timer := range l.timers {
		timer.Stop()
	}
	l.mu.Unlock()
	l.workers.Wait()
}

func (l *Lane) work() {
	for name, more := l.next(); more; name, more = l.next() {
		l.setTimer(name, l.reconcile(name))
		l.queue.Done(name)
	}
}

// next ends the worker when nothing waits.
func (l *Lane) next() (name string, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue.Len() == 0 || l.ctx.Err() != nil {
		l.running--
		return "", false
	}
	name, _ = l.queue.Get()
	return name, true
}

// reconcile returns when the name is due again, or 0.
func (l *Lane) reconcile(name string) time.Duration {
	done, err := l.Admit(l.ctx)
	if err != nil {
		return 0
	}
	defer done()
	var result reconcile.Result
	err = failure.Guard(func() (err error) {
		request := reconcile.Request{NamespacedName: types.NamespacedName{Namespace: l.Namespace, Name: name}}
		result, err = l.Reconciler.Reconcile(l.ctx, request)
		return err
	})
	if err == nil || l.ctx.Err() != nil {
		l.failures.Forget(name)
		return result.RequeueAfter
	}
	log := l.Log.WithField("name", name).WithError(err)
	if stack := failure.Stack(err); stack != "" {
		log = log.WithField("stack", stack)
	}
	log.Error("Reconciler error")
	return l.failures.When(name)
}

// setTimer replaces the name's timer, since each reconcile knows better than the last when it is due.
func (l *Lane) setTimer(name string, after time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if earlier := l.timers[name]; earlier != nil {
		earlier.Stop()
		delete(l.timers, name)
	}
	if after > 0 && l.ctx.Err() == nil {
		l.timers[name] = time.AfterFunc(after, func() { l.Add(name) })
	}
}
