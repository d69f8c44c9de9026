package backups

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/davit/davit/internal/backup"
	"github.com/davit/davit/internal/cli/connect"
	"github.com/davit/davit/internal/cli/kit"
	"github.com/davit/davit/internal/cli/request"
	"github.com/davit/davit/internal/cli/session"
	"github.com/davit/davit/internal/runtime/param"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// source is where a restore finds backups, and the objects that they name.
type source interface {
	// named returns the Backups that a name stands for, and all returns every one, the newest first.
	named(ctx context.Context, name string) ([]*davit.Backup, error)
	all(ctx context.Context) ([]*davit.Backup, error)
	// schedule returns nil if there is none of that name.
	schedule(ctx context.Context, name string) (*davit.Schedule, error)
	reader() param.Reader
}

// listedSource is the cluster's list of Backups.
type listedSource struct{ cluster *connect.Cluster }

func (l listedSource) named(ctx context.Context, name string) ([]*davit.Backup, error) {
	return request.FindBackups(ctx, l.cluster, name)
}

func (l listedSource) all(ctx context.Context) ([]*davit.Backup, error) {
	return List(ctx, l.cluster, "")
}

func (l listedSource) schedule(ctx context.Context, name string) (*davit.Schedule, error) {
	schedule, err := findSchedule(ctx, l.cluster, name)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return schedule, err
}

func (l listedSource) reader() param.Reader { return param.APIReader{Client: l.cluster.Dynamic} }

// kitSource is the catalogue that a kit opens. It needs neither an operator nor the CRDs.
type kitSource struct {
	catalogue
	objects param.Reader
}

func (f catalogueFlags) readKit(
	ctx context.Context, s *session.Session, cluster *connect.Cluster, path string,
) (*kit.Kit, catalogue, error) {
	k, err := kit.Read(ctx, path, s.In, cluster.Namespace)
	if err != nil {
		return nil, catalogue{}, err
	}
	profile, err := k.Resolve(ctx)
	if err != nil {
		return nil, catalogue{}, err
	}
	records, err := f.readCatalogue(ctx, cluster, k.Reference(), profile)
	return k, records, err
}

func (f catalogueFlags) openKit(
	ctx context.Context, s *session.Session, cluster *connect.Cluster, path string,
) (*kitSource, error) {
	k, records, err := f.readKit(ctx, s, cluster, path)
	if err != nil {
		return nil, err
	}
	records.warn(s.Messages)
	slices.SortFunc(records.backups, backup.NewestFirst)
	// Two clusters give their backups the same names.
	count := map[string]int{}
	for _, b := range records.backups {
		count[b.Name]++
	}
	for _, b := range records.backups {
		if count[b.Name] > 1 {
			b.Name = backup.SpareName(b)
		}
	}
	sources, err := records.blueprints()
	return &kitSource{records, k.Files(sources...).Over(listedSource{cluster}.reader())}, err
}

func (k *kitSource) named(_ context.Context, name string) ([]*davit.Backup, error) {
	name = request.BackupName(request.SetName(name))
	found := filter(k.backups, func(b *davit.Backup) bool { return b.Name == name })
	var err error
	if len(found) == 0 {
		found, err = request.BackupsOfSet(k.backups, name)
	}
	if len(found) == 0 && err == nil {
		err = fmt.Errorf("%w %q in the kit's store", request.ErrNoBackup, name)
	}
	return found, err
}

// all refuses to say which is the newest while a record cannot be used.
func (k *kitSource) all(context.Context) ([]*davit.Backup, error) {
	if err := k.err(); err != nil {
		return nil, fmt.Errorf("%w; or name the backup", err)
	}
	return k.backups, nil
}

func (k *kitSource) schedule(_ context.Context, name string) (*davit.Schedule, error) {
	schedules, err := k.schedules()
	for _, schedule := range schedules {
		if schedule.Name == name {
			return schedule, nil
		}
	}
	return nil, err
}

func (k *kitSource) reader() param.Reader { return k.objects }
