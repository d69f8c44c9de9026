package restic

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"path"
	"regexp"
	"strconv"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/pod"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// This file leads from the receipts of snapshots to a pod that can read them.

//go:embed receipted.sh
var receiptedSource string

var receiptedScript = regexp.MustCompile(`(?m)^\s*#.*\n|^\s+`).ReplaceAllString(receiptedSource, "") + script

// scriptVariable holds the script, so that an exec's URL need not.
const scriptVariable = "DAVIT_RESTIC"

func receiptedCommand(args ...string) []string {
	return append([]string{"sh", "-c", `eval "$` + scriptVariable + `"`, "restic.sh"}, args...)
}

// Reading is a way to read a snapshot.
type Reading string

// The ways to read a snapshot.
const (
	// Describe gives the snapshot's JSON.
	Describe Reading = "describe"
	// List gives a line of JSON for a path, and for each entry if that is a folder.
	List Reading = "list"
	// File gives a file's content.
	File Reading = "file"
	// Folder gives what is in a folder, as tar.
	Folder Reading = "folder"
)

// ReadCommand returns what reads a snapshot in a pod that Equip has prepared. The number is
// the snapshot's place in the list that Equip got, and the path is absolute.
func ReadCommand(number int, how Reading, path string) []string {
	return receiptedCommand("read", strconv.Itoa(number), string(how), path)
}

// Equip lets a pod's first container, which must have sh and restic, read snapshots in the Profile's bucket.
func Equip(
	ctx context.Context, env *phaseenv.Env, spec *pod.Spec, snapshots []v1alpha1.Receipt, named PasswordArgs,
) error {
	s, err := storeOf(env)
	if err != nil {
		return err
	}
	// Each snapshot has its own key below.
	v, err := s.variables(ctx, env, RepositoryArgs{LockTimeout: 5 * time.Minute})
	if err != nil {
		return err
	}
	v.plain[scriptVariable] = receiptedScript
	v.plain["DAVIT_KANDO"] = pod.InjectedKando
	for i, snapshot := range snapshots {
		folder, err := s.resolve("snapshots", path.Join(s.Location.Bucket, snapshot.Key))
		if err != nil {
			return err
		}
		if !idPattern.MatchString(snapshot.Snapshot) {
			return refuseArg("snapshots", "%q is no snapshot ID", snapshot.Snapshot)
		}
		tried, err := named.of(ctx, env, env.Params.Profile, snapshot)
		if err != nil {
			return failure.From(err).At("repository %s", folder)
		}
		v.plain[fmt.Sprint("DAVIT_REPOSITORY_", i)] = s.repository(folder)
		v.plain[fmt.Sprint("DAVIT_SNAPSHOT_", i)] = snapshot.Snapshot
		maps.Copy(v.secret, tried.variables(fmt.Sprint("_", i)))
	}
	maps.Copy(v.plain, spec.Args.Env)
	maps.Copy(v.secret, spec.SecretEnv)
	spec.Args.Env, spec.SecretEnv, spec.InjectKando = v.plain, v.secret, true
	return nil
}
