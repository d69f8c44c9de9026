package application

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// The options of builtin/volume that davit protect sets.
const (
	claimOption    = "claim"
	LiveOption     = "live"
	SnapshotOption = "snapshot"
)

// Action returns what backs the holder up. It starts from an earlier action, which may be the zero value,
// so that what a user has added to that stays. An annotation replaces its options and Secrets.
func (h Holder) Action(earlier cr.ActionSpec) (cr.ActionSpec, error) {
	action := *earlier.DeepCopy()
	// A server that was at zero before, or that has another image now, needs another of the builtin Blueprints.
	isOutgrown := h.server != nil && !h.IsVolume() && blueprints.IsBuiltin(action.Blueprint)
	if action.Blueprint == "" || (action.Blueprint != h.Blueprint && (h.IsAnnotated() || isOutgrown)) {
		action = cr.ActionSpec{Name: "backup", Blueprint: h.Blueprint, Object: h.Target}
	}
	var given map[string]string
	if h.IsAnnotated() {
		var err error
		if given, err = h.readMap(davit.OptionsAnnotation, "{database: shop}"); err != nil {
			return action, err
		}
		action.Options = maps.Clone(given)
		if action.Secrets, err = h.readSecrets(); err != nil {
			return action, err
		}
	}
	if action.Options == nil {
		action.Options = map[string]string{}
	}
	if action.Blueprint == VolumeBlueprint && h.IsVolume() && given[claimOption] == "" {
		delete(action.Options, claimOption)
		if h.hasOthers {
			action.Options[claimOption] = strings.Join(h.Claims, ",")
		}
	}
	return action, nil
}

// readMap keeps each value as it was typed, also one that looks like a number.
func (h Holder) readMap(annotation, example string) (map[string]string, error) {
	var values map[string]string
	documents := yamlv3.NewDecoder(strings.NewReader(h.annotations[annotation]))
	err := documents.Decode(&values)
	if err == nil && !errors.Is(documents.Decode(new(yamlv3.Node)), io.EOF) {
		err = errors.New("more follows the map")
	}
	for key := range values {
		// YAML takes {a:b} for one key without a value.
		if strings.ContainsAny(key, ":=") {
			err = fmt.Errorf("%q is no name", key)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: its annotation %s is no YAML map of texts; write it like %s: %s",
			h, annotation, example, strings.Join(strings.Fields(err.Error()), " "))
	}
	return values, nil
}

func (h Holder) readSecrets() (map[string]cr.ObjectReference, error) {
	names, err := h.readMap(davit.SecretsAnnotation, "{postgres: db-login}")
	secrets := map[string]cr.ObjectReference{}
	for key, name := range names {
		// Whoever may annotate a workload must not get at another namespace's Secrets.
		if name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%s: its annotation %s has %q for %s; name a Secret of its own namespace",
				h, davit.SecretsAnnotation, name, key)
		}
		secrets[key] = cr.ObjectReference{Namespace: h.Target.Namespace, Name: name}
	}
	return secrets, err
}

// Stops reports whether an action scales the holder's workload to zero.
func (h Holder) Stops(action cr.ActionSpec) bool {
	return h.workload != nil && h.workload.Replicas > 0 && copiesAtRest(action)
}

// Writers names what may write to a claim while the action copies it.
func (h Holder) Writers(action cr.ActionSpec) []string {
	switch {
	case action.Blueprint != VolumeBlueprint || action.Options[SnapshotOption] == "true":
		return nil
	case h.workload != nil && !copiesAtRest(action):
		return []string{h.String()}
	}
	return h.users
}

func copiesAtRest(action cr.ActionSpec) bool {
	options := action.Options
	return action.Blueprint == VolumeBlueprint && options[LiveOption] != "true" && options[SnapshotOption] != "true"
}

// Check refuses an action that would fail or do harm, and gives the annotation that mends it.
// For a builtin database it returns the account that logs in, which may be none.
func (h Holder) Check(ctx context.Context, reader param.Reader, action cr.ActionSpec) (user string, _ error) {
	if h.Stops(action) && h.workload.ShedsClaims {
		return "", h.refuse("a stop would delete its claims, as it has whenScaled: Delete",
			davit.OptionsAnnotation+"='{snapshot: true}'")
	}
	if h.server == nil || action.Blueprint != blueprints.Prefix+h.server.name {
		return "", nil
	}
	kind := h.server.name
	// Whoever names the Blueprint has looked at the server.
	isVouchedFor := h.annotations[davit.BlueprintAnnotation] != ""
	address := "host"
	if kind == "etcd" {
		address = "endpoint"
	}
	if h.workload.Replicas > 1 && !isVouchedFor && action.Options[address] == "" {
		return "", h.refuse(fmt.Sprintf("it has %d replicas, and Davit cannot tell which is the primary",
			h.workload.Replicas), fmt.Sprintf("%s='{%s: PRIMARY}'", davit.OptionsAnnotation, address))
	}
	login, err := param.ReadLogin(ctx, reader, action, kind)
	giveSecret := fmt.Sprintf("%s='{%s: SECRET}' %s='{passwordKey: KEY}'",
		davit.SecretsAnnotation, kind, davit.OptionsAnnotation)
	switch {
	case err != nil:
		return "", h.refuse("its login cannot be found: "+failure.From(err).Cause.Error(), giveSecret)
	case login.Password == "" && !isVouchedFor && h.server.needsPassword():
		return "", fmt.Errorf("%w\n  If it has no password, give %s=%s instead",
			h.refuse("its password is in none of the variables that Davit knows", giveSecret),
			davit.BlueprintAnnotation, action.Blueprint)
	}
	return login.User, nil
}

func (h Holder) refuse(cause, annotations string) error {
	return fmt.Errorf("%s: %s. Add:\n    kubectl annotate --overwrite -n %s %s %s",
		h, cause, h.Target.Namespace, h, annotations)
}
