package operator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/crds"
	"github.com/davit/davit/internal/base/rbac"
	"github.com/davit/davit/internal/operator/inventory"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// awaitKind returns once the cluster serves a kind of davit.dev and the role allows it, or
// reports false when ctx ends. Until then it tells lacking of each cause, and logs the consequence once.
func (l *leader) awaitKind(ctx context.Context, kind, consequence string, lacking func(error)) bool {
	const warnAtPause = 8 * time.Second
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, time.Minute) {
		_, err := access.Retry(ctx, func() (struct{}, error) { return struct{}{}, l.checkKind(ctx, kind) })
		if err == nil {
			return true
		}
		lacking(err)
		if pause == warnAtPause {
			l.log.WithError(err).Warn(consequence)
		}
		if access.Sleep(ctx, pause) != nil {
			return false
		}
	}
}

func (l *leader) checkKind(ctx context.Context, kind string) error {
	shortfall, err := crds.Check(ctx, l.cluster.Client.Discovery().RESTClient(), davit.GroupVersion)
	if err != nil {
		return err
	}
	// Under an old schema a set would lose its origin and its receipts.
	if err := cmp.Or(shortfall.Of(kind).Err(), l.schemas.err()); err != nil {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(davit.GroupVersion.WithKind(kind))
	right := access.Right{Verb: "watch", Group: resource.Group, Resource: resource.Resource, Namespace: l.Namespace}
	allowed, err := l.identities.own.Rights.Allowed(ctx, right)
	if err == nil && !allowed {
		return access.Denied(right)
	}
	return err
}

// awaitBackups closes backupsServed once the cluster and the role allow Backups.
func (l *leader) awaitBackups(ctx context.Context) {
	lacking := func(err error) { l.home.inventory.SetUnavailable(err) }
	if !l.awaitKind(ctx, "Backup", "Backups are not listed", lacking) {
		return
	}
	lacking(inventory.ErrLoading)
	// No other operator has this lease, on any cluster, and an upgrade keeps it.
	lease, err := access.Retry(ctx, func() (metav1.Object, error) {
		return l.cluster.Client.CoordinationV1().Leases(l.Namespace).Get(ctx, rbac.LeaseName, metav1.GetOptions{})
	})
	if err != nil {
		lacking(err)
		l.log.WithError(err).Error("Backups are not listed")
		return
	}
	l.installation = fmt.Sprintf("%s-%.8s", l.Namespace, lease.GetUID())
	close(l.backupsServed)
}

// awaitSchedules closes schedulesServed once they can work. A cluster or a role that
// was set up for Kanister has no Schedules, and runs ActionSets without them.
func (l *leader) awaitSchedules(ctx context.Context) {
	if l.awaitKind(ctx, "Schedule", "Schedules do not run", func(error) { l.home.schedules.Unavailable() }) {
		close(l.schedulesServed)
	}
}
