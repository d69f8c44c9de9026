// Package exec has the functions that run a command in an application's own containers.
package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/parallel"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/stream"
	"github.com/davit/davit/internal/runtime/supervise"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// KubeExec runs a command in one container.
var KubeExec = define[kubeExecArgs]("KubeExec", "Runs a command in a container of a running pod.", stream.Exec)

// KubeExecAll runs a command in several containers at once.
var KubeExecAll = define[kubeExecAllArgs]("KubeExecAll", "Runs a command in several containers of several pods at once.", stream.OtherExec)

// CommonArgs are the arguments of both functions.
type CommonArgs struct {
	Namespace string   `json:"namespace" required:"true" doc:"Namespace that holds the pod."`
	Command   []string `json:"command" required:"true" doc:"Program and arguments. No shell reads them. Output markers on its stdout become the phase's outputs."`
}

func (a CommonArgs) common() CommonArgs { return a }

type kubeExecArgs struct {
	CommonArgs
	Pod       string `json:"pod" required:"true" doc:"Name of the pod."`
	Container string `json:"container" doc:"Name of the container. Needed when the pod has several and no kubectl.kubernetes.io/default-container annotation."`
}

func (a kubeExecArgs) targets() []supervise.Target {
	return []supervise.Target{{Namespace: a.Namespace, Pod: a.Pod, Container: a.Container}}
}

func (a kubeExecArgs) Validate() error { return validate(a) }

type kubeExecAllArgs struct {
	CommonArgs
	Pods       string `json:"pods" required:"true" doc:"Names of the pods, separated by white space."`
	Containers string `json:"containers" required:"true" doc:"Names of the containers to use in each pod, separated by white space."`
}

func (a kubeExecAllArgs) targets() []supervise.Target {
	var targets []supervise.Target
	for pod := range strings.FieldsSeq(a.Pods) {
		for container := range strings.FieldsSeq(a.Containers) {
			targets = append(targets, supervise.Target{Namespace: a.Namespace, Pod: pod, Container: container})
		}
	}
	return targets
}

// maxTargets keeps the stored state within an object's size.
const maxTargets = 500

func (a kubeExecAllArgs) Validate() error {
	pods, containers := len(strings.Fields(a.Pods)), len(strings.Fields(a.Containers))
	if pods == 0 {
		return failure.InvalidArgument("pods is empty, so the command would run nowhere").
			WithFix("name at least one pod, or give the phase an if that skips it when there is none")
	}
	if containers == 0 {
		return failure.InvalidArgument("containers is empty, so the command would run nowhere").
			WithFix("name at least one container")
	}
	if pods*containers > maxTargets {
		return failure.InvalidArgument("pods and containers make %d commands, over the limit of %d", pods*containers, maxTargets).
			WithFix("divide the pods among several phases")
	}
	return validate(a)
}

type arguments interface {
	common() CommonArgs
	targets() []supervise.Target
}

func validate(args arguments) error {
	for _, target := range args.targets() {
		// At launch, a name from an earlier phase is still a template. The rights can be checked all the same.
		if strings.Contains(target.Pod+target.Container, "{{") {
			break
		}
		if len(validation.IsDNS1123Label(target.Namespace)) > 0 {
			return invalidName("namespace", target.Namespace)
		}
		if len(validation.IsDNS1123Subdomain(target.Pod)) > 0 {
			return invalidName("pod", target.Pod)
		}
		if target.Container != "" && len(validation.IsDNS1123Label(target.Container)) > 0 {
			return invalidName("container", target.Container)
		}
	}
	return supervise.Command{Args: args.common().Command}.Validate()
}

func invalidName(kind, name string) error {
	return failure.InvalidArgument("%q is not a valid name for a %s", name, kind).
		WithFix("check what its template gives, and that it has no capitals or white space")
}

// state has one Exec for each target, in the order of the arguments.
type state struct {
	Execs []*supervise.Exec `json:"execs"`
}

type attempt = function.Attempt[state]

