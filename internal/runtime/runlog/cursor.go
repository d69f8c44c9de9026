package runlog

// Cursor reads each line once, though a page comes again as it grows.
type Cursor struct {
	// Lines counts those that have been read or found missing.
	Lines int64
}

// Read returns what is new in a page, and how many lines are missing ahead of that.
func (c *Cursor) Read(page Page) (missing int64, blocks []Block) {
	missing = c.SkipTo(page.Before)
	before := page.Before
	for _, block := range page.Blocks {
		end := before + block.Count()
		if end > c.Lines {
			blocks = append(blocks, block.without(c.Lines-before))
			c.Lines = end
		}
		before = end
	}
	return missing, blocks
}

// SkipTo gives up on the lines up to a count, and returns how many those are.
func (c *Cursor) SkipTo(lines int64) (missing int64) {
	missing = max(0, lines-c.Lines)
	c.Lines += missing
	return missing
}
