package plan

import (
	"maps"
	"slices"
	"time"

	"gopkg.in/check.v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"pgregory.net/rapid"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
	"github.com/davit/davit/test/harness/property"
)

// faultModel knows what is wrong without the code that it judges, and what a receiver has heard.
type faultModel struct {
	*life
	t *rapid.T
	// broken is the truth. episodes counts how often each topic broke, and alarms how often that was told.
	broken, believed map[Topic]bool
	episodes, alarms map[Topic]int
	// unheard is set from when a topic breaks until any message about it arrives.
	unheard map[Topic]bool
	// counted is when the wait for the next backup began.
	counted time.Time
	// inFlight is a fault whose message the receiver has, and status does not know that yet.
	inFlight *davit.Fault
}

func (m *faultModel) set(topic Topic, broken bool) {
	if broken && !m.broken[topic] {
		m.episodes[topic]++
		m.unheard[topic] = true
	}
	m.broken[topic] = broken
}

// send delivers one message, and leaves noting that to a later step.
func (m *faultModel) send() {
	i := slices.IndexFunc(m.Status.Faults, IsNews)
	if m.inFlight != nil || i < 0 {
		return
	}
	fault := m.Status.Faults[i]
	topic, lasts := TopicOf(fault), fault.Ended == nil
	if lasts != m.broken[topic] {
		m.t.Fatalf("the receiver is told %+v, which is untrue", fault)
	}
	if !fault.Told {
		m.alarms[topic]++
	}
	if m.alarms[topic] > m.episodes[topic] || (!lasts && fault.Told && !m.believed[topic]) {
		m.t.Fatalf("the receiver is told %+v again", fault)
	}
	m.believed[topic] = lasts
	m.unheard[topic] = false
	m.inFlight = &fault
}

func (m *faultModel) note() {
	if m.inFlight != nil {
		NoteTold(&m.Status, *m.inFlight)
		m.inFlight = nil
	}
}

func (m *faultModel) events() map[string]func() {
	ends := func(role string, topic Topic, lines ...string) func() {
		return func() {
			m.finish(role, lines...)
			m.set(topic, len(lines) > 0)
			if topic == TopicBackup && len(lines) == 0 {
				m.counted = m.now
			}
		}
	}
	return map[string]func(){
		"backup":        ends(davit.RoleBackup, TopicBackup),
		"failed backup": ends(davit.RoleBackup, TopicBackup, "no"),
		"failed drill":  ends(davit.RoleDrill, TopicDrill, "no"),
		"drill": func() {
			ends(davit.RoleDrill, TopicDrill)()
			m.Status.LastProvenRestore = outcomeOf("b", m.now)
		},
		"lose":  func() { m.lose("b") },
		"find":  func() { m.backups = nil },
		"blind": func() { m.blind = !m.blind },
		"TTL":   func() { m.sets = nil },
		"suspend": func() {
			m.Spec.Suspend = !m.Spec.Suspend
			m.counted = m.now
		},
		"wait": func() { m.now = m.now.Add(time.Duration(rapid.IntRange(1, 200).Draw(m.t, "minutes")) * time.Minute) },
		"send": m.send,
		"note": m.note,
	}
}

// look runs a round, and compares it with the truth.
func (m *faultModel) look() {
	if !m.Spec.Suspend && !m.now.Before(m.counted.Truncate(time.Hour).Add(3*time.Hour)) {
		m.set(TopicBackup, true)
	}
	if !m.blind {
		m.set(TopicLost, len(m.backups) > 0)
	}
	m.round()
	for _, topic := range []Topic{TopicLost, TopicBackup, TopicDrill} {
		ofAnother := func(fault davit.Fault) bool { return TopicOf(fault) != topic }
		faults := slices.DeleteFunc(slices.Clone(m.Status.Faults), ofAnother)
		lasts := len(faults) > 0 && faults[0].Ended == nil
		healthy := meta.IsStatusConditionTrue(m.Status.Conditions, davit.ConditionHealthy)
		if len(faults) > 1 || lasts != m.broken[topic] || (lasts && healthy) {
			m.t.Fatalf("%s is broken: %t, but status has %+v and %s", topic, m.broken[topic], faults, m.health())
		}
	}
	before := m.Status.DeepCopy()
	if again := m.round(); len(again.Events) > 0 || !equality.Semantic.DeepEqual(*before, m.Status) {
		m.t.Fatalf("a second round has events, or changes %+v to %+v", before, m.Status)
	}
}

func (*HealthSuite) TestEachFaultIsToldOnceAndSoIsItsEnd(c *check.C) {
	property.Check(c, func(t *rapid.T) {
		m := &faultModel{
			life: newLife(c, `drill: {schedule: "@daily"}`), t: t, counted: epoch,
			broken: map[Topic]bool{}, believed: map[Topic]bool{}, unheard: map[Topic]bool{},
			episodes: map[Topic]int{}, alarms: map[Topic]int{},
		}
		events := m.events()
		names := append(slices.Sorted(maps.Keys(events)), "send", "note", "wait")
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 30, 120).Draw(t, "events") {
			events[name]()
			m.look()
		}
		for range 5 {
			m.note()
			m.send()
		}
		for topic, broken := range m.broken {
			if m.believed[topic] != broken || m.unheard[topic] || slices.ContainsFunc(m.Status.Faults, IsNews) {
				t.Fatalf("the receiver is wrong about %s, or has missed a fault: %+v", topic, m.Status.Faults)
			}
		}
	})
}
