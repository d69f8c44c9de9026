package diagnostics

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/diagnostics"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// The functions that read the Kubernetes API or probe the network.
var (
	CollectObjects = function.Define(specOf[objectsArgs]("CollectObjects", "Collects objects, events, metrics and Helm releases into a bundle."))
	CollectLogs    = function.Define(specOf[logsArgs]("CollectLogs", "Collects container logs into a bundle."))
	CollectNetwork = function.Define(specOf[networkArgs]("CollectNetwork", "Probes DNS, TCP, TLS and HTTP targets from the operator's pod, into a bundle."))
	CollectExec    = function.Define(specOf[execArgs]("CollectExec", "Collects what a command prints in chosen pods into a bundle."))
)

// CapArgs bound what is kept of one log or output.
type CapArgs struct {
	MaxBytes resource.Quantity `json:"maxBytes" default:"5Mi" doc:"How much to keep of each file. The newest lines stay."`
}

func (a CapArgs) limit() (int64, error) {
	return a.MaxBytes.Value(), diagnostics.CheckMaxBytes(a.MaxBytes.Value())
}

type objectsArgs struct {
	StepArgs
	ScopeArgs
	Resources []string `json:"resources" doc:"Kinds as kubectl get takes them, and the words events, metrics and helm. The word default, or no list, stands for the usual ones."`
}

func (a objectsArgs) plan(env *phaseenv.Env) (plan, error) {
	scopes, err := a.scopes(env)
	return plan{scopes, func(ctx context.Context, source *collect.Cluster) []bundle.Collector {
		return source.Resources(ctx, scopes, words(a.Resources))
	}}, err
}

func eachScope(scopes []collect.Scope, collector func(*collect.Cluster, collect.Scope) bundle.Collector) plan {
	return plan{scopes, func(_ context.Context, source *collect.Cluster) (collectors []bundle.Collector) {
		for _, scope := range scopes {
			collectors = append(collectors, collector(source, scope))
		}
		return collectors
	}}
}

type logsArgs struct {
	StepArgs
	ScopeArgs
	CapArgs
	Since time.Duration `json:"since" doc:"Leaves out lines older than this."`
}

func (a logsArgs) plan(env *phaseenv.Env) (plan, error) {
	scopes, scopeErr := a.scopes(env)
	limit, limitErr := a.limit()
	return eachScope(scopes, func(source *collect.Cluster, scope collect.Scope) bundle.Collector {
		return source.Logs(scope, collect.LogLimits{MaxBytes: limit, Since: a.Since})
	}), errors.Join(scopeErr, limitErr)
}

type execArgs struct {
	StepArgs
	ScopeArgs
	CapArgs
	Command   []string `json:"command" required:"true" doc:"The program and its arguments. It should only read, since a restart of the operator may run it again."`
	Container string   `json:"container" doc:"The container in each pod. The default is the one that kubectl exec would choose."`
	Name      string   `json:"name" doc:"Names the files. The default derives from the command."`
}

func (a execArgs) plan(env *phaseenv.Env) (plan, error) {
	if len(a.Command) == 0 {
		return plan{}, errors.New("the command is empty; give the program and its arguments")
	}
	for _, word := range a.Command {
		if env.Sensitive(word) {
			return plan{}, errors.New("the command holds a secret, which would reach the API server's audit log; read it from the container's own environment")
		}
	}
	scopes, scopeErr := a.scopes(env)
	limit, limitErr := a.limit()
	return eachScope(scopes, func(source *collect.Cluster, scope collect.Scope) bundle.Collector {
		return source.Exec(scope, collect.Command{Name: a.Name, Container: a.Container, Args: a.Command, MaxBytes: limit})
	}), errors.Join(scopeErr, limitErr)
}

type networkArgs struct {
	StepArgs
	Checks []string `json:"checks" doc:"Targets: dns://name, tcp://host:port, tls://host:port, and http:// or https:// URLs. The default is the API server's name and port."`
}

func (a networkArgs) plan(env *phaseenv.Env) (plan, error) {
	if env.Team {
		return plan{}, notForTeams("its network")
	}
	texts := strings.Fields(strings.Join(a.Checks, " "))
	if len(texts) == 0 {
		texts = collect.DefaultChecks
	}
	checks, err := collect.ParseChecks(texts)
	return plan{collectors: func(context.Context, *collect.Cluster) []bundle.Collector {
		return []bundle.Collector{collect.Network("operator", checks, env.Config().Transport)}
	}}, err
}

func notForTeams(what string) error {
	return failure.New(v1alpha1.ReasonForbidden, "the operator does not lend a team its access to %s", what).
		WithFix("ask an admin to run this in the operator's namespace")
}

// ExportDiagnostics analyses a bundle and seals it.
var ExportDiagnostics = function.Define(function.Spec[RunArgs, struct{}]{
	Name: "ExportDiagnostics", Summary: "Analyses a bundle, writes its report, and seals it.", Resume: function.Repeat, InPlace: true,
	Check: func(_ context.Context, env *phaseenv.Env, args RunArgs) error {
		_, err := args.place(env)
		return err
	},
	Start: func(ctx context.Context, a *attempt, args RunArgs) (function.Outputs, error) {
		where, err := args.place(a.Env)
		if err != nil {
			return nil, err
		}
		manifest, err := where.seal(ctx, nil)
		if err != nil {
			return nil, err
		}
		outputs := where.outputs()
		outputs["findings"], outputs["incomplete"] = int64(len(manifest.Findings)), int64(len(diagnostics.Incomplete(manifest.Collectors)))
		return outputs, nil
	},
})
