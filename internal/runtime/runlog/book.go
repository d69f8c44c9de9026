package runlog

import (
	"slices"
	"strings"
	"sync"
)

// Book lays a set's lines out in pages, and holds those that have yet to be stored.
// It is safe for concurrent use.
type Book struct {
	mu sync.Mutex
	// open takes the next lines. It holds openBytes.
	open      Page
	openBytes int
	// unstored has, for each slot, the page that has changed since Take.
	unstored [Slots]*Page
	flooded  bool
	lines    int64
	// stored counts the lines of each stream that an earlier process has stored.
	stored map[string]int64
}

// Resume goes on after the stored pages, which are in order. The set's status has counted so many lines.
func (b *Book) Resume(pages []Page, lines int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stored = map[string]int64{}
	for _, page := range pages {
		b.open, b.openBytes, b.lines = page, 0, page.Before
		for _, block := range page.Blocks {
			b.openBytes += len(block.Text) + blockBytes
			b.lines += block.Count()
			b.stored[block.Stream] = block.Before + block.Count()
		}
	}
	delete(b.stored, "")
	if lines > b.lines {
		// Those between were lost with the earlier process.
		b.lines = lines
		b.turn()
	}
}

// Add takes lines, unless they are stored already.
func (b *Book) Add(block Block) {
	b.mu.Lock()
	defer b.mu.Unlock()
	block = block.without(b.stored[block.Stream] - block.Before)
	for block.Text != "" {
		room := max(0, pageBytes-b.openBytes-blockBytes)
		end := strings.LastIndexByte(block.Text[:min(room, len(block.Text))], '\n') + 1
		if end == 0 && len(b.open.Blocks) > 0 {
			b.turn()
			continue
		}
		part := block
		if end > 0 {
			part.Text = block.Text[:end]
		}
		count := part.Count()
		b.open.Blocks = append(b.open.Blocks, part)
		b.openBytes += len(part.Text) + blockBytes
		b.lines += count
		b.markChanged(b.open)
		block.Text = block.Text[len(part.Text):]
		block.Before += count
	}
}

func (b *Book) turn() {
	b.open = Page{Number: b.open.Number + 1, Before: b.lines}
	b.openBytes = 0
}

func (b *Book) markChanged(page Page) {
	slot := &b.unstored[page.Slot()]
	b.flooded = b.flooded || (*slot != nil && (*slot).Number != page.Number)
	*slot = &page
}

// Take returns the pages that have changed, in order.
func (b *Book) Take() (changed []Page) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, page := range b.unstored {
		if page != nil {
			changed = append(changed, *page)
		}
	}
	slices.SortFunc(changed, ByNumber)
	b.unstored = [Slots]*Page{}
	b.flooded = false
	return changed
}

// PutBack has the next Take return pages that could not be stored, unless newer ones have their slots.
func (b *Book) PutBack(pages []Page) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, page := range pages {
		if b.unstored[page.Slot()] == nil {
			b.markChanged(page)
		}
	}
}

// State returns the number of lines so far, and whether they come faster than they are taken.
func (b *Book) State() (lines int64, flooded bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines, b.flooded
}
