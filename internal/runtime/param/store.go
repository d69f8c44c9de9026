package param

import (
	"context"
	"encoding/json"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/store/location"
)

// OpenStore is the one way from a Profile to its store, for functions, diagnostics, the operator
// and the command line. It sends no request. Credentials are renewed until ctx ends.
func (p *Profile) OpenStore(ctx context.Context, options location.Options) (location.Store, error) {
	profile, err := p.ForStore()
	if err != nil {
		return nil, err
	}
	store, err := location.Open(ctx, profile, options)
	if err != nil {
		return nil, failure.InvalidProfile("%w", err)
	}
	return store, nil
}

// OpenContent is OpenStore for a caller that reads and writes only the content of objects. They are encrypted
// if the Profile has a key.
func (p *Profile) OpenContent(ctx context.Context, options location.Options) (location.Store, error) {
	store, err := p.OpenStore(ctx, options)
	if err != nil {
		return nil, err
	}
	return location.Encrypted(store, p.Protection, KeysOf(p)), nil
}

// WholeBucket returns a Profile without its prefix, for a caller that has whole keys.
func WholeBucket(profile *Profile) *Profile {
	whole := *profile
	whole.Location.Prefix = ""
	return &whole
}

// ForStore returns the Profile as kando would read it, once it is checked. An action
// without a Profile has a nil one, for which this says so. To reach the store, use OpenStore.
func (p *Profile) ForStore() (location.Profile, error) {
	if p == nil {
		return location.Profile{}, failure.InvalidActionSet("the function needs a Profile, and the action has none").
			WithFix("set profile in the ActionSet's action")
	}
	text, err := json.Marshal(p)
	if err != nil {
		return location.Profile{}, err
	}
	profile, err := location.ParseProfile(text)
	if err == nil {
		err = profile.Validate()
	}
	if err != nil {
		return profile, failure.InvalidProfile("%w", err)
	}
	return profile, nil
}
