// Package mirror holds Davit's objects of one namespace in memory, and keeps them up to date.
//
// controller-runtime's cache does not fit. It cannot gain or lose a namespace while it runs, and it
// takes in whatever a team creates. A mirror knows one namespace, so nothing that reads it can see
// another team's objects, and it stops following when they pass a limit.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrFull says that a mirror is out of date, since the namespace's objects pass its limit.
var ErrFull = errors.New("the namespace's objects pass their limit")

// Kind says how to mirror one kind of object.
type Kind struct {
	// Object and List are empty values of its types.
	Object client.Object
	List   client.ObjectList
	// Trim drops what is never read. It may be nil, and may see an object twice.
	Trim     func(client.Object)
	Indexers toolscache.Indexers
}

// Mirror is a client.Reader. A read waits until its kind has been loaded.
type Mirror struct {
	api       client.WithWatch
	namespace string
	// maxBytes is 0 for no limit.
	maxBytes int
	// shelves has each kind under the type of its objects, and that of its lists.
	shelves map[reflect.Type]*Shelf
	all     []*Shelf
	// onFull is called after each change of what Full reports.
	onFull func()

	mu sync.Mutex
	// roomy is closed while no shelf is full.
	roomy chan struct{}
}

// New returns a mirror without kinds.
func New(api client.WithWatch, namespace string, maxBytes int, onFull func()) *Mirror {
	m := &Mirror{
		api: api, namespace: namespace, maxBytes: maxBytes, onFull: onFull,
		shelves: map[reflect.Type]*Shelf{}, roomy: make(chan struct{}),
	}
	close(m.roomy)
	return m
}

// Add makes a place for a kind. All kinds are added before any is followed or read.
func (m *Mirror) Add(kind Kind) *Shelf {
	shelf := newShelf(m, kind)
	m.shelves[reflect.TypeOf(kind.Object)] = shelf
	m.shelves[reflect.TypeOf(kind.List)] = shelf
	m.all = append(m.all, shelf)
	return shelf
}

// Full reports whether the mirror has stopped following a kind.
func (m *Mirror) Full() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.isFull()
}

func (m *Mirror) isFull() bool {
	return slices.ContainsFunc(m.all, func(shelf *Shelf) bool { return shelf.full })
}

func (m *Mirror) setFull(shelf *Shelf, full bool) {
	m.mu.Lock()
	before := m.isFull()
	shelf.full = full
	now := m.isFull()
	if now && !before {
		m.roomy = make(chan struct{})
	} else if before && !now {
		close(m.roomy)
	}
	m.mu.Unlock()
	if now != before {
		m.onFull()
	}
}

// Await returns once the shelves have been loaded, and none of the mirror is full.
func (m *Mirror) Await(ctx context.Context, shelves ...*Shelf) error {
	for _, shelf := range shelves {
		if err := wait(ctx, shelf.loaded); err != nil {
			return err
		}
	}
	m.mu.Lock()
	roomy := m.roomy
	m.mu.Unlock()
	return wait(ctx, roomy)
}

func wait(ctx context.Context, done <-chan struct{}) error {
	// A read of what is there succeeds even after ctx has ended.
	select {
	case <-done:
		return nil
	default:
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// fits reports whether a shelf may hold so many bytes beside the others.
func (m *Mirror) fits(shelf *Shelf, bytes int) bool {
	for _, other := range m.all {
		if other != shelf {
			bytes += int(other.bytes.Load())
		}
	}
	return m.maxBytes == 0 || bytes <= m.maxBytes
}

func (m *Mirror) shelfOf(ctx context.Context, object runtime.Object) (*Shelf, error) {
	shelf := m.shelves[reflect.TypeOf(object)]
	if shelf == nil {
		return nil, fmt.Errorf("the mirror holds no %T", object)
	}
	if err := wait(ctx, shelf.settled); err != nil {
		return nil, err
	}
	if !shelf.IsLoaded() {
		return nil, fmt.Errorf("the mirror cannot load %T", object)
	}
	return shelf, nil
}

// Get implements client.Reader.
func (m *Mirror) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	shelf, err := m.shelfOf(ctx, into)
	if err != nil {
		return err
	}
	item, _, _ := shelf.Objects.GetByKey(key.String()) // A store in memory does not fail.
	object, found := item.(runtime.Object)
	if !found {
		return apierrors.NewNotFound(schema.GroupResource{Resource: reflect.TypeOf(into).Elem().Name()}, key.Name)
	}
	if !ptr.Deref(new(client.GetOptions).ApplyOptions(options).UnsafeDisableDeepCopy, false) {
		object = object.DeepCopyObject()
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(object).Elem())
	return nil
}

// List implements client.Reader. It selects only by one field, which names an index.
func (m *Mirror) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	shelf, err := m.shelfOf(ctx, into)
	if err != nil {
		return err
	}
	wanted := new(client.ListOptions).ApplyOptions(options)
	var items []any
	switch {
	case wanted.LabelSelector != nil:
		err = errors.New("the mirror does not select by labels")
	case wanted.FieldSelector != nil:
		field := wanted.FieldSelector.Requirements()[0]
		items, err = shelf.Objects.ByIndex(field.Field, field.Value)
	default:
		items = shelf.Objects.List()
	}
	if err != nil {
		return err
	}
	objects := make([]runtime.Object, len(items))
	for i, item := range items {
		objects[i] = item.(runtime.Object)
		if !ptr.Deref(wanted.UnsafeDisableDeepCopy, false) {
			objects[i] = objects[i].DeepCopyObject()
		}
	}
	return meta.SetList(into, objects)
}

// Client returns a client that reads from the mirror, and writes to the API server.
func (m *Mirror) Client() client.Client { return mirroredClient{m.api, m} }

type mirroredClient struct {
	client.Client
	mirror *Mirror
}

func (c mirroredClient) Get(
	ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption,
) error {
	return c.mirror.Get(ctx, key, into, options...)
}

func (c mirroredClient) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return c.mirror.List(ctx, into, options...)
}
