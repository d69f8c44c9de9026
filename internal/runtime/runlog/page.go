// Package runlog keeps what the commands of one set print, within a bound.
//
// Lines come in blocks, and blocks fill numbered pages. Each page is stored as a LogPage, in one of a few
// slots. The first pages keep their slots, and the later ones take turns in the rest. So the start and
// the end of a long log stay, and a reader tells what is missing from the numbers of the lines.
package runlog

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/runtime/owner"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Version is the format of a LogPage's data.
const Version = 1

const (
	// pageBytes is how much a page holds. One line always fits.
	pageBytes = 128 << 10
	// blockBytes is what a block counts besides its text.
	blockBytes = 64
	headPages  = 2
	tailPages  = 6
	// Slots is the most LogPages that a set has.
	Slots = headPages + tailPages
	// maxJSONBytes is far above the largest page with every byte escaped.
	maxJSONBytes = 4 << 20
)

// Kind says what a block's lines are.
type Kind string

// The kinds of block.
const (
	// Printed is what a command printed.
	Printed Kind = ""
	// Result is an output, as KEY = VALUE.
	Result Kind = "result"
	// Warning is from a function.
	Warning Kind = "warning"
)

// Place is the attempt in which lines were printed.
type Place struct {
	// Action and Phase are indexes. The deferPhase comes after the last phase.
	Action  int   `json:"action"`
	Phase   int   `json:"phase"`
	Attempt int32 `json:"attempt"`
	// PhaseName spares a reader of the lines the set's status.
	PhaseName string `json:"phaseName"`
}

// Block is lines that came together. They are masked.
type Block struct {
	Place
	Time      time.Time `json:"time"`
	Kind      Kind      `json:"kind,omitempty"`
	Pod       string    `json:"pod,omitempty"`
	Container string    `json:"container,omitempty"`
	// Stream names one stream of one command, and Before counts its lines ahead of these.
	// They show which lines come a second time after a restart. A warning has neither.
	Stream string `json:"stream,omitempty"`
	Before int64  `json:"before,omitempty"`
	// Text is whole lines, each with its newline.
	Text string `json:"text"`
}

// Count returns the number of lines.
func (b Block) Count() int64 { return int64(strings.Count(b.Text, "\n")) }

// Lines yields the lines without their endings.
func (b Block) Lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(b.Text) {
			if !yield(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) {
				return
			}
		}
	}
}

// without returns the block less its first lines.
func (b Block) without(lines int64) Block {
	for ; lines > 0 && b.Text != ""; lines-- {
		_, b.Text, _ = strings.Cut(b.Text, "\n")
		b.Before++
	}
	return b
}

// Page is a run of lines without a gap. Its JSON is a stored format.
type Page struct {
	Number int `json:"number"`
	// Before counts the set's lines ahead of the page.
	Before int64   `json:"before"`
	Blocks []Block `json:"blocks"`
}

// Slot says which of the set's LogPages holds the page.
func (p Page) Slot() int {
	if p.Number < headPages {
		return p.Number
	}
	return headPages + (p.Number-headPages)%tailPages
}

// ByNumber orders pages.
func ByNumber(x, y Page) int { return cmp.Compare(x.Number, y.Number) }

// Selector is the label selector of a set's LogPages.
func Selector(set *cr.ActionSet) string { return davit.SetUIDLabel + "=" + string(set.UID) }

// packers are reused, since each takes about a megabyte.
var packers = sync.Pool{New: func() any {
	packer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return packer
}}

// Object returns the page as it is stored for a set.
func (p Page) Object(set *cr.ActionSet) *davit.LogPage {
	var packed bytes.Buffer
	packer, _ := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	packer.Reset(&packed)
	// A page always encodes, and a buffer takes all that is written.
	_ = json.NewEncoder(packer).Encode(p)
	_ = packer.Close()
	return &davit.LogPage{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace,
			Name:      fmt.Sprintf("%s-%d", set.UID, p.Slot()),
			Labels:    map[string]string{davit.SetUIDLabel: string(set.UID), owner.NoBackupLabel: "true"},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: cr.GroupVersion.String(), Kind: "ActionSet", Name: set.Name, UID: set.UID},
			},
		},
		Version: Version,
		Data:    packed.Bytes(),
	}
}

// Decode reads a stored page.
func Decode(object *davit.LogPage) (Page, error) {
	var page Page
	if object.Version != Version {
		return page, fmt.Errorf("the LogPage %s has the format %d, and this release reads %d; "+
			"use the operator's release",
			object.Name, object.Version, Version)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(object.Data))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacker, maxJSONBytes)).Decode(&page)
	}
	if err == nil && page.Number < 0 {
		err = errors.New("its number is negative")
	}
	if err != nil {
		return page, fmt.Errorf("the LogPage %s is damaged: %w", object.Name, err)
	}
	return page, nil
}

// DecodeAll reads the stored pages of a set, and puts them in order.
func DecodeAll(objects []davit.LogPage) ([]Page, error) {
	pages := make([]Page, len(objects))
	for i := range objects {
		var err error
		pages[i], err = Decode(&objects[i])
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(pages, ByNumber)
	return pages, nil
}
