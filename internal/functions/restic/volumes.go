package restic

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/pod"
	"github.com/davit/davit/internal/runtime/workload"
	"github.com/davit/davit/internal/store/volume"
)

// BackupVolumes is the backup of the Blueprint volume.
var BackupVolumes = define[backupVolumesArgs]("BackupVolumes",
	"Backs up all claims of a workload, each from a pod and into a repository of its own.",
	kind{uploaded, volumesOutputs})

// volumeFolder is where a claim is mounted, and so its path in every stored snapshot.
const volumeFolder = "/volume/data"

// VolumeArgs are the arguments of every function of the Blueprint volume.
type VolumeArgs struct {
	Namespace  string `json:"namespace" required:"true" doc:"Where the claims are and the pods run."`
	ProfileKey bool   `json:"profileKey" doc:"Without an encryptionKey, the password derives from the Profile's key."`
	ToolArgs
}

func (a VolumeArgs) Validate() error {
	a.RepositoryArgs = a.repositoryArgs()
	if a.EncryptionKey == nil && !a.ProfileKey {
		return refuseArg("encryptionKey", "it is missing").
			WithFix("give the repositories' password from a Secret, or set profileKey")
	}
	return a.ToolArgs.Validate()
}

// repositoryArgs drops an empty password, which is how a template gives none.
func (a VolumeArgs) repositoryArgs() RepositoryArgs {
	args := a.RepositoryArgs
	if a.ProfileKey && args.EncryptionKey != nil && *args.EncryptionKey == "" {
		args.EncryptionKey = nil
	}
	return args
}

// volumeTask returns the task that runs a job for one claim. It mounts nothing yet.
func (a VolumeArgs) volumeTask(env *phaseenv.Env, claim, repository string, job volume.Job) task {
	job.Folder = volumeFolder
	encoded, _ := json.Marshal(job) // It is plain data.
	mode := openExisting
	if job.Snapshot == "" {
		mode = createMissing
	}
	t := a.task(env, "volume-"+string(job.Step)+"-", a.Namespace,
		"volume", repository, mode, job.Snapshot, pod.InjectedKando, string(encoded))
	t.subject, t.noun, t.pod.InjectKando = claim, "claim", true
	return t
}

// How the verb volume of restic.sh enters a repository.
const (
	createMissing = "create"
	openExisting  = "open"
)

func (a VolumeArgs) mounting(env *phaseenv.Env, claim string) claims {
	return claims{namespace: cmp.Or(a.Namespace, env.Namespace), paths: map[string]string{claim: volumeFolder}}
}

type backupVolumesArgs struct {
	Prefix        string `json:"prefix" required:"true" doc:"The bucket's folder for the claims' repositories."`
	Claims        string `json:"claims" doc:"The claims, separated by commas. The default is all of the target's."`
	Exclude       string `json:"exclude" doc:"Patterns of paths to leave out, separated by commas."`
	FirstPass     bool   `json:"firstPass" doc:"Makes no backup, but uploads the files ahead of one with stopped."`
	Stopped       bool   `json:"stopped" doc:"Nothing writes to the claims. Builds on a first pass, and removes it."`
	Snapshot      bool   `json:"snapshot" doc:"Copies from a CSI snapshot of each claim, which is deleted afterwards."`
	SnapshotClass string `json:"snapshotClass" doc:"The VolumeSnapshotClass. The default is the driver's."`
	VolumeArgs
}

func (a backupVolumesArgs) Validate() error {
	if a.FirstPass && a.Stopped || a.Snapshot && (a.FirstPass || a.Stopped) {
		return refuseArg("snapshot", "more than one of firstPass, stopped and snapshot is set").
			WithFix("set one of them")
	}
	if a.SnapshotClass != "" && !a.Snapshot {
		return refuseArg("snapshotClass", "it has no effect without snapshot").WithFix("set snapshot too, or remove it")
	}
	return a.VolumeArgs.Validate()
}

