package supervise

import "github.com/davit/davit/internal/runtime/stream"

// segment is one file of a stream in the journal.
type segment struct {
	Index int `json:"index"`
	// Start is the offset in the stream of the file's first byte.
	Start int64 `json:"start"`
}

// streamReader follows stdout or stderr through its segments, and passes on each byte once.
type streamReader struct {
	// name is "out" or "err", as in the journal.
	name string
	sink *stream.Stream
	// segments are those not yet dropped. The last is being read.
	segments []segment
	// received is the offset that this session has reached.
	received int64
	// passed is the offset up to which bytes have been passed on. It is ahead of received while
	// a new session sends a segment again.
	passed  int64
	trailer delimiter
	// exitCode is what the trailer held.
	exitCode string
}

// openStreams returns where the command's output goes. Only stdout can set outputs.
func (e *Exec) openStreams(options Options) (stdout, stderr *stream.Stream) {
	source := stream.Source{Name: "err", Pod: e.record.Pod, Container: e.record.Container, Style: options.Style}
	source.Command = e.record.ID
	stderr = e.output.Open(source)
	source.Name = "out"
	source.Outputs = options.Outputs
	source.OnLine = options.OnLine
	return e.output.Open(source), stderr
}

func newStreamReader(name string, sink *stream.Stream, first segment, trailer string) *streamReader {
	return &streamReader{
		name:     name,
		sink:     sink,
		segments: []segment{first},
		passed:   sink.Rewind(),
		trailer:  delimiter{token: []byte(trailer)},
	}
}

func (r *streamReader) Write(p []byte) (int, error) {
	repeated := min(int64(len(p)), max(0, r.passed-r.received))
	r.received += int64(len(p))
	r.passed = max(r.passed, r.received)
	// What follows the trailer is from background children.
	if !r.sawTrailer() {
		r.exitCode, _, _ = r.trailer.feed(p[repeated:], r.sink)
	}
	return len(p), nil
}

func (r *streamReader) sawTrailer() bool { return r.exitCode != "" }

func (r *streamReader) current() segment { return r.segments[len(r.segments)-1] }

// restartSegment prepares for a new session, which sends the current segment from its start.
func (r *streamReader) restartSegment() { r.received = r.current().Start }

func (r *streamReader) nextSegment() {
	r.segments = append(r.segments, segment{Index: r.current().Index + 1, Start: r.received})
}

// segmentsBefore counts the segments that lie wholly before an offset.
func (r *streamReader) segmentsBefore(offset int64) int {
	n := 0
	for n+1 < len(r.segments) && r.segments[n+1].Start <= offset {
		n++
	}
	return n
}
