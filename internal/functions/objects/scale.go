package objects

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/object"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// ScaleWorkload sets a workload's replica count.
var ScaleWorkload = function.Define(function.Spec[scaleArgs, scaleState]{
	Name: "ScaleWorkload", Summary: "Sets a workload's replica count, and waits for its pods.", Resume: function.Reattach,
	Rights: scaleRights, Effects: scaleEffects,
	Check: func(ctx context.Context, env *phaseenv.Env, args scaleArgs) error {
		target, err := args.target(env.Params)
		if err != nil {
			return err
		}
		live, err := env.Objects().Get(ctx, target.Ref())
		if err != nil {
			return err
		}
		return args.state(target).checkClaimsStay(live)
	},
	Start: func(ctx context.Context, a *scaleAttempt, args scaleArgs) (function.Outputs, error) {
		target, err := args.target(a.Params)
		if err != nil {
			return nil, err
		}
		a.State = args.state(target)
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

	AllowClaimDeletion bool `json:"allowClaimDeletion" doc:"Lowers the count of a StatefulSet that then deletes claims."`
}

func (a scaleArgs) Validate() error {
	if a.Replicas < 0 {
		return failure.InvalidArgument("%d is negative", a.Replicas).WithFix("give 0 or more").At("args.replicas")
	}
	if _, known := workload.Kinds[strings.ToLower(a.Kind)]; !known && a.Kind != "" {
		return failure.InvalidArgument("a %q cannot be scaled", a.Kind).WithFix("use StatefulSet, Deployment or DeploymentConfig").At("args.kind")
	}
	return nil
}

func (a scaleArgs) target(params *param.Params) (workload.Workload, error) {
	target, complete := workload.Workload{Kind: a.Kind, Namespace: a.Namespace, Name: a.Name}.OrTarget(params)
	if !complete {
		return target, failure.InvalidArgument("the ActionSet's target is no workload").
			WithFix("give all of namespace, name and kind").At("args")
	}
	return target, nil
}

func (a scaleArgs) state(target workload.Workload) scaleState {
	return scaleState{
		Workload: target, Replicas: int64(a.Replicas), Wait: a.WaitForReady, AllowClaimDeletion: a.AllowClaimDeletion,
	}
}

func scaleRights(env *phaseenv.Env, args scaleArgs) []access.Right {
	target, err := args.target(env.Params)
	if err != nil {
		return nil
	}
	rights := target.Ref().Rights("get", "update")
	if args.WaitForReady {
		rights = append(rights, workload.Pods.At(target.Namespace, "").Right("list"))
		if between := workload.Kinds[target.Kind].PodOwners; between != (object.Ref{}) {
			rights = append(rights, between.At(target.Namespace, "").Right("list"))
		}
	}
	return rights
}

type scaleState struct {
	Workload workload.Workload `json:"workload"`
	// UID and Original are saved before the count is changed.
	UID      types.UID `json:"uid"`
	Original int64     `json:"original"`
	Replicas int64     `json:"replicas"`
	Wait     bool      `json:"wait,omitempty"`
	// Applied keeps a restart from undoing what another has set since.
	Applied bool `json:"applied,omitempty"`

	AllowClaimDeletion bool `json:"allowClaimDeletion,omitempty"`
}

func (s scaleState) checkClaimsStay(live *unstructured.Unstructured) error {
	if s.AllowClaimDeletion || s.Replicas >= workload.Replicas(live) || !workload.ShedsClaims(live) {
		return nil
	}
	return failure.InvalidArgument("%s has persistentVolumeClaimRetentionPolicy {whenScaled: Delete}, "+
		"so Kubernetes would delete claims if it were scaled to %d", s.Workload.Ref(), s.Replicas).
		WithFix("set whenScaled to Retain; or back it up without a stop, by the volume Blueprint's option " +
			"snapshot=true or live=true; or give allowClaimDeletion: true if their data may go")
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

func setReplicas(ctx context.Context, a *scaleAttempt) error {
	live, err := readWorkload(ctx, a)
	if err != nil {
		return err
	}
	if err := a.State.checkClaimsStay(live); err != nil {
		return err
	}
	scaler := workload.Scaler{Action: a.Action, PhaseID: a.PhaseID}
	if a.State.UID == "" {
		a.State.UID, a.State.Original = live.GetUID(), scaler.FirstCount(live)
		if err := a.Save(ctx); err != nil {
			return err
		}
	}
	if workload.Replicas(live) != a.State.Replicas {
		scaler.SetReplicas(live, a.State.Original, a.State.Replicas)
		ref := a.State.Workload.Ref()
		changed := live
		live, err = access.Retry(ctx, func() (*unstructured.Unstructured, error) {
			return a.Objects().Resource(ref).Update(ctx, changed, metav1.UpdateOptions{FieldManager: workload.FieldManager})
		})
		if err != nil {
			return ref.Explain("update", err)
		}
	}
	a.Scaled(a.State.Workload, live)
	a.State.Applied = true
	return nil
}

func readWorkload(ctx context.Context, a *scaleAttempt) (*unstructured.Unstructured, error) {
	ref := a.State.Workload.Ref()
	live, err := a.Objects().Get(ctx, ref)
	if err == nil && a.State.UID != "" && live.GetUID() != a.State.UID {
		return nil, failure.New(v1alpha1.ReasonInterrupted, "%s was deleted and created again while it was being scaled", ref).WithFix("check its count")
	}
	return live, err
}