func define[A arguments](name, summary string, style stream.Style) function.Func {
	return function.Define(function.Spec[A, state]{
		Name: name, Summary: summary, Resume: function.Reattach, InPlace: true,
		Rights: func(_ *phaseenv.Env, args A) []access.Right {
			return supervise.Rights(args.common().Namespace)
		},
		Check: func(ctx context.Context, env *phaseenv.Env, args A) error { return checkAll(ctx, env, args.targets()) },
		Start: func(ctx context.Context, a *attempt, args A) (function.Outputs, error) {
			if a.Kando.Rebuilds {
				// Davit's kando would refuse the push, but the container's may be Kanister's.
				return nil, failure.InvalidArgument("it pushes with parts of the Profile, which lack its key and its lock").
					WithFix("give kando the whole: --profile '{{ toJson .Profile }}'")
			}
			if targets := args.targets(); a.State.Execs == nil {
				// One wrong name keeps the command from running anywhere.
				if len(targets) > 1 {
					if err := checkAll(ctx, a.Env, targets); err != nil {
						return nil, err
					}
				}
				for i, target := range targets {
					a.State.Execs = append(a.State.Execs, supervise.New(fmt.Sprintf("%s-%03d", a.ID, i), target))
				}
			}
			options := optionsOf(a, style)
			command := supervise.Command{Args: args.common().Command, OptionalEnv: a.KandoVariables()}
			maps.Copy(command.OptionalEnv, a.KandoSecrets())
			start := func(e *supervise.Exec) error { return e.Start(ctx, options, command) }
			return a.State.result(parallel.Each(a.State.Execs, start))
		},
		Rejoin: func(ctx context.Context, a *attempt) (function.Outputs, error) {
			return rejoin(ctx, a, optionsOf(a, style))
		},
		Stop: func(ctx context.Context, a *attempt) error {
			return firstOf(parallel.Each(a.State.Execs, func(e *supervise.Exec) error {
				err := e.Stop(ctx, a.Env, 0)
				e.ReadRest(ctx, optionsOf(a, style))
				return err
			}))
		},
		Clean: func(ctx context.Context, a *attempt) error {
			return firstOf(parallel.Each(a.State.Execs, func(e *supervise.Exec) error { return e.Clean(ctx, a.Env) }))
		},
	})
}

func checkAll(ctx context.Context, env *phaseenv.Env, targets []supervise.Target) error {
	exists := func(target supervise.Target) error { return supervise.Check(ctx, env, target) }
	return firstOf(parallel.Each(targets, exists))
}

// rejoin hands over to Start as soon as any command has yet to start, since the
// others may be waiting for it. Start rejoins them.
func rejoin(ctx context.Context, a *attempt, options supervise.Options) (function.Outputs, error) {
	if len(a.State.Execs) == 0 {
		return nil, failure.New(v1alpha1.ReasonInterrupted, "the attempt's stored state names no command")
	}
	following, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errs := parallel.Each(a.State.Execs, func(e *supervise.Exec) error {
		err := e.Rejoin(following, options)
		if errors.Is(err, function.ErrNotStarted) {
			cancel(err)
		}
		return err
	})
	if errors.Is(context.Cause(following), function.ErrNotStarted) {
		return nil, function.ErrNotStarted
	}
	return a.State.result(errs)
}

func optionsOf(a *attempt, style stream.Style) supervise.Options {
	return supervise.Options{Env: a.Env, Save: supervise.SharedSave(a.Save), Style: style, Outputs: true}
}

func (s state) result(errs []error) (function.Outputs, error) {
	if err := firstOf(errs); err != nil {
		return nil, err
	}
	read := make([]stream.State, len(s.Execs))
	for i, e := range s.Execs {
		read[i] = e.Output()
	}
	return stream.Merge(read...)
}

// firstOf returns the first error, which gives the reason, with the next few in its text.
func firstOf(errs []error) error {
	const shown = 5
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) <= 1 {
		return cmp.Or(errs...)
	}
	first := failure.From(errs[0])
	for _, err := range errs[1:min(len(errs), shown)] {
		first.Cause = fmt.Errorf("%w; %s", first.Cause, failure.From(err).Cause.Error())
	}
	first.Cause = fmt.Errorf("%d failures: %w", len(errs), first.Cause)
	return first
}
