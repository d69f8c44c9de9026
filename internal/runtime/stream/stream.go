package stream

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/runlog"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/pkg/format"
	"github.com/davit/davit/pkg/output"
)

const (
	// window is how much of a line without an output marker is held before its start is logged.
	window = format.MaxLine + 2*redact.MaxPattern
	// MaxMarkerLine is the longest marker line, and so the most that an offset lags
	// behind the bytes written. JSON takes up to six bytes for one.
	MaxMarkerLine = 6*MaxOutputs + 1024
)

// Style is the shape of a stream's log entries.
type Style struct {
	// Key is the field that holds the line.
	Key, Message string
}

// The shapes that Kanister's users know.
var (
	// Exec is for KubeExec.
	Exec = Style{Key: "Out", Message: "action update"}
	// OtherExec is for every other function that runs a command in a container.
	OtherExec = Style{Key: "Out", Message: "Pod Update"}
	// PodLog is for a pod that Davit created.
	PodLog = Style{Key: "Pod_Out"}
)

// Source describes one stream of a command.
type Source struct {
	// Name is the stream's key in State.Offsets. Without it no offset is kept.
	Name           string
	Pod, Container string
	// Command tells the command from all others of the set, also after a restart.
	Command string
	Style   Style
	// Outputs says that output markers count. Progress markers always do.
	Outputs bool
	// OnLine, if set, first sees each line unmasked, without its ending, and returns
	// true to keep it from the markers and the log. It may miss the start of a line
	// over 64 KiB. It must not keep the bytes, nor call the Collector.
	OnLine func(line []byte) (consumed bool)
}

// Stream takes the bytes of one Source. What it makes of them does not depend
// on how they are divided among calls of Write.
type Stream struct {
	collector *Collector
	source    Source

	// unfinished is the part of the current line that no offset counts yet.
	unfinished []byte
	// inMarker says that unfinished starts with an output marker.
	inMarker bool
	// masked holds whole lines on their way to the log.
	masked []byte
	offset int64

	log       *format.Writer
	logFields map[string]string
}

// Open returns the stream for a source. Write to it from its Rewind offset on.
func (c *Collector) Open(source Source) *Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &Stream{collector: c, source: source, offset: c.offsets[source.Name]}
}

// Rewind forgets an unfinished line, and returns the offset of the next byte to
// write. Call it before reading again after a cut.
func (s *Stream) Rewind() int64 {
	s.collector.mu.Lock()
	defer s.collector.mu.Unlock()
	s.unfinished, s.inMarker = nil, false
	return s.offset
}

// Write logs every line that p completes. It never fails: a command is not
// stopped for a bad marker, which Collector.Outputs reports, nor for a broken log.
func (s *Stream) Write(p []byte) (int, error) {
	s.collector.mu.Lock()
	defer s.collector.mu.Unlock()
	for rest := p; len(rest) > 0; {
		room := min(len(rest), s.capacity()-len(s.unfinished))
		text, after, whole := bytes.Cut(rest[:room], []byte{'\n'})
		rest = rest[room-len(after):]
		if whole && len(s.unfinished) == 0 {
			s.takeLine(text)
			s.offset += int64(len(text)) + 1
			continue
		}
		s.unfinished = append(s.unfinished, text...)
		if whole {
			s.finishLine()
			s.offset++
		} else if len(s.unfinished) == s.capacity() {
			s.makeRoom()
		}
	}
	s.commit()
	return len(p), nil
}

// Close takes a last line that has no newline. Call it only at the real end of
// the stream: after a cut, half a secret would be logged.
func (s *Stream) Close() error {
	s.collector.mu.Lock()
	defer s.collector.mu.Unlock()
	if len(s.unfinished) > 0 {
		s.finishLine()
	}
	s.commit()
	return nil
}

func (s *Stream) capacity() int {
	if s.inMarker {
		return MaxMarkerLine
	}
	return window
}

func (s *Stream) finishLine() {
	s.takeLine(s.unfinished)
	s.drop(len(s.unfinished))
	s.inMarker = false
}

func (s *Stream) drop(n int) {
	s.unfinished = append(s.unfinished[:0], s.unfinished[n:]...)
	s.offset += int64(n)
}

// makeRoom logs the start of a line that has filled the buffer, unless it is a marker's.
func (s *Stream) makeRoom() {
	if s.inMarker {
		s.collector.fail(tooLarge("a marker line is"))
		s.inMarker = false
		for len(s.unfinished) >= window {
			s.logHead()
		}
		return
	}
	at := bytes.Index(s.unfinished, []byte(output.Marker))
	if at < 0 || !s.source.Outputs {
		s.logHead()
		return
	}
	s.logUnlessBlank(s.unfinished[:at])
	s.drop(at)
	s.inMarker = true
}

