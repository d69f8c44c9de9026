// Package web shows the views as pages: those of davit ui, and the one file of davit status --html.
//
// The server writes all HTML, so html/template escapes every text of the cluster. A page arrives as an empty
// frame. Its script then asks for the content, again and again, and puts that in.
package web

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"html/template"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/davit/davit/internal/cli/view"
)

// Source reads the cluster.
type Source interface {
	Overview(ctx context.Context) (view.Overview, error)
	Application(ctx context.Context, namespace, name string) (view.Application, error)
	Runs(ctx context.Context) ([]view.SetRow, error)
	Run(ctx context.Context, namespace, name string) (view.Run, error)
}

const (
	// patience is how long the cluster may take, before the page says that it does not answer.
	patience = 20 * time.Second
	// freshness is how long an overview is used again, so that each letter of a search costs no request.
	freshness = 3 * time.Second
	// mostItems is how many a page lists. The search finds the rest.
	mostItems = 300

	policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

// Site is an http.Handler that answers only under its own token, address and origin.
type Site struct {
	source         Source
	address, scope string
	token          string
	pages          *template.Template
	routes         http.Handler

	reading  sync.Mutex
	overview view.Overview
	readAt   time.Time
}

// NewSite returns a site for a listener's address. The scope tells the user which cluster it shows.
func NewSite(source Source, address, scope string) *Site {
	s := &Site{source: source, address: address, scope: scope, token: rand.Text()}
	s.pages = newPages("/" + s.token + "/")
	routes := http.NewServeMux()
	assets, _ := fs.Sub(files, "assets") // The folder is compiled in.
	routes.Handle("GET /assets/{file}", http.StripPrefix("/assets", http.FileServerFS(assets)))
	routes.Handle("GET /{$}", page(s, "overview", s.readOverview))
	routes.Handle("GET /runs", page(s, "runs", func(r *http.Request) ([]view.SetRow, error) {
		return source.Runs(r.Context())
	}))
	routes.Handle("GET /schedules/{namespace}/{name}", page(s, "application", byName(source.Application)))
	routes.Handle("GET /runs/{namespace}/{name}", page(s, "run", byName(source.Run)))
	s.routes = http.StripPrefix("/"+s.token, routes)
	return s
}

// URL is the address of the overview.
func (s *Site) URL() string { return "http://" + s.address + "/" + s.token + "/" }

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, port, _ := net.SplitHostPort(s.address)
	token, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch origin := r.Header.Get("Origin"); {
	// Another site can give its own name this address, and then read what its own origin sends.
	case r.Host != s.address && r.Host != net.JoinHostPort("localhost", port),
		origin != "" && origin != "http://"+r.Host,
		subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
		http.Error(w, "Use the whole address that davit ui has printed.", http.StatusForbidden)
	case r.URL.Path == "/"+s.token:
		http.Redirect(w, r, r.URL.Path+"/", http.StatusFound)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

// frame is what a page is before its content has come.
type frame struct{ Page, Scope string }

// page sends the frame, or with ?content what goes into it.
func page[T any](s *Site, name string, read func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("content") {
			send(s, w, "frame", frame{name, s.scope})
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		content, err := read(r.WithContext(ctx))
		switch {
		case err == nil:
			send(s, w, name, content)
		case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
			send(s, w, "refusal", err.Error())
		default:
			http.Error(w, "The cluster does not answer: "+err.Error(), http.StatusBadGateway)
		}
	}
}

func byName[T any](read func(context.Context, string, string) (T, error)) func(*http.Request) (T, error) {
	return func(r *http.Request) (T, error) {
		return read(r.Context(), r.PathValue("namespace"), r.PathValue("name"))
	}
}

func send[T any](s *Site, w http.ResponseWriter, name string, content T) {
	var text bytes.Buffer
	if err := s.pages.ExecuteTemplate(&text, name, content); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = text.WriteTo(w) // The browser may have gone.
}

func (s *Site) readOverview(r *http.Request) (overviewPage, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if time.Since(s.readAt) > freshness {
		overview, err := s.source.Overview(r.Context())
		if err != nil {
			return overviewPage{}, err
		}
		s.overview, s.readAt = overview, time.Now()
	}
	return newOverviewPage(s.overview, r.URL.Query().Get("q"), mostItems), nil
}
