package bundle

import (
	"bytes"
	"context"
	"io"
	"sync"
)

// Limits of what is kept of one log or one command's output, which is held in memory.
const (
	DefaultMaxBytes = 5 << 20
	LargestMaxBytes = 256 << 20
)

const blockSize = 64 << 10

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// End returns the last whole lines of a stored file, up to limit bytes.
func (f Folder) End(ctx context.Context, name string, limit int64) (string, error) {
	kept := &tail{limit: limit}
	if _, err := f.copyFile(ctx, name, kept); err != nil {
		return "", err
	}
	kept.trim()
	text, err := io.ReadAll(kept)
	return string(text), err
}

// tail keeps the end of what is written to it. It takes memory only as it fills, and
// gives it back as it is read.
type tail struct {
	limit  int64
	blocks []*[blockSize]byte
	// The text starts at start in the first block.
	start         int
	size, dropped int64
	// midLine says that the last byte dropped was no line break.
	midLine bool
}

func (t *tail) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		end := (int64(t.start) + t.size) % blockSize
		if end == 0 {
			t.blocks = append(t.blocks, blocks.Get().(*[blockSize]byte))
		}
		n := copy(t.blocks[len(t.blocks)-1][end:], rest)
		rest, t.size = rest[n:], t.size+int64(n)
		for t.size > t.limit {
			t.drop(int(min(t.size-t.limit, blockSize)))
		}
	}
	return len(p), nil
}

func (t *tail) front() []byte {
	return t.blocks[0][t.start:min(blockSize, int64(t.start)+t.size)]
}

// drop gives up at most n bytes, all from the first block.
func (t *tail) drop(n int) {
	gone := t.front()
	gone = gone[:min(n, len(gone))]
	t.midLine, t.dropped = gone[len(gone)-1] != '\n', t.dropped+int64(len(gone))
	t.advance(len(gone))
}

func (t *tail) advance(n int) {
	if t.start, t.size = t.start+n, t.size-int64(n); t.start == blockSize {
		blocks.Put(t.blocks[0])
		t.blocks[0] = nil
		t.blocks, t.start = t.blocks[1:], 0
	}
}

// trim drops the rest of a line whose start was dropped.
func (t *tail) trim() {
	for t.midLine && t.size > 0 {
		line, _, _ := bytes.Cut(t.front(), []byte("\n"))
		t.drop(len(line) + 1)
	}
}

func (t *tail) Read(p []byte) (int, error) {
	if t.size == 0 {
		return 0, io.EOF
	}
	n := copy(p, t.front())
	t.advance(n)
	return n, nil
}
