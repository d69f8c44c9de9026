package engine

import (
	"context"
	"fmt"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/render"
	"github.com/davit/davit/internal/store/location"
)

// A team's run reaches the cluster as the team's account, so RBAC decides each reference. This file
// has what RBAC cannot decide: how much of this process, which all teams share, the run may use.

// MaxTeamActions is the most actions that one set of a team may have.
const MaxTeamActions = 128

// ErrForged means that a run is left alone, since no launch can have written its status.
var ErrForged = fmt.Errorf("the status has more than %d actions, so Davit did not write it; delete the set",
	MaxTeamActions)

// checkAccount checks what depends on whose rights the run has.
func (r *Run) checkAccount() error {
	spec, isTeam := r.set.Spec, r.engine.Cluster.Team
	switch {
	case isTeam && len(spec.Actions) > MaxTeamActions:
		return failure.InvalidActionSet("%d actions pass a team's limit of %d", len(spec.Actions), MaxTeamActions).
			WithFix("split the set").At("spec.actions")
	case !isTeam && spec.ServiceAccountName != "":
		return failure.InvalidActionSet("only an operator that serves the namespace as a team's acts as an account").
			WithFix("remove it, or create the set in such a namespace").At("spec.serviceAccountName")
	}
	return nil
}

// checkTeamProfile refuses a store in which the operator could not keep the backup's record.
func (a *action) checkTeamProfile() error {
	if !a.engine.Cluster.Team || a.params == nil {
		return nil
	}
	// The operator never opens a Profile that cannot be parsed, nor a folder for a record.
	profile, unusable := a.params.Profile.ForStore()
	if unusable == nil && profile.Location.Type != location.Local {
		if err := location.CheckConfined(profile, a.engine.Config().Transport); err != nil {
			return failure.InvalidProfile("%w", err).At("profile")
		}
	}
	return nil
}

// forTemplates keeps this process's environment and network from a team's templates.
func (e *Engine) forTemplates(ctx context.Context) context.Context {
	if e.Cluster.Team {
		return ctx
	}
	return render.OnHost(ctx)
}
