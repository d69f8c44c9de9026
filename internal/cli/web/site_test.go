package web

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/cli/view"
)

func Test(t *testing.T) { check.TestingT(t) }

type Suite struct{}

var _ = check.Suite(&Suite{})

const markup = `"><img src=x onerror=alert(1)>`

// hostile is a cluster whose every text is markup.
type hostile struct{ err error }

var item = view.Item{
	Namespace: markup, Name: markup, Claims: []string{markup}, State: view.Failing, Why: markup, Next: markup,
	Schedule: &view.Named{Namespace: markup, Name: markup}, Blueprint: markup,
	LastBackup: &view.LastBackup{}, LastProof: &view.LastProof{},
	LastFailure: &view.LastFailure{Set: markup, Cause: markup},
}

func (h hostile) Overview(context.Context) (view.Overview, error) {
	return view.Overview{Items: []view.Item{item}, Notes: []string{markup}}, h.err
}

func (hostile) Application(context.Context, string, string) (view.Application, error) {
	backup := view.TimedBackup{Part: markup, Set: markup, Drill: markup, Kept: markup, Bytes: 1, IsPlotted: true}
	return view.Application{Why: markup, Parts: []view.Item{item}, Backups: []view.TimedBackup{backup}}, nil
}

func (hostile) Runs(context.Context) ([]view.SetRow, error) {
	return []view.SetRow{{Name: markup, Action: markup, Target: markup, State: markup}}, nil
}

func (hostile) Run(context.Context, string, string) (view.Run, error) {
	action := view.Action{ID: markup, Warnings: []string{markup}, Phases: []view.Phase{{Name: markup, State: markup}}}
	set := view.Set{Name: markup, Error: markup, Actions: []view.Action{action}}
	return view.Run{Set: set, Output: []view.Printed{{Place: markup, Text: markup}}}, nil
}

const address = "127.0.0.1:4000"

func ask(site *Site, method, url string, change func(*http.Request)) (int, string) {
	request, answer := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	if change != nil {
		change(request)
	}
	site.ServeHTTP(answer, request)
	return answer.Code, answer.Body.String()
}

func (*Suite) TestOnlyItsOwnAddressIsAnswered(c *check.C) {
	site := NewSite(hostile{}, address, "")
	other := NewSite(hostile{}, address, "")
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	origin := func(name string) func(*http.Request) { return func(r *http.Request) { r.Header.Set("Origin", name) } }
	for _, row := range []struct {
		method, url string
		change      func(*http.Request)
		want        int
	}{
		{"GET", site.URL(), nil, 200},
		{"GET", site.URL() + "assets/page.js", host("localhost:4000"), 200},
		{"GET", site.URL(), origin("http://" + address), 200},
		{"GET", strings.TrimSuffix(site.URL(), "/"), nil, 302},
		{"GET", "http://" + address + "/", nil, 403},
		{"GET", "http://" + address + "/assets/page.js", nil, 403},
		{"GET", other.URL(), nil, 403},
		{"GET", site.URL(), host("evil.test:4000"), 403},
		{"GET", site.URL(), host("127.0.0.1:4001"), 403},
		{"GET", site.URL(), origin("http://evil.test"), 403},
		{"GET", site.URL(), origin("null"), 403},
		{"POST", site.URL(), nil, 405},
	} {
		code, body := ask(site, row.method, row.url, row.change)
		c.Check(code, check.Equals, row.want, check.Commentf("%s %s", row.method, row.url))
		if code == http.StatusForbidden {
			c.Check(strings.Contains(body, site.token), check.Equals, false)
		}
	}
}

func (*Suite) TestTextStaysText(c *check.C) {
	site := NewSite(hostile{}, address, markup)
	var report strings.Builder
	overview, _ := hostile{}.Overview(context.Background())
	c.Assert(WriteReport(&report, overview, markup), check.IsNil)
	c.Check(report.String(), check.Not(check.Matches), `(?s).*(<script|href=|<button).*`)
	pages := []string{report.String()}
	for _, path := range []string{"", "?content", "runs?content", "runs/a/b?content", "schedules/a/b?content"} {
		code, body := ask(site, "GET", site.URL()+path, nil)
		c.Check(code, check.Equals, 200, check.Commentf("%s", body))
		pages = append(pages, body)
	}
	for _, page := range pages {
		c.Check(page, check.Matches, "(?s).*&lt;img.*")
		c.Check(page, check.Not(check.Matches), "(?s).*<img.*")
	}
}

func (*Suite) TestAClusterThatDoesNotAnswerIsNoEmptyOne(c *check.C) {
	site := NewSite(hostile{io.ErrUnexpectedEOF}, address, "")
	code, body := ask(site, "GET", site.URL()+"?content", nil)
	c.Check(code, check.Equals, http.StatusBadGateway)
	c.Check(body, check.Equals, "The cluster does not answer: unexpected EOF\n")
}
