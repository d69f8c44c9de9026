package location

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/davit/davit/internal/store/crypt"
)

// Encrypted returns a view of a store in which objects have their content's bytes and size.
// It refuses to read one that is not encrypted, and locks nothing. Without a key it is the store itself.
func Encrypted(store Store, protection Protection, keys crypt.Keys) Store {
	if !protection.Encrypts() {
		return store
	}
	return &encrypted{Store: store, recipients: protection.Recipients, keys: keys}
}

type encrypted struct {
	Store
	recipients []string
	keys       crypt.Keys
}

func (e *encrypted) Put(ctx context.Context, path string, source io.Reader) error {
	stored, err := crypt.Encrypt(source, e.recipients)
	if err != nil {
		return err
	}
	return e.Store.Put(ctx, path, stored)
}

func (e *encrypted) Create(ctx context.Context, path string, content []byte) error {
	stream, err := crypt.Encrypt(bytes.NewReader(content), e.recipients)
	if err != nil {
		return err
	}
	stored, err := io.ReadAll(stream)
	if err != nil {
		return err
	}
	return e.Store.Create(ctx, path, stored)
}

func (e *encrypted) Get(ctx context.Context, path string) (*Object, error) {
	object, err := e.Store.Get(ctx, path)
	if err != nil {
		return nil, err
	}
	content, err := e.keys.Decrypt(object)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %q: %w", path, err), object.Close())
	}
	both := struct {
		io.Reader
		io.Closer
	}{content, object}
	return &Object{ReadCloser: both, Size: e.contentSize(object.Size), Version: object.Version}, nil
}

// contentSize is wrong for an object that was written before the count of recipients changed.
func (e *encrypted) contentSize(stored int64) int64 {
	return crypt.ContentSize(stored, len(e.recipients))
}

func (e *encrypted) Stat(ctx context.Context, path string) (Entry, error) {
	entry, err := e.Store.Stat(ctx, path)
	entry.Size = e.contentSize(entry.Size)
	return entry, err
}

func (e *encrypted) List(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for entry, err := range e.Store.List(ctx, dir) {
			entry.Size = e.contentSize(entry.Size)
			if !yield(entry, err) {
				return
			}
		}
	}
}
