package backups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/cli/console"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/sets"
	"github.com/davit/davit/internal/cli/view"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// findMissing names every object that the actions need and that does not exist.
// What the user may not read is left to the operator.
func findMissing(ctx context.Context, reader param.Reader, namespace string, actions []v1alpha1.ActionSpec) error {
	var text strings.Builder
	for _, missing := range whatIsMissing(ctx, reader, namespace, actions, nothingComes) {
		text.WriteString("\n  " + missing.String())
	}
	if text.Len() == 0 {
		return nil
	}
	return errors.New("the restore lacks:" + text.String())
}

// lack is something that is missing, and the flag that names another. The flag may be empty.
type lack struct{ what, flag string }

func (l lack) String() string {
	if l.flag == "" {
		return l.what
	}
	return l.what + ", or name another with " + l.flag
}

func nothingComes(string, v1alpha1.ObjectReference) bool { return false }

// whatIsMissing passes over the objects of which comes says that the restore creates them.
func whatIsMissing(
	ctx context.Context, reader param.Reader, namespace string, actions []v1alpha1.ActionSpec,
	comes func(kind string, ref v1alpha1.ObjectReference) bool,
) []lack {
	var missing []lack
	note := func(flag, format string, args ...any) {
		found := lack{fmt.Sprintf(format, args...), flag}
		if !slices.Contains(missing, found) {
			missing = append(missing, found)
		}
	}
	for _, action := range actions {
		source, err := param.ReadBlueprint(ctx, reader, namespace, action.Blueprint)
		problem := backup.MissingAction(source, action.Blueprint, action.Name)
		if problem != "" && (err == nil || isAbsent(err)) {
			note("", "%s", problem)
		}
		_, err = param.ReadTarget(ctx, reader, action.Object)
		if isAbsent(err) && !comes(action.Object.Kind, action.Object) {
			note("--to", "the target %s does not exist; create it", request.ShowTarget(action.Object))
		}
		if action.Profile != nil {
			if _, err := param.ReadProfile(ctx, reader, *action.Profile); isAbsent(err) {
				note("--profile", "the Profile %s/%s or its Secret does not exist; create it",
					action.Profile.Namespace, action.Profile.Name)
			}
		}
		for _, kind := range blueprint.ObjectKinds {
			refs := kind.Of(&action)
			for _, key := range slices.Sorted(maps.Keys(refs)) {
				ref := refs[key]
				_, err := reader.Get(ctx, objectResources[kind.Noun], ref.Namespace, ref.Name)
				if isAbsent(err) && !comes(kind.Noun, ref) {
					note("--"+strings.ToLower(kind.Noun)+" "+key+"=NAMESPACE/NAME",
						"the %s %s/%s does not exist; create it", kind.Noun, ref.Namespace, ref.Name)
				}
			}
		}
	}
	return missing
}

var objectResources = map[string]schema.GroupVersionResource{"Secret": param.Secrets, "ConfigMap": param.ConfigMaps}

// restorePlan is what a restore will do. Its set has one action for each backup.
type restorePlan struct {
	set     *v1alpha1.ActionSet
	sources *request.Blueprints
	// previews is nil if the phases could not be rendered.
	previews []engine.ActionPreview
	secrets  *secretNoter
}

// planRestore returns as much of the plan as can be told, also with an error.
func planRestore(ctx context.Context, e engine.Engine, set *v1alpha1.ActionSet) (restorePlan, error) {
	planned := restorePlan{
		set:     set,
		sources: request.NewBlueprints(ctx, e.Reader, set.Namespace),
		secrets: &secretNoter{Reader: e.Reader, names: map[string]bool{}},
	}
	e.Reader = planned.secrets
	var err error
	planned.previews, err = e.Preview(ctx, set)
	return planned, err
}

// secretNoter notes the Secrets that a preview asks for: those of the set, the Profile, the phases and the target.
type secretNoter struct {
	param.Reader
	mu    sync.Mutex
	names map[string]bool
}

// Get implements param.Reader.
func (n *secretNoter) Get(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string,
) (*unstructured.Unstructured, error) {
	if resource == param.Secrets {
		n.mu.Lock()
		n.names[namespace+"/"+name] = true
		n.mu.Unlock()
	}
	return n.Reader.Get(ctx, resource, namespace, name)
}

func (p restorePlan) print(out *console.Stream, backups []*davit.Backup) {
	for i, action := range p.set.Spec.Actions {
		if i > 0 {
			out.Linef("")
		}
		b := view.BackupOf(backups[i], time.Now())
		out.Table([][]string{
			{"Backup", b.Name},
			{"Subject", b.Subject},
			{"Taken", b.Taken},
			{"State", b.State},
			{"Size", console.Cell(b.Size)},
			{"Proof", b.Proof},
		})
		out.Styledf(console.Bold, "\nThe action %s of the Blueprint %s will overwrite %s, with:",
			action.Name, action.Blueprint, request.ShowTarget(action.Object))
		sets.PrintPairs(out, inputsOf(action))
		effects := view.DestinationsOf(action, p.sources.Source(action.Blueprint))
		if p.previews != nil {
			effects = append(effects, view.EffectsOf(p.previews[i])...)
		}
		printEffects(out, effects)
	}
	if len(p.secrets.names) > 0 {
		out.Linef("\nIt uses the Secrets %s.", strings.Join(slices.Sorted(maps.Keys(p.secrets.names)), ", "))
	}
}

func inputsOf(action v1alpha1.ActionSpec) []view.Pair {
	var inputs []view.Pair
	for _, flag := range view.InputsOf(action) {
		name := strings.TrimPrefix(flag.Name, "--")
		key, value, hasKey := strings.Cut(flag.Value, "=")
		if !hasKey {
			inputs = append(inputs, view.Pair{Name: name, Value: flag.Value})
			continue
		}
		if name == "option" && redact.LooksSecret(key, value) {
			value = "***"
		}
		inputs = append(inputs, view.Pair{Name: name + " " + key, Value: value})
	}
	if len(action.PodOverride) > 0 {
		// Its values may be secret.
		fields := strings.Join(slices.Sorted(maps.Keys(action.PodOverride)), ", ")
		inputs = append(inputs, view.Pair{Name: "pod-override", Value: "of " + fields})
	}
	return inputs
}

func printEffects(out *console.Stream, effects []view.Effect) {
	if len(effects) == 0 {
		return
	}
	out.Styledf(console.Bold, "\nIt:")
	var rows [][]string
	for _, effect := range effects {
		what := effect.What
		switch {
		case effect.Conditional:
			what += " (phase " + effect.Phase + ", if its condition holds)"
		case effect.Phase != "":
			what += " (phase " + effect.Phase + ")"
		}
		rows = append(rows, []string{"  " + effect.Verb, what})
	}
	out.Table(rows)
}
