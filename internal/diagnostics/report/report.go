// Package report renders a bundle's report.html.
package report

import (
	_ "embed"
	"html/template"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/davit/davit/internal/diagnostics/bundle"
)

//go:embed report.html.tmpl
var source string

// timelineLength is what a person will scroll through. The events files have all.
const timelineLength = 300

type page struct {
	*bundle.Manifest
	Timeline []bundle.Moment
	// Incomplete are the collectors that did not get all that there was.
	Incomplete []bundle.Result
	Folders    map[string][]bundle.File
	Size       int64
}

// Write renders one page that loads nothing and runs no script.
func Write(w io.Writer, manifest *bundle.Manifest, moments []bundle.Moment) error {
	p := page{Manifest: manifest, Timeline: bundle.Notable(slices.Clone(moments), timelineLength), Folders: map[string][]bundle.File{}}
	slices.Reverse(p.Timeline)
	for _, result := range manifest.Collectors {
		if !result.State.Whole() {
			p.Incomplete = append(p.Incomplete, result)
		}
	}
	for _, file := range manifest.Files {
		if !file.IsBookkeeping() {
			folders := strings.Split(path.Dir(file.Path), "/")
			folder := path.Join(folders[:min(2, len(folders))]...)
			p.Folders[folder], p.Size = append(p.Folders[folder], file), p.Size+file.Size
		}
	}
	layout, err := template.New("report").Funcs(template.FuncMap{
		"link":  func(file string) string { return "./" + (&url.URL{Path: file}).EscapedPath() },
		"size":  func(bytes int64) string { return humanize.IBytes(uint64(bytes)) },
		"clock": func(at time.Time) string { return at.UTC().Format(time.DateTime) },
	}).Parse(source)
	if err != nil {
		return err
	}
	return layout.Execute(w, p)
}
