package archive

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Backup is the function BackupObjects.
var Backup = function.Define(function.Spec[backupArgs, struct{}]{
	Name: "BackupObjects", Summary: "Saves a namespace's objects to the Profile's store, as YAML in one archive.",
	Resume: function.Repeat, InPlace: true,
	Effects: func(*phaseenv.Env, backupArgs) function.Effects { return function.Effects{Stores: true} },
	Check:   func(_ context.Context, env *phaseenv.Env, args backupArgs) error { return args.check(env) },
	Start: func(ctx context.Context, attempt *function.Attempt[struct{}], args backupArgs) (function.Outputs, error) {
		return backUp(ctx, attempt.Env, args)
	},
})

type backupArgs struct {
	Namespace string `json:"namespace" required:"true" doc:"The namespace whose objects are saved."`
	Prefix    string `json:"prefix" default:"objects" doc:"The archive's folder, below the Profile's prefix."`
	ChoiceArgs
}

func (a backupArgs) Validate() error {
	_, err := a.parse()
	return err
}

var secrets = kind{Version: "v1", Resource: "secrets", Kind: "Secret"}

func (a backupArgs) check(env *phaseenv.Env) error {
	if _, err := checkProfile(env); err != nil {
		return err
	}
	if (choice{ChoiceArgs: a.ChoiceArgs}).takes(secrets) && !env.Params.Profile.Encrypts() {
		return failure.InvalidProfile("the Profile has no key, and Secrets are never stored unencrypted").
			WithFix("give it one with davit profile encrypt, or add secrets to exclude")
	}
	return nil
}

// saver is one backup.
type saver struct {
	choice
	env       *phaseenv.Env
	namespace string
	archive   *writer
}

func backUp(ctx context.Context, env *phaseenv.Env, args backupArgs) (function.Outputs, error) {
	chosen, err := args.parse()
	if err := cmp.Or(err, args.check(env)); err != nil {
		return nil, err
	}
	kinds, err := discover(ctx, env.Client.Discovery(), chosen)
	if err != nil {
		return nil, err
	}
	// With the attempt's ID, a repeat replaces its own archive and never another's.
	to, err := openPlace(ctx, env, path.Join(args.Prefix, env.ID+".tar.gz"))
	if err != nil {
		return nil, err
	}
	s := &saver{choice: chosen, env: env, namespace: args.Namespace}
	stored, err := to.write(ctx, func(into io.Writer) error {
		s.archive = newWriter(into)
		return s.saveAll(ctx, kinds)
	})
	if err != nil {
		return nil, err
	}
	return function.Outputs{"path": to.path, "sha256": stored.SHA256, "count": int64(s.archive.count)}, nil
}

// saveAll names every kind that it may not list, and not only the first.
func (s *saver) saveAll(ctx context.Context, kinds []kind) error {
	own, definition := namespaces, definitions
	// The list of a namespace that does not exist is empty, and no error.
	if err := s.saveNamed(ctx, &own, s.namespace); err != nil {
		return err
	}
	var denied []string
	var denial error
	for i := range kinds {
		k := &kinds[i]
		if !s.takes(*k) {
			continue
		}
		list := listing{env: s.env, kind: *k, namespace: s.namespace, selector: s.Selector, accept: asObjects}
		err := list.each(ctx, func(object *unstructured.Unstructured) error { return s.save(k, object) })
		if access.IsDenied(err) {
			denied, denial = append(denied, k.folder()), cmp.Or(denial, err)
			continue
		}
		if err == nil && k.Count > 0 && k.isCustom() && s.takes(definitions) {
			// A kind of an aggregated API server has no CRD.
			err = client.IgnoreNotFound(s.saveNamed(ctx, &definition, k.folder()))
		}
		if err != nil {
			return fmt.Errorf("save %s: %w", k.folder(), err)
		}
	}
	if denial != nil {
		return fmt.Errorf("these kinds may not be listed, so grant that or add them to exclude: %s; the first: %w",
			strings.Join(denied, ","), denial)
	}
	kinds = append([]kind{own, definition}, kinds...)
	return s.archive.finish(index{Version: formatVersion, Namespace: s.namespace, Kinds: kinds})
}

func (s *saver) saveNamed(ctx context.Context, k *kind, name string) error {
	object, err := access.Retry(ctx, func() (*unstructured.Unstructured, error) {
		return s.env.Dynamic.Resource(k.gvr()).Get(ctx, name, metav1.GetOptions{})
	})
	switch {
	case err != nil:
		return access.Explain(err, k.right("get", ""), name)
	case object.GetDeletionTimestamp() != nil:
		// An empty archive would pass for a good backup, and retention would prune the real ones for it.
		return failure.New(v1alpha1.ReasonNotFound, "%s/%s is being deleted", k.folder(), name)
	case !s.takes(*k):
		return nil
	}
	return s.save(k, object)
}

func (s *saver) save(k *kind, object *unstructured.Unstructured) error {
	if !isWorthSaving(*k, object) {
		return nil
	}
	clean(*k, object)
	text, err := encode(object)
	if err != nil {
		return fmt.Errorf("%s could not be restored: %w; leave it out with selector", object.GetName(), err)
	}
	k.Count++
	return s.archive.add(k.folder(), object.GetName(), text)
}
