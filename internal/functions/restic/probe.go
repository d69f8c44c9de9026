package restic

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/davit/davit/internal/functions/probe"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/location"
)

const (
	// maxKeyFiles is how many restic itself tries.
	maxKeyFiles    = 20
	maxKeyFileSize = 4 << 10
)

// need is what a task must find in a repository.
type need struct {
	repository string
	// mayBeNew says that the task creates the repository if there is none.
	mayBeNew bool
	// id is the snapshot that must be there, if one must.
	id string
}

// needs reads the arguments as restic.sh does.
func (t task) needs() []need {
	switch verb, args := t.args[0], t.args[1:]; verb {
	case "backup":
		return []need{{repository: args[0], mayBeNew: true}}
	case "restore":
		if args[1] == byID {
			return []need{{repository: args[0], id: args[2]}}
		}
		return []need{{repository: args[0]}}
	case "volume":
		return []need{{repository: args[0], mayBeNew: args[1] == createMissing, id: args[2]}}
	case "stats":
		return []need{{repository: args[0], id: args[1]}}
	case "delete":
		var needs []need
		for named := range slices.Chunk(args[1:], 3) {
			needs = append(needs, need{repository: named[0]})
		}
		return needs
	}
	return nil
}

func effects(env *phaseenv.Env, args arguments) function.Effects {
	p, _, err := planOf(env, args)
	creates := func(t task) bool { return t.creates != "" }
	return function.Effects{Stores: err != nil || slices.ContainsFunc(p.tasks, creates)}
}

func probeCall(ctx context.Context, env *phaseenv.Env, args arguments, earlier function.Effects) error {
	p, s, err := planOf(env, args)
	if err != nil || len(p.tasks) == 0 || p.tasks[0].secrets != nil {
		return err
	}
	var errs []error
	var needs []need
	for _, t := range p.tasks {
		if t.container == nil {
			errs = append(errs, t.probePod(ctx, env, earlier))
		}
		needs = append(needs, t.needs()...)
	}
	tried := passwordsOf(env.Params.Profile, args.repositoryArgs().EncryptionKey).forReceipts(env.Briefing.Receipts...)
	repositories := repositoryProbe{store: s, passwords: tried.all(), mayCreate: tried.mayCreate}
	repositories.Store = p.tasks[0].view(env, earlier)
	repositories.Profile.SkipSSLVerify = s.SkipSSLVerify || args.repositoryArgs().InsecureTLS
	return function.FirstCertain(append(errs, repositories.checkAll(ctx, needs))...)
}

func (t task) probePod(ctx context.Context, env *phaseenv.Env, earlier function.Effects) error {
	mounted := earlier.Missing(t.claims.mount(ctx, env, &t.pod))
	if function.IsPending(slices.Collect(maps.Keys(t.claims.paths))...) {
		mounted = function.Inconclusive("a claim's name comes from an earlier phase")
	}
	return function.FirstCertain(mounted, t.claims.probeUsers(ctx, env, earlier), t.pod.Probe(ctx, env, earlier))
}

// view returns the store as the task's restic sees it, which is without the Profile's prefix.
func (t task) view(env *phaseenv.Env, earlier function.Effects) probe.Store {
	profile := param.WholeBucket(env.Params.Profile)
	view := probe.Store{Env: env, Profile: profile, Earlier: earlier, PodOverride: t.pod.Args.PodOverride}
	view.Variables = t.pod.Args.Env
	view.Namespace = cmp.Or(t.pod.Namespace, env.Namespace)
	if t.container != nil {
		view.Namespace = t.container.Namespace
	}
	return view
}

type repositoryProbe struct {
	probe.Store
	store store
	// passwords is emptied once they have been tried, since each try is slow.
	passwords []string
	mayCreate bool
}

func (r *repositoryProbe) checkAll(ctx context.Context, needs []need) error {
	for _, n := range needs {
		if err := r.check(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

func (r *repositoryProbe) check(ctx context.Context, n need) error {
	folder := strings.TrimPrefix(n.repository, r.store.repository(r.store.Location.Bucket))
	isPending := function.IsPending(folder)
	if isPending {
		// A folder that is absent still shows the bucket and the key.
		folder, n.mayBeNew = "davit-probe", true
	}
	var keys [][]byte
	hasSnapshot := n.id == "" || n.id == "latest" || function.IsPending(n.id)
	err := r.Ask(ctx, func(ctx context.Context, store location.Store) (err error) {
		keys, err = readKeys(ctx, store, path.Join(folder, "keys"))
		if err == nil && !hasSnapshot {
			hasSnapshot, err = holdsSnapshot(ctx, store, path.Join(folder, "snapshots"), n.id)
		}
		return err
	})
	switch {
	case err != nil || len(keys) == 0 && n.mayBeNew && (r.mayCreate || isPending):
		return err
	case len(keys) == 0 && n.mayBeNew:
		return r.refuse(n, faultPublicPassword)
	case len(keys) == 0:
		return r.refuse(n, faultNoRepository)
	case !hasSnapshot:
		return r.refuse(n, faultNoSnapshot)
	}
	return r.tryPasswords(ctx, n, keys)
}

func (r *repositoryProbe) refuse(n need, why fault) error {
	return r.Mendable(facts{Fault: why, Snapshot: n.id}.diagnose().At("repository %s", n.repository))
}

func (r *repositoryProbe) tryPasswords(ctx context.Context, n need, keys [][]byte) error {
	passwords := r.passwords
	r.passwords = nil
	switch {
	case len(passwords) == 0:
		return nil
	case function.IsPending(passwords...):
		return function.Inconclusive("the repository's password is known only when the phase runs")
	}
	for _, password := range passwords {
		for _, key := range keys {
			opened, err := opens(ctx, key, password)
			if err != nil {
				return function.Inconclusive("the repository's password was not tried: %w", err)
			}
			if opened {
				return nil
			}
		}
	}
	return r.refuse(n, faultWrongPassword)
}

func readKeys(ctx context.Context, store location.Store, folder string) ([][]byte, error) {
	var keys [][]byte
	for entry, err := range store.List(ctx, folder) {
		if err != nil || len(keys) == maxKeyFiles {
			return keys, err
		}
		if entry.Size == 0 {
			continue // Some tools mark a folder with an empty object.
		}
		object, err := store.Get(ctx, entry.Path)
		if err != nil {
			return nil, err
		}
		key, err := io.ReadAll(io.LimitReader(object, maxKeyFileSize))
		_ = object.Close()
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func holdsSnapshot(ctx context.Context, store location.Store, folder, id string) (bool, error) {
	for entry, err := range store.List(ctx, folder) {
		if err != nil || strings.HasPrefix(path.Base(entry.Path), id) {
			return err == nil, err
		}
	}
	return false, nil
}
