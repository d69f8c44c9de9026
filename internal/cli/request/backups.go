package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/base/kubeclient"
	"github.com/davit/davit/internal/cli/connect"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// QualifiedBackup is what kubectl puts before a Backup's name.
const QualifiedBackup = "backup.davit.dev/"

// ErrNoBackup says that a name stands for no Backup.
var ErrNoBackup = errors.New("there is no backup")

// BackupName takes a name also as this program and kubectl print it.
func BackupName(text string) string {
	for _, prefix := range []string{QualifiedBackup, "backups.davit.dev/", "backup/", "backups/"} {
		text = strings.TrimPrefix(text, prefix)
	}
	return text
}

// ListBackups returns the Backups of the cluster's namespace, the newest first.
func ListBackups(ctx context.Context, cluster *connect.Cluster, selector string) ([]*davit.Backup, error) {
	all, err := kubeclient.ListAll[*davit.Backup](ctx, cluster.Backups(cluster.Namespace).List, selector)
	if err != nil {
		return nil, connect.Explain(err, cluster.Namespace)
	}
	slices.SortFunc(all, backup.NewestFirst)
	return all, nil
}

// FindBackups returns the Backups that the names stand for, each once and in the order given.
// A name is a Backup's own, or else that of a set, which stands for all of its Backups.
func FindBackups(ctx context.Context, cluster *connect.Cluster, names ...string) ([]*davit.Backup, error) {
	list := sync.OnceValues(func() ([]*davit.Backup, error) { return ListBackups(ctx, cluster, "") })
	find := func(name string) ([]*davit.Backup, error) {
		own, err := cluster.Backups(cluster.Namespace).Get(ctx, name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return []*davit.Backup{own}, err
		}
		all, err := list()
		if err != nil {
			return nil, err
		}
		return BackupsOfSet(all, name)
	}
	var named []*davit.Backup
	seen := map[string]bool{}
	for _, name := range names {
		name = BackupName(SetName(name))
		found, err := find(name)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%w %q in namespace %q", ErrNoBackup, name, cluster.Namespace)
		}
		for _, b := range found {
			if !seen[b.Name] {
				named = append(named, b)
			}
			seen[b.Name] = true
		}
	}
	return named, nil
}

// BackupsOfSet returns the Backups of one set, in the order of its actions. Two clusters give
// their sets the same names, so it refuses a name that several runs had.
func BackupsOfSet(all []*davit.Backup, set string) ([]*davit.Backup, error) {
	found := slices.DeleteFunc(slices.Clone(all), func(b *davit.Backup) bool { return b.Spec.Origin.Set != set })
	slices.SortStableFunc(found, func(x, y *davit.Backup) int {
		return cmp.Compare(x.Spec.Origin.Action, y.Spec.Origin.Action)
	})
	for i := 1; i < len(found); i++ {
		x, y := found[i-1].Spec.Origin, found[i].Spec.Origin
		// The first format of the catalogue has no UIDs.
		otherRun := x.SetUID != y.SetUID && x.SetUID != "" && y.SetUID != ""
		if otherRun || x.Action == y.Action {
			return nil, fmt.Errorf("several sets had the name %s; give the Backups' own names, from: %s",
				set, strings.Join(NamesOf(found), ", "))
		}
	}
	return found, nil
}

// NamesOf returns the Backups' own names.
func NamesOf(backups []*davit.Backup) []string {
	names := make([]string, len(backups))
	for i, b := range backups {
		names[i] = b.Name
	}
	return names
}

// QualifiedSchedule is what kubectl puts before a Schedule's name.
const QualifiedSchedule = "schedule.davit.dev/"

// ScheduleName takes a name also as this program and kubectl print it.
func ScheduleName(text string) string {
	return strings.TrimPrefix(strings.TrimPrefix(text, QualifiedSchedule), "schedule/")
}
