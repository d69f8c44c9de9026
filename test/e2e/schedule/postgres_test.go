//go:build e2e && full

package schedule

import (
	"net/http"
	"strings"
	"sync/atomic"

	"gopkg.in/check.v1"

	"github.com/davit/davit/internal/backup"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/e2e"
	"github.com/davit/davit/test/harness/testpg"
	"github.com/davit/davit/test/harness/teststore"
)

// trap holds one request for a dump, so that the operator can be killed in the middle of it.
type trap struct {
	matches  func(*http.Request) bool
	released chan struct{}
}

func (s *ScheduleSuite) killDuring(c *check.C, armed *atomic.Pointer[trap], matches func(*http.Request) bool, start func()) {
	t := &trap{matches, make(chan struct{})}
	defer close(t.released)
	armed.Store(t)
	start()
	e2e.Eventually(c, "the request to the store", func() error { return e2e.Unless(armed.Load() == nil, "it has not come") })
	s.op.Kill(c)
}

// The dump of the PostgreSQL Blueprint is a folder with these two.
func archiveOf(set *e2e.Set) string { return dumpOf(set) + "/1-shop.dump.zst" }
func indexOf(set *e2e.Set) string   { return dumpOf(set) + "/index.tar" }

func (s *ScheduleSuite) TestPostgres(c *check.C) {
	var armed atomic.Pointer[trap]
	profile := s.store.Behind(c, teststore.Front{Handle: func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if t := armed.Load(); t != nil && strings.Contains(r.URL.String(), "Z-shop") && t.matches(r) && armed.CompareAndSwap(t, nil) {
			<-t.released
		}
		store.ServeHTTP(w, r)
	}})
	objects := s.store.Direct(c, profile)
	s.op.Apply(c, teststore.Manifest(s.op.Namespace, "store", profile))
	db := testpg.Start(c, s.op)
	db.Fill(c)
	s.davit(c, 0, "schedule create shop postgres backup sts/${TARGET}/shop --cron @yearly --keep-last 2 --drill @yearly "+
		"--profile store --secret postgres=${TARGET}/shop --option database=shop")
	shop := schedule{s, "shop"}

	c.Log("four backups leave the newest two, with the operator killed during a backup and during a delete")
	first := shop.backUp(c)
	var second, third *e2e.Set
	s.killDuring(c, &armed, func(r *http.Request) bool { return r.Method == http.MethodPut }, func() { second = shop.trigger(c, "") })
	second.WaitComplete(c)
	awaitPaths(c, objects, archiveOf(first), indexOf(first), archiveOf(second), indexOf(second),
		s.recordOf(c, first), s.recordOf(c, second))
	s.killDuring(c, &armed, func(r *http.Request) bool { return r.Method != http.MethodPut }, func() { third = shop.backUp(c) })
	fourth := shop.backUp(c)
	shop.awaitBackups(c, third, fourth)
	awaitPaths(c, objects, archiveOf(third), indexOf(third), archiveOf(fourth), indexOf(fourth),
		s.recordOf(c, third), s.recordOf(c, fourth))
	record := string(objects.Read(c, s.recordOf(c, fourth)))
	c.Check(strings.Contains(record, profile.Credential.KeyPair.Secret) || strings.Contains(record, "$(HOME)"), check.Equals, false)

	c.Log("a drill judges the newest backup, and leaves the source alone")
	db.SQL(c, testpg.Name, "UPDATE orders SET note = 'changed since' WHERE id = 1")
	db.SQL(c, testpg.Name, "ALTER SYSTEM SET log_connections = on")
	db.SQL(c, testpg.Name, "SELECT pg_reload_conf()")
	changed := db.Checksum(c, testpg.Name)
	shop.trigger(c, "--drill").WaitComplete(c)
	status := shop.await(c, "the proof", func(status davit.ScheduleStatus) bool { return status.LastProvenRestore != nil })
	c.Check(status.LastProvenRestore.ActionSet, check.Equals, fourth.Name)
	c.Check(s.davit(c, 0, "backups --schedule shop"), check.Matches, `NAME.*\n`+fourth.Name+` .* [\d.]+ MiB +no +restored in .*\n`+third.Name+` .* none *\n`)
	shop.awaitMetric(c, "proof_age_seconds", "")
	shop.awaitMetric(c, "backup_age_seconds", "")

	whole := objects.Read(c, archiveOf(fourth))
	objects.Write(c, archiveOf(fourth), whole[:len(whole)/2])
	c.Check(shop.trigger(c, "--drill").WaitFailed(c).Status.Error.Message, check.Matches, "(?s).*it is truncated.*")
	shop.awaitMetric(c, "drill_failed", "1")
	e2e.Eventually(c, "the failed drill in the catalogue", func() error {
		found := backup.FoundIn("", objects.Read(c, s.recordOf(c, fourth)))[0]
		proof := found.Record.Proof
		return e2e.Unless(!proof.Passed() && proof.EverPassed(), "%v %+v", found.Err, proof)
	})
	c.Check(db.Checksum(c, testpg.Name), check.Equals, changed)
	log := s.op.Kubectl(c, "logs", "-n", s.op.Target, "shop-0")
	c.Check(log, check.Matches, `(?s).*connection received: host=\[local\].*`)
	c.Check(log, check.Not(check.Matches), `(?s).*connection received: host=10\..*`)
}
