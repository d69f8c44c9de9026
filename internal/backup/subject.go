package backup

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/engine/blueprint"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// SubjectOf says what an action backs up. The Blueprint may be nil. Unless it declares
// its options, each of them counts as choosing the data: too many subjects only keep more.
func SubjectOf(action cr.ActionSpec, source *cr.Blueprint) davit.Subject {
	subject := davit.Subject{Blueprint: action.Blueprint, Action: action.Name, Target: TargetName(action.Object)}
	declared := source != nil && blueprint.DeclaresOptions(source)
	for key, value := range withoutDefaults(action, source).Options {
		if declared && !source.Actions[action.Name].Options[key].ChoosesData {
			continue
		}
		// A subject goes into the catalogue, and a new password is no new data.
		if redact.LooksSecret(key, value) {
			continue
		}
		if subject.Options == nil {
			subject.Options = map[string]string{}
		}
		subject.Options[key] = value
	}
	return subject
}

// withoutDefaults undoes the launch's filling in of the declared options.
func withoutDefaults(action cr.ActionSpec, source *cr.Blueprint) cr.ActionSpec {
	given := *action.DeepCopy()
	if source == nil {
		return given
	}
	for key, option := range source.Actions[action.Name].Options {
		if given.Options[key] == "" || given.Options[key] == option.Default {
			delete(given.Options, key)
		}
	}
	return given
}

// SubjectKey is equal for the backups that retention counts together.
func SubjectKey(subject davit.Subject) string {
	// A struct of strings always encodes, with its map in order.
	encoded, _ := json.Marshal(subject)
	return string(encoded)
}

// SameData reports whether two subjects are the same data, whatever their series.
func SameData(x, y davit.Subject) bool {
	return x.Blueprint == y.Blueprint && x.Action == y.Action && x.Target == y.Target &&
		maps.Equal(x.Options, y.Options)
}

// TargetName is the same for every way to spell a target, such as "statefulset/shop/db".
func TargetName(ref cr.ObjectReference) string {
	kind := strings.ToLower(cmp.Or(ref.Resource, ref.Kind))
	switch known := strings.ToLower(ref.Kind); known {
	case "statefulset", "deployment", "deploymentconfig", "pvc", "namespace":
		kind = known
	}
	switch kind {
	case "statefulsets", "deployments", "deploymentconfigs", "namespaces":
		kind = strings.TrimSuffix(kind, "s")
	case "persistentvolumeclaims":
		kind = "pvc"
	}
	if kind == "namespace" {
		// Templates get object.namespace, if it is set.
		return kind + "/" + cmp.Or(ref.Namespace, ref.Name)
	}
	if ref.Namespace == "" {
		return kind + "/" + ref.Name
	}
	return kind + "/" + ref.Namespace + "/" + ref.Name
}

// IsNamespace reports whether a target is a namespace, however it is spelled.
func IsNamespace(target cr.ObjectReference) bool {
	return strings.HasPrefix(TargetName(target), "namespace/")
}

// NamespaceOf returns the namespace that a target is in, or that it is.
func NamespaceOf(target cr.ObjectReference) string {
	if IsNamespace(target) {
		return cmp.Or(target.Namespace, target.Name)
	}
	return target.Namespace
}
