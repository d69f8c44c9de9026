package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/davit/davit/internal/cli/view"
)

// The area in which a plot draws, in the units of its viewBox.
const (
	plotLeft, plotWidth   = 8.0, 284.0
	plotBottom, plotRange = 112.0, 100.0
	// colours is how many the style sheet has for lines.
	colours = 6
)

// plot shows one measure over time, from zero, with a line for each part.
type plot struct {
	Title, Top, First, Last string
	Lines                   []line
}

type line struct {
	Part, Latest string
	Colour       int
	Points       []point
}

type point struct {
	X, Y  string
	Label string
}

// measure is 0 for a backup that has no value.
type measure struct {
	title string
	of    func(view.TimedBackup) int64
	write func(int64) string
}

func writeDuration(value int64) string { return time.Duration(value).String() }

var measures = []measure{
	{"Size", func(b view.TimedBackup) int64 { return b.Bytes }, view.Size},
	{"Time to back up", func(b view.TimedBackup) int64 { return int64(b.Took) }, writeDuration},
	{"Time to restore", func(b view.TimedBackup) int64 { return int64(b.RestoreTook) }, writeDuration},
}

// plotsOf takes a timeline, the newest first.
func plotsOf(backups []view.TimedBackup) []plot {
	backups = slices.DeleteFunc(slices.Clone(backups), func(b view.TimedBackup) bool { return !b.IsPlotted })
	if len(backups) == 0 {
		return nil
	}
	slices.Reverse(backups)
	var plots []plot
	for _, m := range measures {
		plots = append(plots, m.plot(backups))
	}
	return plots
}

func (m measure) plot(backups []view.TimedBackup) plot {
	first, last := backups[0].Time, backups[len(backups)-1].Time
	var top int64
	var parts []string
	for _, b := range backups {
		top = max(top, m.of(b))
		parts = append(parts, b.Part)
	}
	const day = "Jan 2 15:04"
	drawn := plot{Title: m.title, Top: m.write(top), First: first.Format(day), Last: last.Format(day)}
	slices.Sort(parts)
	for i, part := range slices.Compact(parts) {
		own := line{Part: part, Colour: i % colours}
		for _, b := range backups {
			if b.Part != part || m.of(b) <= 0 {
				continue
			}
			own.Latest = m.write(m.of(b))
			along := b.Time.Sub(first).Seconds() / max(last.Sub(first).Seconds(), 1)
			own.Points = append(own.Points, point{
				X:     fmt.Sprintf("%.1f", plotLeft+plotWidth*along),
				Y:     fmt.Sprintf("%.1f", plotBottom-plotRange*float64(m.of(b))/float64(top)),
				Label: part + ", " + b.Time.Format(day) + ": " + own.Latest,
			})
		}
		if len(own.Points) > 0 {
			drawn.Lines = append(drawn.Lines, own)
		}
	}
	return drawn
}
