// Package notice is the message that notifyURL gets: what it says, and how it is posted.
// Package operator/notifier decides when.
package notice

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/backup/plan"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// Version is the format of a Message. Only optional fields are added.
const Version = 1

// Event is what a Message tells of.
type Event string

// The events.
const (
	Fault    Event = "fault"
	Resolved Event = "resolved"
	Trial    Event = "test"
)

// Message is the body of a POST. No field may have a name that Slack or Mattermost act on, such as type or channel.
type Message struct {
	Version int `json:"version"`
	// ID is the same each time that one message is sent.
	ID    string `json:"id"`
	Event Event  `json:"event"`
	// Text is for a chat. The other fields are not escaped.
	Text        string       `json:"text"`
	Namespace   string       `json:"namespace"`
	Schedule    string       `json:"schedule,omitempty"`
	Application string       `json:"application,omitempty"`
	Reason      davit.Health `json:"reason,omitempty"`
	Cause       string       `json:"cause,omitempty"`
	Object      string       `json:"object,omitempty"`
	Command     string       `json:"command,omitempty"`
	Since       time.Time    `json:"since,omitzero"`
	Ended       time.Time    `json:"ended,omitzero"`
}

// Of returns the message of a fault, or of its end. hasSet says whether the fault's object is a set that exists.
func Of(schedule *davit.Schedule, fault davit.Fault, hasSet bool) Message {
	m := Message{
		Version:     Version,
		Event:       Fault,
		Namespace:   schedule.Namespace,
		Schedule:    schedule.Name,
		Application: applicationOf(schedule),
		Reason:      fault.Reason,
		Cause:       fault.Message,
		Object:      fault.Object,
		Command:     plan.NextCommand(schedule, fault, hasSet),
		Since:       fault.Since.UTC(),
	}
	if fault.Ended != nil {
		m.Event = Resolved
		m.Ended = fault.Ended.UTC()
		m.Command = "davit schedule list -n " + schedule.Namespace
	}
	identity := fmt.Appendln(nil, schedule.UID, plan.TopicOf(fault), m.Since.Unix(), m.Event)
	m.ID = fmt.Sprintf("%.16x", sha256.Sum256(identity))
	m.Text = textOf(m, schedule, fault)
	return m
}

// OfTrial returns the message that davit notify test asks for.
func OfTrial(namespace, id string) Message {
	text := "This is a test from Davit in the namespace " + inline(namespace) + ". Its faults will be told here."
	return Message{Version: Version, ID: id, Event: Trial, Namespace: namespace, Text: text}
}

// applicationOf names the namespace that a Schedule saves whole, or else its first targets.
func applicationOf(schedule *davit.Schedule) string {
	const most = 3
	if namespace := application.NamespaceOf(schedule); namespace != "" {
		return fmt.Sprintf("namespace/%.63s", namespace)
	}
	var targets []string
	for _, action := range schedule.Spec.ActionSetTemplate.Spec.Actions {
		if name := fmt.Sprintf("%.200s", backup.TargetName(action.Object)); !slices.Contains(targets, name) {
			targets = append(targets, name)
		}
	}
	if rest := len(targets) - most; rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(targets[:most], ", "), rest)
	}
	return strings.Join(targets, ", ")
}
