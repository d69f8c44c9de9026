// Package diagnostics holds the functions that collect a bundle, and the bundle that
// a set can ask for on failure.
package diagnostics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/diagnostics"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/scrub"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// RunArgs name a bundle.
type RunArgs struct {
	RunID string `json:"runID" doc:"The bundle's folder below the Profile's prefix. It can be used once. The default derives from the set and the action's target."`
}

// StepArgs are those of every function that collects.
type StepArgs struct {
	RunArgs
	Timeout time.Duration `json:"timeout" default:"5m" doc:"The time for each collector. One that runs out costs only its own part."`
	Redact  []string      `json:"redact" doc:"Regular expressions for more text to mask in what this phase collects. Of one with groups, only the groups are masked."`
}

// ScopeArgs choose objects.
type ScopeArgs struct {
	Namespaces []string `json:"namespaces" doc:"The namespaces to collect from. An item may hold several, separated by commas or spaces. The default is the target's."`
	Selector   string   `json:"selector" doc:"A label selector, such as app=db."`
}

// words lets one template, which gives one text, fill a list or leave it empty.
func words(items []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(items, " "), ",", " "))
}

func filled(items []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return item == "" })
}

// targetOf is empty for a kind of target that templates know only as .Object.
func targetOf(params *param.Params) (namespace, name string) {
	switch workload, _ := param.WorkloadOf(params); {
	case workload != nil:
		return workload.Namespace, workload.Name
	case params.PVC != nil:
		return params.PVC.Namespace, params.PVC.Name
	case params.Namespace != nil:
		return params.Namespace.Name, ""
	}
	return "", ""
}

func (a ScopeArgs) scopes(env *phaseenv.Env) ([]collect.Scope, error) {
	namespaces := words(a.Namespaces)
	if len(namespaces) == 0 {
		namespace, _ := targetOf(env.Params)
		if namespace == "" {
			return nil, errors.New("the target is no namespace, workload or claim, so there is no default for namespaces; list them")
		}
		namespaces = []string{namespace}
	}
	return diagnostics.Scopes(namespaces, a.Selector)
}

// runIDFor is readable, and no other set has it.
func runIDFor(env *phaseenv.Env, distinctions ...string) string {
	return env.Set.Name[:min(len(env.Set.Name), 100)] + "-" + bundle.Digest(append(distinctions, string(env.Set.UID))...)
}

// place is where a phase's bundle lies.
type place struct {
	env      *phaseenv.Env
	profile  *param.Profile
	location location.Location
	runID    string
}

func (a RunArgs) place(env *phaseenv.Env) (place, error) {
	namespace, name := targetOf(env.Params)
	return placeIn(env, env.Params.Profile, cmp.Or(a.RunID, runIDFor(env, namespace, name)))
}

func placeIn(env *phaseenv.Env, source *param.Profile, runID string) (place, error) {
	if err := bundle.ValidateRunID(runID); err != nil {
		return place{}, failure.InvalidArgument("%w", err)
	}
	profile, err := source.ForStore()
	if err == nil && profile.Location.Type == location.Local {
		err = failure.InvalidProfile("the operator collects diagnostics itself, and does not see a local Profile's folder").WithFix("use an object store")
	}
	return place{env: env, profile: source, location: profile.Location, runID: runID}, err
}

func (p place) owner() string {
	return fmt.Sprintf("ActionSet %s/%s (%s)", p.env.Set.Namespace, p.env.Set.Name, p.env.Set.UID)
}

func (p place) address() string { return diagnostics.Address(p.location, p.runID) }

func (p place) outputs() function.Outputs {
	return function.Outputs{"runID": p.runID, "location": p.address()}
}

func (p place) open(ctx context.Context) (bundle.Folder, error) {
	store, err := p.profile.OpenContent(ctx, p.env.StoreOptions())
	if err != nil {
		return bundle.Folder{}, err
	}
	return bundle.At(store, p.runID)
}

func (p place) claim(ctx context.Context, folder bundle.Folder) (*bundle.Bundle, error) {
	claimed, err := folder.Claim(ctx, p.owner())
	if bundle.IsRefusal(err) {
		return nil, failure.InvalidArgument("%w", err)
	}
	return claimed, err
}

