// Package failure is how an error tells a user where it is, why, and what to do.
package failure

import (
	"errors"
	"fmt"
	"strings"

	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Error is a failure with a reason for status.
type Error struct {
	Reason v1alpha1.Reason
	// Place is where the user should look, outermost part first. It may be empty.
	Place string
	Cause error
	// Fix is what to do about it. It may be empty.
	Fix string
	// ExitCode and LastLines describe a command that failed.
	ExitCode  *int32
	LastLines []string
}

// New returns a failure whose cause is formatted as by fmt.Errorf.
func New(reason v1alpha1.Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Cause: fmt.Errorf(format, args...)}
}

// InvalidArgument returns the failure of a phase whose arguments cannot be used.
func InvalidArgument(format string, args ...any) *Error {
	return New(v1alpha1.ReasonInvalidArgument, format, args...)
}

// InvalidBlueprint returns the failure of a Blueprint that cannot be run.
func InvalidBlueprint(format string, args ...any) *Error {
	return New(v1alpha1.ReasonInvalidBlueprint, format, args...)
}

// InvalidActionSet returns the failure of a set whose spec cannot be run.
func InvalidActionSet(format string, args ...any) *Error {
	return New(v1alpha1.ReasonInvalidActionSet, format, args...)
}

// InvalidProfile returns the failure of a Profile that cannot be used.
func InvalidProfile(format string, args ...any) *Error {
	return New(v1alpha1.ReasonInvalidProfile, format, args...)
}

// WithFix sets what to do about the failure.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

// At puts an outer place before the one that the failure has.
func (e *Error) At(format string, args ...any) *Error {
	outer := fmt.Sprintf(format, args...)
	if e.Place != "" {
		outer += ": " + e.Place
	}
	e.Place = outer
	return e
}

func (e *Error) Error() string {
	var b strings.Builder
	if e.Place != "" {
		b.WriteString(e.Place + ": ")
	}
	b.WriteString(e.Cause.Error())
	if e.Fix != "" {
		b.WriteString("; " + e.Fix)
	}
	if len(e.LastLines) > 0 {
		b.WriteString("\nlast lines of output:\n" + strings.Join(e.LastLines, "\n"))
	}
	return b.String()
}

func (e *Error) Unwrap() error { return e.Cause }

// From returns err as a failure of the caller's own, to add places to. It keeps
// the text of err, and the reason, exit code and lines of any failure inside it.
func From(err error) *Error {
	if direct, ok := err.(*Error); ok { //nolint:errorlint // A wrapped failure is handled below.
		own := *direct
		return &own
	}
	inner, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{Reason: v1alpha1.ReasonError, Cause: err}
	}
	bare := *inner
	bare.LastLines = nil
	text := strings.Replace(err.Error(), inner.Error(), bare.Error(), 1)
	return &Error{Reason: inner.Reason, Cause: reworded{text, err}, ExitCode: inner.ExitCode, LastLines: inner.LastLines}
}

// Reworded returns an error with another text, and the same chain.
func Reworded(text string, err error) error { return reworded{text, err} }

// reworded keeps an error's chain under another text.
type reworded struct {
	text string
	err  error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.err }
