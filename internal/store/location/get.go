package location

import (
	"context"
	"errors"
	"fmt"
	"io"
)

func (s *store) get(ctx context.Context, key string) (*Object, error) {
	return s.getBy(ctx, s.driver, key)
}

func (s *store) getBy(ctx context.Context, from driver, key string) (*Object, error) {
	var first *download
	err := s.retry(ctx, func() (err error) {
		first, err = from.get(ctx, key, 0, "")
		return err
	})
	if err != nil {
		return nil, err
	}
	if first.length < 0 {
		return nil, errors.Join(errors.New("the store did not say how long the object is, so its end could not be told from a cut"), first.body.Close())
	}
	reader := &resumingReader{
		ctx: ctx, store: s, driver: from, key: key, body: first.body, size: first.length, version: first.version,
	}
	return &Object{ReadCloser: reader, Size: first.length, Version: etagVersion(first.version)}, nil
}

// resumingReader goes on from the same byte of the same version after a cut.
type resumingReader struct {
	ctx          context.Context // Read takes none.
	store        *store
	driver       driver
	key, version string
	body         io.ReadCloser
	offset, size int64
}

func (r *resumingReader) Read(p []byte) (n int, err error) {
	if r.offset == r.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.size-r.offset)]
	err = r.store.retry(r.ctx, func() (err error) {
		n, err = r.readOnce(p)
		return err
	})
	r.offset += int64(n)
	return n, r.store.explain("read", r.key, err)
}

func (r *resumingReader) readOnce(p []byte) (int, error) {
	if r.body == nil {
		if err := r.reopen(); err != nil {
			return 0, err
		}
	}
	n, err := r.body.Read(p)
	if err == nil {
		return n, nil
	}
	_ = r.Close()
	switch {
	case n > 0:
		return n, nil
	case errors.Is(err, io.EOF):
		return 0, fmt.Errorf("the object ended after %d of %d bytes", r.offset, r.size)
	}
	return 0, err
}

func (r *resumingReader) reopen() error {
	if r.version == "" {
		return errors.New("the connection was cut, and the store names no version of the object to go on with")
	}
	rest, err := r.driver.get(r.ctx, r.key, r.offset, r.version)
	switch {
	case errors.Is(err, ErrNotFound):
		return ErrChanged
	case err != nil:
		return err
	case rest.version != r.version:
		err = ErrChanged
	case rest.length != r.size-r.offset:
		err = errors.New("the connection was cut, and the store does not serve a range of the object")
	default:
		r.body = rest.body
		return nil
	}
	_ = rest.body.Close()
	return err
}

func (r *resumingReader) Close() error {
	body := r.body
	if body == nil {
		return nil
	}
	r.body = nil
	return body.Close()
}

func rangeFrom(offset int64) string { return fmt.Sprintf("bytes=%d-", offset) }
