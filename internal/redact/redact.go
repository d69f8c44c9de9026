// Package redact hides secret values in text, in the forms that commands print them.
package redact

import (
	"sync"
	"sync/atomic"
)

// Mark stands in for a secret.
const Mark = "***"

// Masker knows the secret values of one run. It is safe for concurrent use, and
// masking takes no lock. A nil Masker knows none.
//
// A value under 4 bytes, or a common word such as "true" or "postgres", is not
// masked. One of 4 to 7 bytes is masked where it is not part of a longer word or
// number. A longer one is masked everywhere.
type Masker struct {
	index atomic.Pointer[index]

	mu       sync.Mutex
	values   map[string]bool
	patterns patterns
}

// New returns a Masker that knows no value yet.
func New() *Masker {
	return &Masker{values: map[string]bool{}, patterns: patterns{}}
}

// Add makes values secret from now on.
func (m *Masker) Add(values ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := len(m.values)
	for _, value := range values {
		if !m.values[value] {
			m.values[value] = true
			m.patterns.addValue(value)
		}
	}
	if len(m.values) > known && len(m.patterns) > 0 {
		m.index.Store(newIndex(m.patterns))
	}
}

func (m *Masker) current() *index {
	if m == nil {
		return nil
	}
	return m.index.Load()
}

// Contains reports whether Mask would hide anything in text.
func (m *Masker) Contains(text string) bool {
	_, _, found := m.current().next([]byte(text), 0)
	return found
}

// Mask returns text with Mark in place of each secret.
func (m *Masker) Mask(text string) string {
	return string(m.Append(nil, []byte(text)))
}

// Append appends the masked text to dst.
func (m *Masker) Append(dst, text []byte) []byte {
	return m.current().appendMasked(dst, text, len(text))
}

// AppendHead masks a text that is too long to hold whole. It appends the masked
// form of text[:n], where n is at most limit and at most MaxPattern less, and is
// chosen so that masking from n on misses no secret. The text must go on for more
// than MaxPattern bytes after limit, or end where the whole does.
func (m *Masker) AppendHead(dst, text []byte, limit int) (masked []byte, n int) {
	x := m.current()
	if limit > 1 && text[limit-1] == '-' {
		limit-- // Keep an option whole, for standsAlone.
	}
	n = limit
	for from := max(0, limit-MaxPattern); ; {
		start, end, found := x.next(text, from)
		if !found || start >= limit {
			break
		}
		if end > limit {
			n = start
			break
		}
		from = start + 1
	}
	return x.appendMasked(dst, text, n), n
}
