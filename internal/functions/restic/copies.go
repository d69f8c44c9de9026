package restic

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/base/suggest"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/volume"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// The functions that take what BackupVolumes has made.
var (
	RestoreVolumes = define[restoreVolumesArgs]("RestoreVolumes",
		"Makes claims equal to what BackupVolumes saved, once it is sure that it can.", kind{transfer: downloaded})
	DrillVolumes = define[drillVolumesArgs]("DrillVolumes",
		"Restores what BackupVolumes saved into throwaway folders, and compares them with its facts.",
		kind{downloaded, drillOutputs})
	DeleteVolumes = define[deleteVolumesArgs]("DeleteVolumes",
		"Deletes what BackupVolumes saved, and confirms that it is gone.", kind{outputs: deleteOutputs})
)

// CopiesArgs are outputs of BackupVolumes.
type CopiesArgs struct {
	Repository string `json:"repository" required:"true" doc:"The backup's output of that name."`
	Claims     string `json:"claims" required:"true" doc:"The backup's output of that name."`
	IDs        string `json:"ids" required:"true" doc:"The backup's output of that name."`
	VolumeArgs
}

// claimCopy is the snapshot of one claim.
type claimCopy struct {
	claim, id string
	// prefix is the repository's bucket and folder.
	prefix string
}

func (a CopiesArgs) copies(s store) ([]claimCopy, error) {
	first, prefixErr := s.resolve("repository", a.Repository)
	names, claimsErr := parseClaims("claims", a.Claims)
	if err := cmp.Or(prefixErr, claimsErr); err != nil {
		return nil, err
	}
	ids := splitList(a.IDs)
	if len(ids) != len(names) || len(ids) == 0 {
		return nil, refuseArg("ids", "there are %d IDs for %d claims", len(ids), len(names)).
			WithFix("pass the backup's outputs unchanged")
	}
	copies := make([]claimCopy, len(names))
	for i, name := range names {
		named, err := snapshotOf("ids", ids[i], "")
		if err := cmp.Or(err, checkLasting("ids", named)); err != nil {
			return nil, err
		}
		copies[i] = claimCopy{claim: name, id: ids[i], prefix: path.Join(path.Dir(first), name)}
	}
	copies[0].prefix = first
	return copies, nil
}

// ContentArgs say what a backup holds.
type ContentArgs struct {
	Facts   string `json:"facts" doc:"The backup's output of that name."`
	Exclude string `json:"exclude" doc:"The backup's argument of that name. What it matches is left alone."`
	CopiesArgs
}

// job returns the job that restores a copy.
func (a ContentArgs) job(step volume.Step, from claimCopy) (volume.Job, error) {
	var facts map[string]*volume.Facts
	if a.Facts != "" && (json.Unmarshal([]byte(a.Facts), &facts) != nil || facts[from.claim] == nil) {
		return volume.Job{}, refuseArg("facts", "it is not JSON that has the claim %q", from.claim).
			WithFix("pass the backup's outputs unchanged")
	}
	exclude, err := parseExclude(a.Exclude)
	return volume.Job{
		Step: step, Snapshot: from.id, Facts: facts[from.claim], Selection: volume.Selection{Exclude: exclude},
	}, err
}

type restoreVolumesArgs struct {
	Into      string `json:"into" doc:"Claims to overwrite, as NAME or SAVED:NAME, with commas between. Unset, all."`
	Include   string `json:"include" doc:"The only paths to restore, separated by commas."`
	CheckOnly bool   `json:"checkOnly" doc:"Only checks, and reads the whole backup. The claims may be in use."`
	Checked   bool   `json:"checked" doc:"Says that an earlier phase with checkOnly has read the backup."`
	ContentArgs
}

func (a restoreVolumesArgs) Validate() error {
	if a.CheckOnly && a.Checked {
		return refuseArg("checked", "checkOnly is set too").WithFix("set one of them")
	}
	return a.VolumeArgs.Validate()
}

func (a restoreVolumesArgs) plan(env *phaseenv.Env, s store) (plan, error) {
	copies, err := a.copies(s)
	if err != nil {
		return plan{}, err
	}
	moves, err := movesOf(copies, a.Into, env.Params.PVC)
	if err != nil {
		return plan{}, err
	}
	include, err := volume.ParsePaths(a.Include)
	if err != nil {
		return plan{}, refuseArg("include", "%w", err).
			WithFix("write paths from the claim's root, such as uploads/a.txt")
	}
	step := volume.Restore
	if a.CheckOnly {
		step = volume.Check
	}
	var p plan
	for _, m := range moves {
		job, err := a.job(step, m.from)
		if err != nil {
			return plan{}, err
		}
		job.Include, job.Checked = include, a.Checked
		t := a.volumeTask(env, m.to, s.repository(m.from.prefix), job)
		t.claims = a.mounting(env, m.to)
		t.claims.overwrite, t.claims.shared, t.claims.ahead = true, a.CheckOnly, a.CheckOnly
		p.tasks = append(p.tasks, t)
	}
	return p, nil
}

// move is one copy with the claim that it overwrites.
type move struct {
	from claimCopy
	to   string
}

