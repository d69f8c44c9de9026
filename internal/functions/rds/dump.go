package rds

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/go-viper/mapstructure/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/manifest"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/pod"
)

var (
	//go:embed export.bash
	exportScript string
	//go:embed load.bash
	loadScript string
)

// list is a list, or text that holds one in YAML or JSON, as an output does.
type list []string

func (l *list) UnmarshalArg(value any) error {
	if text, isText := value.(string); isText {
		if err := manifest.CheckLimits(text); err != nil {
			return err
		}
		if yaml.Unmarshal([]byte(text), (*[]string)(l)) == nil {
			return nil
		}
		if strings.ContainsAny(text, "[]{}\n") {
			return errors.New("the text is no YAML list of names")
		}
	}
	return mapstructure.WeakDecode(value, (*[]string)(l))
}

// dumpArgs are the arguments of the pod that writes or loads a dump.
type dumpArgs struct {
	Username string `json:"username" doc:"The database user for the dump. The default is the master user."`
	Password string `json:"password" doc:"That user's password. It reaches the pod by Secret."`
	Image    string `json:"image" default:"ghcr.io/kanisterio/postgres-kanister-tools:0.119.0" doc:"The image of the pod. PostgreSQL's own, such as postgres:17, works too."`
	pod.Args
}

func validateDumpEngine(engine string) error {
	if engine != "PostgreSQL" {
		return failure.InvalidArgument("dumps of the engine %q are not supported", engine).WithFix("use PostgreSQL, or a snapshot").At("args.dbEngine")
	}
	return nil
}

// dumpJob is a script to run against a database.
type dumpJob struct {
	dumpArgs
	namespace, script string
	prefix, backupID  string
	databases         []string
}

// spec describes the pod. Rights and checks need no real server.
func (j dumpJob) spec(env *phaseenv.Env, server *database) pod.Spec {
	command := append([]string{"bash", "-c", j.script, "rds", path.Join(j.prefix, j.backupID)}, j.databases...)
	for i := range command {
		command[i] = pod.Literal(command[i])
	}
	profile, _ := json.Marshal(env.Params.Profile) // It holds only strings and bytes.
	spec := pod.Command(j.Image, command...)
	spec.Prefix, spec.Namespace, spec.Args, spec.InjectKando, spec.JobID = "kanister-job-", j.namespace, j.Args, true, true
	spec.SecretEnv = map[string]string{
		"KANDO_PROFILE": string(profile), "PGUSER": cmp.Or(strings.TrimSpace(j.Username), server.masterUser),
		// A Secret made from a file usually ends with a newline.
		"PGPASSWORD": strings.TrimRight(j.Password, "\r\n"),
	}
	spec.Pod.Containers[0].Env = []corev1.EnvVar{
		{Name: "PGHOST", Value: pod.Literal(server.host)},
		{Name: "PGPORT", Value: fmt.Sprint(aws.ToInt32(server.Port))},
		{Name: "PGCONNECT_TIMEOUT", Value: "60"},
	}
	return spec
}

// check finds what would fail the pod, before an instance is paid for.
func (j dumpJob) check(env *phaseenv.Env) error {
	if _, err := env.Params.Profile.ForStore(); err != nil {
		return err
	}
	return j.spec(env, &database{}).Check(env)
}

// run starts the pod against the server that find returns, or rejoins it.
func (j dumpJob) run(ctx context.Context, runner *pod.Runner, find func() (*database, error)) error {
	runner.Env.Masker.Add(j.Password)
	// The script is Davit's own, so the Blueprint does not show that the pod needs the key.
	runner.Env.Kando.Pulls = j.script == loadScript
	if runner.State.Begun() {
		if _, err := runner.Rejoin(ctx); !errors.Is(err, function.ErrNotStarted) {
			return err
		}
	}
	server, err := find()
	if err == nil {
		_, err = runner.Start(ctx, j.spec(runner.Env, server))
	}
	return err
}
