package tenancy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/claim"
	"github.com/davit/davit/internal/base/kubewatch"
	"github.com/davit/davit/internal/base/rbac"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/operator/actionset"
	"github.com/davit/davit/internal/runtime/owner"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// abandonedAfter is twice an operator's lease, so a holder that cannot renew has long stopped.
	abandonedAfter = 30 * time.Second
	// ownOperatorPause is between two looks at a namespace that has an operator of its own.
	ownOperatorPause = time.Minute
	// takeoverSeconds is how long an operator that is installed in the namespace waits for the claim.
	takeoverSeconds = 15
)

var errOwnOperator = errors.New("it has an operator of its own, or had one; if that is uninstalled, " +
	"delete the Lease " + rbac.LeaseName + " there")

// claimedError says that another operator serves the namespace.
type claimedError struct{ by string }

func (e claimedError) Error() string {
	return fmt.Sprintf("the operator in namespace %q serves it; enrol it in only one release", e.by)
}

func (t *tenant) leases() coordinationclient.LeaseInterface { return t.Leases.Leases(t.name) }

// awaitClaim returns once the claim is this operator's, or when ctx ends.
func (t *tenant) awaitClaim(ctx context.Context) error {
	var rival rivalry
	var warned string
	for {
		if err := t.claiming.Acquire(ctx, 1); err != nil {
			return err
		}
		err := t.tryClaim(ctx, &rival)
		t.claiming.Release(1)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if _, isClaimed := errors.AsType[claimedError](err); !isClaimed {
			// What could not be seen says nothing against the holder.
			rival = rivalry{}
		}
		if !access.IsTransient(err) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			t.markTried()
			if err.Error() != warned {
				warned = err.Error()
				t.log.WithError(err).Warn("The namespace is enrolled, but not served")
			}
		}
		pause := pollPause
		if errors.Is(err, errOwnOperator) {
			pause = ownOperatorPause
		}
		if err := access.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (t *tenant) tryClaim(ctx context.Context, rival *rivalry) error {
	lease, err := t.leases().Get(ctx, rbac.LeaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: rbac.LeaseName}}
		_, err = t.leases().Create(ctx, t.stamped(lease), metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	holder := claim.OperatorOf(lease)
	if holder == "" {
		return errOwnOperator
	}
	if holder != t.Home {
		if err := t.contest(ctx, lease, rival); err != nil {
			return err
		}
	}
	// The write is conditional, so it fails if the holder has come back meanwhile.
	_, err = t.leases().Update(ctx, t.stamped(lease), metav1.UpdateOptions{})
	return err
}

// stamped makes a Lease the claim of this term.
func (t *tenant) stamped(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease.Labels = map[string]string{owner.NoBackupLabel: "true"}
	lease.Annotations = t.Marks()
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       new(claim.Holder(t.Home)),
		AcquireTime:          &t.Term,
		LeaseDurationSeconds: new(int32(takeoverSeconds)),
	}
	return lease
}

// rivalry is what has been seen of another operator's claim. It uses this process's clock alone.
type rivalry struct {
	// sign changes whenever the holder shows that it stands behind the claim.
	sign  string
	since time.Time
}

// contest returns nil if another operator has abandoned its claim. Otherwise it asks for it.
func (t *tenant) contest(ctx context.Context, theirs *coordinationv1.Lease, rival *rivalry) error {
	holder := claim.OperatorOf(theirs)
	own, err := t.Leases.Leases(holder).Get(ctx, rbac.LeaseName, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	// A holder that has started again without the namespace has another term than its claim.
	sign := fmt.Sprint(holder, theirs.Spec.AcquireTime)
	if err == nil && own.Spec.AcquireTime.Equal(theirs.Spec.AcquireTime) {
		sign += own.ResourceVersion
	}
	if sign != rival.sign {
		*rival = rivalry{sign: sign, since: time.Now()}
	}
	if time.Since(rival.since) > abandonedAfter {
		return nil
	}
	if theirs.Annotations[davit.WantedByAnnotation] == "" {
		metav1.SetMetaDataAnnotation(&theirs.ObjectMeta, davit.WantedByAnnotation, t.Home)
		if _, err := t.leases().Update(ctx, theirs, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return claimedError{holder}
}

// changeOwnClaim calls change if the claim is this operator's, until that is not overtaken by another write.
func (t *tenant) changeOwnClaim(ctx context.Context, change func(*coordinationv1.Lease) error) (held bool, err error) {
	for {
		held, err := access.Retry(ctx, func() (bool, error) {
			lease, err := t.leases().Get(ctx, rbac.LeaseName, metav1.GetOptions{})
			if err != nil || claim.OperatorOf(lease) != t.Home {
				return false, err
			}
			return true, change(lease)
		})
		if !apierrors.IsConflict(err) {
			return held && err == nil, client.IgnoreNotFound(err)
		}
	}
}

// renewOwnClaim also takes back a wish for it, which an operator that still wants it repeats.
func (t *tenant) renewOwnClaim(ctx context.Context) (held bool, err error) {
	return t.changeOwnClaim(ctx, func(lease *coordinationv1.Lease) error {
		_, err := t.leases().Update(ctx, t.stamped(lease), metav1.UpdateOptions{})
		return err
	})
}

func (t *tenant) giveUpClaim(ctx context.Context) error {
	_, err := t.changeOwnClaim(ctx, func(lease *coordinationv1.Lease) error {
		return t.leases().Delete(ctx, lease.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
	})
	return err
}

// watchClaim returns why the team must stop: the claim is lost, or a draining one is wanted, or ctx has ended.
func (t *tenant) watchClaim(ctx context.Context, draining bool) error {
	judge := func(lease *coordinationv1.Lease) error {
		switch {
		case claim.OperatorOf(lease) != t.Home:
			return actionset.ErrLeaseLost
		case draining && lease.Annotations[davit.WantedByAnnotation] != "":
			return engine.ErrShutdown
		}
		return nil
	}
	loop := kubewatch.Loop{
		Open:    t.leases().Watch,
		Options: metav1.SingleObject(metav1.ObjectMeta{Name: rbac.LeaseName}),
		Pause:   func(time.Duration) time.Duration { return pollPause },
	}
	for events := range loop.Watches(ctx) {
		lease, err := t.leases().Get(ctx, rbac.LeaseName, metav1.GetOptions{})
		if access.IsAbsent(err) {
			return actionset.ErrLeaseLost
		}
		if err == nil && judge(lease) != nil {
			return judge(lease)
		}
		for event := range events {
			if event.Type == watch.Deleted {
				return actionset.ErrLeaseLost
			}
			if lease, isLease := event.Object.(*coordinationv1.Lease); isLease && judge(lease) != nil {
				return judge(lease)
			}
		}
	}
	return context.Cause(ctx)
}

// reporter puts a team's latest problem on its claim.
type reporter struct {
	*tenant
	ctx     context.Context //nolint:containedctx // A report outlives its call.
	helpers *sync.WaitGroup
	latest  atomic.Pointer[string]
	writing sync.Mutex
}

func (r *reporter) report(problem string) {
	r.latest.Store(&problem)
	r.helpers.Go(func() {
		r.writing.Lock()
		defer r.writing.Unlock()
		_, err := r.changeOwnClaim(r.ctx, func(lease *coordinationv1.Lease) error {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, davit.ProblemAnnotation, *r.latest.Load())
			_, err := r.leases().Update(r.ctx, lease, metav1.UpdateOptions{})
			return err
		})
		if err != nil && r.ctx.Err() == nil {
			r.log.WithError(err).Warn("Could not tell the team of its namespace's state")
		}
	})
}
