package actionset

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/record"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/crds"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

var actionSets = v1alpha1.GroupVersion.WithResource("actionsets")

const (
	// requestTimeout ends a write whose connection has silently died.
	requestTimeout = 30 * time.Second
	// warnInterval is the least time between two warnings about one write.
	warnInterval = time.Minute
)

// setStore is the engine.Store that keeps a run in its ActionSet. Every write is
// conditional on the last version that it saw, so two writers can never both go on.
type setStore struct {
	reader   param.Reader
	metadata metadata.Interface
	// cluster has the rights of the run, since the names of its Secrets come from status.
	cluster *kubeclient.Cluster
	runLog  *runLog
	events  record.EventRecorder
	log     *logging.Log

	// set is the set as the run first read it.
	set *v1alpha1.ActionSet
	// writer is the prefix of status.run.revision in each of this store's writes.
	writer string
	writes atomic.Int64

	// These come from the last version of the set that the store has seen.
	resourceVersion string
	finalizers      []string
	annotations     map[string]string
	deleting        bool
}

func newSetStore(deps Dependencies, set *v1alpha1.ActionSet) *setStore {
	s := &setStore{
		reader:   deps.Reader,
		metadata: deps.Metadata,
		runLog:   newRunLog(deps),
		events:   deps.Events,
		log:      deps.Log,
		set:      set,
		writer:   rand.Text()[:8] + ".",
	}
	s.observe(set)
	return s
}

func (s *setStore) actAs(cluster *kubeclient.Cluster) { s.cluster = cluster }

// Print implements engine.Store.
func (s *setStore) Print(block runlog.Block) { s.runLog.add(block) }

// Save implements engine.Store.
func (s *setStore) Save(ctx context.Context, status *v1alpha1.ActionSetStatus, keepFinalizer bool) error {
	if status.Run != nil {
		status.Run.Revision = s.writer + strconv.FormatInt(s.writes.Load(), 10)
	}
	if err := s.write(ctx, status, keepFinalizer); err != nil {
		return err
	}
	s.writes.Add(1)
	return nil
}

// removeFinalizer lets the set be deleted, whatever is left to clean up.
func (s *setStore) removeFinalizer(ctx context.Context) error { return s.write(ctx, nil, false) }

// write tries until the patch is stored, or can never be. A nil status leaves the status alone.
func (s *setStore) write(ctx context.Context, status *v1alpha1.ActionSetStatus, keepFinalizer bool) error {
	var warned time.Time
	pause := access.Backoff()
	for {
		if status != nil && status.Run != nil {
			// The lines come first. After a restart, nothing before the checkpoint is read again.
			status.Log = s.runLog.storeBefore(ctx, status)
		}
		err := s.patch(ctx, s.operations(status, keepFinalizer))
		switch {
		case err == nil:
			return nil
		case access.IsTooLarge(err):
			return fmt.Errorf("%w: %w", engine.ErrTooLarge, err)
		case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
			tried := s.resourceVersion
			err = s.refresh(ctx)
			if errors.Is(err, engine.ErrGone) || errors.Is(err, engine.ErrSuperseded) {
				return err
			}
			if s.resourceVersion != tried {
				continue
			}
		}
		if err != nil && ctx.Err() == nil && time.Since(warned) > warnInterval {
			warned = time.Now()
			s.warn(err)
		}
		if err := access.Sleep(ctx, pause()); err != nil {
			return err
		}
	}
}

