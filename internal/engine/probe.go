package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/functions/probe"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const (
	// probeID names the pods of dry runs, apart from those of any attempt.
	probeID = "00000000000000000000"
	// previewTimeout is how long a preview waits for what a launch would wait out.
	previewTimeout = 15 * time.Second
)

// probeAll asks the cluster and the store what they will say to each phase.
func (p *preflight) probeAll(ctx context.Context) {
	if p.isAlone() && !p.run.isPreview() {
		return
	}
	earlier := p.effectsOfOtherActions()
	for _, phase := range p.action.plan.Phases {
		runs, err := p.surelyRuns(phase)
		if err != nil || (!runs && p.isKnown(phase.Condition.Template)) {
			continue
		}
		env := p.action.newPhaseEnv(phase, p.action.log, unrecorded{})
		env.ID = probeID
		call, err := phase.Function.Open(env, nil)
		if err != nil {
			continue
		}
		args := p.partialArgs(phase)
		if runs {
			p.probeCall(ctx, phase, call, args, earlier)
			// An action of only execs skips these probes, to keep its launch cheap.
			if !p.hasOnlyExecs() || p.run.isPreview() {
				p.probeObjects(ctx, phase, earlier)
				p.probeKando(ctx, phase, env, earlier)
			}
		}
		earlier = earlier.With(call.Effects(args))
		// A command that is given the Profile may do anything in its store.
		earlier.Stores = earlier.Stores || givesProfile(phase)
	}
}

// effectsOfOtherActions returns what the actions that this one comes after may still change.
// Their arguments cannot be rendered yet, so only their source counts.
func (p *preflight) effectsOfOtherActions() function.Effects {
	// An action joins the queue once those have ended.
	if len(p.action.earlier) == 0 || p.action.entry != nil {
		return function.Effects{}
	}
	return function.Effects{Objects: true, Stores: true, Rules: p.action.mayFollowNewRules()}
}

var namesAccount = regexp.MustCompile(`(?i)"serviceaccount(?:name)?"|"automountServiceAccountToken":true`)

// mayFollowNewRules reports whether another action of the set could change what the cluster allows,
// since it uses KubeOps or its pods get a token.
func (a *action) mayFollowNewRules() bool {
	if a.engine.Cluster.TokensForAll {
		return true
	}
	return slices.ContainsFunc(a.run.actions, func(other *action) bool {
		source, _ := json.Marshal([]any{other.Source, other.Spec.PodOverride}) // Both came from JSON.
		hasOps := other.plan != nil && slices.ContainsFunc(other.plan.Phases, func(phase *blueprint.Phase) bool {
			return phase.Func == "KubeOps"
		})
		return other != a && (hasOps || namesAccount.Match(source))
	})
}

// probeObjects looks for the Secrets and ConfigMaps that a phase reads as it starts.
func (p *preflight) probeObjects(ctx context.Context, phase *blueprint.Phase, earlier function.Effects) {
	objects, _ := phase.RenderObjects(p.renderOrPending)
	maps.DeleteFunc(objects, func(_ string, ref v1alpha1.ObjectReference) bool {
		return function.IsPending(ref.Kind, ref.Namespace, ref.Name)
	})
	if len(objects) == 0 {
		return
	}
	p.probe(ctx, phase, objects, func(ctx context.Context) error {
		if _, missing := param.ReadPhase(ctx, p.action.reader(), objects); len(missing) > 0 {
			return earlier.Missing(missing[0].Err)
		}
		return nil
	})
}

func (p *preflight) probeCall(
	ctx context.Context, phase *blueprint.Phase, call function.Call, args v1alpha1.JSONMap, earlier function.Effects,
) {
	subject := maps.Clone(args)
	delete(subject, "command")
	partial := len(args) < len(phase.Args) || function.IsPending(fmt.Sprint(subject))
	p.probe(ctx, phase, subject, func(ctx context.Context) error {
		err := call.Probe(ctx, args, earlier)
		if err != nil && !function.IsInconclusive(err) && isCausedByPending(err, partial) {
			return function.Inconclusive("an argument is known only when the phase runs")
		}
		return err
	})
}

func isCausedByPending(err error, partial bool) bool {
	return partial && failure.From(err).Reason == v1alpha1.ReasonInvalidArgument || function.IsPending(err.Error())
}

var wholeProfile = regexp.MustCompile(`Json\s+\$?\.Profile\s*(?:[|)]|-?\}\})|\.Profile\s*\|\s*\w*Json`)

func givesProfile(phase *blueprint.Phase) bool {
	_, hasCommand := phase.Args["command"]
	readsProfile := func(text blueprint.Text) bool { return text.Touches("Profile") }
	return hasCommand && slices.ContainsFunc(phase.Texts, readsProfile)
}

// probeKando checks the store for a phase whose commands hand the Profile to kando.
func (p *preflight) probeKando(
	ctx context.Context, phase *blueprint.Phase, env *phaseenv.Env, earlier function.Effects,
) {
	handsOver := func(text blueprint.Text) bool { return wholeProfile.MatchString(text.Text) }
	if !slices.ContainsFunc(phase.Texts, handsOver) {
		return
	}
	// A script that depends on an output still shows, unrendered, what it calls.
	args, _ := phase.RenderArgs(p.partialRenderer(phase.Index, map[string]bool{}))
	transfers := probe.TransfersOf(phase.Transfers(args), p.action.params.ArtifactsIn)
	_, err := p.action.params.Profile.ForStore()
	if err != nil || !transfers.Any {
		return
	}
	namespace, _ := args["namespace"].(string)
	override, _ := args["podOverride"].(map[string]any)
	store := probe.Store{
		Env: env, Profile: p.action.params.Profile, Namespace: cmp.Or(namespace, env.Namespace),
		PodOverride: override, Variables: blueprint.Variables(args), Earlier: earlier,
	}
	p.probe(ctx, phase, transfers, func(ctx context.Context) error { return transfers.Check(ctx, store) })
}

func (p *preflight) hasOnlyExecs() bool {
	return !slices.ContainsFunc(p.action.plan.Phases, func(phase *blueprint.Phase) bool {
		return phase.Func != "KubeExec" && phase.Func != "KubeExecAll"
	})
}

// probe puts a question once for each subject. An answer that is not certain refuses nothing.
func (p *preflight) probe(
	ctx context.Context, phase *blueprint.Phase, subject any, question func(context.Context) error,
) {
	key, _ := json.Marshal(subject) // It came from JSON.
	p.ask(phase, "probe "+phase.Func+string(key), func() error {
		asking := ctx
		if p.run.isPreview() {
			bounded, cancel := context.WithTimeout(ctx, previewTimeout)
			defer cancel()
			asking = bounded
		}
		err := question(asking)
		if !function.IsInconclusive(err) {
			return err
		}
		p.action.log.WithField(logging.FieldPhase, phase.Name).WithField("Cause", err.Error()).
			Info("Could not check a phase ahead")
		p.action.recordUnchecked(phase, err)
		return nil
	})
}
