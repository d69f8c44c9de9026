package restic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/store/volume"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// toldPrefix starts the lines that restic.sh prints for Davit.
const toldPrefix = "davit-restic: "

// fault is why restic.sh gave up.
type fault string

const (
	faultNoRestic         fault = "no-restic"
	faultTooOld           fault = "too-old"
	faultTooOldForVolumes fault = "too-old-for-volumes"
	faultNoFolder         fault = "no-folder"
	faultWrongPassword    fault = "wrong-password"
	faultPublicPassword   fault = "public-password"
	faultKeptPassword     fault = "kept-password"
	faultSameRepository   fault = "same-repository"
	faultNoRepository     fault = "no-repository"
	faultUnavailable      fault = "unavailable"
	faultNoSnapshot       fault = "no-snapshot"
	faultStillThere       fault = "still-there"
)

// facts are what a job's output has shown so far. After a restart some lines come
// again, so reading one twice changes nothing.
type facts struct {
	// Repository and Snapshot are what the job is at.
	Repository string `json:"repository,omitempty"`
	Snapshot   string `json:"snapshot,omitempty"`
	Opened     bool   `json:"opened,omitempty"`
	Fault      fault  `json:"fault,omitempty"`
	Locked     bool   `json:"locked,omitempty"`
	// Astray is the paths of a snapshot that would be restored onto no claim.
	Astray string `json:"astray,omitempty"`
	// Complaint is why restic last said that it cannot use the store.
	Complaint string `json:"complaint,omitempty"`
	// Skipped is a path to back up that does not exist, though restic then exits 0.
	Skipped string `json:"skipped,omitempty"`
	// Incomplete says that files were left out, though old releases then exit 0.
	Incomplete bool     `json:"incomplete,omitempty"`
	Summary    *summary `json:"summary,omitempty"`
	Stats      *stats   `json:"stats,omitempty"`
	// Copied says that the summary is that of a copy, and has only its ID.
	Copied bool `json:"copied,omitempty"`
	// Found are the whole IDs of the snapshots that were looked up, in that order.
	Found []string `json:"found,omitempty"`
	// Volume and Problem come from a volume.Job.
	Volume  *volume.Facts   `json:"volume,omitempty"`
	Problem *volume.Problem `json:"problem,omitempty"`
	// Before and After are the sizes of repositories around a prune.
	Before map[string]int64 `json:"before,omitempty"`
	After  map[string]int64 `json:"after,omitempty"`
	// Done and Total count bytes.
	Done  int64 `json:"done,omitempty"`
	Total int64 `json:"total,omitempty"`
}

// summary is the last message of restic backup.
type summary struct {
	SnapshotID string `json:"snapshot_id"`
	Files      int64  `json:"total_files_processed"`
	Bytes      int64  `json:"total_bytes_processed"`
	Added      int64  `json:"data_added"`
	// AddedPacked, the size after compression, is there from restic 0.17.
	AddedPacked int64 `json:"data_added_packed,omitempty"`
}

func (s summary) shortID() string { return s.SnapshotID[:min(len(s.SnapshotID), shortID)] }

type stats struct {
	Size  int64 `json:"total_size"`
	Files int64 `json:"total_file_count,omitempty"`
	Blobs int64 `json:"total_blob_count,omitempty"`
}

// message is a line of restic's --json output.
type message struct {
	Type     string `json:"message_type"`
	During   string `json:"during"`
	Total    int64  `json:"total_bytes"`
	Done     int64  `json:"bytes_done"`
	Restored int64  `json:"bytes_restored"`
	summary
}

// report holds facts that may be stored while they grow.
type report struct {
	mu    sync.Mutex
	facts facts
}

func (r *report) MarshalJSON() ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return json.Marshal(r.facts)
}

func (r *report) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &r.facts) }

// get shares the maps, which are for reading once the job has ended.
func (r *report) get() facts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.facts
}

// reader turns a job's lines into facts.
type reader struct {
	*report
	// landing is set for a restore.
	landing *landing
	mask    func(string) string
	warn    func(v1alpha1.Reason, string)
}

var (
	skippedPath   = regexp.MustCompile(`^(.*) does not (?:exist|match any files), skipping$`)
	retriedCall   = regexp.MustCompile(`returned error, retrying after \S+: (.{1,300})`)
	fatalCall     = regexp.MustCompile(`^Fatal: (.{1,300})`)
	restoreErrors = regexp.MustCompile(`^There were [0-9]+ errors$`)
)

