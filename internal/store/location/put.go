package location

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
)

// Short enough to fit in a pod's default grace period.
const abortLimit = 10 * time.Second

func (s *store) put(ctx context.Context, to driver, key string, source io.Reader) error {
	parts := &splitter{source: bufio.NewReader(source), plan: s.plan}
	first, err := parts.next(ctx)
	if err != nil {
		return err
	}
	if first.last {
		return s.commit(ctx, func(ctx context.Context) error { return to.put(ctx, key, first, false) })
	}
	var object upload
	err = s.retry(ctx, func() (err error) {
		object, err = to.begin(ctx, key)
		return err
	})
	if err != nil {
		return err
	}
	count, err := s.sendParts(ctx, object, first, parts)
	if err == nil {
		err = s.commit(ctx, func(ctx context.Context) error { return object.commit(ctx, count) })
	}
	if err == nil {
		return nil
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortLimit)
	defer cancel()
	if left := s.retry(cleanup, func() error { return object.abort(cleanup) }); left != nil {
		cause := s.explain("write", key, err)
		return &worded{cause.Error() + " (the unfinished upload could not be removed)", []error{cause}}
	}
	return err
}

// commitGrace is how long the request that makes an object visible may outlast its context.
const commitGrace = 2 * time.Second

// commit waits a moment for the answer even if ctx ends, so that the caller learns of an object that was stored.
func (s *store) commit(ctx context.Context, request func(context.Context) error) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	detach := context.AfterFunc(ctx, func() { time.AfterFunc(commitGrace, cancel) })
	defer detach()
	return s.retry(ctx, func() error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return request(lasting)
	})
}

// sendParts sends p and all parts after it, and returns their count.
func (s *store) sendParts(ctx context.Context, object upload, p *part, parts *splitter) (int, error) {
	group, sending := errgroup.WithContext(ctx)
	sent := make(chan struct{}, bufferBudget/minPartSize)
	inFlight := 0
	awaitAtMost := func(limit int) error {
		for ; inFlight > limit; inFlight-- {
			select {
			case <-sent:
			case <-sending.Done():
				return context.Cause(sending)
			}
		}
		return nil
	}
	for {
		current := p
		buffers := s.plan.buffers(s.plan.size(p.offset + p.size))
		if s.plan.inOrder {
			if err := awaitAtMost(0); err != nil {
				return 0, cmp.Or(group.Wait(), err)
			}
		}
		inFlight++
		group.Go(func() error {
			if err := s.retry(sending, func() error { return object.send(sending, current) }); err != nil {
				return err
			}
			parts.pool.release(current)
			sent <- struct{}{}
			return nil
		})
		if current.last {
			return current.number, group.Wait()
		}
		err := awaitAtMost(buffers - 1)
		if err == nil {
			p, err = parts.next(sending)
		}
		if err != nil {
			group.Go(func() error { return err }) // Ends the other sends.
			return 0, group.Wait()
		}
	}
}

// sourceError is a failure of what is being stored, not of the store.
type sourceError struct{ error }

func (e *sourceError) Unwrap() error { return e.error }

// splitter cuts a stream into parts.
type splitter struct {
	source *bufio.Reader
	plan   plan
	pool   chunkPool
	count  int
	offset int64
}

// next returns when ctx ends even if the source is silent, so that a cancelled or
// failed upload is aborted at once. The splitter is then unusable.
func (s *splitter) next(ctx context.Context) (*part, error) {
	if s.count == s.plan.maxParts {
		return nil, fmt.Errorf("the stream is longer than %d GiB, all that the store's %d parts hold; set a larger --part-size", s.offset/gib, s.count)
	}
	s.count++
	p := &part{number: s.count, offset: s.offset}
	filled := make(chan error, 1)
	go func() { filled <- s.fill(ctx, p, s.plan.size(p.offset)) }()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-filled:
		if err != nil {
			return nil, &sourceError{err}
		}
		s.offset += p.size
		return p, nil
	}
}

// fill avoids io.ReadFull, whose io.ErrUnexpectedEOF could not be told from the
// same error of a source that was cut short.
func (s *splitter) fill(ctx context.Context, p *part, size int64) error {
	var err error
	for p.size < size && err == nil {
		chunk := s.pool.take()[:min(chunkSize, size-p.size)]
		filled := 0
		for filled < len(chunk) && err == nil {
			var n int
			n, err = s.source.Read(chunk[filled:])
			filled += n
			err = cmp.Or(context.Cause(ctx), err)
		}
		p.chunks = append(p.chunks, chunk[:filled])
		p.size += int64(filled)
	}
	if err == nil {
		_, err = s.source.Peek(1)
	}
	if p.last = err == io.EOF; p.last { //nolint:errorlint // A wrapped EOF is a failure, not the end.
		return nil
	}
	return err
}
