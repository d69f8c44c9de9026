package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// hidden stands for every secret value in a preview.
const hidden = "***"

// ActionPreview is what one action would do.
type ActionPreview struct {
	Name            string                       `json:"name"`
	Blueprint       string                       `json:"blueprint"`
	Object          v1alpha1.ObjectReference     `json:"object"`
	Phases          []PhasePreview               `json:"phases"`
	OutputArtifacts map[string]v1alpha1.Artifact `json:"outputArtifacts,omitempty"`
}

// PhasePreview is a phase with its templates rendered.
type PhasePreview struct {
	Name     string `json:"name"`
	Func     string `json:"func"`
	Deferred bool   `json:"deferred,omitempty"`
	Skipped  bool   `json:"skipped,omitempty"`
	// If is a condition that only the run can decide.
	If   string           `json:"if,omitempty"`
	Args v1alpha1.JSONMap `json:"args,omitempty"`
	// Unchecked says what could not be checked ahead, and why.
	Unchecked []string `json:"unchecked,omitempty"`
}

// previewer is the Observer of a preview. It keeps what the probes could not tell.
type previewer struct {
	mu        sync.Mutex
	unchecked map[*blueprint.Phase][]string
}

func (*previewer) Observe(Event) {}

func (a *action) recordUnchecked(phase *blueprint.Phase, why error) {
	if notes, is := a.engine.Observer.(*previewer); is {
		notes.mu.Lock()
		defer notes.mu.Unlock()
		notes.unchecked[phase] = append(notes.unchecked[phase], a.run.masker.Mask(why.Error()))
	}
}

// Preview makes the checks of a launch and renders the phases, but changes nothing.
// Templates see *** for each secret, so no function of theirs can reveal one, and
// <PHASE.KEY> for each output. One that cannot work with these is left as it is.
func (e *Engine) Preview(ctx context.Context, set *v1alpha1.ActionSet) ([]ActionPreview, error) {
	notes := &previewer{unchecked: map[*blueprint.Phase][]string{}}
	own := *e
	own.Observer = notes
	own.Inventory = nil
	r := own.NewRun(set, nil)
	defer r.releaseMemory()
	status := &v1alpha1.ActionSetStatus{}
	err := r.prepare(ctx, status)
	if _, refused := errors.AsType[*refusal](err); refused {
		return nil, errors.New(status.Error.Message)
	}
	if err != nil {
		return nil, err
	}
	previews := make([]ActionPreview, len(r.actions))
	for i, a := range r.actions {
		previews[i], err = a.preview(ctx)
		if err != nil {
			return nil, err
		}
		for j, phase := range a.plan.Phases {
			previews[i].Phases[j].Unchecked = slices.Sorted(slices.Values(notes.unchecked[phase]))
		}
	}
	return previews, nil
}

func (a *action) preview(ctx context.Context) (ActionPreview, error) {
	preview := ActionPreview{Name: a.Spec.Name, Blueprint: a.Spec.Blueprint, Object: a.Spec.Object}
	// A condition may read a secret, so all are decided before any is hidden.
	checks := a.newPreflight()
	for _, phase := range a.plan.Phases {
		shown := PhasePreview{Name: phase.Name, Func: phase.Func, Deferred: phase.Deferred}
		if condition := phase.Condition.Template; condition != nil && !checks.isKnown(condition) {
			shown.If = phase.If
		} else if runs, err := checks.surelyRuns(phase); err == nil {
			shown.Skipped = !runs
		}
		preview.Phases = append(preview.Phases, shown)
	}
	hideSecrets(a.params, a.Spec.Object)
	sketch := func(text blueprint.Text) (string, error) {
		result, err := a.render(text)
		if err != nil {
			result = text.Text
		}
		return a.run.masker.Mask(result), nil
	}
	var err error
	for i, phase := range a.plan.Phases {
		if preview.Phases[i].Skipped {
			a.publish(phase, &param.Phase{}, nil)
			continue
		}
		// An earlier phase may create what is missing now.
		_ = a.readObjects(ctx, phase)
		hideAll(a.params.CurrentPhase.Secrets)
		preview.Phases[i].Args, err = phase.RenderArgs(sketch)
		if err != nil {
			return preview, err
		}
		a.setOutput(phase, a.placeholders(phase))
	}
	a.params.CurrentPhase = nil
	preview.OutputArtifacts, err = a.plan.RenderArtifacts(sketch)
	return preview, err
}

// placeholders stands in for the outputs of the phase that templates name.
func (a *action) placeholders(phase *blueprint.Phase) v1alpha1.JSONMap {
	outputs, pattern := v1alpha1.JSONMap{}, append(branchOf(phase), "Output")
	for _, text := range a.plan.Texts() {
		for _, ref := range text.Refs {
			if len(ref.Path) > len(pattern) && ref.Touches(pattern...) {
				key := ref.Path[len(pattern)]
				outputs[key] = "<" + phase.Name + "." + key + ">"
			}
		}
	}
	return outputs
}

func hideSecrets(params *param.Params, target v1alpha1.ObjectReference) {
	hideAll(params.Secrets)
	for _, server := range params.Servers {
		server.Password = hidden
	}
	if param.IsSecret(target) {
		data, _ := params.Object["data"].(map[string]any)
		for key := range data {
			data[key] = "Kioq" // The base64 of hidden.
		}
		metadata, _ := params.Object["metadata"].(map[string]any)
		delete(metadata, "annotations")
	}
	if params.Profile == nil {
		return
	}
	credential := params.Profile.Credential
	if credential.KeyPair != nil {
		*credential.KeyPair = param.KeyPair{ID: hidden, Secret: hidden}
	}
	if credential.Secret != nil {
		hide(credential.Secret)
	}
	if credential.KopiaServerSecret != nil {
		credential.KopiaServerSecret.Password = hidden
	}
}

func hideAll(secrets map[string]corev1.Secret) {
	for _, secret := range secrets {
		hide(&secret)
	}
}

// hide covers the annotations too, into which kubectl apply copies the data.
func hide(secret *corev1.Secret) {
	for key := range secret.Data {
		secret.Data[key] = []byte(hidden)
	}
	for key := range secret.Annotations {
		secret.Annotations[key] = hidden
	}
}

func (r *Run) isPreview() bool { return r.store == nil }