func (s *setStore) warn(err error) {
	right := access.Right{
		Verb:      "patch",
		Group:     actionSets.Group,
		Resource:  actionSets.Resource,
		Namespace: s.set.Namespace,
	}
	err = access.Explain(err, right, s.set.Name)
	if strings.Contains(err.Error(), "strict decoding error") {
		err = fmt.Errorf("%w; the CRDs have been replaced by older ones, so %s", err, crds.Fix)
	}
	log := s.log.WithField(logging.FieldActionSet, s.set.Name)
	log.WithError(err).Warn("Could not store the ActionSet's status; the run waits until it can")
	s.events.Event(s.set, corev1.EventTypeWarning, "Update Failed", err.Error())
}

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// operations returns a JSON patch that replaces the whole status. It leaves the
// spec alone, with any field that this release does not know.
//
// controller-runtime's optimistic-lock patch does not fit here. It is a difference from the
// stored set, so each run would have to keep that whole set and receive it after every write.
func (s *setStore) operations(status *v1alpha1.ActionSetStatus, keepFinalizer bool) []patchOperation {
	operations := []patchOperation{{"replace", "/metadata/resourceVersion", s.resourceVersion}}
	if status != nil {
		operations = append(operations, patchOperation{"add", "/status", status})
	}
	if s.annotations[davit.LaunchedAnnotation] == "" {
		// The whole map is written. If someone had removed it, the API server
		// would call a patch of one key invalid, and not a conflict.
		marked := withLaunchMark(s.set, s.annotations)
		operations = append(operations, patchOperation{"add", "/metadata/annotations", marked})
	}
	finalizers := slices.Clone(s.finalizers)
	hasFinalizer := slices.Contains(finalizers, davit.CleanupFinalizer)
	switch {
	case keepFinalizer && !hasFinalizer && !s.deleting:
		finalizers = append(finalizers, davit.CleanupFinalizer)
	case !keepFinalizer && hasFinalizer:
		finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return name == davit.CleanupFinalizer })
	default:
		return operations
	}
	return append(operations, patchOperation{"add", "/metadata/finalizers", finalizers})
}

func (s *setStore) patch(ctx context.Context, operations []patchOperation) error {
	body, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Strict validation keeps a CRD that went back to Kanister's from pruning the run's record.
	options := metav1.PatchOptions{FieldManager: "davit", FieldValidation: metav1.FieldValidationStrict}
	sets := s.metadata.Resource(actionSets).Namespace(s.set.Namespace)
	stored, err := sets.Patch(ctx, s.set.Name, types.JSONPatchType, body, options)
	if err != nil {
		return err
	}
	s.observe(stored)
	return nil
}

// observe makes a version of the set the one that the next write is conditional on.
func (s *setStore) observe(set metav1.Object) {
	s.resourceVersion = set.GetResourceVersion()
	s.finalizers = set.GetFinalizers()
	s.annotations = set.GetAnnotations()
	s.deleting = set.GetDeletionTimestamp() != nil
}

// reload makes the live set the one that the run starts from.
func (s *setStore) reload(ctx context.Context) (*v1alpha1.ActionSet, error) {
	live, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	s.set = live
	s.observe(live)
	return live, nil
}

// refresh takes in what others have changed, such as a label or a cancellation.
func (s *setStore) refresh(ctx context.Context) error {
	live, err := s.readOwn(ctx)
	if err != nil {
		return err
	}
	s.observe(live)
	return nil
}

// readOwn reads the set, unless another writer has moved the run on. It may be called during a Save.
func (s *setStore) readOwn(ctx context.Context) (*v1alpha1.ActionSet, error) {
	live, err := s.read(ctx)
	if err == nil && !s.mayOverwrite(live) {
		return nil, engine.ErrSuperseded
	}
	return live, err
}

func (s *setStore) read(ctx context.Context) (*v1alpha1.ActionSet, error) {
	live, err := readSet(ctx, s.reader, s.set)
	if access.IsAbsent(err) || (err == nil && live.UID != s.set.UID) {
		return nil, engine.ErrGone
	}
	return live, err
}

// readSet reads the set that now has an object's name.
func readSet(ctx context.Context, reader param.Reader, named metav1.Object) (*v1alpha1.ActionSet, error) {
	ref := v1alpha1.ObjectReference{Namespace: named.GetNamespace(), Name: named.GetName()}
	return param.Read[v1alpha1.ActionSet](ctx, reader, actionSets, ref)
}

// mayOverwrite reports whether the live status holds no step that another writer has taken.
func (s *setStore) mayOverwrite(live *v1alpha1.ActionSet) bool {
	if engine.IsLaunched(live) {
		revision := live.Status.Run.Revision
		isOwnWrite := strings.HasPrefix(revision, s.writer)
		isUnchanged := engine.IsLaunched(s.set) && revision == s.set.Status.Run.Revision
		return isOwnWrite || isUnchanged
	}
	if s.writes.Load() > 0 || engine.IsLaunched(s.set) {
		// Someone has replaced the set with a copy that lacks the run.
		// Putting the run back keeps the set from running twice.
		return true
	}
	return isPending(live) || (!isPending(s.set) && live.Status.State == s.set.Status.State)
}
