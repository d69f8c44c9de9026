package pod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/stream"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const (
	// An ended container's log is given up after this many failed reads, which take
	// about two minutes: time for a kubelet to restart. Failed runs wait less.
	maxFailedReads, maxHurriedReads = 64, 4
	// stallTime is how long a read of an ended container's log may be silent.
	stallTime = 20 * time.Second
	// startSlack is how long after a container's start its first line shows that
	// the log is whole. The start is known to the second.
	startSlack = 2 * time.Second
	// lateTime is how long after a container's start the first read is late.
	lateTime = 10 * time.Second
	// floodBytes in a log's first second suggest that 10 MiB may have come before it.
	floodBytes = 4 << 20
)

// follower reads one container's log, across cut connections and rotations.
//
// The kubelet serves only the log's current file, and the API server ends a
// broken answer like a whole one. So no single read proves anything: reads must
// overlap, and the last two must agree.
type follower struct {
	*Runner
	container string
	collector *stream.Collector
	out       *stream.Stream
	reader    *logReader

	// ended is done once the container is.
	ended          context.Context
	containerEnded context.CancelFunc
	// hurry says that the run has failed, so its outputs no longer matter.
	hurry atomic.Bool

	started, finished time.Time
	// late says that the log had time to rotate before it was first read.
	late            bool
	opened, flooded bool
	firstLine       int64

	done chan struct{}
	err  error
}

func newFollower(r *Runner, status corev1.ContainerStatus, away bool) *follower {
	saved := r.State.get()
	from := saved.Logs[status.Name]
	f := &follower{Runner: r, container: status.Name, collector: stream.NewCollector(r.Env, from.Read), late: away, done: make(chan struct{})}
	f.ended, f.containerEnded = context.WithCancel(context.Background())
	if end := status.State.Terminated; end != nil {
		f.started, f.finished = end.StartedAt.Time, end.FinishedAt.Time
	} else {
		f.started = status.State.Running.StartedAt.Time
	}
	source := stream.Source{Pod: saved.Name, Container: status.Name, Style: stream.PodLog}
	source.Command = saved.Name + "/" + status.Name
	if status.Name == saved.Containers[0] {
		source.Outputs, source.OnLine = true, r.OnLine
	}
	f.out = f.collector.Open(source)
	onLine := f.checkHead
	if from.Position.Time != 0 {
		onLine = func(_, _ int64) {}
	}
	f.reader = newLogReader(f.out, from.Position, f.rotated, onLine)
	return f
}

func (f *follower) snapshot() log {
	// In this order, lines may be read twice after a restart, and are never skipped.
	at := f.reader.position()
	return log{Position: at, Read: f.collector.State()}
}

func (f *follower) run(ctx context.Context) {
	defer close(f.done)
	f.err = failure.Guard(func() error {
		followed := f.whileRunning(ctx)
		if err := f.toTheEnd(ctx, followed); err != nil {
			return err
		}
		_ = f.out.Close() // A Stream never fails.
		return nil
	})
}

// whileRunning follows the log until the container has ended, and reports whether its last read ended well.
func (f *follower) whileRunning(ctx context.Context) (clean bool) {
	for pause := access.Backoff(); f.ended.Err() == nil && ctx.Err() == nil; {
		before := f.reader.taken
		_, err := f.read(ctx, true)
		if clean = err == nil; f.reader.taken > before {
			pause = access.Backoff()
		}
		// A clean end mostly means that the container has ended, and its status is on the way.
		delay := pause()
		if clean {
			delay = max(delay, time.Second)
		}
		select {
		case <-time.After(delay):
		case <-f.ended.Done():
		case <-ctx.Done():
		}
	}
	return clean
}

