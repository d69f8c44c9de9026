// Package fetch reads the data of a Backup through a pod, so that only the cluster needs to reach the store.
//
// The pod belongs to a set that names the Backup. So retention leaves that Backup alone, the operator
// supplies the credentials, and it removes the pod whatever becomes of this program.
package fetch

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

const (
	// The options of the actions of builtin/backups.
	passwordSecretOption = "passwordSecret"
	passwordKeyOption    = "passwordKey"
	snapshotsOption      = "snapshots"
)

// Access is what the user says of how a pod gets at a Backup's data. Each field may be unset.
type Access struct {
	PodNamespace string
	PodOverride  cr.JSONMap
	// Password stands in for those that the receipts lead to.
	Password *cr.PasswordSource
}

// Action returns an action of the Blueprint builtin/backups for a Backup. Its target is the
// Backup's Profile, since the backup's own target may be gone.
func (a Access) Action(name string, b *davit.Backup) (cr.ActionSpec, error) {
	profile := b.Spec.Inputs.Profile
	if profile == nil {
		return cr.ActionSpec{}, fmt.Errorf("%s was made without a Profile, so Davit has no way to its data", b.Name)
	}
	action := backup.ListedAction(name, b, *profile)
	if a.PodOverride != nil {
		action.PodOverride = a.PodOverride
	}
	if a.PodNamespace != "" {
		action.Options[backup.PodNamespaceOption] = a.PodNamespace
	}
	if a.Password != nil {
		action.Options[passwordSecretOption] = a.Password.Secret.Namespace + "/" + a.Password.Secret.Name
		action.Options[passwordKeyOption] = a.Password.Key
	}
	return action, nil
}

// NewSet returns a set that the operator deletes some time after it has finished.
func NewSet(namespace, prefix string, keep time.Duration, actions ...cr.ActionSpec) *cr.ActionSet {
	return &cr.ActionSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: prefix},
		Spec:       &cr.ActionSetSpec{Actions: actions, TTLSecondsAfterFinished: new(int32(keep.Seconds()))},
	}
}

// Failure says why an action of a finished set failed.
func Failure(set *cr.ActionSet, index int) string {
	if index < len(set.Status.Actions) {
		action := &set.Status.Actions[index]
		if action.Message != "" {
			return action.Message
		}
		for _, phase := range action.AllPhases() {
			if phase.State == cr.StateFailed {
				return strings.Join(append([]string{phase.Message}, phase.LastLines...), "\n")
			}
		}
	}
	return cmp.Or(set.Status.Error.Message, "the set "+set.Name+" gives no cause")
}
