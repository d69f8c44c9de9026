package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// restorer is one run of RestoreObjects.
type restorer struct {
	destination
	env      *phaseenv.Env
	source   *source
	selector labels.Selector
	existing string
	// planned has keep or replace for the token of each live object that a plan has shown, or for a whole folder.
	planned map[string]string
	// step is empty for a restore that does all at once.
	step string
	// named is empty for all objects.
	named, databases objectNames
	// releases says that what an earlier restore has held may run.
	releases bool
	rights   Rights
	// kinds are those that have objects to restore.
	kinds []kind
	// live has the names that each folder had in the cluster before the first change.
	live map[string]map[string]bool
	// unlisted has the refusal for each folder whose live objects may not be listed.
	unlisted map[string]error
	// unserved has the folders of the kinds that the cluster lacks.
	unserved map[string]bool

	restored, owned atomic.Int64
	// These become warnings.
	leftOut, kept, orphans, early names
}

// Rights answers whether the account that restores may make a call.
type Rights interface {
	Allowed(ctx context.Context, right access.Right) (bool, error)
}

func newRestorer(ctx context.Context, env *phaseenv.Env, from *source, args restoreArgs) (*restorer, error) {
	chosen, choiceErr := args.parse()
	classes, classErr := args.classes()
	if err := cmp.Or(choiceErr, classErr); err != nil {
		return nil, err
	}
	r := &restorer{
		env: env, source: from, selector: chosen.selector, existing: args.Existing, planned: map[string]string{},
		step: args.Step, named: objectNames(args.Names), databases: objectNames(args.Databases), releases: args.Start,
		rights: access.NewReviewer(env.Client.AuthorizationV1()),
	}
	r.destination = destination{from: from.Namespace, to: cmp.Or(args.Namespace, from.Namespace), classes: classes}
	r.stopped = r.isClone() && !args.Start
	for policy, tokens := range map[string]words{keep: args.Keep, replace: args.Replace} {
		for _, token := range tokens {
			r.planned[token] = policy
		}
	}
	for _, k := range from.Kinds {
		switch {
		case k.Count == 0 || !chosen.takes(k) || !r.mayBeNamed(k):
		case r.leavesOut(k):
			r.leftOut.add(k.folder())
		default:
			r.kinds = append(r.kinds, k)
		}
	}
	return r, cmp.Or(chosen.check(from.Kinds), from.checkNames(ctx, "names", r.named),
		from.checkNames(ctx, "databases", r.databases))
}

// mayBeNamed is true of the namespace and of CRDs, since the named objects need them.
func (r *restorer) mayBeNamed(k kind) bool {
	return len(r.named) == 0 || stageOf(k) == foundations || r.named.hasKind(k)
}

func (r *restorer) isNamed(f file) bool {
	return len(r.named) == 0 || stageOf(f.kind) == foundations || r.named.has(f.kind, f.name)
}

func (r *restorer) client(k kind) dynamic.ResourceInterface {
	return r.env.Dynamic.Resource(k.gvr()).Namespace(k.scope(r.to))
}

// step is what a pass over the archive does with an object, which has been adapted to its destination.
type step func(ctx context.Context, k kind, object *unstructured.Unstructured) error

// pass takes a step with each wanted object, many at once. It goes on after a failure, so as to report all.
func (r *restorer) pass(ctx context.Context, kinds []kind, wanted func(file) bool, take step) error {
	// A parsed object takes many times the memory of its text, so large ones go one by one.
	const requests, bytesAtOnce = 16, 1 << 20
	room := semaphore.NewWeighted(bytesAtOnce)
	var workers errgroup.Group
	workers.SetLimit(requests)
	var failed names
	var first atomic.Pointer[failure.Error]
	err := r.source.each(ctx, kinds, func(f file) error {
		if !r.isNamed(f) || !wanted(f) {
			return nil
		}
		weight := int64(min(len(f.text), bytesAtOnce))
		if err := room.Acquire(ctx, weight); err != nil {
			return err
		}
		workers.Go(func() error {
			defer room.Release(weight)
			if err := r.takeStep(ctx, f, take); err != nil {
				failed.add(f.String())
				first.CompareAndSwap(nil, failure.From(fmt.Errorf("%s: %w", f, err)))
			}
			return nil
		})
		return nil
	})
	err = cmp.Or(workers.Wait(), err, context.Cause(ctx))
	switch {
	case err != nil || failed.count == 0:
		return err
	case failed.count == 1:
		return first.Load()
	}
	return fmt.Errorf("%d objects cannot be restored (%s), such as %w", failed.count, &failed, first.Load())
}

func (r *restorer) takeStep(ctx context.Context, f file, take step) error {
	object, err := decode(f.text)
	if err != nil {
		return err
	}
	if stageOf(f.kind) != foundations && !r.selector.Matches(labels.Set(object.GetLabels())) {
		return nil
	}
	r.adapt(f.kind, object)
	return take(ctx, f.kind, object)
}

func (r *restorer) warn() {
	tell := func(list *names, format string) {
		if list.count > 0 {
			r.env.Warn(v1alpha1.ReasonObjectsLeftOut, fmt.Sprintf(format, list))
		}
	}
	tell(&r.kept, "these live objects differ from the backup's, and were kept: %s")
	tell(&r.orphans, "these objects lack an owner that they had: %s")
	tell(&r.early, "something else has started these before their data was back: %s")
	if r.step == "" || r.step == StepFinish {
		tell(&r.leftOut, "the clone lacks these until it is started, as they could reach what the original uses: %s")
	}
}

// names collects the first few of many names. It is safe for concurrent use.
type names struct {
	mu    sync.Mutex
	first []string
	count int
}

func (n *names) add(name string) {
	const shown = 10
	n.mu.Lock()
	defer n.mu.Unlock()
	n.count++
	// The same ones must be shown in whatever order they come.
	at, _ := slices.BinarySearch(n.first, name)
	n.first = slices.Insert(n.first, at, name)[:min(n.count, shown)]
}

func (n *names) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if more := n.count - len(n.first); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(n.first, ", "), more)
	}
	return strings.Join(n.first, ", ")
}
