// Package probe asks a Profile's store, before an action begins, what a phase will
// find there. It only reads. It asks from this process and the phase from a pod, so
// it believes only the answers that are the same for both.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// answerTime bounds the delay of an action whose store only its pods can reach.
const answerTime = 5 * time.Second

// Store is a store as one phase will use it.
type Store struct {
	Env     *phaseenv.Env
	Profile *param.Profile
	// Namespace, PodOverride and Variables are those of the phase's pod.
	Namespace   string
	PodOverride map[string]any
	Variables   map[string]string
	Earlier     function.Effects
}

// Ask puts a question to the store, and judges the error that it gives.
func (s Store) Ask(ctx context.Context, question func(context.Context, location.Store) error) error {
	if why := s.differsForPods(); why != "" {
		return function.Inconclusive("the store was not asked, since %s", why)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	store, err := s.Profile.OpenStore(ctx, location.Options{Transport: s.Env.Config().Transport, OnRetry: giveUp})
	if err == nil {
		err = question(ctx, store)
	}
	switch {
	case err == nil:
		return nil
	case location.IsBadCredential(err) || errors.Is(err, location.ErrNoLock):
		return failure.InvalidProfile("%w", err)
	case errors.Is(err, location.ErrNoBucket) || errors.Is(err, location.ErrNotFound):
		return s.Mendable(failure.New(v1alpha1.ReasonNotFound, "%w", err))
	}
	return function.Inconclusive("the store may answer a pod otherwise: %w", err)
}

// Mendable returns a fault in the store's content, unless an earlier phase could mend it.
func (s Store) Mendable(err error) error {
	if s.Earlier.Stores {
		return function.Inconclusive("an earlier phase may mend this: %w", err)
	}
	return err
}

// redirection finds what gives a pod another credential, password or address than the Profile's.
var redirection = regexp.MustCompile(
	`"(AWS_|AZURE_|GOOGLE_|RESTIC_|STORAGE_EMULATOR_HOST"|envFrom"|hostAliases"|dnsConfig")`)

func (s Store) differsForPods() string {
	overrides, _ := json.Marshal([]any{ // They came from JSON.
		s.Env.Config().DefaultPodOverride(), s.PodOverride, s.Env.Params.PodOverride,
		slices.Collect(maps.Keys(s.Variables)),
	})
	profile, err := s.Profile.ForStore()
	switch {
	case err != nil:
		return "the Profile cannot be used"
	case !profile.HasKeys():
		return "the Profile relies on the pod's own identity or volume"
	case redirection.Match(overrides):
		return "a podOverride may change how the pod reaches it"
	case isRelative(profile.Location.Endpoint, s.Namespace == s.Env.Namespace):
		return "its endpoint names another host in each pod or namespace"
	}
	return ""
}

func isRelative(endpoint string, sameNamespace bool) bool {
	endpoint = strings.TrimSpace(endpoint)
	if endpoint == "" {
		return false
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	address, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	host := address.Hostname()
	if ip := net.ParseIP(host); ip != nil {
		return ip.IsLoopback()
	}
	return host == "localhost" || !strings.Contains(host, ".") && !sameNamespace
}
