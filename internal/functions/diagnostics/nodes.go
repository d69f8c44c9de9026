package diagnostics

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/collect"
	"github.com/davit/davit/internal/diagnostics/node"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// CollectNodes collects from nodes through short-lived pods.
var CollectNodes = func() function.Func {
	spec := specOf[nodesArgs]("CollectNodes", "Collects DNS settings, firewall rules, journals and log files from nodes into a bundle.")
	spec.Start = func(ctx context.Context, a *attempt, args nodesArgs) (function.Outputs, error) {
		// With a state saved, the engine cleans up after a restart too.
		if err := a.Save(ctx); err != nil {
			return nil, err
		}
		return gather(ctx, a.Env, args)
	}
	spec.Clean = func(ctx context.Context, a *attempt) error {
		if pods := nodePods(a.Env); pods.Namespace != "" && !a.Team {
			return pods.Remove(ctx)
		}
		return nil
	}
	return function.Define(spec)
}()

type nodesArgs struct {
	StepArgs
	CapArgs
	Selector string   `json:"selector" doc:"A label selector for nodes. The default is all of them."`
	LogFiles []string `json:"logFiles" doc:"Files to read from each node, whose paths hold no space. They must lie under the chart's diagnostics.logRoots."`
}

// nodePods takes what is privileged from the chart's variables, which no Blueprint can change.
func nodePods(env *phaseenv.Env) node.Pods {
	return node.Pods{
		Cluster: env.Cluster, Namespace: os.Getenv("DAVIT_NODE_NAMESPACE"), Image: os.Getenv("DAVIT_NODE_IMAGE"),
		PullSecrets: strings.Fields(os.Getenv("DAVIT_NODE_PULL_SECRETS")),
		Step:        env.ID, Labels: env.Set.Labels(), Annotations: env.Set.Annotations(),
	}
}

func (a nodesArgs) plan(env *phaseenv.Env) (plan, error) {
	if env.Team {
		return plan{}, notForTeams("the nodes")
	}
	pods := nodePods(env)
	if pods.Namespace == "" {
		return plan{}, failure.New(v1alpha1.ReasonForbidden, "node access is off, because it takes privileged pods").
			WithFix("set the chart value diagnostics.nodeAccess.enabled to true")
	}
	pods.Lifetime = cmp.Or(a.Timeout, bundle.DefaultTimeout)
	limit, err := a.limit()
	request := node.Request{LogFiles: strings.Fields(strings.Join(a.LogFiles, " ")), LogRoots: filepath.SplitList(os.Getenv("DAVIT_NODE_LOG_ROOTS")), MaxBytes: limit}
	return plan{collectors: func(ctx context.Context, _ *collect.Cluster) []bundle.Collector {
		return pods.Collectors(ctx, a.Selector, request)
	}}, errors.Join(err, collect.Scope{Selector: a.Selector}.Validate())
}
