package backup

import (
	"github.com/davit/davit/blueprints"
	cr "github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// The Blueprint whose actions work on any listed backup, by its receipts, and the option that all of them have.
const (
	ListedBlueprint    = blueprints.Prefix + "backups"
	PodNamespaceOption = "podNamespace"
)

// ListedAction returns an action of that Blueprint for a Backup. Its target is the Profile,
// since the backup's own target may be gone.
func ListedAction(name string, b *davit.Backup, profile cr.ObjectReference) cr.ActionSpec {
	action := cr.ActionSpec{
		Name:      name,
		Blueprint: ListedBlueprint,
		Object: cr.ObjectReference{
			Kind: "Profile", Group: cr.GroupVersion.Group, APIVersion: cr.GroupVersion.Version, Resource: "profiles",
			Namespace: profile.Namespace, Name: profile.Name,
		},
		Profile: &profile,
		Options: map[string]string{},
	}
	// An account or a volume that the backup's pods were given may be their way to the store.
	own := b.Spec.Inputs.PodOverride
	if own["serviceAccountName"] != nil || own["volumes"] != nil {
		action.PodOverride = own
		action.Options[PodNamespaceOption] = NamespaceOf(b.Spec.Inputs.Object)
	}
	return action
}
