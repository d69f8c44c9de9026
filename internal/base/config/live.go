package config

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Object is the state of davit-config at one moment.
type Object struct {
	Source Source
	UID    types.UID
	Values map[string]string
	// Hidden is a ConfigMap that exists beside the Secret.
	Hidden *Source
	// Err says why the object could not be read.
	Err error
}

// Live holds the snapshot in force. It is safe for concurrent use.
type Live struct {
	defaults Settings
	direct   []string
	current  atomic.Pointer[Snapshot]

	mu     sync.Mutex
	report Report
}

// NewLive starts from the defaults, and holds new runs until a load has succeeded.
func NewLive(defaults Settings, direct []string) (*Live, error) {
	live := &Live{defaults: defaults, direct: direct, report: Report{Version: ReportVersion, Holding: true}}
	return live, live.swap(defaults, Object{Source: Source{Kind: FromDefaults}})
}

// Snapshot returns the settings in force.
func (l *Live) Snapshot() *Snapshot { return l.current.Load() }

// Report describes them.
func (l *Live) Report() Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.report
}

// Hold says why no new run may start, or is nil.
func (l *Live) Hold() error {
	report := l.Report()
	switch {
	case !report.Holding:
		return nil
	case report.Rejected == nil:
		return fmt.Errorf("%s has not been read yet", Name)
	}
	return fmt.Errorf("the %s %s cannot be used, and a run could bypass a proxy that it requires: %s", report.Rejected.Source.Kind, Name, report.Rejected.Cause)
}

// Load puts the object in force, or rejects it whole and says why.
func (l *Live) Load(object Object) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.report.Hidden, l.report.Warnings = object.Hidden, UnknownKeys(object.Values)
	settings, err := Parse(l.defaults, object.Values)
	if object.Err != nil {
		settings.HTTPProxy, settings.HTTPSProxy, err = unreachableProxy, unreachableProxy, object.Err
	}
	if err == nil {
		if err = l.swap(settings, object); err == nil {
			l.report.Holding = false
			return nil
		}
	}
	rejection := &Rejection{Source: object.Source, Cause: err.Error(), OnlyNotify: l.isGoodWithoutWebhook(object)}
	switch {
	case !l.report.Holding:
	case rejection.OnlyNotify:
		// No run needs that key, and a typo in it must not stop the backups.
		l.report.Holding = l.swap(settings, object) != nil
	default:
		// There is no good snapshot to keep, and runs under way must reach their
		// cleanup. They get the safest reading, which deletes nothing.
		settings.FinishedSetTTL = nil
		_ = l.swap(settings, object)
	}
	rejection.At = time.Now().UTC()
	l.report.Rejected = rejection
	return err
}

func (l *Live) isGoodWithoutWebhook(object Object) bool {
	others := maps.Clone(object.Values)
	delete(others, NotifyKey)
	_, err := Parse(l.defaults, others)
	return err == nil && object.Err == nil && len(others) < len(object.Values)
}

func (l *Live) swap(settings Settings, object Object) error {
	snapshot, err := NewSnapshot(settings, l.direct)
	if err != nil {
		return err
	}
	if len(l.defaults.SecretValues()) == 0 {
		snapshot.Version = object.Source.ResourceVersion
	}
	if old := l.current.Swap(snapshot); old != nil {
		old.Transport.CloseIdleConnections()
	}
	l.report.Source, l.report.LoadedAt, l.report.Settings = object.Source, time.Now().UTC(), show(settings, object.Values)
	return nil
}
