// Package backups has the functions that verify, read and copy the objects of a listed backup.
package backups

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/functions/inspection"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/pod"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

type attempt = function.Attempt[pod.State]

// VerifyObjects compares the store with the receipts of a listed backup.
var VerifyObjects = function.Define(function.Spec[verifyArgs, pod.State]{
	Name: "VerifyObjects", Summary: "Checks that the store has each object and snapshot of a Backup.",
	Resume: function.Reattach, InPlace: true,
	Rights: func(env *phaseenv.Env, args verifyArgs) []access.Right { return args.Rights(env) },
	Start:  verify,
	Rejoin: func(ctx context.Context, a *attempt) (function.Outputs, error) {
		outputs, err := pod.For(a).Rejoin(ctx)
		if err != nil {
			return nil, err
		}
		return nil, judge(a.Env, inspection.FindingIn(outputs))
	},
	Stop:  func(ctx context.Context, a *attempt) error { return pod.For(a).Stop(ctx) },
	Clean: func(ctx context.Context, a *attempt) error { return pod.For(a).Clean(ctx) },
})

type verifyArgs struct {
	Read bool `json:"read" doc:"Also reads each object, and compares its checksum."`
	inspection.PodArgs
}

func verify(ctx context.Context, a *attempt, args verifyArgs) (function.Outputs, error) {
	stored, err := inspection.Stored(a.Env)
	if err != nil {
		return nil, err
	}
	objects, err := expected(stored, args.Read)
	if err != nil {
		return nil, err
	}
	profile, err := wholeBucket(a.Env)
	if err != nil {
		return nil, err
	}
	reads := slices.ContainsFunc(objects, func(object location.Expected) bool { return object.SHA256 != "" })
	// A namespace or an override may be what gives a pod its way to the store.
	onlyPodsReach := profile.Location.Type == v1alpha1.LocationLocal ||
		args.Namespace != "" || len(args.PodOverride) > 0 || len(a.Params.PodOverride) > 0
	var found location.Finding
	if reads || onlyPodsReach {
		found, err = verifyInPod(ctx, a, args, profile, objects)
	} else {
		found, err = verifyHere(ctx, a.Env, profile, objects)
	}
	if err != nil {
		return nil, err
	}
	return nil, judge(a.Env, found)
}

// expected turns receipts into what the store must have. Of a snapshot, that is its own file.
func expected(stored []v1alpha1.Receipt, read bool) ([]location.Expected, error) {
	objects := make([]location.Expected, len(stored))
	for i, receipt := range stored {
		objects[i].Path = receipt.ObjectKey()
		if receipt.Snapshot != "" {
			continue
		}
		objects[i].Size, objects[i].Stored = &receipt.Size, phaseenv.StoredOf(receipt)
		if read && receipt.SHA256 == "" {
			return nil, failure.New(v1alpha1.ReasonError, "the receipt of %s has no checksum", receipt.Key)
		}
		if read {
			objects[i].SHA256 = receipt.SHA256
		}
	}
	return objects, nil
}

// wholeBucket returns the action's Profile without its prefix, since a receipt has the whole key.
func wholeBucket(env *phaseenv.Env) (*param.Profile, error) {
	_, err := env.Params.Profile.ForStore()
	if err != nil {
		return nil, err
	}
	return param.WholeBucket(env.Params.Profile), nil
}

// giveProfile lets kando reach the store from the pod, and decrypt.
func giveProfile(spec *pod.Spec, profile *param.Profile) error {
	text, err := json.Marshal(profile)
	spec.SecretEnv = map[string]string{"KANDO_PROFILE": string(text)}
	if keys := param.KeysOf(profile); !keys.IsZero() {
		spec.SecretEnv[crypt.KeyVariable] = keys.Text()
	}
	return err
}

func verifyHere(
	ctx context.Context, env *phaseenv.Env, profile *param.Profile, objects []location.Expected,
) (location.Finding, error) {
	store, err := profile.OpenStore(ctx, env.StoreOptions())
	if err != nil {
		return location.Finding{}, err
	}
	return location.Verify(ctx, store, param.KeysOf(profile), objects)
}

func verifyInPod(
	ctx context.Context, a *attempt, args verifyArgs, profile *param.Profile, objects []location.Expected,
) (location.Finding, error) {
	command := []string{pod.InjectedKando, "location", "verify"}
	for _, object := range objects {
		// Strings and numbers always encode.
		text, _ := json.Marshal(object)
		command = append(command, string(text))
	}
	spec := args.Pod("verify-objects-", a.Config().KandoImage, command...)
	err := giveProfile(&spec, profile)
	if err != nil {
		return location.Finding{}, err
	}
	outputs, err := pod.For(a).Start(ctx, spec)
	return inspection.FindingIn(outputs), err
}

// judge calls a backup lost only if the store that was asked is the one that got it.
func judge(env *phaseenv.Env, found location.Finding) error {
	verdict := inspection.Judge(found)
	if found.Verdict != location.Missing && found.Verdict != location.Damaged {
		return verdict
	}
	stored, err := inspection.Stored(env)
	if err != nil {
		return err
	}
	// After a restart the Profile may have been unreadable.
	profile, err := wholeBucket(env)
	if err != nil {
		return err
	}
	for _, receipt := range stored {
		sameHost := location.SameEndpoint(receipt.Endpoint, profile.Location.Endpoint)
		if receipt.Bucket != profile.Location.Bucket || !sameHost {
			place := strings.TrimSpace(receipt.Bucket + " " + receipt.Endpoint)
			return failure.InvalidProfile("%s, but the backup went to another store (%s)", found.Message, place).
				WithFix("point the Profile there")
		}
	}
	return verdict
}
