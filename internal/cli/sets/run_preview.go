package sets

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/embedded"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// PreviewEngine reads objects as the user, but checks the rights with which the set would run:
// those of a team's account, or else of the operator, if it finds one.
func PreviewEngine(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, serviceAccountName string,
) (*engine.Engine, error) {
	e, err := embedded.NewEngine(ctx, cluster, reader, nil)
	if err != nil {
		return nil, err
	}
	account := access.TeamAccount(cluster.Namespace, serviceAccountName)
	acting := *cluster.Cluster
	acting.Team = cluster.Claim(ctx) != nil
	if !acting.Team {
		pods, _ := cluster.OperatorPods(ctx, cluster.Namespace)
		if len(pods) == 0 {
			return e, nil
		}
		account.Name = pods[0].Spec.ServiceAccountName
	}
	acting.ServiceAccount = account.Name
	e.Cluster = &acting
	e.Rights = connect.AccountRights{Cluster: cluster, Account: account}
	return e, nil
}

// setPreview is a dry run under -o.
type setPreview struct {
	Actions []engine.ActionPreview `json:"actions"`
}

// preview is --dry-run.
func (o *runOptions) preview(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, set *v1alpha1.ActionSet,
) error {
	var e *engine.Engine
	var err error
	if o.inputs.Embedded {
		e, err = o.embeddedEngine(ctx, cluster, reader)
	} else {
		e, err = PreviewEngine(ctx, cluster, reader, set.ServiceAccountName())
	}
	if err != nil {
		return err
	}
	actions, err := e.Preview(ctx, set)
	if err != nil {
		return err
	}
	return PrintPreviews(o.Session, *o.format, set, actions)
}

// PrintPreviews prints the rendered phases of a dry run.
func PrintPreviews(
	s *session.Session, format console.Format, set *v1alpha1.ActionSet, actions []engine.ActionPreview,
) error {
	if format != "" {
		return s.Out.Print(format, setPreview{actions}, request.QualifiedSet+set.Name)
	}
	for _, action := range actions {
		err := printPreview(s.Out, action)
		if err != nil {
			return err
		}
	}
	s.Messages.Styledf(console.Faint, "Nothing has run. *** stands for a secret, and <PHASE.KEY> for an output.")
	return nil
}

func printPreview(out *console.Stream, action engine.ActionPreview) error {
	out.Styledf(console.Bold, "%s %s on %s\n", action.Blueprint, action.Name, request.ShowTarget(action.Object))
	for _, phase := range action.Phases {
		kind := "phase"
		if phase.Deferred {
			kind = "deferPhase"
		}
		title := fmt.Sprintf("%s %s: %s", kind, phase.Name, phase.Func)
		if phase.Skipped {
			out.Styledf(console.Faint, "%s, skipped by its condition\n", title)
			continue
		}
		if phase.If != "" {
			title += ", if " + phase.If
		}
		args, err := yaml.Marshal(phase.Args)
		if err != nil {
			return err
		}
		out.Styledf(console.Cyan, "%s", title)
		for _, why := range phase.Unchecked {
			out.Styledf(console.Faint, "  # Not checked: %s", why)
		}
		out.Linef("  %s\n", strings.ReplaceAll(strings.TrimSpace(string(args)), "\n", "\n  "))
	}
	for _, pair := range request.ArtifactValues(action.OutputArtifacts) {
		out.Linef("artifact %s: %s", pair[0], pair[1])
	}
	return nil
}
