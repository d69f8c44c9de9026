package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Topic is what a fault is about. A Schedule has at most one fault of each.
type Topic string

// The topics.
const (
	TopicLost   Topic = "lost"
	TopicBackup Topic = "backup"
	TopicDrill  Topic = "drill"
	TopicCopy   Topic = "copy"
)

// TopicOf puts failed and late together, since one completed backup ends both.
func TopicOf(fault davit.Fault) Topic {
	switch fault.Reason {
	case davit.HealthBackupLost:
		return TopicLost
	case davit.HealthDrillFailed:
		return TopicDrill
	case davit.HealthCopyFailed:
		return TopicCopy
	default:
		return TopicBackup
	}
}

// finding is what a round has learned of a topic. The zero value is unknown, and leaves the fault as it is.
type finding struct {
	reason          davit.Health
	object, message string
}

var well = finding{reason: davit.HealthProtected}

func faulty(reason davit.Health, object, format string, args ...any) finding {
	return finding{reason: reason, object: object, message: cut(fmt.Sprintf(format, args...), MaxMessage)}
}

// LastingFault returns the Schedule's fault with that reason, or nil if it has none that lasts.
func LastingFault(schedule *davit.Schedule, reason davit.Health) *davit.Fault {
	for i, fault := range schedule.Status.Faults {
		if fault.Reason == reason && !HasEnded(fault) {
			return &schedule.Status.Faults[i]
		}
	}
	return nil
}

// Suffers reports whether a fault with that reason lasts.
func Suffers(schedule *davit.Schedule, reason davit.Health) bool {
	return LastingFault(schedule, reason) != nil
}

// faultOf returns a copy of the topic's fault, or nil.
func (r *Round) faultOf(topic Topic) *davit.Fault {
	for _, fault := range r.Status.Faults {
		if TopicOf(fault) == topic {
			return &fault
		}
	}
	return nil
}

// advance returns a topic's fault after a finding, or nil.
func (r *Round) advance(topic Topic, found finding) *davit.Fault {
	fault := r.faultOf(topic)
	lasts := fault != nil && fault.Ended == nil
	now := r.Now.Truncate(time.Second)
	switch {
	case found == well && lasts:
		fault.Ended = new(metav1.NewTime(latest(now, fault.Since.Time)))
		return fault
	case found == well || found == finding{}:
		return fault
	case !lasts:
		since := latest(now, r.CreationTimestamp.Time)
		if fault != nil {
			// Its time is what tells a fault from the one before.
			since = latest(since, fault.Since.Add(time.Second))
		}
		fault = &davit.Fault{Since: metav1.NewTime(since)}
	}
	// The conditions Intact and Copied warn of the other topics.
	if fault.Reason != found.reason && (topic == TopicBackup || topic == TopicDrill) {
		r.Events = append(r.Events, Event{corev1.EventTypeWarning, string(found.reason), found.message})
	}
	fault.Reason = found.reason
	fault.Object = found.object
	fault.Message = found.message
	return fault
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// IsNews reports whether the receiver of notifications has yet to hear of a fault, or of its end.
func IsNews(fault davit.Fault) bool { return !fault.Told || fault.Ended != nil }

// NoteTold records that the receiver has taken the message of a fault, as that was when the message was made.
func NoteTold(status *davit.ScheduleStatus, told davit.Fault) {
	i := slices.IndexFunc(status.Faults, func(fault davit.Fault) bool {
		return TopicOf(fault) == TopicOf(told) && fault.Since.Equal(&told.Since)
	})
	switch {
	case i < 0:
	case told.Ended != nil:
		status.Faults = slices.Delete(status.Faults, i, i+1)
	default:
		status.Faults[i].Told = true
	}
}

// HasEnded reports whether a fault is kept only to be told.
func HasEnded(fault davit.Fault) bool { return fault.Ended != nil }
