package sets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/manifest"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// saveFile is the file of --save. It is made before the run, so that a backup
// is not taken only to find that its record cannot be kept. Nil saves nothing.
type saveFile struct {
	file    *os.File
	written bool
}

func createSaveFile(path string) (*saveFile, error) {
	if path == "" {
		return nil, nil // Nil is a saveFile too.
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("--save: %s exists, and may be the only record of a backup; choose another name", path)
	}
	if err != nil {
		return nil, fmt.Errorf("--save: %w", err)
	}
	return &saveFile{file: file}, nil
}

// write leaves out what ties the set to one cluster, so that kubectl can create it in another.
func (f *saveFile) write(set *v1alpha1.ActionSet) error {
	if f == nil {
		return nil
	}
	saved := presentable(set.DeepCopy())
	// The log stays with the set that ran.
	saved.Status.Log = nil
	for i := range saved.Status.Actions {
		// Another cluster has to make its own Backup of the action.
		if action := &saved.Status.Actions[i]; request.BackupMadeBy(saved, action) != "" {
			action.Recorded = nil
		}
	}
	saved.ObjectMeta = metav1.ObjectMeta{
		Name: set.Name, Namespace: set.Namespace, Labels: set.Labels, Annotations: set.Annotations,
	}
	text, err := yaml.Marshal(saved)
	if err == nil {
		_, err = f.file.Write(text)
	}
	err = errors.Join(err, f.file.Sync())
	if err != nil {
		return fmt.Errorf("the run has ended, but its record could not be saved: %w", err)
	}
	f.written = true
	return nil
}

// close removes the file unless it holds a set.
func (f *saveFile) close() {
	if f == nil {
		return
	}
	_ = f.file.Close()
	if !f.written {
		_ = os.Remove(f.file.Name())
	}
}

// readParent reads what --from names, from a file or from the cluster.
func readParent(
	ctx context.Context, s *session.Session, cluster *connect.Cluster, from string,
) (request.Parent, error) {
	if !isFile(from) {
		return request.ReadParent(ctx, cluster, from)
	}
	parent, err := readSaved(s, from)
	// The file may be from another cluster, and only artifacts can show that a name means the same here.
	return parent.WithoutUnprovenNames(), err
}

func isFile(from string) bool {
	if from == manifest.Stdin {
		return true
	}
	if request.BackupName(from) != from {
		// A folder of saved sets may well be called backups.
		_, err := os.Stat(from)
		return err == nil || manifest.HasExtension(from)
	}
	return request.SetName(from) == from && (strings.Contains(from, "/") || manifest.HasExtension(from))
}

// readSaved reads a file with one set, or else with the Backups of one set.
func readSaved(s *session.Session, path string) (request.Parent, error) {
	objects, err := manifest.ReadFile(path, s.In)
	if err != nil {
		return request.Parent{}, err
	}
	sets, setErr := decodeAll[v1alpha1.ActionSet](objects, request.SetType.GroupVersionKind())
	backups, backupErr := decodeAll[davit.Backup](objects, davit.GroupVersion.WithKind("Backup"))
	switch {
	case setErr != nil || backupErr != nil:
		return request.Parent{}, errors.Join(setErr, backupErr)
	case len(sets) == 1:
		return request.ParentOfSet(sets[0])
	case len(sets) == 0 && len(backups) > 0:
		return request.ParentOfSaved(backups)
	}
	return request.Parent{}, fmt.Errorf("--from: %s holds %d ActionSets; give a file with one, as --save or "+
		"davit get NAME -o yaml writes it, or with a Backup", path, len(sets))
}

func decodeAll[T any](objects []manifest.Object, kind schema.GroupVersionKind) ([]*T, error) {
	var decoded []*T
	for _, object := range objects {
		if object.Kind() != kind {
			continue
		}
		value := new(T)
		if err := object.Decode(value); err != nil {
			return nil, err
		}
		decoded = append(decoded, value)
	}
	return decoded, nil
}
