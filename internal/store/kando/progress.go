package kando

import (
	"fmt"
	"hash"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/davit/davit/pkg/output"
)

// meter counts, and optionally hashes, the bytes that pass through it.
type meter struct {
	source io.Reader
	count  atomic.Int64
	digest hash.Hash
	// err is the source's failure, which a decompressor may reword.
	err error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	m.count.Add(int64(n))
	if m.digest != nil {
		m.digest.Write(p[:n])
	}
	if err != nil && err != io.EOF { // A wrapped EOF is a failure, not the end.
		m.err = err
	}
	return n, err
}

func uploading(done, total int64) output.Progress {
	return output.Progress{SizeUploadedB: done, EstimatedUploadSizeB: total}
}

func downloading(done, total int64) output.Progress {
	return output.Progress{SizeDownloadedB: done, EstimatedDownloadSizeB: total}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// reportProgress prints markers under the operator, a bar on a terminal, and
// otherwise nothing. A total of 0 is unknown.
func reportProgress(to io.Writer, m *meter, marker func(done, total int64) output.Progress, total int64) (stop func()) {
	started := time.Now()
	switch {
	case os.Getenv("KANDO_PROGRESS") == "markers":
		return every(time.Second, func() { _ = output.PrintProgress(to, marker(m.count.Load(), total)) })
	case isTerminal(to):
		stopDrawing := every(time.Second/5, func() { _, _ = fmt.Fprintf(to, "\r%s\x1b[K", bar(m.count.Load(), total, time.Since(started))) })
		return func() {
			stopDrawing()
			_, _ = fmt.Fprintln(to)
		}
	}
	return func() {}
}

// every calls report at each interval, and once more when it is stopped.
func every(interval time.Duration, report func()) (stop func()) {
	stopped := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				report()
			case <-stopped:
				report()
				return
			}
		}
	})
	return func() {
		close(stopped)
		reporter.Wait()
	}
}

func bar(done, total int64, elapsed time.Duration) string {
	const width = 30
	size := func(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }
	rate := size(int64(float64(done)/max(elapsed.Seconds(), 0.001))) + "/s"
	if total == 0 {
		return size(done) + "  " + rate
	}
	share := min(1, float64(done)/float64(total))
	return fmt.Sprintf("[%-*s] %3d%%  %s of %s  %s", width, strings.Repeat("=", int(share*width)), int(share*100), size(done), size(total), rate)
}
