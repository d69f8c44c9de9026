package engine

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/footprint"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const (
	// freeBytes is what each action may keep whatever the team's other runs hold. Few need more.
	freeBytes = 256 << 10
	// teamReads bounds the answers of the API server that a team has on their way in.
	teamReads = 8
)

// Allowance bounds what the runs of one team keep of the objects that they read, and of their templates' results.
type Allowance struct {
	limit int
	reads *semaphore.Weighted

	mu   sync.Mutex
	used int
}

// NewAllowance returns an Allowance of so many bytes.
func NewAllowance(bytes int) *Allowance {
	return &Allowance{limit: bytes, reads: semaphore.NewWeighted(teamReads)}
}

// holdings is what one run keeps. Its Allowance's lock guards it.
type holdings struct {
	bytes map[holding]int
	// total is the sum of bytes, and charged the part of it that the Allowance bears.
	total, charged int
}

// holding is one thing that an action keeps. Reading it again replaces it.
type holding struct {
	action int
	what   string
}

// hold notes that the run keeps so many bytes of something, or refuses that.
func (r *Run) hold(key holding, bytes int) error {
	allowance, held := r.engine.Allowance, &r.held
	if allowance == nil {
		return nil
	}
	allowance.mu.Lock()
	defer allowance.mu.Unlock()
	total := held.total - held.bytes[key] + bytes
	charged := max(0, total-freeBytes*ActionCount(r.set))
	used := allowance.used - held.charged + charged
	if charged > held.charged && used > allowance.limit {
		return failure.New(v1alpha1.ReasonError,
			"with %s, the runs of this namespace would hold more than their %d MiB of the operator's memory",
			key.what, allowance.limit>>20).WithFix("read fewer or smaller objects, or run fewer sets at once")
	}
	if held.bytes == nil {
		held.bytes = map[holding]int{}
	}
	held.bytes[key] = bytes
	held.total, held.charged, allowance.used = total, charged, used
	return nil
}

func (r *Run) releaseMemory() {
	allowance := r.engine.Allowance
	if allowance == nil {
		return
	}
	allowance.mu.Lock()
	defer allowance.mu.Unlock()
	allowance.used -= r.held.charged
	r.held = holdings{}
}

// ActionCount is how many actions a run of a team's set can have, and at least one.
func ActionCount(set *v1alpha1.ActionSet) int {
	count := 0
	if IsLaunched(set) {
		count = len(set.Status.Actions)
	} else if set.Spec != nil {
		count = len(set.Spec.Actions)
	}
	return min(max(count, 1), MaxTeamActions)
}

// metered lets a read go ahead once the team has few others under way.
func (r *Run) metered(ctx context.Context, read func() error) error {
	allowance := r.engine.Allowance
	if allowance == nil {
		return read()
	}
	if err := allowance.reads.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer allowance.reads.Release(1)
	return read()
}

// reader is how the action reads the objects that it keeps.
func (a *action) reader() param.Reader {
	if a.engine.Allowance == nil {
		return a.engine.Reader
	}
	return meteredReader{a}
}

type meteredReader struct{ action *action }

func (m meteredReader) Get(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string,
) (*unstructured.Unstructured, error) {
	var object *unstructured.Unstructured
	err := m.action.run.metered(ctx, func() error {
		read, err := m.action.engine.Reader.Get(ctx, resource, namespace, name)
		if err != nil {
			return err
		}
		key := holding{m.action.index, resource.Resource + "/" + namespace + "/" + name}
		if err := m.action.run.hold(key, footprint.Of(read)); err != nil {
			return err
		}
		object = read
		return nil
	})
	return object, err
}

// List is not counted, since only names are kept of its result.
func (m meteredReader) List(
	ctx context.Context, resource schema.GroupVersionResource, namespace, selector string,
) (items []unstructured.Unstructured, err error) {
	err = m.action.run.metered(ctx, func() error {
		items, err = m.action.engine.Reader.List(ctx, resource, namespace, selector)
		return err
	})
	return items, err
}
