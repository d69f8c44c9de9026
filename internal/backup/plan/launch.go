package plan

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// A failed check is repeated, since nothing tells the operator of a new Secret or target.
// The pause is as long as the Schedule has not been ready, within these bounds.
const (
	shortestCheckPause = 2 * time.Second
	longestCheckPause  = 10 * time.Minute
)

// CheckLaunch makes the checks of a launch for the next backup, and reads what a drill would be given.
// It changes nothing, and tells nobody.
func (p *Plan) CheckLaunch(ctx context.Context, e engine.Engine) error {
	e.Log = logging.New(io.Discard, nil)
	set := p.BackupSet(SlotName(time.Now()))
	set.UID = uuid.NewUUID()
	if _, err := e.Preview(ctx, set); err != nil {
		return fmt.Errorf("spec.actionSetTemplate: its sets would fail: %w", err)
	}
	if p.Spec.Drill == nil {
		return nil
	}
	if err := p.readDrillInputs(ctx, e.Reader); err != nil {
		return fmt.Errorf("spec.drill: its sets would fail: %w", e.Cluster.Explained(err))
	}
	return nil
}

// readDrillInputs is all that can be checked of a drill without a backup's artifacts.
func (p *Plan) readDrillInputs(ctx context.Context, reader param.Reader) error {
	action := p.drillAction()
	facts, err := param.ReadFacts(ctx, reader, action, nil, time.Now())
	if err != nil {
		return err
	}
	if _, missing := param.Build(ctx, reader, action, facts); len(missing) > 0 {
		return missing[0].Err
	}
	return nil
}

// CheckInputs is a digest of all that calls for a new check: the template, the drill,
// their Blueprints, and a set that has failed.
func (p *Plan) CheckInputs() string {
	digest := sha256.New()
	// Decoded objects always encode, and a hash takes all that is written.
	encoder := json.NewEncoder(digest)
	_ = encoder.Encode(p.Spec.ActionSetTemplate)
	_ = encoder.Encode(p.Spec.Drill)
	_ = encoder.Encode([]*davit.Outcome{p.Status.LastFailure, p.Status.LastFailedDrill})
	for _, action := range p.Spec.ActionSetTemplate.Spec.Actions {
		if source := p.Blueprints(action.Blueprint); source != nil {
			fmt.Fprintln(digest, source.UID, source.Generation)
		}
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}

// NextCheck is when the launch must be checked, and false if only a change would call for that.
func (p *Plan) NextCheck(inputs string) (time.Time, bool) {
	last := p.Status.LaunchCheck
	switch {
	case last == nil || last.Inputs != inputs:
		return time.Time{}, true
	case last.Problem == "" || p.Spec.Suspend:
		return time.Time{}, false
	}
	pause := shortestCheckPause
	if ready := meta.FindStatusCondition(p.Status.Conditions, davit.ConditionReady); ready != nil {
		pause = min(max(last.Time.Sub(ready.LastTransitionTime.Time), shortestCheckPause), longestCheckPause)
	}
	return last.Time.Add(pause), true
}
