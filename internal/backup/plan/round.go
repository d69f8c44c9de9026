package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// longestSleep lets a Schedule notice that the wall clock was set. Looking costs no request.
const longestSleep = time.Minute

// MaxMessage bounds the texts in status.
const MaxMessage = 4000

// Round is one look at one Schedule. It changes the Schedule's status in place.
type Round struct {
	*Plan
	Now time.Time
	// Sets and Backups are the Schedule's own. The Backups have the newest first.
	Sets    []*cr.ActionSet
	Backups []*davit.Backup

	// Events are what the round has to tell.
	Events []Event
	// Wake is when the next round is due, unless something changes.
	Wake time.Time

	// lost and copy stay unknown in a round that cannot read the Backups.
	lost, copy finding
}

// Event is something to tell the Schedule's owner.
type Event struct{ Type, Reason, Message string }

// NewRound begins a round.
func (p *Plan) NewRound(now time.Time, sets []*cr.ActionSet, backups []*davit.Backup) *Round {
	sorted := slices.SortedFunc(slices.Values(backups), backup.NewestFirst)
	return &Round{Plan: p, Now: now, Sets: sets, Backups: sorted, Wake: now.Add(longestSleep)}
}

// WakeBy asks for a round no later than that.
func (r *Round) WakeBy(at time.Time) {
	if !at.IsZero() && at.Before(r.Wake) {
		r.Wake = at
	}
}

// Tell adds an event of the type Normal.
func (r *Round) Tell(reason, format string, args ...any) {
	r.Events = append(r.Events, Event{corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)})
}

// Refused notes that the API server did not take a set, which is a mistake of the Schedule's.
func (r *Round) Refused(set *cr.ActionSet, cause error) {
	const retry = 10 * time.Second
	// The name is left out, so that the condition does not change with every slot.
	message := strings.ReplaceAll(cause.Error(), set.Name, r.Name+"-...")
	r.report("CreateFailed", "the API server refuses the Schedule's sets: %s", message)
	r.WakeBy(r.Now.Add(retry))
}

func (r *Round) withRole(role string, fits func(*cr.ActionSet) bool) []*cr.ActionSet {
	var sets []*cr.ActionSet
	for _, set := range r.Sets {
		if set.Labels[davit.RoleLabel] == role && fits(set) {
			sets = append(sets, set)
		}
	}
	return sets
}

func (r *Round) running(role string) []*cr.ActionSet { return r.withRole(role, isRunning) }

func (r *Round) hasSet(name string) bool {
	return slices.ContainsFunc(r.Sets, func(set *cr.ActionSet) bool { return set.Name == name })
}

func (r *Round) setCondition(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&r.Status.Conditions, metav1.Condition{
		Type:               kind,
		Status:             status,
		Reason:             reason,
		Message:            message,
		ObservedGeneration: r.Generation,
		LastTransitionTime: metav1.NewTime(r.Now),
	})
}

func (r *Round) setTrue(kind, reason, message string) {
	r.setCondition(kind, metav1.ConditionTrue, reason, message)
}

// setFalse also warns of each new message.
func (r *Round) setFalse(kind, reason, format string, args ...any) {
	message := fmt.Sprintf("%.*s", MaxMessage, fmt.Sprintf(format, args...))
	old := meta.FindStatusCondition(r.Status.Conditions, kind)
	if old == nil || old.Message != message {
		r.Events = append(r.Events, Event{corev1.EventTypeWarning, reason, message})
	}
	r.setCondition(kind, metav1.ConditionFalse, reason, message)
}
