// Package application finds what holds data in a namespace, and how each of those is backed up.
//
// An application is a Schedule. One of its actions saves the namespace's objects. Each other action backs up
// a holder: a database, a workload with claims, or a claim that no one workload has.
package application

import (
	"path"

	"github.com/davit/davit/blueprints"
	"github.com/davit/davit/internal/backup"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// The Blueprints of what is no database.
const (
	ObjectsBlueprint = blueprints.Prefix + "objects"
	VolumeBlueprint  = blueprints.Prefix + "volume"
)

// NamespaceOf returns the namespace whose objects a Schedule saves, or "".
func NamespaceOf(schedule *davit.Schedule) string {
	for _, action := range schedule.Spec.ActionSetTemplate.Spec.Actions {
		if action.Blueprint == ObjectsBlueprint {
			return backup.NamespaceOf(action.Object)
		}
	}
	return ""
}

// PartName is what plans, and the flag --only, call a subject.
func PartName(subject davit.Subject) string {
	if subject.Blueprint == ObjectsBlueprint {
		return "objects"
	}
	return path.Base(subject.Target)
}
