package inspection

import (
	"context"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// SourceOfCopy returns the Profile of the backup that the action copies, once it is sure that
// the action's own Profile may take that copy.
func SourceOfCopy(ctx context.Context, env *phaseenv.Env) (*param.Profile, error) {
	stored, err := Stored(env)
	if err != nil {
		return nil, err
	}
	if _, err := env.Params.Profile.ForStore(); err != nil {
		return nil, err
	}
	if env.Briefing.Profile == nil || env.Briefing.Location == nil {
		return nil, failure.InvalidActionSet("the action is no copy of a Backup that has a Profile").
			WithFix("give a Schedule copyTo")
	}
	source, err := param.ReadProfile(ctx, param.APIReader{Client: env.Dynamic}, *env.Briefing.Profile)
	if err != nil {
		return nil, failure.From(err).At("the backup's Profile")
	}
	env.Masker.Add(param.CredentialValues(source)...)
	// The receipts have keys below the prefix of that time.
	source.Location.Prefix = env.Briefing.Location.Prefix
	return source, checkCopy(stored, source, env.Params.Profile)
}

func checkCopy(stored []v1alpha1.Receipt, source, destination *param.Profile) error {
	from, to := source.Location, destination.Location
	switch {
	case to.Type == v1alpha1.LocationLocal:
		return failure.InvalidProfile("a local folder has no catalogue, so no kit could recover from it").
			WithFix("copy to an object store")
	case from.Bucket == to.Bucket && location.SameEndpoint(from.Endpoint, to.Endpoint) && from.Type == to.Type:
		return failure.InvalidProfile("the backup is in the bucket %q already, and a copy there would go with it",
			to.Bucket).WithFix("copy to another bucket")
	case source.Encrypts() && !destination.Encrypts() && !param.WantsNoKey(destination):
		return failure.InvalidProfile("the backup's Profile has a key, and the copy's has none").
			WithFix("give it one with davit profile encrypt, or set its encryption.none")
	}
	for _, receipt := range stored {
		if receipt.Bucket != from.Bucket || !location.SameEndpoint(receipt.Endpoint, from.Endpoint) {
			return failure.InvalidProfile("%s/%s is not in the store of the backup's Profile",
				receipt.Bucket, receipt.Key).
				WithFix("point that Profile at the backup's store")
		}
	}
	return nil
}
