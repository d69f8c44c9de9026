package mirror

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/footprint"
)

const (
	// A team's pages are small, since each of its objects may take more than a megabyte.
	ownPageSize  = 1000
	teamPageSize = 25
	// Each try at a namespace that is too full reads as much as the limit, so the pauses grow.
	firstFullPause   = 2 * time.Second
	longestFullPause = time.Minute
)

// Shelf is one kind of a Mirror.
type Shelf struct {
	// Objects may be read, and holds nothing until the shelf is loaded. Nobody may change its objects.
	Objects toolscache.Indexer

	mirror *Mirror
	kind   Kind
	// loaded is closed after the first list. settled is closed then too, or by Unavailable.
	loaded, settled chan struct{}
	settle          func()
	bytes           atomic.Int64
	// full is guarded by the mirror's lock.
	full bool
}

func newShelf(mirror *Mirror, kind Kind) *Shelf {
	s := &Shelf{
		Objects: toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, kind.Indexers),
		mirror:  mirror,
		kind:    kind,
		loaded:  make(chan struct{}),
		settled: make(chan struct{}),
	}
	s.settle = sync.OnceFunc(func() { close(s.settled) })
	return s
}

// IsLoaded reports whether the shelf has had its first list.
func (s *Shelf) IsLoaded() bool {
	select {
	case <-s.loaded:
		return true
	default:
		return false
	}
}

// Unavailable has reads fail, and not wait, until the shelf is loaded.
func (s *Shelf) Unavailable() { s.settle() }

// Follow keeps the shelf up to date until ctx ends. It calls changed for each object that comes, changes
// or goes, and loaded after each list. Neither may block.
func (s *Shelf) Follow(ctx context.Context, changed func(client.Object), loaded func()) {
	pause := firstFullPause
	for ctx.Err() == nil {
		following, stop := context.WithCancel(ctx)
		f := &follower{Shelf: s, changed: changed, afterLoad: loaded, stop: stop}
		source := &toolscache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
		options := toolscache.ReflectorOptions{Name: s.mirror.namespace}
		toolscache.NewReflectorWithOptions(source, s.kind.Object, f, options).RunWithContext(following)
		stop()
		if f.sizes != nil {
			pause = firstFullPause
		}
		_ = access.Sleep(ctx, pause) // The loop's condition sees to ctx.
		pause = min(2*pause, longestFullPause)
	}
}

// follower is the store of one reflector, which runs until the shelf is full.
// The shelf then keeps what it has: an empty one would say that every set is deleted.
type follower struct {
	*Shelf
	changed   func(client.Object)
	afterLoad func()
	stop      context.CancelFunc

	// loading counts the bytes of a list that is on its way in.
	loading atomic.Int64
	stopped atomic.Bool
	// sizes has the footprint of each object, once there has been a list.
	sizes map[string]int
}

func (f *follower) newList() client.ObjectList {
	return f.kind.List.DeepCopyObject().(client.ObjectList)
}

// list trims each page as it comes.
func (f *follower) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	size := client.Limit(ownPageSize)
	if f.mirror.maxBytes > 0 {
		size = teamPageSize
	}
	if options.Continue == "" {
		f.loading.Store(0)
	}
	// With a resourceVersion, the API server would send all at once, and perhaps as it was some time ago.
	page := f.newList()
	err := f.mirror.api.List(ctx, page, client.InNamespace(f.mirror.namespace), size, client.Continue(options.Continue))
	if err != nil {
		return nil, err
	}
	return page, meta.EachListItem(page, func(item runtime.Object) error {
		_, err := f.load(item)
		return err
	})
}

func (f *follower) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	f.loading.Store(0)
	return f.mirror.api.Watch(ctx, f.newList(), &client.ListOptions{Namespace: f.mirror.namespace, Raw: &options})
}

// Transformer is for the objects of a list that comes as a watch.
func (f *follower) Transformer() toolscache.TransformFunc { return f.load }

func (f *follower) load(item any) (any, error) {
	loading := f.loading.Add(int64(f.trim(item.(client.Object))))
	return item, f.checkRoom(int(loading))
}

// trim returns the footprint of what is left, or 0 if there is no limit to hold it to.
func (f *follower) trim(object client.Object) int {
	object.SetManagedFields(nil)
	if f.kind.Trim != nil {
		f.kind.Trim(object)
	}
	if f.mirror.maxBytes == 0 {
		return 0
	}
	return footprint.Of(object)
}

func (f *follower) checkRoom(bytes int) error {
	if !f.stopped.Load() && f.mirror.fits(f.Shelf, bytes) {
		return nil
	}
	f.stopped.Store(true)
	f.stop()
	f.mirror.setFull(f.Shelf, true)
	return ErrFull
}

func (f *follower) Replace(items []any, version string) error {
	if f.stopped.Load() {
		return ErrFull
	}
	sizes, total := map[string]int{}, 0
	for _, item := range items {
		object := item.(client.Object)
		if size := f.trim(object); size > 0 {
			sizes[object.GetName()] = size
			total += size
		}
	}
	earlier := f.Objects.List()
	if err := f.Objects.Replace(items, version); err != nil {
		return err
	}
	f.sizes = sizes
	f.bytes.Store(int64(total))
	if !f.IsLoaded() {
		close(f.loaded)
		f.settle()
	}
	f.mirror.setFull(f.Shelf, false)
	f.afterLoad()
	for _, item := range slices.Concat(earlier, items) {
		f.changed(item.(client.Object))
	}
	return nil
}

func (f *follower) Add(item any) error { return f.Update(item) }

func (f *follower) Update(item any) error {
	object := item.(client.Object)
	size := f.trim(object)
	total := int(f.bytes.Load()) - f.sizes[object.GetName()] + size
	if err := f.checkRoom(total); err != nil {
		return err
	}
	earlier, existed, _ := f.Objects.Get(object)
	if err := f.Objects.Update(object); err != nil {
		return err
	}
	if size > 0 {
		f.sizes[object.GetName()] = size
		f.bytes.Store(int64(total))
	}
	if existed {
		// Its labels may have led to something else than they do now.
		f.changed(earlier.(client.Object))
	}
	f.changed(object)
	return nil
}

func (f *follower) Delete(item any) error {
	if f.stopped.Load() {
		return ErrFull
	}
	object := item.(client.Object)
	f.bytes.Add(-int64(f.sizes[object.GetName()]))
	delete(f.sizes, object.GetName())
	if err := f.Objects.Delete(object); err != nil {
		return err
	}
	f.changed(object)
	return nil
}

func (*follower) Resync() error { return nil }
