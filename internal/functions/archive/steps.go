package archive

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// The steps into which the restore of an application is cut, so that its data can go in between.
const (
	// StepPrepare creates all that does not run by itself, and holds the workloads and jobs.
	StepPrepare = "prepare"
	// StepStart starts the databases.
	StepStart = "start"
	// StepFinish starts the rest, and creates what cannot be held.
	StepFinish = "finish"
)

// isLate reports whether a kind is left to the last step.
func isLate(k kind) bool { return stageOf(k) >= workloads && !canBeHeld(k) }

// mayLeadOut is true of a kind with which a name in a clone can stand for the original's server.
func (d destination) mayLeadOut(k kind) bool {
	routes := []string{"services", "endpoints", "endpointslices.discovery.k8s.io"}
	return d.isClone() && slices.Contains(routes, k.folder())
}

// leadsOut reports whether an object does so. A clone gets it last, so that no dump is loaded through it.
func (d destination) leadsOut(k kind, saved *unstructured.Unstructured) bool {
	spec := part(saved.Object, "spec")
	return d.mayLeadOut(k) && (spec["type"] == "ExternalName" || len(part(spec, "selector")) == 0)
}

func (r *restorer) isDatabase(k kind, name string) bool { return r.databases.has(k, name) }

// isInStep reports whether the step has anything to do with a file.
func (r *restorer) isInStep(f file) bool {
	switch r.step {
	case StepPrepare:
		return r.isNeeded(f) && !isLate(f.kind)
	case StepStart:
		return r.isDatabase(f.kind, f.name)
	case StepFinish:
		return r.concernsFinish(f.kind)
	}
	return r.isNeeded(f)
}

func (r *restorer) concernsFinish(k kind) bool {
	return isLate(k) || r.mayLeadOut(k) || (canBeHeld(k) && !r.stopped)
}

// takeInStep does with an object what the step is for.
func (r *restorer) takeInStep(ctx context.Context, k kind, saved *unstructured.Unstructured) error {
	isOut := r.leadsOut(k, saved)
	switch {
	case isOut && r.stopped:
		r.leftOut.add(k.folder() + "/" + saved.GetName())
		return nil
	case r.step == StepStart || (r.step == StepFinish && canBeHeld(k)):
		return r.start(ctx, k, saved)
	case r.step == StepPrepare && isOut, r.step == StepFinish && r.mayLeadOut(k) && !isOut:
		return nil
	}
	return r.apply(ctx, k, saved)
}

// holds reports whether an object must not run once it is written. The live one is nil if there is none.
func (r *restorer) holds(k kind, name string, live *unstructured.Unstructured) bool {
	switch {
	case !canBeHeld(k):
		return false
	case live != nil && isHeld(live) && countOf(k, live) == 0 && (r.step == StepPrepare || !r.releases):
		return true
	case live != nil && r.isDatabase(k, name):
		// Its Blueprint stops it, if a restore needs that.
		return false
	}
	return r.step == StepPrepare || r.stopped
}

func (r *restorer) applyAll(ctx context.Context) error {
	for stage := range stages {
		kinds := slices.DeleteFunc(slices.Clone(r.kinds), func(k kind) bool { return stageOf(k) != stage })
		if err := r.pass(ctx, kinds, r.isInStep, r.takeInStep); err != nil {
			return err
		}
	}
	if r.step == StepFinish || (r.step == "" && r.owned.Load() > 0) {
		return r.linkOwners(ctx)
	}
	return nil
}

// settle waits until the step's workloads have just the pods that they ask for.
func (r *restorer) settle(ctx context.Context, limit time.Duration) error {
	if limit == 0 {
		return nil
	}
	awaited, err := r.workloadsOfStep(ctx)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(limit)
	for _, w := range awaited {
		if err := r.await(ctx, w, deadline); err != nil {
			return err
		}
	}
	if r.step == StepPrepare {
		return r.bindClaims(ctx, awaited, deadline)
	}
	return nil
}

func (r *restorer) workloadsOfStep(ctx context.Context) ([]workload.Workload, error) {
	kinds := slices.DeleteFunc(slices.Clone(r.kinds), func(k kind) bool {
		return k.folder() != "deployments.apps" && k.folder() != "statefulsets.apps"
	})
	var found []workload.Workload
	var finding sync.Mutex
	// At the first step, a live database runs on.
	isAwaited := func(f file) bool {
		isDatabase := r.isDatabase(f.kind, f.name)
		return (r.step != StepStart || isDatabase) && (r.step != StepPrepare || !isDatabase || !r.isLive(f))
	}
	err := r.pass(ctx, kinds, isAwaited, func(_ context.Context, k kind, saved *unstructured.Unstructured) error {
		finding.Lock()
		defer finding.Unlock()
		found = append(found, workload.Workload{Kind: strings.ToLower(k.Kind), Namespace: r.to, Name: saved.GetName()})
		return nil
	})
	slices.SortFunc(found, func(x, y workload.Workload) int { return strings.Compare(x.Name, y.Name) })
	return found, err
}

const readyPause = 500 * time.Millisecond

func (r *restorer) await(ctx context.Context, w workload.Workload, deadline time.Time) error {
	for first := true; ; first = false {
		live, err := r.env.Objects().Get(ctx, w.Ref())
		if err != nil {
			return err
		}
		_, lacking, err := w.Lacking(ctx, r.env.Objects(), live)
		switch {
		case err != nil || lacking == "" || part(live.Object, "spec")["paused"] == true:
			return err
		case time.Now().After(deadline):
			return failure.New(v1alpha1.ReasonTimedOut, "%s is not ready: %s", w.Ref(), lacking).
				WithFix("find the cause with davit collect %s, and restore again", w.Namespace)
		case first:
			r.say("Waiting for %s/%s", w.Kind, w.Name)
		}
		if err := access.Sleep(ctx, readyPause); err != nil {
			return err
		}
	}
}

// say adds a line to the set's log.
func (r *restorer) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	r.env.Log.Info(line)
	if r.env.Print != nil {
		r.env.Print(runlog.Block{Text: line + "\n"})
	}
}
