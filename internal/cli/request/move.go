package request

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// move takes a parent's action to another target. Whatever it inherited could lead back to
// the parent's target, and a restore meant for staging would then overwrite production.
type move struct {
	given Request
	// spec still has the parent's target.
	spec v1alpha1.ActionSpec
	to   v1alpha1.ObjectReference
	// inputs is nil if nothing is known of the action.
	inputs *blueprint.Inputs

	withheld []string
	refusals []error
}

// detach removes what may lead back. It refuses where the action needs that, or where it cannot be known.
func (m *move) detach(parent *blueprint.Inputs) error {
	m.detachObjects()
	m.detachOptions(parent)
	m.detachPodSettings()
	if !m.staysInNamespace() {
		m.checkArtifacts()
		m.checkSteered()
	}
	return errors.Join(m.refusals...)
}

func (m *move) refuse(format string, args ...any) {
	m.refusals = append(m.refusals, fmt.Errorf(format, args...))
}

func (m *move) detachObjects() {
	given := v1alpha1.ActionSpec{Secrets: m.given.Secrets, ConfigMaps: m.given.ConfigMaps}
	for _, kind := range blueprint.ObjectKinds {
		for _, key := range slices.Sorted(maps.Keys(kind.Of(&m.spec))) {
			if _, replaced := kind.Of(&given)[key]; replaced {
				continue
			}
			if m.inputs != nil && !m.inputs.Uses(kind, key) {
				m.withheld = append(m.withheld, kind.Noun+" "+key)
				continue
			}
			was := kind.Of(&m.spec)[key]
			m.refuse("another target does not inherit the %s %q, which was %s/%s; give the one for %s as %s=NAMESPACE/NAME",
				kind.Noun, key, was.Namespace, was.Name, ShowTarget(m.to), key)
		}
	}
	m.spec.Secrets, m.spec.ConfigMaps = nil, nil
}

func (m *move) detachOptions(parent *blueprint.Inputs) {
	for _, key := range slices.Sorted(maps.Keys(m.spec.Options)) {
		_, replaced := m.given.Options[key]
		switch {
		case replaced || m.spec.Options[key] == "":
		case m.inputs == nil:
			m.refuseOption(key, "its action cannot be read from the Blueprint")
		case !m.inputs.Declared():
			if m.inputs.Reads("Options", key) {
				m.refuseOption(key, "the Blueprint declares no options")
			}
		case m.inputs.IsDestination(key) || (parent != nil && parent.IsDestination(key)):
			delete(m.spec.Options, key)
			m.withheld = append(m.withheld, "option "+key)
		}
	}
}

func (m *move) refuseOption(key, why string) {
	m.refuse("the inherited option %q may lead to %s, and %s; give it again as %s=VALUE, or as %s= for no value",
		key, ShowTarget(m.spec.Object), why, key, key)
}

// detachPodSettings removes what can hold a server's address, or give a pod the source's identity.
func (m *move) detachPodSettings() {
	if len(m.spec.PodOverride) > 0 && m.given.PodOverride == nil {
		m.withheld = append(m.withheld, "podOverride")
	}
	if len(m.spec.PodLabels) > 0 {
		m.withheld = append(m.withheld, "podLabels")
	}
	if len(m.spec.PodAnnotations) > 0 {
		m.withheld = append(m.withheld, "podAnnotations")
	}
	m.spec.PodOverride, m.spec.PodLabels, m.spec.PodAnnotations = nil, nil, nil
}

// staysInNamespace reports whether the new target is the source's own namespace,
// which is how a user restores a source that is gone.
func (m *move) staysInNamespace() bool {
	return backup.TargetName(m.to) == param.KindNamespace+"/"+backup.NamespaceOf(m.spec.Object)
}

// checkArtifacts refuses an artifact that names the source, if the action may take it for its destination.
func (m *move) checkArtifacts() {
	for _, name := range slices.Sorted(maps.Keys(m.spec.Artifacts)) {
		values := m.spec.Artifacts[name].KeyValue
		for _, key := range slices.Sorted(maps.Keys(values)) {
			_, replaced := m.given.Artifacts[name].KeyValue[key]
			if !replaced && m.leadsBack(name, key, values[key]) {
				m.refuse("the artifact %s.%s is %q, so the action may act on %s and not on %s; "+
					"give the right value with davit's --artifact %[1]s.%[2]s=VALUE",
					name, key, values[key], ShowTarget(m.spec.Object), ShowTarget(m.to))
			}
		}
	}
}

func (m *move) leadsBack(artifact, key, value string) bool {
	name, namespace := m.spec.Object.Name, backup.NamespaceOf(m.spec.Object)
	isName := value == name && name != m.to.Name
	isNamespace := value == namespace && namespace != "" && namespace != backup.NamespaceOf(m.to)
	isHost := namespace != "" && hasDomain(value, name+"."+namespace, namespace+".svc")
	path := []string{"ArtifactsIn", artifact, "KeyValue", key}
	switch {
	case m.inputs == nil:
		return isName || isNamespace || isHost
	case m.inputs.Declared():
		// A database or a claim is often named after its workload, and the declaration says where those go.
		return (isHost && m.inputs.Reads(path...)) || (isNamespace && value != name && m.inputs.Names(path...))
	}
	return (isName || isNamespace || isHost) && m.inputs.Reads(path...)
}

// hasDomain reports whether the text holds any of the domains, as whole labels of a host's name.
func hasDomain(text string, domains ...string) bool {
	hosts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(":/@=,;? ", r) })
	return slices.ContainsFunc(hosts, func(host string) bool {
		return slices.ContainsFunc(domains, func(domain string) bool {
			return strings.Contains("."+host+".", "."+domain+".")
		})
	})
}

// checkSteered refuses an action that would do just what it does on the parent's target.
func (m *move) checkSteered() {
	given := m.given
	steered := len(given.Options)+len(given.Secrets)+len(given.ConfigMaps)+len(given.Artifacts) > 0
	if len(m.refusals) > 0 || steered || m.inputs == nil {
		return
	}
	if m.inputs.Reads("ArtifactsIn") && !m.inputs.ReadsTarget() {
		m.refuse("%s does not read its target, so it would ignore %s; give the option or artifact that names its destination",
			m.inputs, ShowTarget(m.to))
	}
}
