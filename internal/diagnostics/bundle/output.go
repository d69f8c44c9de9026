package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/davit/davit/internal/diagnostics/scrub"
)

// Limits of one collector's record.
const (
	maxFindings  = 500
	maxMoments   = 500
	maxTextBytes = 2000
)

var errAbandoned = errors.New("the collector's time ran out")

// Output is a collector's only way into the bundle, and redacts all that passes. It
// is safe for concurrent use.
type Output struct {
	// ctx is the run's, so that what came before a timeout is still stored.
	ctx      context.Context
	bundle   *Bundle
	scrubber *scrub.Scrubber
	uploads  sync.WaitGroup

	mu       sync.Mutex
	part     Part
	closed   bool
	pipes    map[*io.PipeWriter]bool
	storeErr error
}

func newOutput(ctx context.Context, b *Bundle, scrubber *scrub.Scrubber, name string) *Output {
	return &Output{
		ctx: ctx, bundle: b, scrubber: scrubber, pipes: map[*io.PipeWriter]bool{},
		part: Part{Version: FormatVersion, Result: Result{Name: name}, Successes: Successes{}},
	}
}

// Scrubber is for content that is best redacted before it becomes text.
func (o *Output) Scrubber() *scrub.Scrubber { return o.scrubber }

// Stream stores what produce writes, as it comes, and returns produce's error. If it
// writes nothing there is no file.
func (o *Output) Stream(path string, produce func(io.Writer) error) error {
	upload := &streamed{out: o, path: path}
	clean := o.scrubber.Writer(upload)
	err := produce(clean)
	unfit := clean.Close()
	upload.finish(unfit)
	if unfit != nil {
		o.Gap(path, "left out", unfit)
	}
	return err
}

// streamed starts an upload at its first write.
type streamed struct {
	out  *Output
	path string
	pipe *io.PipeWriter
	done chan struct{}
}

func (s *streamed) Write(p []byte) (int, error) {
	if s.pipe == nil {
		reader, writer := io.Pipe()
		if !s.out.edit(func() { s.out.pipes[writer] = true }) {
			return 0, errAbandoned
		}
		s.pipe, s.done = writer, make(chan struct{})
		go func() {
			defer close(s.done)
			reader.CloseWithError(s.out.upload(s.path, reader, 0))
		}()
	}
	return s.pipe.Write(p)
}

func (s *streamed) finish(err error) {
	if s.pipe != nil {
		s.out.edit(func() { delete(s.out.pipes, s.pipe) })
		s.pipe.CloseWithError(err)
		<-s.done
	}
}

// Tail stores the newest whole lines of what produce writes, up to limit bytes, and
// returns produce's error. What came before that error is kept. Redaction comes
// before the cut, which could otherwise take a key's BEGIN line and leave the key.
func (o *Output) Tail(path string, limit int64, produce func(io.Writer) error) error {
	kept := &tail{limit: limit}
	clean := o.scrubber.Writer(kept)
	err := produce(clean)
	switch unfit := clean.Close(); {
	case unfit != nil:
		o.Gap(path, "left out", unfit)
		return nil
	case err == nil || kept.size > 0:
		kept.trim()
		return cmp.Or(err, o.upload(path, kept, kept.dropped))
	}
	return err
}

// JSON stores a value.
func (o *Output) JSON(path string, value any) error {
	return o.Stream(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		// Escaping would hide a query's fields from the rules.
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

func (o *Output) upload(path string, content io.Reader, dropped int64) error {
	if !o.edit(func() { o.uploads.Add(1) }) {
		return errAbandoned
	}
	defer o.uploads.Done()
	file, err := o.bundle.Store(o.ctx, path, content)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err == nil:
		file.Collector, file.DroppedBytes = o.part.Name, dropped
		o.part.Files = append(o.part.Files, file)
	case !errors.Is(err, errAbandoned) && !errors.Is(err, scrub.ErrUnredactable):
		o.storeErr = cmp.Or(o.storeErr, err)
	}
	return err
}

// edit runs change unless the collector has been given up.
func (o *Output) edit(change func()) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		change()
	}
	return !o.closed
}

// Gap records what became of a file, such as "left out", and why.
func (o *Output) Gap(path, fate string, cause error) {
	gap := Gap{Path: path, Reason: fate + ": " + o.clean(cause.Error())}
	o.edit(func() { o.part.Gaps = append(o.part.Gaps, gap) })
}

// Remark records what was left out on purpose.
func (o *Output) Remark(text string) {
	text = o.clean(text)
	o.edit(func() { o.part.Remarks = append(o.part.Remarks, text) })
}

// Find records a finding, and reports whether there was room for it.
func (o *Output) Find(finding Finding) (kept bool) {
	finding.Summary = o.clean(finding.Summary)
	finding.NextStep = o.clean(finding.NextStep)
	finding.Subject.Name = o.clean(finding.Subject.Name)
	finding.Evidence = slices.DeleteFunc(slices.Clone(finding.Evidence), func(text string) bool { return text == "" })
	for i, text := range finding.Evidence {
		finding.Evidence[i] = o.clean(text)
	}
	finding.Ties.Cause = o.clean(finding.Ties.Cause)
	finding.Ties.Follows = o.cleanLinks(finding.Ties.Follows)
	finding.Ties.Explains = o.cleanLinks(finding.Ties.Explains)
	o.edit(func() {
		kept = len(o.part.Findings) < maxFindings
		if kept {
			o.part.Findings = append(o.part.Findings, finding)
		} else if !slices.Contains(o.part.Gaps, tooManyFindings) {
			o.part.Gaps = append(o.part.Gaps, tooManyFindings)
		}
	})
	return kept
}

var tooManyFindings = Gap{
	Path:   ReportFile,
	Reason: fmt.Sprintf("cut short: it has only the first %d findings of this collector", maxFindings),
}

func (o *Output) cleanLinks(links []Link) []Link {
	links = slices.Clone(links)
	for i := range links {
		links[i].Subject.Name = o.clean(links[i].Subject.Name)
	}
	return links
}

// Succeeded records work that has succeeded.
func (o *Output) Succeeded(successes Successes) {
	o.edit(func() { o.part.Successes.Add(successes) })
}

// Note adds to the timeline, which keeps warnings first and then the newest.
func (o *Output) Note(moment Moment) {
	moment.Reason, moment.Message, moment.Subject.Name = o.clean(moment.Reason), o.clean(moment.Message), o.clean(moment.Subject.Name)
	o.edit(func() {
		if o.part.Moments = append(o.part.Moments, moment); len(o.part.Moments) >= 2*maxMoments {
			o.part.Moments = Notable(o.part.Moments, maxMoments)
		}
	})
}

// Notable returns at most limit moments, warnings first and then the newest, in order of time.
func Notable(moments []Moment, limit int) []Moment {
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(moments, func(a, b Moment) int { return cmp.Or(rank[a.Warning]-rank[b.Warning], b.At.Compare(a.At)) })
	moments = moments[:min(len(moments), limit)]
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}

func (o *Output) clean(text string) string {
	if text = o.scrubber.Text(text); len(text) > maxTextBytes {
		return strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
	}
	return text
}

// close shuts out a collector that may still run, and waits for its uploads.
func (o *Output) close() (*Part, error) {
	o.edit(func() {
		for pipe := range o.pipes {
			pipe.CloseWithError(errAbandoned)
		}
		o.closed = true
	})
	o.uploads.Wait()
	o.part.Moments = Notable(o.part.Moments, maxMoments)
	return &o.part, o.storeErr
}
