package schedule

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/operator/inventory"
	"github.com/davit/davit/internal/store/location"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

var (
	ctx           = context.Background()
	modelLocation = cr.Location{Type: cr.LocationS3, Bucket: "bucket", Prefix: "prefix"}

	modelBlueprint = &cr.Blueprint{
		ObjectMeta: metav1.ObjectMeta{Name: "dumps"},
		Actions: map[string]cr.BlueprintAction{
			"backup": {}, "restore": {}, "drill": {},
			"delete": {Phases: []cr.BlueprintPhase{
				{Args: cr.JSONMap{"artifact": "{{ .ArtifactsIn.dump.KeyValue.path }}"}},
			}},
		},
	}
)

// failer is a gocheck or a rapid test.
type failer interface {
	Fatalf(format string, args ...any)
}

// habits are how the model's Blueprint behaves.
type habits struct {
	// paths is how many paths a subject's backups take turns to write. With 0, each has its own.
	paths int
	// greedy deletes the folder above the backup.
	greedy bool
	// inPod deletes by kando, which is fenced, and not by LocationDelete, which asks.
	inPod bool
}

// world is one store, the operators that use it, and a clock.
type world struct {
	// Store stands for the methods that a store without locks and keys is not asked.
	location.Store
	t         failer
	habits    habits
	now       time.Time
	serial    int
	objects   map[string]object
	operators []*operator
	// vandalized are the contents that were removed behind Davit's back.
	vandalized map[string]bool

	// moments counts those before and after each write. At crashAt, the operator dies.
	moments, crashAt int
}

// object is stored content. Its version also stands for its checksum.
type object struct {
	version string
	text    []byte
}

func newWorld(t failer, blueprint habits) *world {
	w := &world{
		t:          t,
		habits:     blueprint,
		now:        time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC),
		objects:    map[string]object{},
		vandalized: map[string]bool{},
	}
	action := func(target string) cr.ActionSpec {
		return cr.ActionSpec{
			Name:      "backup",
			Blueprint: modelBlueprint.Name,
			Object:    cr.ObjectReference{Kind: "StatefulSet", Namespace: "shop", Name: target},
			Profile:   &cr.ObjectReference{Namespace: namespace, Name: "store"},
			Options:   map[string]string{"database": "shop"},
		}
	}
	schedule := &davit.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: scheduleName}}
	schedule.Spec.Schedule = "@yearly"
	schedule.Spec.Retention = &davit.Retention{KeepLast: 2}
	schedule.Spec.Drill = &davit.Drill{Schedule: "@yearly"}
	schedule.Spec.ActionSetTemplate.Spec.Actions = []cr.ActionSpec{action("a"), action("b")}
	production := w.newOperator()
	production.api.add(schedule)
	production.schedule()
	return w
}

func (w *world) next() string {
	w.serial++
	w.now = w.now.Add(time.Millisecond)
	return strconv.Itoa(w.serial)
}

type crash struct{}

// write makes a change, unless the operator dies before it. It may also die right after.
func (w *world) write(change func()) {
	mayCrash := func() {
		w.moments++
		if w.moments == w.crashAt {
			panic(crash{})
		}
	}
	mayCrash()
	change()
	mayCrash()
}

// survive runs work up to a crash. No reconciler has any memory, so the next call is a restart.
func survive(work func()) {
	defer func() {
		if cause := recover(); cause != nil && cause != (crash{}) {
			panic(cause)
		}
	}()
	work()
}

func (w *world) Stat(_ context.Context, key string) (location.Entry, error) {
	stored, has := w.objects[key]
	if !has {
		return location.Entry{}, location.ErrNotFound
	}
	return location.Entry{Size: int64(len(stored.text)), Version: stored.version}, nil
}

func (w *world) Remove(_ context.Context, key string) error {
	w.checkRemoval(key)
	w.write(func() { delete(w.objects, key) })
	return nil
}

