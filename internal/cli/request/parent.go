package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// QualifiedSet is what kubectl puts before a set's name.
const QualifiedSet = "actionset.cr.kanister.io/"

// SetName takes a name also as this program and kubectl print it.
func SetName(text string) string {
	for _, prefix := range []string{QualifiedSet, "actionsets.cr.kanister.io/", "actionset/", "actionsets/"} {
		text = strings.TrimPrefix(text, prefix)
	}
	return text
}

// Parent is what a new set inherits from: a complete set, or Backups. The zero value hands on nothing.
type Parent struct {
	Name string
	// Actions have the artifacts that they made as their input.
	Actions []v1alpha1.ActionSpec
	// ServiceAccountName is the account as which they ran, if they named one.
	ServiceAccountName string
	// backups names the Backup of each action, or has "" for it.
	backups []string
}

// ReadParent reads the set of that name. If there is none, it takes the Backups that the name stands for.
func ReadParent(ctx context.Context, cluster *connect.Cluster, name string) (Parent, error) {
	var noSet error
	if BackupName(name) == name {
		set, err := cluster.Sets(cluster.Namespace).Get(ctx, SetName(name), metav1.GetOptions{})
		if err == nil {
			return ParentOfSet(set)
		}
		noSet = connect.Explain(err, cluster.Namespace)
		if !apierrors.IsNotFound(err) {
			return Parent{}, noSet
		}
	}
	backups, err := FindBackups(ctx, cluster, name)
	if errors.Is(err, ErrNoBackup) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return Parent{}, cmp.Or(noSet, err)
	}
	if err != nil {
		return Parent{}, err
	}
	return ParentOfBackups(backups)
}

// ParentOfSet refuses a set that is not complete.
func ParentOfSet(set *v1alpha1.ActionSet) (Parent, error) {
	state := StateOf(set)
	if state != v1alpha1.StateComplete {
		return Parent{}, fmt.Errorf("the ActionSet %q is %s, so its artifacts prove nothing; "+
			"choose a complete one, or one of davit backups as backup/NAME", set.Name, state)
	}
	spec := cmp.Or(set.Spec, &v1alpha1.ActionSetSpec{})
	actions, matches := backup.Inherit(spec.Actions, set.Status.Actions)
	if !matches || len(actions) == 0 {
		return Parent{}, fmt.Errorf(
			"the spec and the status of the ActionSet %q do not list the same actions; use an unedited copy",
			set.Name)
	}
	parent := Parent{Name: set.Name, Actions: actions, ServiceAccountName: spec.ServiceAccountName}
	for i := range set.Status.Actions {
		parent.backups = append(parent.backups, BackupMadeBy(set, &set.Status.Actions[i]))
	}
	return parent, nil
}

// BackupMadeBy names the Backup that an action made, or is empty. The status of a drill,
// a verification or a delete names the Backup that it acted on, which is not its own.
func BackupMadeBy(set *v1alpha1.ActionSet, action *v1alpha1.ActionStatus) string {
	if action.Recorded == nil || backup.PurposeOf(set, action.Name) != backup.Uses {
		return ""
	}
	return action.Recorded.Backup
}

// ParentOfBackups refuses what a failed action left.
func ParentOfBackups(backups []*davit.Backup) (Parent, error) {
	parent := Parent{Name: backups[0].Spec.Origin.Set, backups: NamesOf(backups)}
	parent.ServiceAccountName = backups[0].Spec.ServiceAccountName
	for _, b := range backups {
		if b.Spec.Failed {
			return Parent{}, fmt.Errorf("%s is what a failed action left, and has no artifacts; choose another", b.Name)
		}
		parent.Actions = append(parent.Actions, backup.FollowUp(b, b.Spec.Inputs.Name))
	}
	return parent, nil
}

// ParentOfSaved takes the Backups of a file, which must be those of one set.
func ParentOfSaved(backups []*davit.Backup) (Parent, error) {
	ofOne, err := BackupsOfSet(backups, backups[0].Spec.Origin.Set)
	if err != nil || len(ofOne) < len(backups) {
		return Parent{}, errors.New(
			"--from: the file holds Backups of several sets; save one with davit backups describe NAME -o yaml")
	}
	return ParentOfBackups(ofOne)
}

// WithoutUnprovenNames forgets which Backup an action means, if it has no artifacts to show that.
func (p Parent) WithoutUnprovenNames() Parent {
	p.backups = slices.Clone(p.backups)
	for i, action := range p.Actions {
		if len(action.Artifacts) == 0 {
			p.backups[i] = ""
		}
	}
	return p
}

// NameBackups notes on a set which Backup each action means. The set has the actions
// that Resolve gave, which are equally many for each of the parent's.
func (p Parent) NameBackups(set *v1alpha1.ActionSet) {
	if cmp.Or(p.backups...) == "" {
		return
	}
	meant := make([]string, len(set.Spec.Actions))
	for i := range meant {
		meant[i] = p.backups[i*len(p.backups)/len(meant)]
	}
	NameBackups(set, meant)
}

// NameBackups is backup.NameBackups for names, of which an empty one means no Backup.
func NameBackups(set *v1alpha1.ActionSet, names []string) {
	backups := make([]*davit.Backup, len(names))
	for i, name := range names {
		backups[i] = &davit.Backup{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	backup.NameBackups(set, backups...)
}
