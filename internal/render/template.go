// Package render parses and runs the templates of a Blueprint.
package render

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"
)

// Limits that keep one template from taking the operator down with it.
const (
	// MaxResultBytes is the longest text that a template may give.
	MaxResultBytes = 4 << 20
	// MaxSteps bounds loop rounds, template calls and pieces of text together.
	MaxSteps = 5_000_000
)

const name = "template"

// Template is one string of a Blueprint. It is safe for concurrent use.
type Template struct {
	// Text is the source.
	Text string
	// Refs are the values that the template reads.
	Refs []Ref
	// Impure says that two runs on the same data may differ.
	Impure bool
	// Mutates says that a run may change the data.
	Mutates bool

	parsed *template.Template
}

// Parse parses text and finds out what it reads.
func Parse(text string) (*Template, error) {
	t := &Template{Text: text}
	if !strings.Contains(text, "{{") {
		return t, nil
	}
	parsed, err := template.New(name).Option("missingkey=error").Funcs(functions()).Parse(text)
	if err != nil {
		return nil, reword(err)
	}
	t.parsed = parsed
	for _, defined := range parsed.Templates() {
		if defined.Tree != nil {
			t.inspect(defined.Root, scope{dotIsRoot: defined == parsed, dollarIsRoot: defined == parsed})
			countSteps(defined.Root)
		}
	}
	return t, nil
}

// IsLiteral reports whether the template is plain text.
func (t *Template) IsLiteral() bool { return t.parsed == nil }

// Execute runs the template.
func (t *Template) Execute(data any) (string, error) {
	if t.IsLiteral() {
		return t.Text, nil
	}
	var result limitedBuilder
	if err := t.parsed.Execute(&result, data); err != nil {
		return "", reword(err)
	}
	return result.text.String(), nil
}

// countSteps makes a list write nothing each time that it runs, which is the
// only way that text/template offers to interrupt a loop.
func countSteps(list *parse.ListNode) {
	list.Nodes = append([]parse.Node{&parse.TextNode{NodeType: parse.NodeText}}, list.Nodes...)
}

type limitedBuilder struct {
	text  strings.Builder
	steps int
}

func (b *limitedBuilder) Write(p []byte) (int, error) {
	if b.steps++; b.steps > MaxSteps {
		return 0, fmt.Errorf("the template takes more than the limit of %d steps", MaxSteps)
	}
	if b.text.Len()+len(p) > MaxResultBytes {
		return 0, fmt.Errorf("the template gives more than the limit of %d MiB", MaxResultBytes>>20)
	}
	return b.text.Write(p)
}

var (
	errorPlace = regexp.MustCompile(`^template: ` + name + `:(\d+)(?::\d+)?: (?:executing "[^"]*" )?`)
	missingKey = regexp.MustCompile(`map has no entry for key ("[^"]*")`)
)

// reword drops what text/template says about its own bookkeeping.
func reword(err error) error {
	text := errorPlace.ReplaceAllString(err.Error(), "line $1 of the template: ")
	return errors.New(missingKey.ReplaceAllString(text, "$1 not found"))
}
