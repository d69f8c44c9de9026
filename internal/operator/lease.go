package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/davit/davit/internal/base/rbac"
	"github.com/davit/davit/internal/operator/actionset"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// withLease waits for the lease and calls lead, whose context ends when ctx does or
// the lease is lost. After a loss it returns nil, to be called again.
//
// controller-runtime's leader election does not fit. It needs the process to exit after
// a loss, it fills a cache in every standby, and it cannot give the lease up by the
// clock as expiringLock does.
func (o *operator) withLease(ctx context.Context, lead func(context.Context, metav1.MicroTime) error) error {
	// The election outlives ctx, so that the lease is renewed until lead has returned.
	election, endElection := context.WithCancel(context.WithoutCancel(ctx))
	defer endElection()
	lock := o.newLock()
	term := metav1.NewMicroTime(time.Now().Truncate(time.Microsecond))
	elected := make(chan context.Context, 1)
	// ReleaseOnCancel stays off. It would also try, slowly, after a failed renewal,
	// and only then report the loss.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          &expiringLock{Interface: lock, expire: endElection, term: term},
		LeaseDuration: leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(lease context.Context) { elected <- lease },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	electionEnded := make(chan struct{})
	go func() {
		defer close(electionEnded)
		elector.Run(election)
	}()

	select {
	case <-ctx.Done():
	case <-electionEnded:
	case lease := <-elected:
		err = o.leadUntilLoss(ctx, lease, func(ctx context.Context) error { return lead(ctx, term) })
	}
	endElection()
	<-electionEnded
	if ctx.Err() != nil || err != nil {
		o.release(ctx, lock)
	}
	return err
}

func (o *operator) newLock() resourcelock.Interface {
	// A restarted container has its pod's name, and so takes its lease back at once.
	identity := cmp.Or(o.PodName, "davit-"+rand.Text())
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: o.Namespace, Name: rbac.LeaseName},
		Client:     o.cluster.Client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}
}

// leadUntilLoss gives lead a context whose cause tells a lost lease from a clean stop.
func (o *operator) leadUntilLoss(ctx, lease context.Context, lead func(context.Context) error) error {
	leading, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(lease, func() { stop(actionset.ErrLeaseLost) })
	detach := context.AfterFunc(ctx, func() { stop(nil) })
	defer detach()

	err := lead(leading)
	if lease.Err() != nil {
		o.log.Warn("Lost the lease; runs are left for the next leader")
		return nil
	}
	return err
}

// expiringLock gives the lease up by the clock. client-go counts its deadline from the
// first failed renewal, so a process that was paused would go on acting after it woke.
type expiringLock struct {
	resourcelock.Interface
	expire func()
	timer  *time.Timer
	// term is the lease's acquireTime. client-go would keep that of the pod's last process, whose
	// claims on teams' namespaces this one may not want.
	term metav1.MicroTime
}

func (l *expiringLock) Create(ctx context.Context, lease resourcelock.LeaderElectionRecord) error {
	lease.AcquireTime = metav1.Time(l.term)
	if err := l.Interface.Create(ctx, lease); err != nil {
		return err
	}
	l.resetTimer(lease.RenewTime.Time)
	return nil
}

func (l *expiringLock) Update(ctx context.Context, lease resourcelock.LeaderElectionRecord) error {
	lease.AcquireTime = metav1.Time(l.term)
	if err := l.Interface.Update(ctx, lease); err != nil {
		return err
	}
	l.resetTimer(lease.RenewTime.Time)
	return nil
}

func (l *expiringLock) resetTimer(renewed time.Time) {
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(time.Until(renewed.Add(retryPeriod+renewDeadline)), l.expire)
}

// release spares the next leader the wait for the lease to expire.
func (o *operator) release(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryPeriod)
	defer cancel()
	lease, _, err := lock.Get(ctx)
	if err != nil || lease.HolderIdentity != lock.Identity() {
		return
	}
	lease.HolderIdentity = ""
	lease.LeaseDurationSeconds = 1
	if err := lock.Update(ctx, *lease); err != nil {
		o.log.WithError(err).Warn("Could not release the lease")
	}
}
