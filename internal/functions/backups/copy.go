package backups

import (
	"context"
	"encoding/json"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/functions/inspection"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/pod"
	"github.com/davit/davit/internal/store/receipt"
)

// CopyObjects makes the second copy of a listed backup's objects, in the store of the action's Profile.
var CopyObjects = function.Define(function.Spec[inspection.PodArgs, pod.State]{
	Name: "CopyObjects", Summary: "Copies the objects of a Backup to the Profile's store, and reads them back.",
	Resume: function.Reattach, InPlace: true,
	Rights: func(env *phaseenv.Env, args inspection.PodArgs) []access.Right { return args.Rights(env) },
	Start:  copyObjects,
	Rejoin: func(ctx context.Context, a *attempt) (function.Outputs, error) { return pod.For(a).Rejoin(ctx) },
	Stop:   func(ctx context.Context, a *attempt) error { return pod.For(a).Stop(ctx) },
	Clean:  func(ctx context.Context, a *attempt) error { return pod.For(a).Clean(ctx) },
})

func copyObjects(ctx context.Context, a *attempt, args inspection.PodArgs) (function.Outputs, error) {
	source, err := inspection.SourceOfCopy(ctx, a.Env)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(source)
	if err != nil {
		return nil, err
	}
	spec := args.Pod("copy-objects-", a.Config().KandoImage, pod.InjectedKando, "location", "copy")
	if err := giveProfile(&spec, a.Params.Profile); err != nil {
		return nil, err
	}
	spec.SecretEnv[receipt.SourceProfileVariable] = string(text)
	spec.SecretEnv[receipt.SourceKeyVariable] = param.KeysOf(source).Text()
	return pod.For(a).Start(ctx, spec)
}

// DeleteObjects deletes the objects of a second copy. The Blueprint's own action might also delete
// what the copy shares with its original, such as a snapshot in a cloud.
var DeleteObjects = function.Define(function.Spec[struct{}, struct{}]{
	Name: "DeleteObjects", Summary: "Deletes the objects that the receipts of a Backup name.",
	Resume: function.Repeat, InPlace: true,
	Start: func(ctx context.Context, a *function.Attempt[struct{}], _ struct{}) (function.Outputs, error) {
		return nil, deleteObjects(ctx, a.Env)
	},
})

func deleteObjects(ctx context.Context, env *phaseenv.Env) error {
	if _, err := inspection.Stored(env); err != nil {
		return err
	}
	profile, err := wholeBucket(env)
	if err != nil {
		return err
	}
	checked, err := profile.ForStore()
	if err != nil {
		return err
	}
	store, err := profile.OpenStore(ctx, env.StoreOptions())
	if err != nil {
		return err
	}
	briefing := env.Briefing.OfObjects()
	for _, object := range briefing.Objects {
		if err := env.MayDelete(ctx, phaseenv.ReceiptOf(receipt.At(checked.Location, object.Key))); err != nil {
			return err
		}
		done, err := briefing.Delete(ctx, store, checked.Location, object.Key)
		if err != nil {
			return err
		}
		for _, deleted := range done.Deleted {
			env.Receipts.Add(phaseenv.ReceiptOf(deleted))
		}
	}
	return nil
}
