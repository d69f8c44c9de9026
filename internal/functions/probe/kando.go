package probe

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/davit/davit/internal/runtime/script"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Transfers is what a phase's commands are sure to ask of kando.
type Transfers struct {
	// Any says that they push, pull or delete.
	Any bool
	// Pushes says that one of them pushes.
	Pushes bool
	// Pulls are the values of input artifacts that they pull as paths.
	Pulls []string
}

// TransfersOf leaves out each call that a script may skip or survive, and each pull
// that may be of the script's own push.
func TransfersOf(calls []script.Transfer, artifacts map[string]v1alpha1.Artifact) Transfers {
	pushes := slices.ContainsFunc(calls, func(call script.Transfer) bool { return call.Verb == "push" })
	var found Transfers
	for _, call := range calls {
		if call.Optional {
			continue
		}
		found.Any = true
		found.Pushes = found.Pushes || call.Verb == "push"
		if call.Verb == "pull" && !pushes && isArtifact(call.Path, artifacts) {
			found.Pulls = append(found.Pulls, call.Path)
		}
	}
	return found
}

func isArtifact(path string, artifacts map[string]v1alpha1.Artifact) bool {
	for _, artifact := range artifacts {
		if path != "" && slices.Contains(slices.Collect(maps.Values(artifact.KeyValue)), path) {
			return true
		}
	}
	return false
}

// Check finds a missing bucket, a wrong credential, a store that cannot lock, and a missing object to pull.
func (t Transfers) Check(ctx context.Context, s Store) error {
	return s.Ask(ctx, func(ctx context.Context, store location.Store) error {
		locks := s.Profile.Lock != ""
		if locks && t.Pushes {
			return store.CheckLocking(ctx)
		}
		// A locked object may be hidden, and only its receipt leads to it.
		if len(t.Pulls) == 0 || locks {
			// Any folder shows the bucket and the key, and one that is absent has the shortest listing.
			for _, err := range store.List(ctx, "davit-probe") {
				return err
			}
			return nil
		}
		for _, path := range t.Pulls {
			object, err := store.Get(ctx, path)
			if errors.Is(err, location.ErrNotFound) && hasSnapshots(ctx, store, path) {
				continue
			}
			if err != nil {
				return err
			}
			_ = object.Close()
		}
		return nil
	})
}

func hasSnapshots(ctx context.Context, store location.Store, path string) bool {
	for _, err := range store.List(ctx, location.SnapshotFolder(path)) {
		return err == nil
	}
	return false
}
