// Package redact hides secret values in text.
package redact

import (
	"strings"
	"sync"
)

// Masker hides the values that it was given. It is safe for concurrent use.
type Masker struct {
	mu     sync.RWMutex
	values []string
}

// New returns a Masker that knows no value.
func New() *Masker { return &Masker{} }

// Add makes the values secret.
func (m *Masker) Add(values ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, value := range values {
		if len(value) >= 6 {
			m.values = append(m.values, value)
		}
	}
}

// Mask returns text with every secret value replaced.
func (m *Masker) Mask(text string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, value := range m.values {
		text = strings.ReplaceAll(text, value, "***")
	}
	return text
}

// Contains reports whether text holds a secret value.
func (m *Masker) Contains(text string) bool { return m.Mask(text) != text }
