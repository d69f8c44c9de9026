// Package output writes and reads the marker lines by which a command hands
// results and progress to the operator.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// The markers. Each may stand anywhere in a line, and the rest of that line is one JSON object.
const (
	Marker         = "###Phase-output###:"
	ProgressMarker = "###Phase-progress###:"
)

// Output is one result of a phase.
type Output struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Progress counts the bytes that a command has moved so far.
type Progress struct {
	SizeDownloadedB        int64 `json:"sizeDownloadedB,omitempty"`
	SizeUploadedB          int64 `json:"sizeUploadedB,omitempty"`
	EstimatedDownloadSizeB int64 `json:"estimatedDownloadSizeB,omitempty"`
	EstimatedUploadSizeB   int64 `json:"estimatedUploadSizeB,omitempty"`
}

// JSON would replace the bad bytes, and the value would arrive changed.
var errNotText = errors.New("it is not UTF-8 text; encode binary data, for example with base64")

// ValidateKey checks that a template can name the key, as in .Output.key.
func ValidateKey(key string) error {
	if key == "" {
		return errors.New("the key is empty; use letters, digits and _")
	}
	if i := strings.IndexFunc(key, isNotKeyRune); i >= 0 {
		bad, _ := utf8.DecodeRuneInString(key[i:])
		return fmt.Errorf("the key %q has the character %q; use only A-Z, a-z, 0-9 and _", key, bad)
	}
	return nil
}

func isNotKeyRune(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// Print writes the marker line for one output, in one call of w.Write.
func Print(w io.Writer, key, value string) error {
	if err := ValidateKey(key); err != nil {
		return err
	}
	if !utf8.ValidString(value) {
		return fmt.Errorf("the value of %q: %w", key, errNotText)
	}
	return printLine(w, Marker, Output{Key: key, Value: value})
}

// PrintProgress writes a progress line, in one call of w.Write.
func PrintProgress(w io.Writer, progress Progress) error {
	return printLine(w, ProgressMarker, progress)
}

func printLine[T Output | Progress](w io.Writer, marker string, payload T) error {
	encoded, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s %s\n", marker, encoded)
	return err
}

// Parse returns the output that one whole line holds, or nil if the line has no
// marker or nothing after it. Its errors quote at most one character of the line.
func Parse(line []byte) (*Output, error) {
	_, payload, _ := bytes.Cut(line, []byte(Marker))
	payload = bytes.TrimSpace(payload)
	switch {
	case len(payload) == 0:
		return nil, nil
	case payload[0] != '{':
		return nil, errors.New("it is not a JSON object")
	case !utf8.Valid(payload):
		return nil, errNotText
	}
	var out Output
	err := json.Unmarshal(payload, &out)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("its %q is not a JSON string", wrongType.Field)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	return &out, nil
}

// ParseProgress returns the progress that one whole line holds. Progress is
// advice, so a damaged line is merely not a progress line.
func ParseProgress(line []byte) (Progress, bool) {
	var p Progress
	_, payload, found := bytes.Cut(line, []byte(ProgressMarker))
	if !found || json.Unmarshal(payload, &p) != nil ||
		min(p.SizeDownloadedB, p.SizeUploadedB, p.EstimatedDownloadSizeB, p.EstimatedUploadSizeB) < 0 {
		return Progress{}, false
	}
	return p, true
}