// read returns whether the line is for Davit alone, and not for the log.
func (r reader) read(line []byte) (consumed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if told, ok := bytes.CutPrefix(line, []byte(toldPrefix)); ok {
		what, rest, _ := strings.Cut(string(told), " ")
		r.hear(what, rest)
		return true
	}
	// Old releases start each line with a terminal's "clear line".
	line = bytes.TrimPrefix(bytes.TrimLeft(line, "\r"), []byte("\x1b[2K"))
	var said message
	if bytes.HasPrefix(line, []byte(`{"message_type":`)) && json.Unmarshal(line, &said) == nil {
		switch {
		case said.Type == "summary" && said.SnapshotID != "":
			r.facts.Summary, r.facts.Done, r.facts.Total = &said.summary, said.Bytes, said.Bytes
		case said.Type == "error" && said.During == "archival":
			r.facts.Incomplete = true
		case said.Type == "summary" || said.Type == "status":
			r.facts.Done, r.facts.Total = said.Done+said.Restored, said.Total
			return said.Type == "status"
		}
	}
	if skipped := skippedPath.FindSubmatch(line); skipped != nil {
		r.facts.Skipped = r.mask(string(skipped[1]))
	}
	r.noteComplaint(line)
	r.facts.Locked = r.facts.Locked || bytes.Contains(line, []byte("repository is already locked"))
	r.facts.Incomplete = r.facts.Incomplete || restoreErrors.Match(line)
	return false
}

// noteComplaint prefers the reason for a retry, since an interrupted restic ends by blaming the interruption.
func (r reader) noteComplaint(line []byte) {
	if !retriedCall.Match(line) && !fatalCall.Match(line) || bytes.Contains(line, []byte("context canceled")) {
		return
	}
	masked := r.mask(string(line))
	if retried := retriedCall.FindStringSubmatch(masked); retried != nil {
		r.facts.Complaint = retried[1]
	} else if fatal := fatalCall.FindStringSubmatch(masked); fatal != nil {
		r.facts.Complaint = cmp.Or(r.facts.Complaint, fatal[1])
	}
}

func (r reader) hear(what, text string) {
	f := &r.facts
	switch what {
	case "repository":
		f.Repository = r.mask(text)
	case "opened":
		f.Opened = true
	case "fault":
		f.Fault = fault(text)
	case "snapshot":
		by, name, _ := strings.Cut(text, " ")
		if f.Snapshot = fmt.Sprintf("with the tag %q", name); by == byID {
			f.Snapshot = name
		}
	case "paths":
		var paths []string
		if json.Unmarshal([]byte(text), &paths) == nil && r.landing != nil && !r.landing.reachesClaim(paths) {
			f.Astray = r.mask(strings.Join(paths, ", "))
		}
	case "found":
		if !slices.Contains(f.Found, text) {
			f.Found = append(f.Found, text)
		}
	case "copied":
		f.Summary, f.Copied = &summary{SnapshotID: text}, true
	case "stats":
		f.Stats = parse[stats](text)
	case "before":
		f.Before = withSize(f.Before, f.Repository, text)
	case "after":
		f.After = withSize(f.After, f.Repository, text)
	case volume.TellFacts:
		f.Volume = parse[volume.Facts](text)
	case volume.TellProblem:
		f.Problem = parse[volume.Problem](r.mask(text))
	case volume.TellLeftBehind:
		r.warn(v1alpha1.ReasonLeftBehind, r.mask(text))
	case volume.TellOwners:
		r.warn(v1alpha1.ReasonOwnerChanged, r.mask(text))
	case "absent":
		r.warn(v1alpha1.ReasonNotFound, fmt.Sprintf("the repository %s had no snapshot %s to delete", f.Repository, f.Snapshot))
	case "password-changed":
		r.warn(v1alpha1.ReasonPasswordChanged, fmt.Sprintf("the repository %s had Kanister's public password, "+
			"and now has the Profile's; whoever has copied its key files before can still read it", f.Repository))
	case "rewritten-key":
		r.warn(v1alpha1.ReasonRewrittenPassword, fmt.Sprintf("the repository %s opens only with what Kanister's shell made of encryptionKey, "+
			"which may be much shorter; give it the whole key with `restic key passwd`", f.Repository))
	}
}

// parse returns nil for a line that was cut short.
func parse[T any](text string) *T {
	var parsed T
	if json.Unmarshal([]byte(text), &parsed) != nil {
		return nil
	}
	return &parsed
}

func withSize(sizes map[string]int64, repository, text string) map[string]int64 {
	if sizes == nil {
		sizes = map[string]int64{}
	}
	if parsed := parse[stats](text); parsed != nil {
		sizes[repository] = parsed.Size
	}
	return sizes
}

// freed is never negative, though a backup may have run between the two measures.
func (f facts) freed() (total int64) {
	for repository, after := range f.After {
		total += max(0, f.Before[repository]-after)
	}
	return total
}

