package actionset

import (
	"testing"
	"time"

	"gopkg.in/check.v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/backup/plan"
	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

func Test(t *testing.T) { check.TestingT(t) }

type ActionSetSuite struct{}

var _ = check.Suite(&ActionSetSuite{})

func setOf(c *check.C, fields string) *v1alpha1.ActionSet {
	var set v1alpha1.ActionSet
	text := `{metadata: {uid: u, creationTimestamp: "2026-01-01T00:00:00Z"}, ` + fields + `}`
	c.Assert(yaml.Unmarshal([]byte(text), &set), check.IsNil)
	return &set
}

func (*ActionSetSuite) TestExpiry(c *check.C) {
	const end, artifact = `state: complete, endTime: "2026-01-01T10:00:00Z"`, `artifacts: {a: {}}`
	for fields, want := range map[string]string{
		`status: {` + end + `}`:                                "11:00:00",
		`status: {` + end + `, actions: [{` + artifact + `}]}`: "never",
		`status: {` + end + `, actions: [{reason: Error}, {reason: Succeeded, ` + artifact + `}]}`:     "never",
		`status: {` + end + `, actions: [{reason: CommandFailed, ` + artifact + `}]}`:                  "11:00:00",
		`spec: {ttlSecondsAfterFinished: 5}, status: {` + end + `, actions: [{` + artifact + `}]}`:     "10:00:05",
		`spec: {ttlSecondsAfterFinished: -1}, status: {` + end + `}`:                                   "never",
		`spec: {ttlSecondsAfterFinished: 5}, status: {state: failed, endTime: "2020-01-01T10:00:00Z"}`: "00:00:05",
	} {
		set := setOf(c, fields)
		TrimForCache(set)
		got := "never"
		if at, expires := expiryOf(set, new(time.Hour)); expires {
			got = at.UTC().Format(time.TimeOnly)
		}
		c.Check(got, check.Equals, want, check.Commentf("%s", fields))
	}
	_, expires := expiryOf(setOf(c, `status: {`+end+`}`), nil)
	c.Check(expires, check.Equals, false)
}

func (*ActionSetSuite) TestWhoseWriteWins(c *check.C) {
	launched := func(revision string) string {
		return `status: {state: running, run: {uid: u, revision: "` + revision + `"}}`
	}
	for _, tc := range []struct {
		about, first, live string
		writes             int
		want               bool
	}{
		{"a label was added", `spec: {}`, `spec: {}`, 0, true},
		{"the answer to its own write was lost", `spec: {}`, launched("me.0"), 0, true},
		{"it launched from a stale copy", `spec: {}`, launched("other.0"), 0, false},
		{"the set was refused meanwhile", `spec: {}`, `status: {state: failed}`, 0, false},
		{"it resumed and nothing moved", launched("old.3"), launched("old.3"), 0, true},
		{"the old leader wrote once more", launched("old.3"), launched("old.4"), 0, false},
		{"a new leader took over", `spec: {}`, launched("new.0"), 2, false},
		{"the status was wiped", `spec: {}`, `spec: {}`, 2, true},
		{"it fails a stranger's set", `status: {state: running}`, `status: {state: running}`, 0, true},
		{"the stranger finished it", `status: {state: running}`, `status: {state: complete}`, 0, false},
	} {
		store := setStore{set: setOf(c, tc.first), writer: "me."}
		store.writes.Store(int64(tc.writes))
		c.Check(store.mayOverwrite(setOf(c, tc.live)), check.Equals, tc.want, check.Commentf("%s", tc.about))
	}
}

func (*ActionSetSuite) TestAMissingRouteIsNoDeletion(c *check.C) {
	sets := actionSets.GroupResource()
	c.Check(access.IsAbsent(apierrors.NewNotFound(sets, "a")), check.Equals, true)
	missingRoute := apierrors.NewGenericServerResponse(404, "get", sets, "a", "404 page not found", 0, true)
	c.Check(access.IsAbsent(missingRoute), check.Equals, false)
}

func (*ActionSetSuite) TestTheCacheKeepsTheCauseOfASchedulesFailure(c *check.C) {
	failed := v1alpha1.Phase{State: v1alpha1.StateFailed, Message: "exit code 1", LastLines: []string{"disk full"}}
	set := &v1alpha1.ActionSet{Status: &v1alpha1.ActionSetStatus{
		State:   v1alpha1.StateFailed,
		Actions: []v1alpha1.ActionStatus{{Reason: v1alpha1.ReasonCommandFailed, Phases: []v1alpha1.Phase{failed}}},
	}}
	set.Labels = map[string]string{davit.ScheduleLabel: "nightly", davit.RoleLabel: davit.RoleBackup}
	TrimForCache(set)
	c.Check(set.Status.Actions[0].Phases, check.IsNil)
	c.Check(plan.CauseOfAction(&set.Status.Actions[0]), check.Equals, "exit code 1: disk full")
}
