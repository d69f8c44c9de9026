package engine

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/davit/davit/internal/base/footprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// These keep status small, since every write carries all of it.
const (
	maxInlineBytes = 8 << 10
	// maxInlineFactsBytes is shared among the actions of a set.
	maxInlineFactsBytes = 256 << 10
)

// frozenLaunch is all that a run needs besides its status and the secret values.
// Its JSON is a stored format.
type frozenLaunch struct {
	Deadline time.Time      `json:"deadline,omitzero"`
	Actions  []frozenAction `json:"actions"`
}

type frozenAction struct {
	Spec   v1alpha1.ActionSpec      `json:"spec"`
	Source v1alpha1.BlueprintAction `json:"source"`
	Facts  param.Facts              `json:"facts"`
}

// neededFacts leaves out what no template reads. What is private must stay out of
// status, since whoever may read the set need not be allowed to read it.
func (a *action) neededFacts() (facts param.Facts, private bool) {
	facts = a.Facts
	if !a.plan.Touches("Object") && !a.plan.Names("Servers") {
		facts.Target.Object = nil
	}
	if !a.plan.Touches("ConfigMaps") {
		facts.ConfigMaps = nil
	}
	return facts, facts.Target.Object != nil || len(facts.ConfigMaps) > 0
}

func (r *Run) launchName() string { return "davit-launch-" + string(r.set.UID) }

// freeze stores the launch, in status if it is small and holds nothing private, or else in a Secret.
// It returns the record from which loadLaunch finds it.
func (r *Run) freeze(ctx context.Context, actions []*action) (*v1alpha1.RunRecord, error) {
	launch := frozenLaunch{Deadline: r.deadline}
	private := false
	for _, a := range actions {
		frozen := a.frozenAction
		var hasPrivate bool
		frozen.Facts, hasPrivate = a.neededFacts()
		private = private || hasPrivate
		launch.Actions = append(launch.Actions, frozen)
	}
	encoded, err := json.Marshal(launch)
	if err != nil {
		return nil, fmt.Errorf("encode the launch: %w", err)
	}
	record := &v1alpha1.RunRecord{Version: FormatVersion, UID: r.set.UID, Masked: r.secretVersions()}
	if !private && len(encoded) <= maxInlineBytes && !r.masker.Contains(string(encoded)) {
		record.Launch = string(encoded)
		return record, nil
	}
	record.LaunchSecret = r.launchName()
	return record, r.store.PutLaunch(ctx, record.LaunchSecret, encoded)
}

// freezeFacts stores what an action has read at its turn, to stand over what it read at the launch.
func (a *action) freezeFacts(ctx context.Context) error {
	facts, private := a.neededFacts()
	encoded, err := json.Marshal(facts)
	if err != nil {
		return fmt.Errorf("encode the action's facts: %w", err)
	}
	room := min(maxInlineBytes, maxInlineFactsBytes/max(1, len(a.run.actions)))
	if !private && len(encoded) <= room && !a.run.masker.Contains(string(encoded)) {
		a.change(func(own *v1alpha1.ActionStatus) { own.Turn.Facts = string(encoded) })
		return nil
	}
	// The name is stored first, so that no crash can leave the Secret behind.
	name := fmt.Sprintf("%s-%d", a.run.launchName(), a.index)
	a.change(func(own *v1alpha1.ActionStatus) { own.Turn.Facts, own.Turn.FactsSecret = "", name })
	if err := a.run.record.flush(ctx); err != nil {
		return err
	}
	return a.run.store.PutLaunch(ctx, name, encoded)
}

func (r *Run) loadLaunch(ctx context.Context) (frozenLaunch, error) {
	status := r.set.Status
	var launch frozenLaunch
	encoded, err := r.frozenText(ctx, status.Run.Launch, status.Run.LaunchSecret)
	if err != nil {
		return launch, err
	}
	// This decoder keeps whole numbers int64, as templates first saw them.
	if err := json.Unmarshal(encoded, &launch); err != nil {
		return launch, err
	}
	if len(launch.Actions) != len(status.Actions) {
		return launch, fmt.Errorf("it has %d actions, but status has %d", len(launch.Actions), len(status.Actions))
	}
	return launch, nil
}

// loadFacts brings back what the action read at its turn, if that came after the launch.
func (a *action) loadFacts(ctx context.Context, turn *v1alpha1.TurnRecord) error {
	if turn == nil || !turn.Taken || turn.Facts+turn.FactsSecret == "" {
		return nil
	}
	encoded, err := a.run.frozenText(ctx, turn.Facts, turn.FactsSecret)
	if err != nil {
		return err
	}
	a.Facts = param.Facts{}
	return json.Unmarshal(encoded, &a.Facts)
}

func (r *Run) frozenText(ctx context.Context, inline, secret string) ([]byte, error) {
	if inline != "" || secret == "" {
		return []byte(inline), nil
	}
	var encoded []byte
	err := r.metered(ctx, func() (err error) {
		encoded, err = r.store.GetLaunch(ctx, secret)
		if err != nil {
			return err
		}
		return r.hold(holding{what: "secrets/" + secret}, footprint.OfJSON(encoded))
	})
	return encoded, err
}

// frozenSecrets returns the fields of status that name a Secret of the run.
func frozenSecrets(status *v1alpha1.ActionSetStatus) []*string {
	var names []*string
	for i := range status.Actions {
		if turn := status.Actions[i].Turn; turn != nil && turn.FactsSecret != "" {
			names = append(names, &turn.FactsSecret)
		}
	}
	if status.Run.LaunchSecret != "" {
		names = append(names, &status.Run.LaunchSecret)
	}
	return names
}

// removeFrozen deletes the Secrets of the run. It returns an error only when the run is abandoned.
func (r *Run) removeFrozen(ctx context.Context) error {
	var fields []*string
	r.record.read(func(status *v1alpha1.ActionSetStatus) { fields = frozenSecrets(status) })
	for _, field := range fields {
		err := r.retryFor(ctx, r.engine.Timeouts.Clean, func(ctx context.Context) error {
			return r.store.DeleteLaunch(ctx, *field)
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			r.log.WithError(err).Warn("Could not remove the frozen launch")
		}
		r.record.changeLazily(func(*v1alpha1.ActionSetStatus) { *field = "" })
	}
	return nil
}

// removeUnrecordedLaunch is for a set that is gone, or was refused. A launch is stored before status
// names it, so the set may have been deleted in between, or cancelled after a crash in between.
func (r *Run) removeUnrecordedLaunch(ctx context.Context, isGone bool) {
	var isRefused bool
	r.record.read(func(status *v1alpha1.ActionSetStatus) { isRefused = status.Run == nil })
	if !isGone && !isRefused {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.engine.Timeouts.Clean)
	defer cancel()
	// Mostly there is none, so an account without the right is no cause for a warning.
	if err := r.store.DeleteLaunch(ctx, r.launchName()); err != nil {
		r.log.WithError(err).Debug("Could not look for a frozen launch")
	}
}
