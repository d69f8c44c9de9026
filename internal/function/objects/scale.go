package objects

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/access"
	"github.com/davit/davit/internal/failure"
	"github.com/davit/davit/internal/function"
	"github.com/davit/davit/internal/object"
	"github.com/davit/davit/internal/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// ScaleWorkload sets a workload's replica count.
var ScaleWorkload = function.Define(function.Spec[scaleArgs, scaleState]{
	Name: "ScaleWorkload", Summary: "Sets a workload's replica count, and waits for its pods.", Resume: function.Reattach,
	Rights: scaleRights,
	Check: func(ctx context.Context, env *function.Env, args scaleArgs) error {
		target, err := args.target(env.Params)
		if err == nil {
			_, err = env.Objects().Get(ctx, target.ref())
		}
		return err
	},
	Start: func(ctx context.Context, a *scaleAttempt, args scaleArgs) (function.Outputs, error) {
		target, err := args.target(a.Params)
		if err != nil {
			return nil, err
		}
		a.State = scaleState{Workload: target, Replicas: int64(args.Replicas), Wait: args.WaitForReady}
		return scale(ctx, a)
	},
	Rejoin: scale,
})

type scaleArgs struct {
	Replicas     int32  `json:"replicas" required:"true" doc:"The count to set."`
	Namespace    string `json:"namespace" doc:"The workload's namespace. The default is the target's."`
	Name         string `json:"name" doc:"The workload's name. The default is the target's."`
	Kind         string `json:"kind" doc:"StatefulSet, Deployment or DeploymentConfig, in any case. The default is the target's."`
	WaitForReady bool   `json:"waitForReady" default:"true" doc:"Waits until exactly that many pods run and are ready."`
}

func (a scaleArgs) Validate() error {
	if a.Replicas < 0 {
		return invalid("%d is negative", a.Replicas).WithFix("give 0 or more").At("args.replicas")
	}
	if _, known := workloadKinds[strings.ToLower(a.Kind)]; !known && a.Kind != "" {
		return invalid("a %q cannot be scaled", a.Kind).WithFix("use StatefulSet, Deployment or DeploymentConfig").At("args.kind")
	}
	return nil
}

func (a scaleArgs) target(params *param.Params) (workload, error) {
	target := workload{Kind: strings.ToLower(a.Kind), Namespace: a.Namespace, Name: a.Name}
	if own, kind := param.WorkloadOf(params); own != nil {
		target = workload{Kind: cmp.Or(target.Kind, kind), Namespace: cmp.Or(a.Namespace, own.Namespace), Name: cmp.Or(a.Name, own.Name)}
	}
	if target.Kind == "" || target.Namespace == "" || target.Name == "" {
		return target, invalid("the ActionSet's target is no workload").WithFix("give all of namespace, name and kind").At("args")
	}
	return target, nil
}

func scaleRights(env *function.Env, args scaleArgs) []access.Right {
	target, err := args.target(env.Params)
	if err != nil {
		return nil
	}
	rights := target.ref().Rights("get", "update")
	if args.WaitForReady {
		rights = append(rights, pods.At(target.Namespace, "").Right("list"))
		if between := workloadKinds[target.Kind].podOwners; between != (object.Ref{}) {
			rights = append(rights, between.At(target.Namespace, "").Right("list"))
		}
	}
	return rights
}

type scaleState struct {
	Workload workload `json:"workload"`
	// UID and Original are saved before the count is changed.
	UID      types.UID `json:"uid"`
	Original int64     `json:"original"`
	Replicas int64     `json:"replicas"`
	Wait     bool      `json:"wait,omitempty"`
	// Applied keeps a restart from undoing what another has set since.
	Applied bool `json:"applied,omitempty"`
}

type scaleAttempt = function.Attempt[scaleState]

func scale(ctx context.Context, a *scaleAttempt) (function.Outputs, error) {
	for pause := access.Backoff(); !a.State.Applied; {
		err := setReplicas(ctx, a)
		if apierrors.IsConflict(err) {
			err = access.Sleep(ctx, pause())
		}
		if err != nil {
			return nil, err
		}
	}
	if a.State.Wait {
		if err := a.Save(ctx); err != nil {
			return nil, err
		}
		if err := awaitReady(ctx, a); err != nil {
			return nil, err
		}
	}
	return function.Outputs{"originalReplicaCount": a.State.Original}, nil
}

// scaledFrom holds the earlier count and the phase that changed it. A retry starts
// with no state, and would otherwise take its own first attempt's count for the original.
const scaledFrom = "davit.dev/scaled-from"

func setReplicas(ctx context.Context, a *scaleAttempt) error {
	ref := a.State.Workload.ref()
	live, err := readWorkload(ctx, a)
	if err != nil {
		return err
	}
	byThisPhase := " by phase " + a.PhaseID
	if a.State.UID == "" {
		a.State.UID, a.State.Original = live.GetUID(), count(live, "spec", "replicas")
		if earlier, retried := strings.CutSuffix(live.GetAnnotations()[scaledFrom], byThisPhase); retried {
			if original, err := strconv.ParseInt(earlier, 10, 32); err == nil {
				a.State.Original = original
			}
		}
		if err := a.Save(ctx); err != nil {
			return err
		}
	}
	if count(live, "spec", "replicas") != a.State.Replicas {
		// Both lie in maps that the API server has validated.
		_ = unstructured.SetNestedField(live.Object, a.State.Replicas, "spec", "replicas")
		_ = unstructured.SetNestedField(live.Object, fmt.Sprint(a.State.Original)+byThisPhase, "metadata", "annotations", scaledFrom)
		_, err = access.Retry(ctx, func() (*unstructured.Unstructured, error) {
			return a.Objects().Resource(ref).Update(ctx, live, metav1.UpdateOptions{})
		})
	}
	a.State.Applied = err == nil
	return ref.Explain("update", err)
}

func readWorkload(ctx context.Context, a *scaleAttempt) (*unstructured.Unstructured, error) {
	ref := a.State.Workload.ref()
	live, err := a.Objects().Get(ctx, ref)
	if err == nil && a.State.UID != "" && live.GetUID() != a.State.UID {
		return nil, failure.New(v1alpha1.ReasonInterrupted, "%s was deleted and created again while it was being scaled", ref).WithFix("check its count")
	}
	return live, err
}
