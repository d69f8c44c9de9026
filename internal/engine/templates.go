package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/render"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

func (a *action) buildParams(ctx context.Context) {
	a.params, a.missing = param.Build(ctx, a.secretReader(), *a.Spec.DeepCopy(), a.Facts)
	a.run.secrets.share(a.params.Secrets)
	a.run.masker.Add(param.SecretValues(a.params, a.Spec.Object)...)
	a.run.masker.Guard(param.Credentials(a.params, a.Spec))
	a.run.recordSecretVersions()
}

// branchOf is where templates find a phase.
func branchOf(phase *blueprint.Phase) []string {
	if phase.Deferred {
		return []string{"DeferPhase"}
	}
	return []string{"Phases", phase.Name}
}

// readObjects reads a phase's Secrets and ConfigMaps for templates. It returns the first failure to read one.
func (a *action) readObjects(ctx context.Context, phase *blueprint.Phase) error {
	objects, err := phase.RenderObjects(a.render)
	if err != nil {
		a.publish(phase, &param.Phase{}, []param.Missing{
			{Path: []string{"Secrets"}, Err: err},
			{Path: []string{"ConfigMaps"}, Err: err},
		})
		return err
	}
	shown, missing := param.ReadPhase(ctx, a.secretReader(), objects)
	if len(shown.Secrets) > 0 {
		a.run.secrets.share(shown.Secrets)
		a.run.masker.Add(param.PhaseSecretValues(shown)...)
		a.run.masker.Guard(param.PhaseCredentials(shown, a.params, a.Spec))
	}
	a.run.recordSecretVersions()
	a.publish(phase, shown, missing)
	if len(missing) > 0 {
		return missing[0].Err
	}
	return nil
}

// publish makes a phase visible to templates, and records which of its objects are missing.
func (a *action) publish(phase *blueprint.Phase, shown *param.Phase, missing []param.Missing) {
	a.params.CurrentPhase = shown
	if phase.Deferred {
		a.params.DeferPhase = shown
	} else {
		a.params.Phases[phase.Name] = shown
	}
	branch := branchOf(phase)
	a.missing = slices.DeleteFunc(a.missing, func(m param.Missing) bool {
		return len(m.Path) > len(branch) && slices.Equal(m.Path[:len(branch)], branch)
	})
	for _, m := range missing {
		a.missing = append(a.missing, param.Missing{Path: slices.Concat(branch, m.Path), Err: m.Err})
	}
}

// setOutput gives templates a copy, since they can change maps.
func (a *action) setOutput(phase *blueprint.Phase, output v1alpha1.JSONMap) {
	shown := a.params.DeferPhase
	if !phase.Deferred {
		shown = a.params.Phases[phase.Name]
	}
	shown.Output = nil
	if len(output) > 0 {
		shown.Output = runtime.DeepCopyJSON(output)
	}
}

func (a *action) render(text blueprint.Text) (string, error) {
	if text.IsLiteral() {
		return text.Text, nil
	}
	// index and toJson would turn a missing Secret into an empty password.
	for _, missing := range a.missing {
		if text.Touches(missing.Path...) {
			return "", a.at(text.Path, failure.From(missing.Err).At("reading .%s", strings.Join(missing.Path, ".")))
		}
	}
	result, err := a.runTemplate(text)
	if err != nil {
		return "", a.at(text.Path, failure.From(err))
	}
	if err := a.checkArtifact(text, result); err != nil {
		return "", a.at(text.Path, err)
	}
	a.markSensitive(text, result)
	return result, nil
}

func templateFailure(err error) *failure.Error {
	fix := "correct the template, or give the set what it reads"
	_, isLimit := errors.AsType[*render.LimitError](err)
	text := err.Error()
	switch {
	case isLimit:
		fix = render.LimitFix
	case strings.Contains(text, "<.Options."):
		fix = `set the option, or read an optional one as {{ index .Options "name" }}`
	case strings.Contains(text, "nil pointer"):
		fix = "give the set the kind of target, or the Profile, that the template reads"
	}
	return failure.New(v1alpha1.ReasonTemplateFailed, "%w", err).WithFix("%s", fix)
}

func (a *action) truthOf(phase *blueprint.Phase, result string) (bool, error) {
	runs, err := blueprint.Truth(result)
	if err != nil {
		return false, a.at(phase.Condition.Path, err)
	}
	return runs, nil
}

func (a *action) markSensitive(text blueprint.Text, result string) {
	if result != "" && param.ReadsSecret(text.Template, a.Spec.Object) {
		a.sensitive.Store(result, nil)
	}
}

func (a *action) isSensitive(text string) bool {
	_, fromSecret := a.sensitive.Load(text)
	return fromSecret || a.run.masker.Contains(text)
}

// lostOutput fails a phase whose log has a gap, if a template reads an output that is not there.
func (a *action) lostOutput(phase *blueprint.Phase, output v1alpha1.JSONMap) *failure.Error {
	pattern := append(branchOf(phase), "Output")
	for _, text := range a.plan.Texts() {
		for _, ref := range text.Refs {
			if !ref.Touches(pattern...) {
				continue
			}
			needed := "outputs that it does not name"
			if len(ref.Path) > len(pattern) {
				if _, arrived := output[ref.Path[len(pattern)]]; arrived {
					continue
				}
				needed = "the output " + ref.Path[len(pattern)] + ", which did not arrive"
			} else if len(output) > 0 {
				continue
			}
			return failure.New(v1alpha1.ReasonOutputLost,
				"a part of the command's output could not be read, and %s needs %s", text.Path, needed).
				WithFix("print less, or print outputs last")
		}
	}
	return nil
}