// toTheEnd reads until a read adds nothing to a clean one before it.
func (f *follower) toTheEnd(ctx context.Context, clean bool) error {
	pause := access.Backoff()
	for failures, misses := 0, 0; ctx.Err() == nil; {
		before := f.reader.taken
		reached, err := f.read(ctx, false)
		switch {
		case err == nil && reached && clean && f.reader.taken == before:
			f.checkSilence()
			return nil
		case err == nil && reached:
			clean = true
			continue
		case err == nil:
			// Once may be a broken answer.
			if misses++; misses == 2 {
				f.rotated()
				f.out.Rewind()
				return nil
			}
			continue
		}
		// An outage of the API server is waited out here, and does not count.
		pod, getErr := f.get(ctx)
		if getErr != nil {
			return getErr
		}
		// A silent read has taken as long as many that fail at once.
		if failures++; errors.Is(err, errStalled) {
			failures += maxFailedReads / 4
		}
		if pod == nil || failures >= maxFailedReads || failures >= maxHurriedReads && f.hurry.Load() {
			if access.IsDenied(err) {
				saved := f.State.get()
				return access.Explain(err, right("get", "pods/log", saved.Namespace), saved.Name)
			}
			f.gap(fmt.Sprintf("it could not be read to its end (%v)", err))
			f.out.Rewind()
			return nil
		}
		clean = false
		_ = access.Sleep(ctx, pause()) // The loop's condition sees to ctx.
	}
	return context.Cause(ctx)
}

var errStalled = errors.New("the kubelet stopped answering")

// read reads from the position on. The API's "since" would send a noisy log's last
// second or two again, which may be all of it, so its last lines are tried first.
func (f *follower) read(ctx context.Context, follow bool) (reached bool, err error) {
	const noisy, lastLines = 1 << 20, 100
	if f.reader.taken > noisy {
		reached, err = f.request(ctx, corev1.PodLogOptions{Follow: follow, TailLines: new(int64(lastLines))}, f.reader.readTail)
		if reached || err != nil {
			return reached, err
		}
	}
	options := corev1.PodLogOptions{Follow: follow}
	if since := f.reader.since(); !since.IsZero() {
		options.SinceTime = &metav1.Time{Time: since}
	}
	return f.request(ctx, options, f.reader.read)
}

func (f *follower) request(ctx context.Context, options corev1.PodLogOptions, read func(io.Reader) (bool, error)) (reached bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		cancel(nil)
	}()
	var heard atomic.Int64
	defer context.AfterFunc(f.ended, func() {
		for before := int64(-1); before != heard.Load(); {
			before = heard.Load()
			if access.Sleep(ctx, stallTime) != nil {
				return
			}
		}
		cancel(errStalled)
	})()

	options.Container, options.Timestamps = f.container, true
	body, err := f.pods().GetLogs(f.State.get().Name, &options).Stream(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = body.Close() }()
	if !f.opened {
		f.opened, f.late = true, f.late || time.Since(f.started) > lateTime
	}
	return read(readerFunc(func(p []byte) (int, error) {
		heard.Add(1)
		return body.Read(p)
	}))
}

// checkHead looks for signs that the first line read was not the first one printed. The API cannot tell.
func (f *follower) checkHead(at, taken int64) {
	switch {
	case f.firstLine == 0:
		f.firstLine = at
		if f.late && time.Unix(0, at).Sub(f.started) > startSlack {
			f.gap("it was first read long after the container started, and may have been rotated by then")
		}
	case taken >= floodBytes && !f.flooded && at-f.firstLine < int64(time.Second):
		f.flooded = true
		f.gap("the command printed so fast from its start that the log may have been rotated before it was first read")
	}
}

// checkSilence is checkHead for a log that has no line.
func (f *follower) checkSilence() {
	brief := !f.finished.IsZero() && f.finished.Sub(f.started) <= startSlack
	if f.late && !brief && f.reader.at.Time == 0 {
		f.gap("it is empty, but was first read long after the container started, and may have been rotated by then")
	}
}

func (f *follower) rotated() {
	f.gap("the kubelet rotated it between two reads")
}

func (f *follower) gap(cause string) {
	f.Env.Warn(v1alpha1.ReasonOutputGap, fmt.Sprintf("lines and outputs may be missing from the log of pod %s, container %q: %s", f.State.get().Name, f.container, cause))
}
