// Package format turns a command's output into log entries.
package format

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"time"
	"unicode/utf8"
)

// MaxLine is the most bytes of a line that one entry holds. A longer line
// becomes several entries, cut between characters.
const MaxLine = 64 << 10

// A write to the destination ends with the entry that takes it past batchSize,
// so that writers which share a log take turns.
const batchSize = 32 << 10

// Options say what each entry holds beside its time.
type Options struct {
	// Key is the field for the line. The default is "Out".
	Key string
	// Fields go into every entry. Unless they say otherwise, "level" is "info"
	// and "msg" is "action update".
	Fields map[string]string
}

// Writer writes one JSON object, on a line of its own, for each line written to
// it. The entries do not depend on how the bytes are divided among calls of Write.
//
// A line ends with LF or CRLF. Bytes that are not UTF-8 become U+FFFD. A Writer
// holds less than 1 MiB, whatever it is given. It is not safe for concurrent use,
// but each write to the destination holds only whole entries, so several Writers
// may share a destination that is.
type Writer struct {
	dst io.Writer
	// fields is an entry's text from the end of the time to the start of the line.
	fields []byte
	// head is an entry's text up to the line, with the time of the current batch.
	head       []byte
	batch      []byte
	unfinished []byte
	err        error
}

// NewWriter returns a Writer that writes to dst. Close it after the last byte.
func NewWriter(dst io.Writer, options Options) *Writer {
	key := options.Key
	if key == "" {
		key = "Out"
	}
	fields := map[string]string{"level": "info", "msg": "action update"}
	maps.Copy(fields, options.Fields)
	delete(fields, "time")
	delete(fields, key)

	var text []byte
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text = appendEscaped(appendName(text, name), []byte(fields[name]))
	}
	return &Writer{dst: dst, fields: appendName(text, key)}
}

// appendName closes the string value before it, and opens the one for name.
func appendName(dst []byte, name string) []byte {
	return append(appendEscaped(append(dst, `","`...), []byte(name)), `":"`...)
}

// Write writes the entries of all lines that p completes before it returns.
// After the destination has failed, every call returns that error.
func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.err == nil; {
		line, after, whole := bytes.Cut(rest[:min(len(rest), MaxLine)], []byte{'\n'})
		rest = rest[min(len(rest), MaxLine)-len(after):]
		if whole && len(w.unfinished) == 0 {
			w.addLine(line)
			continue
		}
		w.unfinished = append(w.unfinished, line...)
		if whole {
			w.addLine(w.unfinished)
			w.unfinished = w.unfinished[:0]
		} else if len(w.unfinished) > MaxLine+len("\r") {
			w.unfinished = append(w.unfinished[:0], w.addPiece(w.unfinished)...)
		}
	}
	if w.flush(); w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

// Close writes the entry for a last line that has no newline. It does not close the destination.
func (w *Writer) Close() error {
	if len(w.unfinished) > 0 {
		w.addLine(w.unfinished)
		w.unfinished = nil
	}
	w.flush()
	return w.err
}

func (w *Writer) addLine(line []byte) {
	line = bytes.TrimSuffix(line, []byte{'\r'})
	for len(line) > MaxLine {
		line = w.addPiece(line)
	}
	w.addEntry(line)
}

// addPiece adds an entry for the start of a line longer than MaxLine, and returns the rest.
func (w *Writer) addPiece(line []byte) []byte {
	cut := MaxLine
	for cut > MaxLine-(utf8.UTFMax-1) && !utf8.RuneStart(line[cut]) {
		cut--
	}
	if !utf8.RuneStart(line[cut]) {
		cut = MaxLine
	}
	w.addEntry(line[:cut])
	return line[cut:]
}

func (w *Writer) addEntry(text []byte) {
	if len(w.batch) == 0 {
		w.head = time.Now().AppendFormat(append(w.head[:0], `{"time":"`...), time.RFC3339Nano)
		w.head = append(w.head, w.fields...)
	}
	w.batch = append(appendEscaped(append(w.batch, w.head...), text), "\"}\n"...)
	if len(w.batch) >= batchSize {
		w.flush()
	}
}

func (w *Writer) flush() {
	if len(w.batch) > 0 && w.err == nil {
		_, w.err = w.dst.Write(w.batch)
	}
	w.batch = w.batch[:0]
}
