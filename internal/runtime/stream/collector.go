// Package stream carries a command's output one way, in bounded memory: bytes,
// whole lines, markers, masking, log entries.
package stream

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/redact"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	"github.com/davit/davit/pkg/output"
)

const (
	// MaxOutputs is the most bytes that the keys and values of one phase may take.
	MaxOutputs = 256 << 10

	keptLines     = 10
	keptLineBytes = 512
)

// State is what a Collector has read. Its JSON is part of stored checkpoints.
type State struct {
	// Offsets counts, for each Source.Name, the bytes that the rest accounts for.
	Offsets map[string]int64  `json:"offsets,omitempty"`
	Outputs map[string]string `json:"outputs,omitempty"`
	// Lines counts, for each Source.Name, the lines that have gone to the set's log.
	Lines map[string]int64 `json:"lines,omitempty"`
	// LastLines are masked.
	LastLines []string `json:"lastLines,omitempty"`
	// Fault is the first marker that could not be taken.
	Fault *Fault `json:"fault,omitempty"`
	// KandoFault is the reason that kando last gave for failing.
	KandoFault v1alpha1.Reason `json:"kandoFault,omitempty"`
}

// Fault is why the outputs cannot be used.
type Fault struct {
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
}

// Collector gathers the outputs and last lines of one command's streams. It and
// its streams are safe for concurrent use.
type Collector struct {
	env *phaseenv.Env

	mu          sync.Mutex
	offsets     map[string]int64
	lines       map[string]int64
	outputs     map[string]string
	outputBytes int
	fault       *Fault
	kandoFault  v1alpha1.Reason
	// last is a ring, in which the next line goes to last[kept%keptLines].
	last [keptLines][]byte
	kept int
	// withholding says that the first line has been withheld.
	withholding bool
}

// NewCollector returns a Collector that goes on from saved, which may be the zero State.
func NewCollector(env *phaseenv.Env, saved State) *Collector {
	c := &Collector{env: env, offsets: map[string]int64{}, outputs: map[string]string{}, fault: saved.Fault}
	c.kandoFault = saved.KandoFault
	c.lines = map[string]int64{}
	maps.Copy(c.lines, saved.Lines)
	maps.Copy(c.offsets, saved.Offsets)
	for key, value := range saved.Outputs {
		c.store(output.Output{Key: key, Value: value})
	}
	for _, line := range saved.LastLines {
		c.keep([]byte(line))
	}
	return c
}

// State returns the offsets together with all that was read up to them.
func (c *Collector) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return State{
		Offsets: maps.Clone(c.offsets), Outputs: maps.Clone(c.outputs), LastLines: c.lastLines(),
		Lines: maps.Clone(c.lines), Fault: c.fault, KandoFault: c.kandoFault,
	}
}

// LastLines returns the last ten lines that are not blank, masked and cut to 512 bytes.
func (c *Collector) LastLines() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastLines()
}

// Outputs returns the outputs, never masked, or why they cannot be used.
func (c *Collector) Outputs() (function.Outputs, error) {
	return Merge(c.State())
}

// Merge returns the outputs of several commands as those of one phase. Later values win.
func Merge(states ...State) (function.Outputs, error) {
	merged := map[string]string{}
	for _, state := range states {
		if state.Fault != nil {
			return nil, state.Fault.failure()
		}
		maps.Copy(merged, state.Outputs)
	}
	if len(merged) == 0 {
		return nil, nil
	}
	outputs, size := function.Outputs{}, 0
	for key, value := range merged {
		outputs[key] = value
		size += len(key) + len(value)
	}
	if size > MaxOutputs {
		return nil, tooLarge("the outputs of all commands together are").failure()
	}
	return outputs, nil
}

func (f *Fault) failure() *failure.Error {
	return failure.New(f.Reason, "%s", f.Message)
}

func tooLarge(subject string) *Fault {
	return &Fault{v1alpha1.ReasonOutputTooLarge, fmt.Sprintf(
		"%s over the limit of %d KiB for one phase's outputs; put the data into the object store, and output its path",
		subject, MaxOutputs>>10)}
}

// SecretInOutput is the failure of an output or artifact that holds the credential from a source.
func SecretInOutput(subject, source string) *failure.Error {
	return failure.New(v1alpha1.ReasonSecretInOutput, "%s holds %s, and would be stored for all who can read the set", subject, source).
		WithFix("let each phase that needs the value name its Secret under objects, and read .Phases.NAME.Secrets")
}

func (c *Collector) fail(fault *Fault) {
	if c.fault == nil {
		c.fault = fault
	}
}

func (c *Collector) store(out output.Output) {
	// This comes first, since checkpoints hold the outputs.
	if source, found := c.env.Masker.Reveals(out.Key + "\n" + out.Value); found {
		refusal := SecretInOutput(fmt.Sprintf("the output %.64q", c.mask(out.Key)), source)
		c.fail(&Fault{refusal.Reason, refusal.Error()})
		return
	}
	size := c.outputBytes + len(out.Key) + len(out.Value)
	if old, replaces := c.outputs[out.Key]; replaces {
		size -= len(out.Key) + len(old)
	}
	if size > MaxOutputs {
		c.fail(tooLarge(fmt.Sprintf("output %.64q brings the total to %d bytes,", c.mask(out.Key), size)))
		return
	}
	c.outputs[out.Key], c.outputBytes = out.Value, size
}

// mask returns what a message may show of a command's text.
func (c *Collector) mask(text string) string {
	if c.env.Masker.Withheld() != "" {
		return redact.Mark
	}
	return c.env.Masker.Mask(text)
}

// withholds reports whether a line must be dropped, and says so once.
func (c *Collector) withholds() bool {
	cause := c.env.Masker.Withheld()
	if cause != "" && !c.withholding {
		c.withholding = true
		c.keep([]byte("(further output is withheld)"))
		c.env.Warn(v1alpha1.ReasonOutputWithheld, "what the command prints is not shown, since it could not be masked: "+cause)
	}
	return cause != ""
}

// keep remembers a masked line for a failure's message.
func (c *Collector) keep(line []byte) {
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}
	slot := &c.last[c.kept%keptLines]
	*slot = append((*slot)[:0], line[:min(len(line), keptLineBytes+1)]...)
	c.kept++
}

func (c *Collector) lastLines() []string {
	var lines []string
	for i := max(0, c.kept-keptLines); i < c.kept; i++ {
		lines = append(lines, excerpt(c.last[i%keptLines]))
	}
	return lines
}

// excerpt returns the start of a line as text that status can hold. An excerpt is its own excerpt.
func excerpt(line []byte) string {
	const ellipsis = "..."
	text := strings.ToValidUTF8(string(line), "?")
	if len(line) > keptLineBytes {
		return strings.ToValidUTF8(text[:min(len(text), keptLineBytes-len(ellipsis))], "") + ellipsis
	}
	return strings.TrimRight(text, "\r")
}
