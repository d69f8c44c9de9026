//go:build e2e && full

package restic_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/e2e"
	"github.com/davit/davit/internal/teststore"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// withKey passes the Secret "login" as the repository's password.
const withKey = `encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`

// phase returns a phase that calls a function in Target, on the repository at a prefix.
func phase(name, function, prefix string, args ...string) string {
	if function == "CopyVolumeData" {
		args = append(args, "dataArtifactPrefix: "+e2e.Quote(prefix))
	} else {
		args = append(args, "backupArtifactPrefix: "+e2e.Quote(prefix))
	}
	if function != "CheckRepository" {
		args = append(args, `namespace: "${TARGET}"`)
	}
	return fmt.Sprintf("{name: %s, func: %s, args: {%s}}", name, function, strings.Join(args, ", "))
}

func stop() string { return `{name: stop, func: ScaleWorkload, args: {replicas: 0}}` }
func start() string {
	return `{name: start, func: ScaleWorkload, args: {replicas: "{{ len .StatefulSet.Pods }}"}}`
}

// call is what a set does, and where.
type call struct {
	// workload is the target, if not the namespace, and profile the Profile, if not "store".
	workload, profile string
	phases            []string
}

func (s *Suite) run(c *check.C, what call) *e2e.Set {
	return s.op.Run(c, "phases: ["+strings.Join(what.phases, ", ")+"]", s.on(what.workload, "restic"), func(set *v1alpha1.ActionSet) {
		if what.profile != "" {
			set.Spec.Actions[0].Profile.Name = what.profile
		}
	})
}

// one runs a set whose only phase is "a".
func (s *Suite) one(c *check.C, profile, function, prefix string, args ...string) *e2e.Set {
	return s.run(c, call{profile: profile, phases: []string{phase("a", function, prefix, args...)}})
}

func output(set *e2e.Set, key string) string { return fmt.Sprint(set.Phase("a").Output[key]) }

func warnings(set *e2e.Set) (reasons []v1alpha1.Reason) {
	for _, warning := range set.Phase("a").Warnings {
		reasons = append(reasons, warning.Reason)
	}
	return reasons
}

// gate is a front that holds some requests until it is opened.
type gate struct {
	opened chan struct{}
	mu     sync.Mutex
	held   []string
}

func (s *Suite) gate(c *check.C, profile string, holds func(*http.Request) bool) *gate {
	g := &gate{opened: make(chan struct{})}
	s.addProfile(c, profile, s.server.Behind(c, teststore.Front{Handle: func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if holds(r) {
			g.mu.Lock()
			g.held = append(g.held, r.URL.Path)
			g.mu.Unlock()
			<-g.opened
		}
		store.ServeHTTP(w, r)
	}}))
	return g
}

// await waits until a request for each repository is being held.
func (g *gate) await(c *check.C, prefixes ...string) {
	for _, prefix := range prefixes {
		e2e.Eventually(c, "restic to reach "+prefix, func() error {
			g.mu.Lock()
			defer g.mu.Unlock()
			return e2e.Unless(strings.Contains(strings.Join(g.held, " "), "/"+prefix+"/"), "held so far: %v", g.held)
		})
	}
}

func uploadsData(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/data/")
}
