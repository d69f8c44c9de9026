// Package embedded runs the engine in the command line's own process, with the
// user's rights and with no operator or CRD.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/follow"
	"github.com/davit/davit/internal/engine"
	"github.com/davit/davit/internal/functions/catalog"
	"github.com/davit/davit/internal/runtime/owner"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// NewEngine returns an engine that logs nowhere. The overrides win over davit-config.
func NewEngine(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, overrides map[string]string,
) (*engine.Engine, error) {
	snapshot, err := Settings(ctx, cluster, reader, overrides)
	if err != nil {
		return nil, err
	}
	return &engine.Engine{
		Cluster: cluster.Cluster, Functions: catalog.All(), Reader: reader,
		Rights: access.NewReviewer(cluster.Client.AuthorizationV1()),
		Config: func() *config.Snapshot { return snapshot },
		Queue:  engine.NewQueue(func() int { return snapshot.MaxConcurrentPhases }),
		Log:    logging.New(io.Discard, nil), Observer: unobserved{}, Timeouts: engine.DefaultTimeouts,
	}, nil
}

type unobserved struct{}

func (unobserved) Observe(engine.Event) {}

// Settings lays the overrides over the namespace's davit-config, as far as the user may
// read it, and that over the images of the operator, if the namespace has one.
func Settings(
	ctx context.Context, cluster *connect.Cluster, reader param.Reader, overrides map[string]string,
) (*config.Snapshot, error) {
	if unknown := config.UnknownKeys(overrides); len(unknown) > 0 {
		return nil, errors.New("--set: " + strings.Join(unknown, ". "))
	}
	values := cluster.Images(ctx)
	err := readConfig(ctx, reader, cluster.Namespace, values)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	maps.Copy(values, overrides)
	settings, err := config.Defaults(values)
	if err != nil {
		return nil, fmt.Errorf("the settings from %s and --set cannot be used: %w", config.Name, err)
	}
	return config.NewSnapshot(settings, nil)
}

func readConfig(ctx context.Context, reader param.Reader, namespace string, into map[string]string) error {
	ref := v1alpha1.ObjectReference{Namespace: namespace, Name: config.Name}
	secret, err := param.ReadSecret(ctx, reader, ref)
	if err == nil {
		for key, value := range secret.Data {
			into[key] = string(value)
		}
	}
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return err
	}
	configMap, err := param.Read[corev1.ConfigMap](ctx, reader, param.ConfigMaps, ref)
	if err == nil {
		maps.Copy(into, configMap.Data)
	}
	return err
}

// Run takes the set to its end and returns it. The end of ctx cancels the set,
// whose deferPhases and cleanup still run. An action on a known backup is checked against its receipts.
func Run(
	ctx context.Context, e engine.Engine, set *v1alpha1.ActionSet, viewer follow.Viewer, known ...*davit.Backup,
) (*v1alpha1.ActionSet, error) {
	set = set.DeepCopy()
	set.UID, set.CreationTimestamp = owner.NewEmbeddedUID(), metav1.Now()
	store := &memory{set: set, viewer: viewer}
	records := &recorder{reader: e.Reader, routes: e.Config().Transport, known: known}
	e.Inventory = records
	run := e.NewRun(set, store)
	defer context.AfterFunc(ctx, func() {
		viewer.Note("Cancelling. Any deferPhase still runs; " +
			"Ctrl-C again quits without it, and leaves commands running.")
		run.Stop(v1alpha1.ReasonCancelled)
	})()
	err := run.Execute(context.WithoutCancel(ctx))
	for _, note := range records.notes {
		viewer.Note(note)
	}
	return store.set, err
}

// memory is the engine.Store of a run that nobody will resume.
type memory struct {
	set    *v1alpha1.ActionSet
	viewer follow.Viewer
	lines  atomic.Int64
}

func (m *memory) Save(_ context.Context, status *v1alpha1.ActionSetStatus, _ bool) error {
	next := *m.set
	next.Status = status.DeepCopy()
	next.Status.Log = &v1alpha1.LogStatus{Lines: m.lines.Load()}
	m.set = &next
	m.viewer.Status(m.set)
	return nil
}

func (m *memory) Print(block runlog.Block) {
	m.lines.Add(block.Count())
	m.viewer.Lines(block)
}

// PutLaunch keeps nothing, since only a run that resumes reads it.
func (*memory) PutLaunch(context.Context, string, []byte) error { return nil }

func (*memory) GetLaunch(context.Context, string) ([]byte, error) {
	return nil, errors.New("an embedded run cannot be resumed")
}

func (*memory) DeleteLaunch(context.Context, string) error { return nil }
