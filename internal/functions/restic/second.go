package restic

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/functions/inspection"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/pod"
	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// The functions of a Schedule's second copy. They work on the receipts of the Backup that their action means.
var (
	CopySnapshots = define[copySnapshotsArgs]("CopySnapshots",
		"Copies the snapshots of a Backup to the Profile's store, and reads them back.", kind{})
	DeleteSnapshots = define[deleteSnapshotsArgs]("DeleteSnapshots",
		"Deletes the snapshots that the receipts of a Backup name.", kind{})
)

// ListedArgs are the arguments of both.
type ListedArgs struct{ inspection.PodArgs }

func (ListedArgs) repositoryArgs() RepositoryArgs {
	return RepositoryArgs{LockTimeout: 5 * time.Minute}
}

// tasks returns one for each snapshot. There is none at the launch, when the Backup is not yet known.
func (a ListedArgs) tasks(
	env *phaseenv.Env, prefix string, args func(snapshot v1alpha1.Receipt) []string,
) (snapshots []v1alpha1.Receipt, tasks []task) {
	for _, snapshot := range env.Briefing.Receipts {
		if snapshot.Snapshot != "" && !snapshot.Failed {
			t := inPod(prefix, a.Namespace, env.Config().ToolsImage, a.Args, args(snapshot)...)
			t.subject, t.noun = snapshot.Snapshot[:min(len(snapshot.Snapshot), shortID)], "snapshot"
			snapshots, tasks = append(snapshots, snapshot), append(tasks, t)
		}
	}
	return snapshots, tasks
}

func (s store) repositoryAt(folder string) string {
	return s.repository(path.Join(s.Location.Bucket, folder))
}

type copySnapshotsArgs struct{ ListedArgs }

func (a copySnapshotsArgs) plan(env *phaseenv.Env, s store) (plan, error) {
	var errs []error
	destination := func(snapshot v1alpha1.Receipt) string {
		folder, err := folderOfCopy(snapshot, env.Briefing.Location, s.Location.Prefix, env.Params.ArtifactsIn)
		errs = append(errs, err)
		return s.repositoryAt(folder)
	}
	snapshots, tasks := a.tasks(env, "copy-snapshot-", func(snapshot v1alpha1.Receipt) []string {
		return []string{"copy", destination(snapshot), pod.InjectedKando, snapshot.Key, snapshot.Snapshot}
	})
	for i, snapshot := range snapshots {
		t := &tasks[i]
		t.creates, t.pod.InjectKando = destination(snapshot), true
		t.receipt = new(s.receiptOf(t.creates, ""))
		t.receipt.Created, t.receipt.CopyOf, t.receipt.Size = true, snapshot.Snapshot, snapshot.Size
		t.receipt.Password = passwordOfCopy(snapshot, env.Params.Profile)
		t.secrets = func(ctx context.Context) (map[string]string, error) {
			return copySecrets(ctx, env, snapshot, *t.receipt)
		}
	}
	return plan{tasks: tasks}, cmp.Or(errs...)
}

// passwordOfCopy is the Profile's, so that its kit is enough. Without a key, a copy keeps a password of its own.
func passwordOfCopy(original v1alpha1.Receipt, profile *param.Profile) *v1alpha1.PasswordSource {
	if !profile.Encrypts() && original.Password != nil && !original.Password.Profile {
		return original.Password
	}
	return profilesPassword(profile)
}

func copySecrets(ctx context.Context, env *phaseenv.Env, original, copied v1alpha1.Receipt) (map[string]string, error) {
	source, err := inspection.SourceOfCopy(ctx, env)
	if err != nil {
		return nil, err
	}
	from, fromErr := PasswordArgs{}.of(ctx, env, source, original)
	to, toErr := PasswordArgs{}.of(ctx, env, env.Params.Profile, copied)
	text, err := json.Marshal(param.WholeBucket(source))
	secrets := to.variables("")
	maps.Copy(secrets, from.variables("_FROM"))
	secrets[receipt.SourceProfileVariable] = string(text)
	return secrets, cmp.Or(fromErr, toErr, err)
}

// folderOfCopy says where the copy of a repository goes. A restore must find it. If the backup's artifacts name
// the folder, those of the copy can name another, so it moves to the other Profile's prefix. If they do not,
// the Blueprint works the folder out again, perhaps from the prefix.
func folderOfCopy(
	snapshot v1alpha1.Receipt, from *v1alpha1.Location, prefix string, artifacts map[string]v1alpha1.Artifact,
) (string, error) {
	if from == nil {
		return snapshot.Key, nil
	}
	home := path.Join(from.Bucket, from.Prefix) + "/"
	below, isBelow := strings.CutPrefix(path.Join(snapshot.Bucket, snapshot.Key), home)
	if !isBelow || path.Join("/", from.Prefix) == path.Join("/", prefix) {
		return snapshot.Key, nil
	}
	top, _, _ := strings.Cut(below, "/")
	for _, artifact := range artifacts {
		for _, value := range artifact.KeyValue {
			if receipt.IsAtOrBelow(value, home+top) {
				return path.Join(prefix, below), nil
			}
		}
	}
	return "", failure.InvalidArgument("no artifact names the repository %s, so a restore might not find its copy",
		snapshot.Key).WithFix("give both Profiles the same prefix, or output backupArtifactPrefix as an artifact")
}

type deleteSnapshotsArgs struct{ ListedArgs }

func (a deleteSnapshotsArgs) plan(env *phaseenv.Env, s store) (plan, error) {
	snapshots, tasks := a.tasks(env, "delete-snapshot-", func(snapshot v1alpha1.Receipt) []string {
		return []string{"delete", "prune", s.repositoryAt(snapshot.Key), byID, snapshot.Snapshot}
	})
	for i, snapshot := range snapshots {
		tasks[i].secrets = func(ctx context.Context) (map[string]string, error) {
			tried, err := PasswordArgs{}.of(ctx, env, env.Params.Profile, snapshot)
			return tried.variables(""), err
		}
	}
	return plan{tasks: tasks}, nil
}
