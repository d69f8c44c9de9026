package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/follow"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/runlog"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func (r reader) Application(ctx context.Context, namespace, name string) (view.Application, error) {
	schedule, err := r.cluster.SchedulesIn(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return view.Application{}, err
	}
	scope, own := targetNamespaces(schedule), davit.ScheduleLabel+"="+name
	stock := view.Stock{
		Schedules: []*davit.Schedule{schedule}, InScope: func(name string) bool { return scope[name] },
		Suggest: r.suggest, Now: time.Now(),
	}
	var backupsErr error
	_, contentsErr := r.addContents(ctx, &stock, scope)
	stock.Backups, backupsErr = kubeclient.ListAll[*davit.Backup](ctx, r.cluster.Backups(namespace).List, own)
	slices.SortFunc(stock.Backups, backup.NewestFirst)
	runs, err := sets.List(ctx, r.cluster, namespace, own)
	if err := cmp.Or(contentsErr, backupsErr, err); err != nil {
		return view.Application{}, err
	}
	sources := request.NewBlueprints(ctx, param.APIReader{Client: r.cluster.Dynamic}, namespace)
	return view.ApplicationOf(stock, runs, sources.Source), nil
}

// mostRuns is how many sets the list of runs has.
const mostRuns = 100

func (r reader) Runs(ctx context.Context) ([]view.SetRow, error) {
	namespace := r.cluster.Namespace
	if r.everywhere {
		namespace = metav1.NamespaceAll
	}
	runs, err := sets.List(ctx, r.cluster, namespace, "")
	if apierrors.IsForbidden(err) && r.everywhere {
		runs, err = sets.List(ctx, r.cluster, r.cluster.Namespace, "")
	}
	var rows []view.SetRow
	for _, set := range slices.Backward(runs[max(0, len(runs)-mostRuns):]) {
		rows = append(rows, view.SetRowOf(set, time.Now()))
	}
	return rows, err
}

func (r reader) Run(ctx context.Context, namespace, name string) (view.Run, error) {
	set, err := r.cluster.Sets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return view.Run{}, err
	}
	run := view.RunOf(set, r.suggest, time.Now())
	log := follow.NewLog(r.cluster, collector{&run, set})
	log.Read(ctx, set)
	if problem := log.Problem(set); problem != nil {
		run.Add(view.Printed{Text: "The output may be incomplete: " + problem.Error(), IsNote: true})
	}
	return run, nil
}

// collector is the follow.Viewer that puts the lines into a view.
type collector struct {
	run *view.Run
	set *cr.ActionSet
}

func (collector) Status(*cr.ActionSet) {}
func (collector) Note(string)          {}

func (c collector) Lines(block runlog.Block) {
	c.run.Add(view.Printed{
		Place: view.PlaceOf(c.set, block.Place), Text: console.Clean(block.Text), IsNote: block.Kind == runlog.Warning,
	})
}

func (c collector) Missing(lines int64) {
	c.run.Add(view.Printed{Text: follow.MissingText(lines), IsNote: true})
}
