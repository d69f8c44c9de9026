package render

import (
	"context"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"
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

	language language
	// trees are the template and those that it defines, by name.
	trees map[string]*parse.Tree
	// called are the names of the functions and hooks that the trees call.
	called map[string]bool
}

// language is a dialect of text/template.
type language struct {
	functions template.FuncMap
	// missingKey is the option that says what a missing key gives.
	missingKey string
}

// Parse parses text and finds out what it reads.
func Parse(text string) (*Template, error) {
	if !strings.Contains(text, "{{") {
		return &Template{Text: text}, nil
	}
	return language{functions: functions(), missingKey: "missingkey=error"}.parse(text)
}

func (l language) parse(text string) (*Template, error) {
	if _, err := scan(text); err != nil {
		return nil, err
	}
	trees, err := parse.Parse(name, text, "", "", l.functions, otherBuiltins)
	if err != nil {
		return nil, reword(err)
	}
	t := &Template{Text: text, language: l, trees: trees, called: map[string]bool{}}
	for treeName, tree := range trees {
		t.inspect(tree.Root, scope{dotIsRoot: treeName == name, dollarIsRoot: treeName == name})
		in := instrumenter{called: t.called}
		in.list(tree.Root)
		if in.err != nil {
			return nil, in.err
		}
	}
	return t, nil
}

// IsLiteral reports whether the template is plain text.
func (t *Template) IsLiteral() bool { return t.trees == nil }

// Execute runs the template within the limits of one run.
func (t *Template) Execute(data any) (string, error) {
	return t.ExecuteContext(context.Background(), data)
}

// ExecuteContext is Execute for a run that gives up when ctx ends. A short run never notices.
func (t *Template) ExecuteContext(ctx context.Context, data any) (string, error) {
	if t.IsLiteral() {
		return t.Text, nil
	}
	return t.run(newMeter(ctx), data)
}

// run binds the functions that the template calls to a meter, and executes it.
func (t *Template) run(m *meter, data any) (string, error) {
	defer m.close()
	bound := make(template.FuncMap, len(t.called))
	for called := range t.called {
		if hook, isHook := hooks[called]; isHook {
			bound[called] = hook(m)
		} else if !mayCall(m.ctx, called) {
			bound[called] = refusing
		} else if fn, isOurs := t.language.functions[called]; isOurs {
			bound[called] = m.metered(called, fn)
		}
	}
	root := template.New(name).Option(t.language.missingKey).Funcs(bound)
	for treeName, tree := range t.trees {
		if _, err := root.AddParseTree(treeName, tree); err != nil {
			return "", err
		}
	}
	if err := root.Execute(m, data); err != nil {
		return "", reword(err)
	}
	return m.result.String(), nil
}

var (
	errorPlace = regexp.MustCompile(`^template: ` + name + `:(\d+)(?::\d+)?: (?:executing "[^"]*" )?`)
	missingKey = regexp.MustCompile(`map has no entry for key ("[^"]*")`)
)

// reworded is an error with another message.
type reworded struct {
	message string
	cause   error
}

func (e *reworded) Error() string { return e.message }
func (e *reworded) Unwrap() error { return e.cause }

// reword drops what text/template and the meter say about their own bookkeeping.
func reword(err error) error {
	text := errorPlace.ReplaceAllString(withoutHooks(err.Error()), "line $1 of the template: ")
	return &reworded{message: missingKey.ReplaceAllString(text, "$1 not found"), cause: err}
}