// explain words the failure of a job that has these facts.
func (f facts) explain(err error) error {
	failed := failure.From(err)
	if failed.Reason != v1alpha1.ReasonCommandFailed {
		return err
	}
	known := f.diagnose()
	if known == nil {
		return err
	}
	if f.Repository != "" {
		known = known.At("repository %s", f.Repository)
	}
	known.ExitCode, known.LastLines = failed.ExitCode, failed.LastLines
	return known
}

func (f facts) diagnose() *failure.Error {
	const stillThere = "check that the Profile's credential may delete objects, and that no object lock or retention rule holds them"
	switch {
	case f.Locked:
		return failure.New(v1alpha1.ReasonRepositoryLocked, "another process has locked it").
			WithFix("wait for that one or raise lockTimeout; the lock of a process that was killed expires after 30 minutes")
	case f.Problem != nil:
		return failure.New(v1alpha1.ReasonCommandFailed, "%s", f.Problem.Cause).WithFix("%s", f.Problem.Fix)
	case f.Fault == faultNoRestic:
		return failure.New(v1alpha1.ReasonExecutableNotFound, "the container has no restic").
			WithFix("use an image that has it; CopyVolumeData needs nothing in the application's image")
	case f.Fault == faultTooOld:
		return failure.InvalidProfile("the container's restic would ignore the Profile's role or Azure cloud").
			WithFix("use an image with restic 0.17 or newer")
	case f.Fault == faultTooOldForVolumes:
		return failure.New(v1alpha1.ReasonExecutableNotFound, "the image's restic is older than 0.17").
			WithFix("use Davit's tools image")
	case f.Fault == faultNoFolder:
		return failure.New(v1alpha1.ReasonError, "none of /dev/shm, /tmp and /var/tmp is writable in the container").WithFix("mount an emptyDir at /tmp")
	case f.Fault == faultWrongPassword:
		return failure.New(v1alpha1.ReasonWrongPassword, "the password does not open it").
			WithFix("give the encryptionKey that its first backup had, or else use the Profile that had its key")
	case f.Fault == faultPublicPassword:
		return failure.InvalidProfile("it is new, and would get Kanister's public password").
			WithFix("give the Profile a key with davit profile encrypt, or give encryptionKey; " +
				"if the backup need not be secret, set the Profile's encryption.none")
	case f.Fault == faultKeptPassword:
		return failure.New(v1alpha1.ReasonError, "it has Kanister's public password, which could not be changed").
			WithFix("check that the Profile's credential may delete in its folder keys")
	case f.Fault == faultSameRepository:
		return failure.InvalidProfile("both Profiles lead to it").WithFix("copy to another bucket")
	case f.Fault == faultNoRepository:
		return failure.New(v1alpha1.ReasonNotFound, "it does not exist").WithFix("give the Profile and the prefix that the backup had")
	case f.Fault == faultUnavailable:
		return failure.New(v1alpha1.ReasonRepositoryUnavailable, "restic cannot open it: %s", cmp.Or(f.Complaint, "no answer")).
			WithFix("check the Profile's endpoint, bucket and credential, and the settings caCerts and httpsProxy")
	case f.Fault == faultNoSnapshot:
		return failure.New(v1alpha1.ReasonNotFound, "it has no snapshot %s", f.Snapshot).WithFix("check the backup's artifacts, and that it has not been deleted")
	case f.Fault == faultStillThere:
		return failure.New(v1alpha1.ReasonError, "the snapshot %s is still there after restic forget", f.Snapshot).WithFix(stillThere)
	case f.Copied:
		return failure.New(v1alpha1.ReasonCommandFailed, "the copy %s does not read back", f.Summary.shortID()).
			WithFix("see restic's errors in the operator's log")
	case f.Summary != nil && f.Skipped != "":
		return failure.New(v1alpha1.ReasonNotFound, "%q does not exist, so the snapshot %s is incomplete", f.Skipped, f.Summary.shortID()).
			WithFix("correct includePath, and delete that snapshot")
	case f.Summary != nil:
		return failure.New(v1alpha1.ReasonCommandFailed, "restic could not read every file, so the snapshot %s is incomplete", f.Summary.shortID()).
			WithFix("make the files readable or exclude them, and delete that snapshot")
	}
	return nil
}

// formatSize writes bytes as restic does.
func formatSize(size int64) string {
	text := ""
	for i, unit := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if scale := int64(1) << (10 * (i + 1)); size >= scale {
			text = fmt.Sprintf("%.3f %s", float64(size)/float64(scale), unit)
		}
	}
	return cmp.Or(text, fmt.Sprintf("%d B", size))
}
