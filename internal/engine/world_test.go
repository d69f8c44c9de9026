package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
	"gopkg.in/check.v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// onFakeClock runs a test in which time passes only while everything waits.
var onFakeClock func(test func())

func Test(t *testing.T) {
	onFakeClock = func(test func()) { synctest.Test(t, func(*testing.T) { test() }) }
	check.TestingT(t)
}

var errCrashed = errors.New("the engine has crashed")

// world is what outlives an engine: the stored set, other objects, and the
// commands that phases started. Every write and every action passes two points,
// one before and one after, at which the engine can be crashed.
type world struct {
	mu sync.Mutex
	// storedSet is the first set, and in most tests the only one.
	*storedSet
	others []*storedSet
	// queue is the last engine's.
	queue *Queue
	// writeDelay is how long a change may wait for another write.
	writeDelay time.Duration
	// onWrite and onStart, if set, see each write and each command under mu.
	onWrite func()
	onStart func(commandArgs)

	launches map[string][]byte
	objects  map[string]string
	commands []*command
	writes   int
	maxBytes int
	denied   []access.Right
	events   []Event
	log      bytes.Buffer
	settings config.Settings
	// ledger, if set, gives each engine an Inventory.
	ledger *ledger
	// journals has the attempts that prepared before their first save, as an exec does.
	journals map[string]bool

	points int
	// atPoint is called at every point, under mu.
	atPoint func(point int)
	// alive is the running engine, if any.
	alive *process
	// broken lists the promises that were seen broken on the way.
	broken []string
}

type command struct {
	set                            *storedSet
	id, label, command             string
	running, succeeded, leftBehind bool
}

type storedSet struct {
	set        *v1alpha1.ActionSet
	held, gone bool
}

// process is one engine, from its start to its end or crash.
type process struct {
	runs  map[*storedSet]*Run
	crash context.CancelCauseFunc
	// shutDown says that it was asked to end. Unlike after a crash, its effects still happen.
	shutDown bool
}

// life is the world as one run of one process sees it.
type life struct {
	*world
	*storedSet
	process *process
}

func newWorld(actions ...string) *world {
	w := &world{
		journals: map[string]bool{},
		launches: map[string][]byte{},
		objects:  map[string]string{},
		maxBytes: 3 << 19,
		settings: config.Settings{MaxConcurrentPhases: 8},
	}
	w.storedSet, w.writeDelay = &storedSet{}, time.Hour
	w.set = &v1alpha1.ActionSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "set", UID: "uid-1"},
		Spec:       &v1alpha1.ActionSetSpec{},
	}
	w.objects["namespaces//app"] = `metadata: {name: app, labels: {tier: gold}}`
	blueprint := "actions:\n"
	for i, action := range actions {
		name := fmt.Sprint("act", i)
		blueprint += "  " + name + ":\n    " + strings.ReplaceAll(strings.TrimSpace(action), "\n", "\n    ") + "\n"
		w.set.Spec.Actions = append(w.set.Spec.Actions, v1alpha1.ActionSpec{
			Name:      name,
			Blueprint: "bp",
			Object:    v1alpha1.ObjectReference{Kind: "Namespace", Name: "app"},
		})
	}
	w.objects["blueprints/ops/bp"] = blueprint
	return w
}

// effect changes the world, unless the engine has crashed. It may crash just before or after.
func (l *life) effect(change func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.passPoint() {
		return errCrashed
	}
	err := change()
	if !l.passPoint() {
		return errCrashed
	}
	return err
}

func (l *life) passPoint() bool {
	if l.alive == l.process && l.atPoint != nil {
		l.points++
		l.atPoint(l.points)
	}
	return l.alive == l.process
}

// kill is called under mu.
func (w *world) kill() {
	if w.alive != nil {
		w.alive.crash(nil)
		w.alive = nil
	}
}

// shutDown is called under mu.
func (w *world) shutDown() {
	if w.alive != nil {
		w.alive.shutDown = true
		w.alive.crash(ErrShutdown)
	}
}

// edit changes the stored set as a user would. It is called under mu.
func (w *world) edit(change func(*v1alpha1.ActionSet)) {
	w.set = w.set.DeepCopy()
	change(w.set)
	if w.alive != nil {
		w.alive.runs[w.storedSet].StopIfRequested(w.set)
	}
}

func (w *world) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// live runs one engine until the sets are done or the engine crashes.
func (w *world) live() error {
	limited, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ctx, crash := context.WithCancelCause(limited)
	defer crash(nil)
	running := &process{runs: map[*storedSet]*Run{}, crash: crash}
	log := logging.New(&w.log, nil)
	w.queue = NewQueue(func() int { return w.settings.MaxConcurrentPhases })
	w.locked(func() {
		var sets []*v1alpha1.ActionSet
		for _, stored := range w.sets() {
			l := &life{world: w, storedSet: stored, process: running}
			running.runs[stored] = l.engine(log).NewRun(stored.set, l)
			sets = append(sets, stored.set)
		}
		w.queue.Recover(sets...)
		w.alive = running
	})
	var runs errgroup.Group
	for _, run := range running.runs {
		runs.Go(func() error { return run.Execute(ctx) })
	}
	err := runs.Wait()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		w.broken = append(w.broken, "the run is stuck")
		return nil
	}
	return err
}

