package collect

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gopkg.in/check.v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/diagnostics/bundle"
	"github.com/davit/davit/internal/diagnostics/scrub"
	"github.com/davit/davit/internal/store/location"
)

// servedKind is the only kind of an API group, and its objects as JSON without their kind.
type servedKind struct {
	group, resource, kind string
	objects               []string
	// only is the one namespace in which it may be listed. Unset, it may be everywhere.
	only string
}

func (k servedKind) register(mux *http.ServeMux) {
	version := k.group + "/v1"
	mux.HandleFunc("/apis/"+version, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"groupVersion": %q,
			"resources": [{"name": %q, "kind": %q, "namespaced": true, "verbs": ["list"]}]}`,
			version, k.resource, k.kind)
	})
	mux.HandleFunc("/apis/"+version+"/", func(w http.ResponseWriter, r *http.Request) {
		if k.only != "" && !strings.Contains(r.URL.Path, "/namespaces/"+k.only+"/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"apiVersion": %q, "kind": "%sList", "items": [%s]}`,
			version, k.kind, strings.Join(k.objects, ","))
	})
}

// collected is a bundle that is not sealed.
type collected struct {
	*bundle.Manifest
	dir string
}

func collectFrom(c *check.C, kinds []servedKind, plan func(*Cluster) []bundle.Collector) collected {
	mux := http.NewServeMux()
	var groups []string
	for _, kind := range kinds {
		kind.register(mux)
		const format = `{"name": %q, "versions": [{"groupVersion": "%[1]s/v1", "version": "v1"}]}`
		groups = append(groups, fmt.Sprintf(format, kind.group))
	}
	mux.HandleFunc("/apis", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"groups": [%s]}`, strings.Join(groups, ","))
	})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	}))
	defer api.Close()
	clients, err := kubeclient.New(&rest.Config{Host: api.URL}, "kanister")
	c.Assert(err, check.IsNil)
	dir := c.MkDir()
	profile := location.Profile{Location: location.Location{Type: location.Local, Bucket: dir}}
	store, err := location.Open(ctx, profile, location.Options{})
	c.Assert(err, check.IsNil)
	folder, _ := bundle.At(store, "r")
	b, err := folder.Claim(ctx, "me")
	c.Assert(err, check.IsNil)
	scrubber, _ := scrub.New(nil, nil)
	_, err = b.Collect(ctx, bundle.Step{Scrubber: scrubber}, plan(New(clients)))
	c.Assert(err, check.IsNil)
	manifest, _, err := b.Draft(ctx)
	c.Assert(err, check.IsNil)
	return collected{manifest, filepath.Join(dir, "r")}
}

func (b collected) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(b.dir, name))
	return string(content)
}

func (b collected) result(c *check.C, name string) bundle.Result {
	at := slices.IndexFunc(b.Collectors, func(result bundle.Result) bool { return result.Name == name })
	c.Assert(at >= 0, check.Equals, true, check.Commentf("no %s among %v", name, b.Collectors))
	return b.Collectors[at]
}

func ofShop(resources ...string) func(*Cluster) []bundle.Collector {
	return func(source *Cluster) []bundle.Collector {
		return source.Resources(ctx, []Scope{{Namespace: "shop"}}, resources)
	}
}

func (*CollectSuite) TestDavitsKindsMayBeAbsent(c *check.C) {
	got := collectFrom(c, nil, ofShop())
	kinds := []string{ActionSets, "blueprints.cr.kanister.io", "profiles.cr.kanister.io", Schedules, backups}
	for _, kind := range kinds {
		c.Check(got.result(c, "objects/shop/"+kind).State, check.Equals, bundle.Absent)
	}
}

func (*CollectSuite) TestKeepsSomeBackupsUnlessAskedForAll(c *check.C) {
	const total, file = 3 * usualBackups, "objects/shop/backups.davit.dev.yaml"
	kind := servedKind{group: "davit.dev", resource: "backups", kind: "Backup"}
	for i := range total {
		state := "Available"
		if i == 0 {
			state = "Lost"
		}
		kind.objects = append(kind.objects, fmt.Sprintf(`{"metadata": {"name": "b%d"}, "status": {"state": %q},
			"spec": {"startTime": %q, "inputs": {"options": {"password": "Pl4nted"}}}}`,
			i, state, time.Unix(int64(i), 0).UTC().Format(metav1.RFC3339Micro)))
	}
	some := collectFrom(c, []servedKind{kind}, ofShop())
	c.Check(strings.Count(some.file(file), "kind: Backup\n"), check.Equals, usualBackups)
	for text, want := range map[string]bool{"b0": true, "b1": false, fmt.Sprint("b", total-1): true, "Pl4nted": false} {
		c.Check(strings.Contains(some.file(file), " "+text+"\n"), check.Equals, want, check.Commentf("%s", text))
	}
	result := some.result(c, "objects/shop/"+backups)
	c.Check(result.State, check.Equals, bundle.OK)
	c.Check(strings.Join(result.Remarks, ""), check.Matches, "It has 200 of 600 Backups.*")

	for _, name := range []string{"backup", backups} {
		all := collectFrom(c, []servedKind{kind}, ofShop("default", name))
		c.Check(strings.Count(all.file(file), "kind: Backup\n"), check.Equals, total)
	}
}

func (*CollectSuite) TestCollectsTheGroupsOfADomain(c *check.C) {
	objects := []string{`{"metadata": {"name": "canary", "namespace": "shop"}}`}
	got := collectFrom(c, []servedKind{
		{group: "split.smi-spec.io", resource: "trafficsplits", kind: "TrafficSplit", objects: objects},
		{group: "not-smi-spec.io", resource: "others", kind: "Other", objects: objects},
	}, func(source *Cluster) []bundle.Collector {
		return append(source.Domain(ctx, SMIDomain), source.Domain(ctx, OSMDomain)...)
	})
	c.Check(got.Collectors, check.HasLen, 2)
	c.Check(got.file("objects/trafficsplits.split.smi-spec.io.yaml"), check.Matches, "(?s).*name: canary.*")
	c.Check(got.result(c, "objects/"+OSMDomain).State, check.Equals, bundle.Absent)
}

func (*CollectSuite) TestLooksForRunsWhereItMay(c *check.C) {
	stopped := func(name string) string {
		return `{"spec": {"replicas": 0}, "metadata": {"name": "` + name + `", "namespace": "shop",
			"annotations": {"davit.dev/stopped-by": "restore"}}}`
	}
	got := collectFrom(c, []servedKind{
		{group: "apps", resource: "deployments", kind: "Deployment", objects: []string{
			stopped("busy"), stopped("left"),
		}},
		{group: "cr.kanister.io", resource: "actionsets", kind: "ActionSet", only: "kanister", objects: []string{
			`{"spec": {"actions": [{"object": {"kind": "Deployment", "namespace": "shop", "name": "busy"}}]}}`,
		}},
	}, ofShop("deployments"))
	c.Assert(got.Findings, check.HasLen, 1)
	c.Check(got.Findings[0].Evidence[0], check.Matches, "Not every namespace's ActionSets could be read.*")
	c.Check(got.Findings[0].Files, check.DeepEquals, []string{"subjects/shop/deployments.apps/left.txt"})
	c.Check(got.file(got.Findings[0].Files[0]), check.Matches, "(?s)Name:  left\n.*")
}

func (*CollectSuite) TestSaysWhenThereAreTooManyFindings(c *check.C) {
	kind := servedKind{group: "cr.kanister.io", resource: "actionsets", kind: "ActionSet"}
	for i := range 502 {
		const format = `{"metadata": {"name": "s%d"}, "status": {"state": "failed"}}`
		kind.objects = append(kind.objects, fmt.Sprintf(format, i))
	}
	got := collectFrom(c, []servedKind{kind}, ofShop(ActionSets))
	c.Check(got.Findings, check.HasLen, 500)
	c.Check(got.result(c, "objects/shop/"+ActionSets).Gaps, check.HasLen, 1)
}
