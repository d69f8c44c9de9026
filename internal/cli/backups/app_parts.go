package backups

import (
	"fmt"
	"slices"
	"strings"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/backup/application"
	"github.com/davit/davit/internal/runtime/param"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// part is one thing that an application's Schedule backs up.
type part struct {
	name    string
	subject davit.Subject
	// backup is nil if lack says why there is none.
	backup *davit.Backup
	lack   error
	// chosen says that this restore takes it, and action is what then restores it.
	chosen bool
	action cr.ActionSpec
}

func (p *part) isObjects() bool { return p.subject.Blueprint == application.ObjectsBlueprint }
func (p *part) isVolume() bool  { return p.subject.Blueprint == application.VolumeBlueprint }

// object returns the kind and name of its target, such as statefulset/db, if that is in the namespace.
func (p *part) object(namespace string) (name string, isInside bool) {
	words := strings.Split(p.subject.Target, "/")
	if len(words) != 3 || words[1] != namespace {
		return "", false
	}
	return objectName(words[0], words[2]), true
}

// objectName is how a preview names an object.
func objectName(kind, name string) string {
	kind = strings.ToLower(kind)
	if kind == param.KindPVC {
		kind = "persistentvolumeclaim"
	}
	return kind + "/" + name
}

// isDatabase reports whether the part is loaded into a workload that runs.
func (p *part) isDatabase(namespace string) bool {
	name, _ := p.object(namespace)
	return !p.isVolume() && (strings.HasPrefix(name, "statefulset/") || strings.HasPrefix(name, "deployment/"))
}

func isOfObjects(b *davit.Backup) bool {
	return b.Spec.Subject.Blueprint == application.ObjectsBlueprint
}

func newPart(subject davit.Subject, b *davit.Backup, lack error) *part {
	return &part{name: application.PartName(subject), subject: subject, backup: b, lack: lack}
}

// partsOfSet returns the parts of one set's Backups, the objects first.
func partsOfSet(backups []*davit.Backup) []*part {
	var parts []*part
	for _, b := range backups {
		parts = append(parts, newPart(b.Spec.Subject, b, nil))
	}
	objects := slices.IndexFunc(parts, (*part).isObjects)
	parts[0], parts[objects] = parts[objects], parts[0]
	return parts
}

// chooseParts is choose for an application. Its parts are those that were saved with the newest objects,
// and those that the Schedule has now. The objects come first.
func (s search) chooseParts(
	candidates []*davit.Backup, schedule *davit.Schedule, sources backup.Blueprints,
) (choice, error) {
	chosen := choice{older: candidates}
	objects, err := chosen.addNewest(filter(candidates, isOfObjects))
	if err != nil {
		return choice{}, fmt.Errorf("the application's objects: %w; --target restores a part without them", err)
	}
	chosen.parts = []*part{newPart(objects.Spec.Subject, objects, nil)}
	subjects := subjectsOfSet(objects, candidates)
	then := len(subjects)
	for _, subject := range s.subjectsOf(schedule, sources) {
		// With other options, the same target's backups are another subject. Those of that night fit the objects.
		isSameTarget := func(other davit.Subject) bool {
			isVolume := subject.Blueprint == application.VolumeBlueprint
			return other.Target == subject.Target && isVolume == (other.Blueprint == application.VolumeBlueprint)
		}
		if !slices.ContainsFunc(subjects[:then], isSameTarget) {
			subjects = append(subjects, subject)
		}
	}
	for _, subject := range subjects {
		if subject.Blueprint == application.ObjectsBlueprint {
			continue
		}
		b, err := chosen.addNewest(filter(candidates, func(b *davit.Backup) bool { return isOf(b, subject, sources) }))
		chosen.parts = append(chosen.parts, newPart(subject, b, err))
	}
	return chosen, nil
}

// chooseOnly marks the parts that --only names, and returns the rest of its items, which name objects.
func chooseOnly(parts []*part, only []string) (objects []string) {
	for _, p := range parts {
		p.chosen = len(only) == 0 || slices.Contains(only, p.name)
	}
	objects = slices.DeleteFunc(slices.Clone(only), func(item string) bool {
		return slices.ContainsFunc(parts, func(p *part) bool { return p.name == item })
	})
	parts[0].chosen = parts[0].chosen || len(objects) > 0
	return objects
}
