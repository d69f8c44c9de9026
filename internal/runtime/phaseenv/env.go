// Package phaseenv is what the engine gives to one attempt of a phase.
package phaseenv

import (
	"context"
	"io"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/davit/davit/internal/base/config"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/owner"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Env is everything that one attempt of one phase may use.
type Env struct {
	*kubeclient.Cluster
	Recorder

	// ID is 20 lower-case hex digits that derive from the set's UID, the action,
	// the phase and the attempt. It names what the attempt creates.
	ID string
	// PhaseID is like ID, but the same for every attempt of the phase.
	PhaseID string
	Set     owner.Set
	// Action is the action's name in its Blueprint.
	Action string
	// SetLabels are the ActionSet's own labels.
	SetLabels map[string]string
	// Params is what the phase's templates saw. Functions only read it.
	Params *param.Params
	// Config returns the settings in force now.
	Config func() *config.Snapshot

	// Log has the fields ActionSet and Phase, and masks secrets.
	Log *logrus.Entry
	// LogOutput takes whole, already masked JSON entries: the fast way to the log
	// for a command's output. It is safe for concurrent use.
	LogOutput io.Writer
	// LogFields returns the fields that each such entry must have, or nil while
	// the log level hides them.
	LogFields func() map[string]string

	// Print adds masked lines to the log that is kept with the set. It does not block, and may be nil.
	Print func(runlog.Block)
	// Masker knows the run's secret values.
	Masker *redact.Masker
	// Sensitive reports whether a rendered argument came from a template that reads
	// a secret, or holds a secret value. Such text stays out of pod specs and URLs.
	Sensitive func(text string) bool

	// Scaled hears of a workload whose count the attempt has set. While that is zero,
	// the engine fails later phases if somebody else starts it.
	Scaled func(scaled workload.Workload, live *unstructured.Unstructured)

	// Briefing is about the backup whose artifacts the action was given.
	Briefing Briefing
	// Kando says what the phase's commands may ask of kando.
	Kando KandoUse
	// Receipts is nil in checks, which store nothing.
	Receipts Receipts
	// CheckDelete is nil where no backups are listed. Call it through MayDelete.
	CheckDelete func(ctx context.Context, doomed v1alpha1.Receipt) error
}

// StoreOptions returns how a function reaches a store: by the configured routes, and with its retries in the log.
func (e *Env) StoreOptions() location.Options {
	return location.Options{
		Transport: e.Config().Transport,
		OnRetry:   func(err error) { e.Log.WithError(err).Warn("Trying the store again") },
	}
}

// Recorder stores what an attempt has to say. It is safe for concurrent use.
type Recorder interface {
	// Checkpoint stores the attempt's state and returns once it is durable. It waits
	// out an API server outage. After an error nothing new may be started.
	Checkpoint(ctx context.Context, state []byte) error
	// Progress reports the bytes that the attempt has moved so far. It does not block.
	Progress(transfer v1alpha1.Transfer)
	// Warn puts a warning into the phase's status, once for each text. It is stored
	// no later than the next checkpoint or the result.
	Warn(reason v1alpha1.Reason, message string)
}