// movesOf reads the argument into. A bare name is a saved claim, or else the place for the only one.
func movesOf(copies []claimCopy, into string, target *param.Named) ([]move, error) {
	var saved []string
	for _, c := range copies {
		saved = append(saved, c.claim)
	}
	items := splitList(into)
	switch {
	case len(items) > 0:
	case target != nil:
		items = []string{target.Name}
	default:
		items = saved
	}
	var moves []move
	var places []string
	for _, item := range items {
		from, to, paired := strings.Cut(item, ":")
		if !paired {
			to = item
		}
		if !paired && len(saved) == 1 {
			from = saved[0]
		}
		at := slices.Index(saved, from)
		if at < 0 {
			return nil, refuseArg("into", "the backup has no claim %q", from).
				WithFix("write SAVED:NAME to restore into another claim; %s", suggest.Among(from, saved))
		}
		if target != nil && to != target.Name {
			return nil, refuseArg("into", "the target is a claim itself").WithFix("name no other")
		}
		moves, places = append(moves, move{copies[at], to}), append(places, to)
	}
	return moves, checkClaims("into", places)
}

type drillVolumesArgs struct{ ContentArgs }

func (a drillVolumesArgs) plan(env *phaseenv.Env, s store) (plan, error) {
	copies, err := a.copies(s)
	if err != nil {
		return plan{}, err
	}
	var p plan
	for _, from := range copies {
		job, err := a.job(volume.Drill, from)
		if err != nil {
			return plan{}, err
		}
		const name = "drill"
		t := a.volumeTask(env, from.claim, s.repository(from.prefix), job)
		empty := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		t.pod.Pod.Volumes = []corev1.Volume{{Name: name, VolumeSource: empty}}
		t.pod.Pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: name, MountPath: volumeFolder}}
		p.tasks = append(p.tasks, t)
	}
	return p, nil
}

func drillOutputs(s *state) (function.Outputs, error) {
	var entries, bytes int64
	for _, j := range s.Jobs {
		found := j.Report.get().Volume
		if found == nil {
			return nil, unheard("comparison for claim " + j.Subject)
		}
		entries += found.Entries
		bytes += found.Bytes
	}
	return function.Outputs{"entries": strconv.FormatInt(entries, 10), "size": formatSize(bytes)}, nil
}

type deleteVolumesArgs struct {
	WithoutKey bool `json:"withoutKey" doc:"Needs no password. Unless it is the Profile's, the data stays."`
	CopiesArgs
}

func (a deleteVolumesArgs) Validate() error {
	a.ProfileKey = a.ProfileKey || a.WithoutKey
	return a.VolumeArgs.Validate()
}

func (a deleteVolumesArgs) repositoryArgs() RepositoryArgs {
	a.ProfileKey = a.ProfileKey || a.WithoutKey
	return a.VolumeArgs.repositoryArgs()
}

// hasProfilesPassword reports whether the Profile opens all snapshots of the action's backup.
func hasProfilesPassword(env *phaseenv.Env) bool {
	hasOwn := func(r v1alpha1.Receipt) bool { return r.Password != nil && !r.Password.Profile }
	known := env.Briefing.Receipts
	return len(known) > 0 && !slices.ContainsFunc(known, hasOwn)
}

func (a deleteVolumesArgs) plan(env *phaseenv.Env, s store) (plan, error) {
	copies, err := a.copies(s)
	if err != nil {
		return plan{}, err
	}
	if a.WithoutKey && !hasProfilesPassword(env) {
		return plan{direct: func(ctx context.Context) error { return s.removeSnapshots(ctx, env, copies) }}, nil
	}
	args := []string{"delete", "prune"}
	for _, c := range copies {
		args = append(args, s.repository(c.prefix), byID, c.id)
	}
	t := a.task(env, "volume-delete-", a.Namespace, args...)
	t.variables = map[string]string{"DAVIT_LEFTOVER_TAG": volume.FirstPassTag}
	return plan{tasks: []task{t}}, nil
}

// removeSnapshots does all that restic forget does, which needs the password only for its lock.
func (s store) removeSnapshots(ctx context.Context, env *phaseenv.Env, copies []claimCopy) error {
	bucket, err := param.WholeBucket(env.Params.Profile).OpenStore(ctx, env.StoreOptions())
	if err != nil {
		return err
	}
	// None goes unless all may.
	var doomed []v1alpha1.Receipt
	for _, c := range copies {
		found := s.receiptOf(s.repository(c.prefix), "")
		found.Snapshot, err = findSnapshot(ctx, bucket, found.Key, c.id)
		if err != nil {
			return err
		}
		if found.Snapshot == "" {
			env.Warn(v1alpha1.ReasonNotFound,
				fmt.Sprintf("the repository %s had no snapshot %s to delete", c.prefix, c.id))
			continue
		}
		if err := env.MayDelete(ctx, found); err != nil {
			return err
		}
		doomed = append(doomed, found)
	}
	for _, gone := range doomed {
		if err := bucket.Remove(ctx, path.Join(gone.Key, "snapshots", gone.Snapshot)); err != nil {
			return err
		}
		gone.Deleted = true
		env.Receipts.Add(gone)
	}
	env.Warn(v1alpha1.ReasonLeftBehind, "without the password only the snapshots are removed; "+
		"their encrypted data stays until a delete with it, or until you remove the repository's folder")
	return nil
}

// findSnapshot returns the whole ID, or "" if the repository has no such snapshot.
func findSnapshot(ctx context.Context, bucket location.Store, repository, id string) (whole string, _ error) {
	for entry, err := range bucket.List(ctx, path.Join(repository, "snapshots")) {
		switch name := path.Base(entry.Path); {
		case err != nil:
			return "", err
		case !strings.HasPrefix(name, id):
		case whole != "":
			return "", refuseArg("ids", "several snapshots start with %s", id).WithFix("give the whole ID")
		default:
			whole = name
		}
	}
	return whole, nil
}