func (w *world) sets() []*storedSet { return append([]*storedSet{w.storedSet}, w.others...) }

func (l *life) engine(log *logging.Log) *Engine {
	w := l.world
	engine := &Engine{
		Cluster: &kubeclient.Cluster{}, Functions: l.functions(), Reader: l, Rights: l, Observer: l,
		Config: func() *config.Snapshot { return &config.Snapshot{Settings: w.settings} },
		Queue:  w.queue, Log: log,
		Timeouts: Timeouts{
			Write:        w.writeDelay,
			Stop:         time.Minute,
			Clean:        time.Minute,
			Rejoin:       time.Millisecond,
			DeletedDefer: time.Millisecond,
		},
	}
	if w.ledger != nil {
		engine.Inventory = l
	}
	if w.atPoint != nil {
		engine.Log = logging.New(io.Discard, nil)
		engine.Log.Logger.SetLevel(0)
		engine.Timeouts.DeletedDefer = time.Minute
	}
	return engine
}

// settle starts engines until one gets to the end.
func (w *world) settle() *v1alpha1.ActionSetStatus {
	for err := w.live(); err != nil; err = w.live() {
		if w.alive != nil && !w.alive.shutDown {
			w.broken = append(w.broken, "the engine gave up: "+err.Error())
			break
		}
	}
	return w.set.Status
}

// crashWhen runs an engine and crashes it at the first point at which the world is as wanted.
func (w *world) crashWhen(c *check.C, wanted func() bool) {
	w.atPoint = func(int) {
		if wanted() {
			w.kill()
		}
	}
	c.Assert(w.live(), check.NotNil)
	w.atPoint = nil
}

func (w *world) started(label string) func() bool {
	return func() bool { return slices.Contains(w.labels(), label) }
}

func (w *world) labels() []string {
	labels := []string{}
	for _, c := range w.commands {
		labels = append(labels, c.label)
	}
	return labels
}

// Save, if ctx ends meanwhile, does not say whether the write has arrived.
func (l *life) Save(ctx context.Context, status *v1alpha1.ActionSetStatus, hold bool) error {
	err := l.save(ctx, status, hold)
	return cmp.Or(context.Cause(ctx), err)
}

func (l *life) save(ctx context.Context, status *v1alpha1.ActionSetStatus, hold bool) error {
	return l.effect(func() error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if l.gone {
			return ErrGone
		}
		encoded, err := json.Marshal(status)
		if len(encoded) > l.maxBytes {
			return ErrTooLarge
		}
		l.set, l.held = l.set.DeepCopy(), hold
		l.set.Status = nil
		l.writes++
		for _, c := range l.commands {
			if c.set != l.storedSet {
				continue
			}
			if status.State.Finished() && c.running && c.command != "immortal" {
				l.broken = append(l.broken, "the set is finished while "+c.label+" runs")
			}
			if !hold && c.leftBehind {
				l.broken = append(l.broken, "the set is released before "+c.label+" is cleaned up")
			}
		}
		err = errors.Join(err, utiljson.Unmarshal(encoded, &l.set.Status))
		l.checkRecorded()
		if l.onWrite != nil {
			l.onWrite()
		}
		return err
	})
}

func (l *life) PutLaunch(_ context.Context, name string, launch []byte) error {
	return l.effect(func() error {
		l.launches[name] = launch
		return nil
	})
}

func (l *life) GetLaunch(_ context.Context, name string) (launch []byte, err error) {
	l.locked(func() {
		launch = l.launches[name]
		if launch == nil {
			err = errors.New("no such launch")
		}
	})
	return launch, err
}

func (*life) Print(runlog.Block) {}

func (l *life) DeleteLaunch(_ context.Context, name string) error {
	return l.effect(func() error {
		delete(l.launches, name)
		return nil
	})
}

func (l *life) Get(
	_ context.Context, resource schema.GroupVersionResource, namespace, name string,
) (*unstructured.Unstructured, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, ok := l.objects[resource.Resource+"/"+namespace+"/"+name]
	if !ok {
		return nil, access.Explain(apierrors.NewNotFound(resource.GroupResource(), name),
			access.Right{Verb: "get", Namespace: namespace}, name)
	}
	var object unstructured.Unstructured
	encoded, err := yaml.YAMLToJSON([]byte(text))
	return &object, errors.Join(err, utiljson.Unmarshal(encoded, &object.Object))
}

func (*life) List(context.Context, schema.GroupVersionResource, string, string) ([]unstructured.Unstructured, error) {
	return nil, nil
}

func (l *life) Allowed(_ context.Context, right access.Right) (bool, error) {
	return !slices.Contains(l.denied, right), nil
}

func (l *life) Observe(event Event) { l.locked(func() { l.events = append(l.events, event) }) }
