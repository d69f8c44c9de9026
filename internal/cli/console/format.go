package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

// Format is the value of -o. Empty, the output is for people.
type Format string

// The formats for scripts.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	Name Format = "name"
)

func (f *Format) String() string { return string(*f) }

// Type names the value in help.
func (f *Format) Type() string { return "json|yaml|name" }

// Set takes the flag's text.
func (f *Format) Set(text string) error {
	switch Format(text) {
	case JSON, YAML, Name:
		*f = Format(text)
		return nil
	}
	return errors.New("use json, yaml or name")
}

// Print writes the value as JSON or YAML, or else its names, one on each line.
func (s *Stream) Print(format Format, value any, names ...string) error {
	if format == Name {
		for _, name := range names {
			s.Linef("%s", name)
		}
		return nil
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	text := []byte(escapeControls(encoded.String()))
	if format == YAML {
		var err error
		if text, err = yaml.JSONToYAML(text); err != nil {
			return err
		}
	}
	_, err := s.Write(text)
	return err
}

// escapeControls escapes the control codes that JSON allows inside strings.
func escapeControls(encoded string) string {
	var escaped strings.Builder
	for _, r := range encoded {
		if unsafe(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
