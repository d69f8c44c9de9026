package plan

import (
	"fmt"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// AwaitedRestore says why a Schedule must take no backup, or is empty. The backup of an application
// that is half restored would be the newest, and the next restore would choose it.
func AwaitedRestore(schedule *davit.Schedule) string {
	id := schedule.Annotations[davit.RestoreAnnotation]
	if id == "" || id == schedule.Status.Restored {
		return ""
	}
	return fmt.Sprintf("the restore %s has not completed; if it has failed, run it again, "+
		"or go on without it by davit schedule resume %s", id, schedule.Name)
}

// noteRestore keeps in status that the awaited restore has completed, since its set may go.
func (r *Round) noteRestore() {
	id := r.Annotations[davit.RestoreAnnotation]
	isAwaited := func(set *cr.ActionSet) bool {
		return backup.IsComplete(set) && set.Annotations[davit.RestoreAnnotation] == id
	}
	if id != "" && len(r.withRole(davit.RoleRestore, isAwaited)) > 0 {
		r.Status.Restored = id
	}
}