func (a backupVolumesArgs) plan(env *phaseenv.Env, s store) (plan, error) {
	prefix, prefixErr := s.resolve("prefix", a.Prefix)
	names, claimsErr := claimsToCopy(env.Params, a.Claims)
	exclude, excludeErr := parseExclude(a.Exclude)
	if err := cmp.Or(prefixErr, claimsErr, excludeErr); err != nil {
		return plan{}, err
	}
	job := volume.Job{Step: volume.FirstPass, Selection: volume.Selection{Exclude: exclude}}
	var p plan
	if !a.FirstPass {
		job.Step, job.Tag, job.Stopped = volume.Backup, tagOf(env, ""), a.Stopped
		p.known = map[string]string{"repository": path.Join(prefix, names[0]), "claims": strings.Join(names, ",")}
	}
	for _, name := range names {
		repository := s.repository(path.Join(prefix, name))
		t := a.volumeTask(env, name, repository, job)
		t.creates, t.claims = repository, a.mounting(env, name)
		t.claims.ahead = a.FirstPass
		if a.Snapshot {
			t.clone = &clone{claim: name, class: a.SnapshotClass}
		}
		p.tasks = append(p.tasks, t)
	}
	return p, nil
}

func parseExclude(list string) ([]string, error) {
	patterns, err := volume.ParsePatterns(list)
	if err != nil {
		return nil, refuseArg("exclude", "%w", err).WithFix("write paths from the claim's root, such as cache,**/*.log")
	}
	return patterns, nil
}

// claimsToCopy returns the claims that the list names, or else all of the target's.
func claimsToCopy(params *param.Params, list string) ([]string, error) {
	names, err := parseClaims("claims", list)
	switch {
	case err != nil:
		return nil, err
	case params.PVC != nil && len(names) > 0 && !slices.Equal(names, []string{params.PVC.Name}):
		return nil, refuseArg("claims", "the target is a claim itself").WithFix("name no other")
	case params.PVC != nil:
		return []string{params.PVC.Name}, nil
	case len(names) > 0:
		return names, nil
	}
	// The count says which of a StatefulSet's claims there are. No note of an earlier count may stand in for it.
	target := &unstructured.Unstructured{Object: map[string]any{"spec": params.Object["spec"]}}
	found, _ := param.WorkloadOf(params)
	if found == nil {
		return nil, refuseArg("claims", "the target is neither a workload nor a claim").WithFix("name the claims")
	}
	target.SetName(found.Name)
	names = workload.Claims(target)
	templates, _, _ := unstructured.NestedSlice(target.Object, "spec", "volumeClaimTemplates")
	switch replicas := workload.Replicas(target); {
	case len(templates) > 0 && replicas == 0:
		return nil, refuseArg("claims", "%s has no replicas, so its claims are unknown", found.Name).
			WithFix("name the claims, or scale it up")
	case len(names) == 0:
		return nil, refuseArg("claims", "no claim of %s is known", found.Name).WithFix("name the claims")
	case len(names) > maxPods || len(templates) > 0 && replicas > maxPods:
		return nil, refuseArg("claims", "%s has over %d claims", found.Name, maxPods).
			WithFix("divide them among several backups")
	}
	return names, nil
}

// splitList returns the items between commas.
func splitList(list string) []string {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	items := strings.Split(list, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

func parseClaims(arg, list string) ([]string, error) {
	names := splitList(list)
	return names, checkClaims(arg, names)
}

func checkClaims(arg string, names []string) error {
	if len(names) > maxPods {
		return refuseArg(arg, "there are %d claims, over the limit of %d", len(names), maxPods).
			WithFix("divide them among several backups")
	}
	for i, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return refuseArg(arg, "%q is no name of a claim", name).WithFix("separate the names by commas")
		}
		if slices.Contains(names[:i], name) {
			return refuseArg(arg, "it names the claim %q twice", name).WithFix("name it once")
		}
	}
	return nil
}

func volumesOutputs(s *state) (function.Outputs, error) {
	if s.Known == nil {
		return nil, nil // A first pass is no backup.
	}
	var ids []string
	var total summary
	facts := map[string]*volume.Facts{}
	for _, j := range s.Jobs {
		found := j.Report.get()
		if found.Summary == nil || found.Volume == nil {
			return nil, unheard("snapshot for claim " + j.Subject)
		}
		ids = append(ids, found.Summary.shortID())
		facts[j.Subject] = found.Volume
		total.Files += found.Summary.Files
		total.Bytes += found.Summary.Bytes
	}
	encoded, err := json.Marshal(facts)
	return function.Outputs{
		"repository": s.Known["repository"], "claims": s.Known["claims"], "ids": strings.Join(ids, ","),
		"facts": string(encoded), "fileCount": strconv.FormatInt(total.Files, 10), "size": formatSize(total.Bytes),
	}, err
}
