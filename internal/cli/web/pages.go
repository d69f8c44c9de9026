package web

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/davit/davit/internal/cli/view"
)

//go:embed assets templates
var files embed.FS

// newPages parses the templates for the path at which the site is. Without one, they have no links and no buttons.
func newPages(root string) *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"root": func() string { return root },
		"link": func(kind, namespace, name string) string {
			return root + kind + "/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
		},
		"contains": strings.Contains,
		"stamp":    func(at time.Time) string { return at.UTC().Format("2006-01-02 15:04 UTC") },
		"ago":      func(at time.Time) string { return view.Age(at, time.Now()) + " ago" },
		"size":     view.Size,
		"yesOrNo":  view.YesOrNo,
		"plots":    plotsOf,
		"nights":   nightsOf,
		"bar":      barOf,
	}).ParseFS(files, "templates/*.html"))
}

// overviewPage is the items that a search has found.
type overviewPage struct {
	All   view.Overview
	Query string
	Items []view.Item
	// More counts those that are found and not listed.
	More int
}

func newOverviewPage(all view.Overview, query string, most int) overviewPage {
	found := all.Search(query).Items
	return overviewPage{All: all, Query: query, Items: found[:min(len(found), most)], More: max(0, len(found)-most)}
}

type report struct {
	Scope    string
	Style    template.CSS
	Overview overviewPage
}

// WriteReport writes the whole overview as one file, which has no script and loads nothing.
func WriteReport(to io.Writer, overview view.Overview, scope string) error {
	style, _ := files.ReadFile("assets/style.css") // It is compiled in.
	page := report{scope, template.CSS(style), newOverviewPage(overview, "", len(overview.Items))}
	return newPages("").ExecuteTemplate(to, "report", page)
}

// night is the backups of one set.
type night struct {
	Set     string
	Time    time.Time
	Backups []view.TimedBackup
}

// nightsOf groups a timeline by sets, the newest first.
func nightsOf(backups []view.TimedBackup) []*night {
	var nights []*night
	bySet := map[string]*night{}
	for _, b := range backups {
		if bySet[b.Set] == nil {
			bySet[b.Set] = &night{Set: b.Set, Time: b.Time}
			nights = append(nights, bySet[b.Set])
		}
		bySet[b.Set].Backups = append(bySet[b.Set].Backups, b)
	}
	return nights
}

// bar is a phase on the time axis, in percent.
type bar struct{ X, Width string }

func barOf(phase view.Phase) bar {
	// The shortest phase must still be seen.
	const least = 0.008
	width := max(phase.To-phase.From, least)
	return bar{fmt.Sprintf("%.2f%%", 100*min(phase.From, 1-width)), fmt.Sprintf("%.2f%%", 100*width)}
}
