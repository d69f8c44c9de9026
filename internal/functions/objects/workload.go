package objects

import (
	"context"
	"fmt"
	"sync"

	"github.com/davit/davit/internal/base/object"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func awaitReady(ctx context.Context, a *scaleAttempt) error {
	ref := a.State.Workload.Ref()
	var watches sync.WaitGroup
	defer watches.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	changed := make(chan struct{}, 1)
	lastSeen := "not read yet"
	for first := true; ; first = false {
		selector, lacking, err := inspect(ctx, a)
		if ctx.Err() == nil {
			if err != nil || lacking == "" {
				return err
			}
			lastSeen = lacking
		}
		if first {
			watches.Go(func() { a.Objects().Notify(watching, ref, "", changed) })
			watches.Go(func() { a.Objects().Notify(watching, workload.Pods.At(ref.Namespace, ""), selector, changed) })
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return object.Unfinished(ctx, fmt.Sprintf("%s: %s", ref, lastSeen))
		}
	}
}

// inspect returns the selector of the workload's pods, and what keeps it from being ready.
func inspect(ctx context.Context, a *scaleAttempt) (selector, lacking string, err error) {
	live, err := readWorkload(ctx, a)
	if err != nil {
		return "", "", err
	}
	wanted := workload.Replicas(live)
	if wanted != a.State.Replicas {
		change := a.State.Workload.Rescaled(live, a.State.Replicas)
		// What follows a scaling to 0 relies on there being no pod.
		if wanted == 0 || a.State.Replicas == 0 {
			return "", "", change
		}
		a.Warn(v1alpha1.ReasonWorkloadScaled, change.Cause.Error())
	}
	return a.State.Workload.Lacking(ctx, a.Objects(), live)
}
