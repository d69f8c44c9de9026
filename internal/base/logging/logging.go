// Package logging gives everything in the process one log format.
package logging

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/davit/davit/internal/base/redact"
)

// The fields that say what an entry is about.
const (
	FieldActionSet = "ActionSet"
	// FieldTeam is the namespace of a team's object. Those of the operator's own namespace lack it.
	FieldTeam   = "Team"
	FieldAction = "Action"
	// FieldActionID is set only for an action that has an id.
	FieldActionID = "ActionID"
	FieldPhase    = "Phase"
)

// Log writes one JSON object per line.
type Log struct {
	*logrus.Entry
	// Output takes whole entries, and is safe for concurrent use.
	Output io.Writer

	fields map[string]string
}

// New returns a log whose every entry has the given fields.
func New(out io.Writer, fields map[string]string) *Log {
	output := &lockedWriter{out: out}
	logger := logrus.New()
	logger.Out = output
	logger.ReportCaller = true
	logger.Formatter = &formatter{json: logrus.JSONFormatter{TimestampFormat: time.RFC3339Nano, DisableHTMLEscape: true}}
	return (&Log{Entry: logrus.NewEntry(logger), Output: output}).With(fields)
}

// With returns a log that has more fields.
func (l *Log) With(fields map[string]string) *Log {
	more := &Log{Output: l.Output, fields: make(map[string]string, len(l.fields)+len(fields))}
	maps.Copy(more.fields, l.fields)
	maps.Copy(more.fields, fields)
	data := make(logrus.Fields, len(fields))
	for key, value := range fields {
		data[key] = value
	}
	more.Entry = l.WithFields(data)
	return more
}

type maskerKey struct{}

// Masked returns a log that hides what the masker knows.
func (l *Log) Masked(masker *redact.Masker) *Log {
	masked := *l
	masked.Entry = l.WithContext(context.WithValue(context.Background(), maskerKey{}, masker))
	return &masked
}

type listenerKey struct{}

// TellingWarnings returns an entry whose warnings also go to a listener, masked.
func (l *Log) TellingWarnings(listener func(text string)) *logrus.Entry {
	return l.WithContext(context.WithValue(cmp.Or(l.Context, context.Background()), listenerKey{}, listener))
}

// OutputFields returns the fields of an entry for a command's output, or nil
// while the level hides such entries.
func (l *Log) OutputFields() map[string]string {
	if !l.Logger.IsLevelEnabled(logrus.InfoLevel) {
		return nil
	}
	return maps.Clone(l.fields)
}

type formatter struct{ json logrus.JSONFormatter }

// Format changes the entry, which is logrus's copy for this one line.
func (f *formatter) Format(entry *logrus.Entry) ([]byte, error) {
	if entry.Context != nil {
		if masker, ok := entry.Context.Value(maskerKey{}).(*redact.Masker); ok {
			mask(entry, masker)
		}
		if listener, ok := entry.Context.Value(listenerKey{}).(func(string)); ok && entry.Level == logrus.WarnLevel {
			listener(summary(entry))
		}
	}
	if caller := entry.Caller; caller != nil {
		entry.Data["File"], entry.Data["Function"], entry.Data["Line"] = caller.File, caller.Function, caller.Line
		entry.Caller = nil
	}
	return f.json.Format(entry)
}

func summary(entry *logrus.Entry) string {
	if cause, has := entry.Data[logrus.ErrorKey]; has {
		return fmt.Sprintf("%s: %v", entry.Message, cause)
	}
	return entry.Message
}

func mask(entry *logrus.Entry, masker *redact.Masker) {
	entry.Message = masker.Mask(entry.Message)
	for key, value := range entry.Data {
		switch value := value.(type) {
		case error:
			entry.Data[key] = masker.Mask(value.Error())
		case string:
			// People find a run's lines by these names, which no secret went into.
			if key != FieldActionSet && key != FieldAction && key != FieldPhase && key != FieldTeam {
				entry.Data[key] = masker.Mask(value)
			}
		}
	}
}

type lockedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(p)
}
