package lane

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"gopkg.in/check.v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/base/logging"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

func (*Suite) TestANameIsRepeatedAfterAChangeAnErrorAndAPanicButNeverTwiceAtOnce(c *check.C) {
	ctx, stop := context.WithCancel(context.Background())
	var calls, running atomic.Int32
	done := make(chan struct{})
	var l *Lane
	work := func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
		c.Check(running.Add(1), check.Equals, int32(1))
		defer running.Add(-1)
		c.Check(request.String(), check.Equals, "team/name")
		switch calls.Add(1) {
		case 1:
			l.Add("name")
			l.Add("name")
			return reconcile.Result{}, nil
		case 2:
			return reconcile.Result{}, errors.New("not yet")
		case 3:
			panic("forged")
		case 4:
			return reconcile.Result{RequeueAfter: time.Millisecond}, nil
		}
		close(done)
		return reconcile.Result{}, nil
	}
	l = New(ctx, Options{
		Namespace: "team", Reconciler: reconcile.Func(work), Workers: 4, Slowest: time.Millisecond,
		Admit: func(context.Context) (func(), error) { return func() {}, nil },
		Log:   logging.New(io.Discard, nil).Entry,
	})
	l.Add("name")
	<-done
	stop()
	l.Wait()
	l.Add("name")
	c.Check([]int{int(calls.Load()), l.running, len(l.timers)}, check.DeepEquals, []int{5, 0, 0})
}