func (w *world) Put(_ context.Context, key string, source io.Reader) error {
	text, err := io.ReadAll(source)
	w.write(func() { w.objects[key] = object{version: w.next(), text: text} })
	return err
}

func (w *world) StatVersion(ctx context.Context, key, _ string) (location.Entry, error) {
	return w.Stat(ctx, key)
}

func isRecord(key string) bool { return strings.HasPrefix(key, "prefix/"+backup.Folder+"/") }

// settle lets every run and reconciler work until nothing changes.
func (w *world) settle() {
	const rounds = 500
	for range rounds {
		before := w.serial + w.moments
		for _, o := range w.operators {
			o.schedule()
			for _, name := range slices.Sorted(maps.Keys(o.api.sets)) {
				o.advance(name)
			}
			o.record()
			for _, name := range slices.Sorted(maps.Keys(o.api.backups)) {
				o.keep(name)
			}
			o.checkStore()
		}
		if w.serial+w.moments == before {
			return
		}
	}
	w.t.Fatalf("the world does not come to rest")
}

const (
	namespace    = "ops"
	scheduleName = "nightly"
)

// operator is one installation: the real reconcilers, with a model of the engine.
type operator struct {
	world     *world
	api       *api
	inventory *inventory.Inventory
	deps      Dependencies
	// edited is when a user last changed the retention, and asked are the Backups that a user wants gone.
	edited time.Time
	asked  map[types.UID]bool
	// copied and imported are the Backups that came from another operator.
	copied, imported map[types.UID]bool
	runs             map[types.UID]*run
}

func (w *world) newOperator() *operator {
	o := &operator{
		world:    w,
		api:      newAPI(w),
		asked:    map[types.UID]bool{},
		copied:   map[types.UID]bool{},
		imported: map[types.UID]bool{},
		runs:     map[types.UID]*run{},
	}
	o.api.onStatus = o.checkExpiry
	log := logging.New(io.Discard, nil).Entry
	now := func() time.Time { return w.now }
	o.inventory = &inventory.Inventory{
		Namespace: namespace,
		Client:    o.api,
		Live:      o.api,
		Cache:     o.api.cache,
		EngineAs: func(string) (*engine.Engine, error) {
			return &engine.Engine{Cluster: &kubeclient.Cluster{}, Reader: profiles{}}, nil
		},
		OpenStore: func(context.Context, *davit.Backup) (backup.Store, error) {
			return backup.Store{Store: w, Prefix: "prefix"}, nil
		},
		Events: &record.FakeRecorder{},
		Log:    log,
		Now:    now,
	}
	o.inventory.SetReady(fmt.Sprint("installation-", len(w.operators)))
	o.deps = Dependencies{
		Client:    o.api,
		Live:      o.api,
		Inventory: o.inventory,
		Events:    &record.FakeRecorder{},
		Log:       log,
		Metrics:   NewMetrics(""),
		Now:       now,
	}
	w.operators = append(w.operators, o)
	return o
}

func (o *operator) reconcile(r reconcile.Reconciler, name string) {
	survive(func() {
		request := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
		if _, err := r.Reconcile(ctx, request); err != nil {
			o.world.t.Fatalf("%T failed on %s: %v", r, name, err)
		}
	})
}

func (o *operator) schedule()        { o.reconcile(&Scheduler{o.deps}, scheduleName) }
func (o *operator) checkStore()      { o.reconcile(&StoreChecker{o.deps}, scheduleName) }
func (o *operator) keep(name string) { o.reconcile(&inventory.Keeper{Inventory: o.inventory}, name) }
func (o *operator) record() {
	o.reconcile(&inventory.Recorder{Inventory: o.inventory}, "")
}

func (o *operator) plan() *plan.Plan {
	return plan.New(o.api.schedules[scheduleName].DeepCopy(), o.inventory.Blueprints(ctx))
}

// listed returns the Backups, the newest first.
func (o *operator) listed() []*davit.Backup {
	return slices.SortedFunc(maps.Values(o.api.backups), backup.NewestFirst)
}