// seal collects what job asks for, if anything, and exports the bundle. A bundle that
// this set has sealed, before a restart, counts as success.
func (p place) seal(ctx context.Context, job *diagnostics.Job) (*bundle.Manifest, error) {
	folder, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	switch manifest, err := folder.Manifest(ctx); {
	case err == nil && manifest.Owner == p.owner():
		return manifest, nil
	case err != nil && !errors.Is(err, location.ErrNotFound) && !bundle.IsRefusal(err):
		return nil, err
	}
	if job == nil {
		if _, err := folder.Holder(ctx); errors.Is(err, location.ErrNotFound) {
			return nil, failure.InvalidArgument("%w", fmt.Errorf("nothing was collected under the run ID %q; give the runID of the phases that collect", p.runID))
		}
	}
	claimed, err := p.claim(ctx, folder)
	if err == nil && job != nil {
		_, err = job.Run(ctx, claimed)
	}
	if err != nil {
		return nil, err
	}
	return diagnostics.Export(ctx, claimed)
}

// plan lists a phase's collectors.
type plan struct {
	scopes     []collect.Scope
	collectors func(ctx context.Context, source *collect.Cluster) []bundle.Collector
}

func (pl plan) job(env *phaseenv.Env, args StepArgs) (diagnostics.Job, error) {
	scrubber, err := scrub.New(env.Masker, filled(args.Redact))
	source := collect.New(env.Cluster)
	job := diagnostics.Job{
		Step: bundle.Step{ID: env.ID, Scrubber: scrubber, Timeout: args.Timeout}, Cluster: source,
		Plan: func(ctx context.Context) []bundle.Collector { return pl.collectors(ctx, source) },
	}
	for _, scope := range pl.scopes {
		job.Namespaces = append(job.Namespaces, scope.Namespace)
	}
	return job, err
}

// collecting is the arguments of a function that collects.
type collecting interface {
	step() StepArgs
	plan(env *phaseenv.Env) (plan, error)
}

func (a StepArgs) step() StepArgs { return a }

func prepare(env *phaseenv.Env, args collecting) (place, diagnostics.Job, error) {
	where, err := args.step().place(env)
	if err != nil {
		return place{}, diagnostics.Job{}, err
	}
	var job diagnostics.Job
	planned, err := args.plan(env)
	if err == nil {
		job, err = planned.job(env, args.step())
	}
	if _, explained := errors.AsType[*failure.Error](err); err != nil && !explained {
		err = failure.InvalidArgument("%w", err)
	}
	return where, job, err
}

type attempt = function.Attempt[struct{}]

func specOf[A collecting](name, summary string) function.Spec[A, struct{}] {
	return function.Spec[A, struct{}]{
		Name: name, Summary: summary, Resume: function.Repeat, InPlace: true,
		Check: func(_ context.Context, env *phaseenv.Env, args A) error {
			_, _, err := prepare(env, args)
			return err
		},
		Start: func(ctx context.Context, a *attempt, args A) (function.Outputs, error) {
			return gather(ctx, a.Env, args)
		},
	}
}

func gather(ctx context.Context, env *phaseenv.Env, args collecting) (function.Outputs, error) {
	where, job, err := prepare(env, args)
	if err != nil {
		return nil, err
	}
	folder, err := where.open(ctx)
	if err != nil {
		return nil, err
	}
	claimed, err := where.claim(ctx, folder)
	if err != nil {
		return nil, err
	}
	var transfer v1alpha1.Transfer
	job.OnPart = func(part *bundle.Part) {
		for _, file := range part.Files {
			transfer.SizeUploadedB += file.Size
		}
		env.Progress(transfer)
	}
	results, err := job.Run(ctx, claimed)
	if err != nil {
		return nil, err
	}
	if missing := diagnostics.Incomplete(results); len(missing) > 0 {
		env.Warn(v1alpha1.ReasonDiagnosticsIncomplete, "the bundle's manifest says why these are not whole: "+strings.Join(missing, ", "))
	}
	return where.outputs(), nil
}
