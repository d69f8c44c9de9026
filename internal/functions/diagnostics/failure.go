package diagnostics

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/davit/davit/internal/base/keyed"
	"github.com/davit/davit/internal/diagnostics/analysis"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/runtime/owner"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// failureLogBytes keeps the operator small when many sets fail at once.
const failureLogBytes = 1 << 20

// failureTurns does the same.
var failureTurns = make(chan struct{}, 4)

// teamTurns leaves a team one of those. No collection lasts as long as a turn may.
var teamTurns = keyed.NewSemaphore[string](1, time.Hour)

// OnFailure seals a bundle about a failed attempt, before ctx's deadline, and returns
// its address. It may be repeated.
func OnFailure(ctx context.Context, env *phaseenv.Env, action v1alpha1.ActionSpec, phase v1alpha1.Phase) (string, error) {
	if env.Team {
		release, err := teamTurns.Acquire(ctx, env.Namespace)
		if err != nil {
			return "", fmt.Errorf("the bundles of other failures took all the time: %w", err)
		}
		defer release()
	}
	select {
	case failureTurns <- struct{}{}:
		defer func() { <-failureTurns }()
	case <-ctx.Done():
		return "", fmt.Errorf("the bundles of other failures took all the time: %w", context.Cause(ctx))
	}
	profile, err := failureProfile(ctx, env, action)
	if err != nil {
		return "", err
	}
	where, err := placeIn(env, profile, runIDFor(env, env.ID))
	if err != nil {
		return "", err
	}
	deadline, _ := ctx.Deadline()
	// The last third is for sealing.
	deadline = deadline.Add(-time.Until(deadline) / 3)
	job, err := failurePlan(env, action.Object, phase).job(env, StepArgs{Redact: action.DiagnosticsOnFailure.Redact})
	if err != nil {
		return "", err
	}
	job.Deadline = deadline
	if _, err := where.seal(ctx, &job); err != nil {
		return "", err
	}
	if cause := env.Masker.Withheld(); cause != "" {
		env.Warn(v1alpha1.ReasonDiagnosticsIncomplete, "the bundle has no logs, since they could not be masked: "+cause)
	}
	return where.address(), nil
}

func failureProfile(ctx context.Context, env *phaseenv.Env, action v1alpha1.ActionSpec) (*param.Profile, error) {
	ref := cmp.Or(action.DiagnosticsOnFailure.Profile, action.Profile)
	if ref == nil {
		return nil, nil // placeIn explains a missing Profile.
	}
	profile, err := param.ReadProfile(ctx, param.APIReader{Client: env.Dynamic}, *ref)
	env.Masker.Add(param.CredentialValues(profile)...)
	return profile, err
}

func failurePlan(env *phaseenv.Env, target v1alpha1.ObjectReference, phase v1alpha1.Phase) plan {
	resource := param.ResourceOf(target)
	home := collect.Scope{Namespace: target.Namespace, Name: target.Name}
	if resource.Resource == "namespaces" {
		home.Namespace = target.Name
	}
	var pods []collect.Scope
	if phase.Run != nil {
		pods = podsIn(json.RawMessage(phase.Run.Checkpoint))
	}
	scopes := pods
	if home.Namespace != "" {
		scopes = append([]collect.Scope{home}, pods...)
	}
	return plan{scopes, func(ctx context.Context, source *collect.Cluster) []bundle.Collector {
		collectors := []bundle.Collector{failedPhase(env.Set, phase), source.Objects(home, resource.GroupResource().String())}
		if scope, hasPods := podsOfTarget(ctx, env, target); hasPods {
			pods = append(pods, scope)
		}
		for _, scope := range pods {
			collectors = append(collectors, source.Objects(scope, "pods"))
			if env.Masker.Withheld() == "" {
				collectors = append(collectors, source.Logs(scope, collect.LogLimits{MaxBytes: failureLogBytes}))
			}
		}
		for _, scope := range scopes {
			collectors = append(collectors, source.Events(scope.Namespace))
		}
		return collectors
	}}
}

func failedPhase(set owner.Set, phase v1alpha1.Phase) bundle.Collector {
	const file = "phase.json"
	phase.Run = nil
	return bundle.Collector{Name: "phase", Collect: func(_ context.Context, out *bundle.Output) error {
		subject := bundle.Subject{Kind: "ActionSet", Namespace: set.Namespace, Name: set.Name}
		finding := analysis.PhaseFailure(subject, phase, out.Scrubber().Text)
		// The last lines may be the middle of a private key, so all but the decisive one stay in the pod's own log.
		phase.LastLines, finding.Files = nil, []string{file}
		out.Find(finding)
		return out.JSON(file, phase)
	}}
}

// podsIn finds the pods that a function's saved state names, at any depth: those of
// pod.State and of supervise.Target.
func podsIn(state json.RawMessage) []collect.Scope {
	var named struct {
		Namespace, Pod, Name string
		Containers           []string
	}
	if json.Unmarshal(state, &named) == nil && named.Namespace != "" && (named.Pod != "" || len(named.Containers) > 0) {
		return []collect.Scope{{Namespace: named.Namespace, Name: cmp.Or(named.Pod, named.Name)}}
	}
	var members []json.RawMessage
	var fields map[string]json.RawMessage
	if json.Unmarshal(state, &members) != nil && json.Unmarshal(state, &fields) != nil {
		return nil
	}
	for _, field := range fields {
		members = append(members, field)
	}
	var scopes []collect.Scope
	for _, member := range members {
		scopes = append(scopes, podsIn(member)...)
	}
	return scopes
}

// podsOfTarget chooses all pods of a namespace, or those that a target's selector matches.
func podsOfTarget(ctx context.Context, env *phaseenv.Env, target v1alpha1.ObjectReference) (collect.Scope, bool) {
	resource := param.ResourceOf(target)
	switch resource.GroupResource().String() {
	case "namespaces":
		return collect.Scope{Namespace: target.Name}, true
	case "pods":
		return collect.Scope{Namespace: target.Namespace, Name: target.Name}, true
	}
	object, err := env.Dynamic.Resource(resource).Namespace(target.Namespace).Get(ctx, target.Name, metav1.GetOptions{})
	if err != nil || target.Namespace == "" || strings.EqualFold(target.Kind, param.KindPVC) {
		return collect.Scope{}, false // The target's own collector records an error.
	}
	var selector metav1.LabelSelector
	if labels, found, _ := unstructured.NestedStringMap(object.Object, "spec", "selector"); found {
		selector.MatchLabels = labels
	} else if fields, found, _ := unstructured.NestedMap(object.Object, "spec", "selector"); found {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector)
	}
	chosen, unfit := metav1.LabelSelectorAsSelector(&selector)
	if err != nil || unfit != nil || chosen.Empty() {
		return collect.Scope{}, false
	}
	return collect.Scope{Namespace: target.Namespace, Selector: chosen.String()}, true
}