func (s *Stream) logHead() {
	limit := format.MaxLine
	for limit > format.MaxLine-(utf8.UTFMax-1) && !utf8.RuneStart(s.unfinished[limit]) {
		limit--
	}
	start := len(s.masked)
	var n int
	s.masked, n = s.collector.env.Masker.AppendHead(s.masked, s.unfinished[:window], limit)
	s.endEntry(start)
	s.drop(n)
}

func (s *Stream) takeLine(line []byte) {
	if s.source.OnLine != nil && s.source.OnLine(bytes.TrimSuffix(line, []byte{'\r'})) {
		return
	}
	if bytes.IndexByte(line, '#') >= 0 && (s.takeReceipt(line) || s.takeOutput(line) || s.takeProgress(line)) {
		return
	}
	s.logLine(line)
}

func (s *Stream) takeOutput(line []byte) bool {
	before, payload, found := bytes.Cut(line, []byte(output.Marker))
	if !found || !s.source.Outputs {
		return false
	}
	s.logUnlessBlank(before)
	payload = bytes.TrimSpace(payload)
	out, err := output.Parse(line)
	switch {
	case err != nil:
		s.logUnlessBlank(payload)
		s.collector.fail(&Fault{v1alpha1.ReasonInvalidOutput, fmt.Sprintf("cannot read the output marker %q: %v; "+
			"print it with `kando output KEY VALUE`, and with nothing after it on the line",
			excerpt([]byte(s.collector.mask(string(line)))), err)})
	case out != nil:
		s.logResult(payload, *out)
		s.collector.store(*out)
	}
	return true
}

// logResult gives the operator's log a marker's JSON, as Kanister does, and people KEY = VALUE.
func (s *Stream) logResult(payload []byte, out output.Output) {
	const longest = 1 << 10
	if s.collector.withholds() {
		return
	}
	s.flush()
	masker := s.collector.env.Masker
	s.writeEntries(append(masker.Append(nil, payload), '\n'))
	shown := strings.Join(strings.Fields(masker.Mask(out.Key)+" = "+masker.Mask(out.Value)), " ")
	if len(shown) > longest {
		shown = strings.ToValidUTF8(shown[:longest], "") + "..."
	}
	s.collector.keep([]byte(shown))
	s.print(runlog.Result, shown+"\n")
}

func (s *Stream) takeProgress(line []byte) bool {
	progress, ok := output.ParseProgress(line)
	if ok {
		before, _, _ := bytes.Cut(line, []byte(output.ProgressMarker))
		s.logUnlessBlank(before)
		s.collector.env.Progress(v1alpha1.Transfer(progress))
	}
	return ok
}

func (s *Stream) logUnlessBlank(text []byte) {
	if len(bytes.TrimSpace(text)) > 0 {
		s.logLine(text)
	}
}

func (s *Stream) logLine(line []byte) {
	start := len(s.masked)
	s.masked = s.collector.env.Masker.Append(s.masked, line)
	s.endEntry(start)
}

// endEntry ends the line that begins at masked[start].
func (s *Stream) endEntry(start int) {
	if s.collector.withholds() {
		s.masked = s.masked[:start]
		return
	}
	s.collector.keep(s.masked[start:])
	if s.masked = append(s.masked, '\n'); len(s.masked) >= format.MaxLine {
		s.flush()
	}
}

// commit logs what is waiting, and only then lets the offset count it.
func (s *Stream) commit() {
	s.flush()
	if s.source.Name != "" {
		s.collector.offsets[s.source.Name] = s.offset
	}
}

func (s *Stream) flush() {
	lines := s.masked
	if len(lines) == 0 {
		return
	}
	s.masked = s.masked[:0]
	s.writeEntries(lines)
	s.print(runlog.Printed, string(lines))
}

// print adds lines to the log that is kept with the set.
func (s *Stream) print(kind runlog.Kind, lines string) {
	collector, source := s.collector, s.source
	if collector.env.Print == nil {
		return
	}
	block := runlog.Block{
		Kind: kind, Pod: source.Pod, Container: source.Container, Text: lines,
		Stream: source.Command + "/" + source.Name, Before: collector.lines[source.Name],
	}
	collector.lines[source.Name] += block.Count()
	collector.env.Print(block)
}

// writeEntries adds lines to the operator's log.
func (s *Stream) writeEntries(lines []byte) {
	env := s.collector.env
	fields := env.LogFields()
	if fields == nil {
		return
	}
	if s.log == nil || !maps.Equal(fields, s.logFields) {
		own := map[string]string{"Pod": s.source.Pod, "Container": s.source.Container, "LogKind": "datapath", "msg": s.source.Style.Message}
		all := maps.Clone(fields)
		maps.Copy(all, own)
		s.log, s.logFields = format.NewWriter(env.LogOutput, format.Options{Key: s.source.Style.Key, Fields: all}), fields
	}
	if _, err := s.log.Write(lines); err != nil {
		s.log = nil // A Writer keeps its error, and the log may recover.
	}
}
