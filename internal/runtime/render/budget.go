package render

import "context"

// Parser parses the strings of one action, and bounds their number and their code together.
type Parser struct {
	strings, code int
	parsed        map[string]*Template
}

// Parse is the package's Parse. Equal texts give the same Template.
func (p *Parser) Parse(text string) (*Template, error) {
	p.strings++
	if p.strings > MaxActionStrings {
		return nil, errActionStrings
	}
	if t, known := p.parsed[text]; known {
		return t, nil
	}
	source, err := scan(text)
	if err != nil {
		return nil, err
	}
	p.code += source.code
	if p.code > MaxActionCodeBytes {
		return nil, errActionCode
	}
	t, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if p.parsed == nil {
		p.parsed = map[string]*Template{}
	}
	p.parsed[text] = t
	return t, nil
}

// Full reports whether the action has passed a limit, so that no further string will parse.
func (p *Parser) Full() bool { return p.strings > MaxActionStrings || p.code > MaxActionCodeBytes }

// Budget bounds the runs of one action's templates together. Each place counts once, however
// often it is rendered, so that retries do not use it up. It is not safe for concurrent use.
type Budget struct {
	byPlace map[string]usage
	total   usage
}

type usage struct{ steps, bytes int }

// Execute runs the template of a place. If ctx ends while a long run waits or works, the
// error wraps that of ctx.
func (b *Budget) Execute(ctx context.Context, place string, t *Template, data any) (string, error) {
	if t.IsLiteral() {
		return t.Text, nil
	}
	earlier := b.byPlace[place]
	b.total.steps -= earlier.steps
	b.total.bytes -= earlier.bytes
	delete(b.byPlace, place)
	if err := b.check(); err != nil {
		return "", err
	}

	m := newMeter(ctx)
	result, err := t.run(m, data)
	b.record(place, usage{steps: min(m.steps, MaxSteps), bytes: len(result)})
	if m.changedData {
		// The data may keep any value of this run, also after the next run of the place.
		b.total.bytes += m.made
	}
	if err == nil {
		err = b.check()
	}
	if err != nil {
		return "", err
	}
	return result, nil
}

// Bytes is how much the templates have given and stored so far.
func (b *Budget) Bytes() int { return b.total.bytes }

func (b *Budget) record(place string, used usage) {
	if b.byPlace == nil {
		b.byPlace = map[string]usage{}
	}
	b.byPlace[place] = used
	b.total.steps += used.steps
	b.total.bytes += used.bytes
}

func (b *Budget) check() error {
	switch {
	case b.total.steps > MaxActionSteps:
		return errActionSteps
	case b.total.bytes > MaxActionBytes:
		return errActionBytes
	}
	return nil
}
