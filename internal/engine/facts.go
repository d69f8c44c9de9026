package engine

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// readFacts reads the target and all else that the spec names.
func (a *action) readFacts(ctx context.Context, spec v1alpha1.ActionSpec, recalled *param.Target) error {
	facts, err := param.ReadFacts(ctx, a.reader(), spec, recalled, time.Now())
	if err != nil {
		return err
	}
	a.Facts = facts
	a.buildParams(ctx)
	return nil
}

// readEarlyFacts is readFacts at the launch. An action with after may name a target or
// ConfigMaps that do not exist yet, and is then checked as far as their names allow.
func (a *action) readEarlyFacts(ctx context.Context, recalled *param.Target) error {
	err := a.readFacts(ctx, a.Spec, recalled)
	if len(a.Spec.After) == 0 || !apierrors.IsNotFound(err) {
		return err
	}
	standIn, spec := recalled, a.Spec
	if standIn == nil {
		standIn = param.Placeholder(spec.Object)
	}
	spec.ConfigMaps = nil
	err = a.readFacts(ctx, spec, standIn)
	a.Facts.Recalled = recalled != nil
	return err
}

// readAgain replaces the facts by those of this moment.
func (a *action) readAgain(ctx context.Context) []fault {
	var recalled *param.Target
	if a.Facts.Recalled {
		recalled = new(a.Facts.Target)
	}
	if err := a.readFacts(ctx, a.Spec, recalled); err != nil {
		return []fault{a.faultInSpec(err)}
	}
	a.showFirstCount()
	faults := a.missingFaults()
	a.readServers(ctx)
	return faults
}

// showFirstCount covers a target that an earlier run of this action left scaled to zero.
// Templates then see the replica count that the earlier run found, so that they can restore it.
func (a *action) showFirstCount() {
	if a.scales() && a.Facts.Target.Workload != nil {
		workload.ShowFirstCount(&unstructured.Unstructured{Object: a.Facts.Target.Object}, a.Spec.Name)
	}
}

func (a *action) missingFaults() []fault {
	var faults []fault
	for _, missing := range a.missing {
		faults = append(faults, a.faultInSpec(missing.Err))
	}
	return faults
}
