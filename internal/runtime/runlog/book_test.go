package runlog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"gopkg.in/check.v1"
	"pgregory.net/rapid"

	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/property"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

// shelf is the LogPages of a set, by slot.
type shelf map[int]*davit.LogPage

func (s shelf) store(pages []Page) {
	for _, page := range pages {
		s[page.Slot()] = page.Object(&cr.ActionSet{})
	}
}

func (s shelf) read(t *rapid.T) []Page {
	var objects []davit.LogPage
	for _, object := range s {
		objects = append(objects, *object)
	}
	pages, err := DecodeAll(objects)
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// reader checks that each line comes in its place, or is said to be missing.
type reader struct {
	Cursor
	next    int64
	missing int64
	bytes   int
}

func (r *reader) take(t *rapid.T, pages []Page) {
	for _, page := range pages {
		missing, blocks := r.Read(page)
		r.next += missing
		r.missing += missing
		for _, block := range blocks {
			r.bytes += len(block.Text)
			for line := range block.Lines() {
				if strings.TrimSpace(line) != fmt.Sprint(r.next) {
					t.Fatalf("line %d is %.20q", r.next, line)
				}
				r.next++
			}
		}
	}
}

func numbered(first, count int64, width int) Block {
	var text strings.Builder
	for i := first; i < first+count; i++ {
		fmt.Fprintf(&text, "%-*d\n", width, i)
	}
	return Block{Stream: "out", Before: first, Text: text.String()}
}

func (*Suite) TestEachLineIsKeptInOrderOrSaidToBeMissing(c *check.C) {
	property.Check(c, func(t *rapid.T) {
		book, stored, live := &Book{}, shelf{}, &reader{}
		var printed, checkpoint int64
		bytes := 0
		flush := func() {
			pages := book.Take()
			stored.store(pages)
			live.take(t, pages)
		}
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			switch rapid.IntRange(0, 5).Draw(t, "step") {
			case 0:
				flush()
			case 1:
				flush()
				checkpoint = printed
			case 2:
				book.PutBack(book.Take())
			case 3:
				// After a crash, the command's output is read again from its checkpoint.
				book = &Book{}
				book.Resume(stored.read(t), checkpoint)
				book.Add(numbered(checkpoint, printed-checkpoint, 0))
			default:
				block := numbered(printed, rapid.Int64Range(1, 8).Draw(t, "lines"), rapid.IntRange(0, 64<<10).
					Draw(t, "width"))
				book.Add(block)
				printed += block.Count()
				bytes += len(block.Text)
			}
		}
		flush()
		late := &reader{}
		late.take(t, stored.read(t))
		if live.next != printed || late.next != printed || len(stored) > Slots || late.bytes > Slots*pageBytes {
			t.Fatalf("of %d lines, %d were followed and %d read from %d pages", printed, live.next,
				late.next, len(stored))
		}
		if bytes < Slots*pageBytes/2 && late.missing > 0 {
			t.Fatalf("%d lines are missing of only %d bytes", late.missing, bytes)
		}
	})
}

func (*Suite) TestLinesThatWereCountedAndNeverStoredAreMissing(c *check.C) {
	book := &Book{}
	book.Add(numbered(0, 2, 0))
	first := book.Take()
	book = &Book{}
	book.Resume(first, 5)
	book.Add(numbered(5, 1, 0))
	cursor := Cursor{Lines: 2}
	missing, blocks := cursor.Read(book.Take()[0])
	c.Check(missing, check.Equals, int64(3))
	c.Check(blocks[0].Text, check.Equals, "5\n")
}

func (*Suite) TestTheFirstFormatOpensAndAnotherIsNamed(c *check.C) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, `{"number":1,"before":7,`+
		`"blocks":[{"action":0,"phase":2,"attempt":1,"phaseName":"dump","text":"a\n"}]}`)
	c.Assert(packer.Close(), check.IsNil)
	page, err := Decode(&davit.LogPage{Version: 1, Data: packed.Bytes()})
	c.Check(err, check.IsNil)
	c.Check(page, check.DeepEquals, Page{Number: 1, Before: 7, Blocks: []Block{
		{Place: Place{Phase: 2, Attempt: 1, PhaseName: "dump"}, Text: "a\n"},
	}})
	_, err = Decode(&davit.LogPage{Version: 2})
	c.Check(err, check.ErrorMatches, ".*has the format 2.*")
	_, err = Decode(&davit.LogPage{Version: 1, Data: packed.Bytes()[:20]})
	c.Check(err, check.ErrorMatches, ".*is damaged.*")
}
