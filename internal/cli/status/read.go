// Package status has the commands that show what is protected: davit status and davit ui.
package status

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/cli/backups"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/view"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// reader reads with the user's own rights, and writes nothing.
type reader struct {
	cluster *connect.Cluster
	// everywhere asks for all namespaces that the user may read.
	everywhere bool
	suggest    view.Suggest
}

func (r reader) Overview(ctx context.Context) (view.Overview, error) {
	var notes []string
	if r.everywhere {
		stock, err := r.readAll(ctx)
		if !apierrors.IsForbidden(err) {
			return view.OverviewOf(stock), err
		}
		notes = append(notes, "You may not read all namespaces, so this is about "+r.cluster.Namespace+".")
	}
	stock, more, err := r.readOwn(ctx)
	if err != nil {
		return view.Overview{}, err
	}
	overview := view.OverviewOf(stock)
	overview.Notes = slices.Concat(notes, more)
	return overview, nil
}

// schedules reads from the API server's cache, in one request.
func (r reader) schedules(ctx context.Context, namespace string) ([]*davit.Schedule, error) {
	list, err := r.cluster.SchedulesIn(namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, connect.Explain(err, r.cluster.Namespace)
	}
	schedules := make([]*davit.Schedule, len(list.Items))
	for i := range list.Items {
		schedules[i] = &list.Items[i]
	}
	return schedules, nil
}

func (r reader) readAll(ctx context.Context) (view.Stock, error) {
	stock := view.Stock{InScope: func(string) bool { return true }, Suggest: r.suggest, Now: time.Now()}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		stock.Schedules, err = r.schedules(ctx, metav1.NamespaceAll)
		return err
	})
	reads.Go(func() (err error) {
		stock.Backups, err = backups.ListSummaries(ctx, r.cluster, metav1.NamespaceAll, "")
		return err
	})
	reads.Go(func() (err error) {
		stock.Contents, err = application.Read(ctx, r.cluster.Client, metav1.NamespaceAll)
		return err
	})
	err := reads.Wait()
	return stock, err
}

// readOwn is about one namespace, and about those that its Schedules back up. Others may back it up too.
func (r reader) readOwn(ctx context.Context) (stock view.Stock, notes []string, _ error) {
	own := r.cluster.Namespace
	schedules, err := r.schedules(ctx, metav1.NamespaceAll)
	if apierrors.IsForbidden(err) {
		notes = append(notes, "You may not read the Schedules of other namespaces, which may back up more of this.")
		schedules, err = r.schedules(ctx, own)
	}
	if err != nil {
		return stock, nil, err
	}
	scope, homes := map[string]bool{own: true}, map[string]bool{own: true}
	for _, schedule := range schedules {
		if schedule.Namespace == own {
			maps.Copy(scope, targetNamespaces(schedule))
		}
	}
	stock = view.Stock{InScope: func(name string) bool { return scope[name] }, Suggest: r.suggest, Now: time.Now()}
	for _, schedule := range schedules {
		if slices.ContainsFunc(slices.Collect(maps.Keys(targetNamespaces(schedule))), stock.InScope) {
			stock.Schedules = append(stock.Schedules, schedule)
			homes[schedule.Namespace] = true
		}
	}
	for home := range homes {
		listed, err := backups.ListSummaries(ctx, r.cluster, home, "")
		if err != nil {
			return stock, nil, err
		}
		stock.Backups = append(stock.Backups, listed...)
	}
	slices.SortFunc(stock.Backups, backup.NewestFirst)
	unread, err := r.addContents(ctx, &stock, scope)
	if err == nil && len(stock.Schedules)+len(stock.Contents.Workloads)+len(stock.Contents.Claims) == 0 {
		// A mistyped namespace must not pass for one in which all is well.
		_, absent := r.cluster.Client.CoreV1().Namespaces().Get(ctx, own, metav1.GetOptions{})
		if apierrors.IsNotFound(absent) {
			err = connect.Explain(absent, own)
		}
	}
	return stock, append(notes, unread...), err
}

func targetNamespaces(schedule *davit.Schedule) map[string]bool {
	namespaces := map[string]bool{}
	for _, action := range schedule.Spec.ActionSetTemplate.Spec.Actions {
		namespaces[cmp.Or(backup.NamespaceOf(action.Object), schedule.Namespace)] = true
	}
	return namespaces
}

// addContents reads some namespaces. One that the user may not read is noted, unless it is the user's own.
func (r reader) addContents(
	ctx context.Context, stock *view.Stock, namespaces map[string]bool,
) (notes []string, _ error) {
	var reads errgroup.Group
	var adding sync.Mutex
	reads.SetLimit(8)
	stock.Unread = map[string]bool{}
	for namespace := range namespaces {
		reads.Go(func() error {
			contents, err := application.Read(ctx, r.cluster.Client, namespace)
			adding.Lock()
			defer adding.Unlock()
			if apierrors.IsForbidden(err) && namespace != r.cluster.Namespace {
				stock.Unread[namespace] = true
				notes = append(notes, "You may not read the workloads and claims of "+namespace+".")
				return nil
			}
			stock.Contents.Workloads = append(stock.Contents.Workloads, contents.Workloads...)
			stock.Contents.Claims = append(stock.Contents.Claims, contents.Claims...)
			return err
		})
	}
	err := reads.Wait()
	slices.Sort(notes)
	return notes, err
}
