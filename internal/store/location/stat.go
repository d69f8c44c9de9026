package location

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"strings"
)

// How many entries a driver is asked for. No key sorts before its own prefix, so a short page serves Stat.
const (
	fullPage  = 1000
	shortPage = 4
)

func (s *store) Stat(ctx context.Context, path string) (Entry, error) {
	key, err := s.location.key(path)
	if err != nil {
		return Entry{}, err
	}
	// A listing needs no right to read, and tells a missing bucket from a missing object.
	seen := 0
	for entry, err := range s.listBy(ctx, s.driver, key, shortPage) {
		if err != nil {
			return Entry{}, s.explain("find", key, err)
		}
		if entry.Path == key {
			entry.Path = strings.TrimPrefix(key, s.location.root())
			return entry, nil
		}
		seen++
		if seen == shortPage {
			break
		}
	}
	return Entry{}, s.explain("find", key, &refusal{kind: ErrNotFound})
}

func (s *store) Remove(ctx context.Context, path string) error {
	key, err := s.location.DeletableKey(path)
	if err != nil {
		return err
	}
	_, err = s.remove(ctx, key)
	return s.explain("delete", key, err)
}

// Matches yields what Delete would remove: the object at path, and those below it.
func Matches(ctx context.Context, store Store, path string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		exact, err := store.Stat(ctx, path)
		if !errors.Is(err, ErrNotFound) && (!yield(exact, err) || err != nil) {
			return
		}
		store.List(ctx, path)(yield)
	}
}

// KeyOf returns the whole key of an entry of this location's store.
func (l Location) KeyOf(entry Entry) string { return l.root() + entry.Path }

// PathOf undoes KeyOf. It reports false for a key outside the prefix.
func (l Location) PathOf(key string) (string, bool) { return strings.CutPrefix(key, l.root()) }

// Key returns the whole key that Get and Stat read.
func (l Location) Key(path string) (string, error) { return l.key(path) }

// WritableKey returns the whole key that Put would write, or why it refuses the path.
func (l Location) WritableKey(path string) (string, error) { return l.writableKey(path) }

// etagVersion drops the quotes, which stores put around an ETag in some answers and not in others.
func etagVersion(etag string) string { return strings.Trim(etag, `"`) }

func fileVersion(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size())
}
