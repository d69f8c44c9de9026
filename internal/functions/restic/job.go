package restic

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/functions/csi"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/pod"
	"github.com/davit/davit/internal/runtime/stream"
	"github.com/davit/davit/internal/runtime/supervise"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

//go:embed restic.sh
var scriptSource string

var script = regexp.MustCompile(`(?m)^\s*#.*\n|^\s+`).ReplaceAllString(scriptSource, "")

// unlockTime is how long an interrupted restic has to remove its lock.
const unlockTime = 30 * time.Second

// task is one run of restic.sh, as the arguments describe it.
type task struct {
	// subject is the application's pod, for the functions that cover several.
	// Where it is something else, noun says what.
	subject, noun string
	// variables are more for restic.sh to read.
	variables map[string]string
	// secrets reads more of them, which stand over those of the arguments. Only for a pod, and optional.
	secrets func(context.Context) (map[string]string, error)
	// receipt is what is known ahead of the receipt of a snapshot that the task copies.
	receipt *v1alpha1.Receipt
	clone   *clone
	// args are the script's.
	args []string
	// Either container is set, or pod.
	container *supervise.Target
	pod       pod.Spec
	claims    claims
	landing   *landing
	// creates is the repository that the task makes if there is none.
	creates string
}

func (t task) command() []string {
	return append([]string{"sh", "-c", script, "restic.sh"}, t.args...)
}

// inPod returns a task that runs in a pod of its own.
func inPod(prefix, namespace, image string, podArgs pod.Args, args ...string) task {
	t := task{args: args}
	command := t.command()
	for i, word := range command {
		command[i] = pod.Literal(word)
	}
	t.pod = pod.Command(image, command...)
	t.pod.Prefix, t.pod.Namespace, t.pod.Args = prefix, namespace, podArgs
	t.pod.Pod.TerminationGracePeriodSeconds = new(int64(unlockTime.Seconds()))
	// The variables are not known yet, but Rights must see that there is a Secret.
	t.pod.SecretEnv = map[string]string{"DAVIT_KEY": ""}
	return t
}

// job is what is stored of a task.
type job struct {
	Subject  string          `json:"subject,omitempty"`
	Noun     string          `json:"noun,omitempty"`
	Snapshot *csi.Temporary  `json:"snapshot,omitempty"`
	Exec     *supervise.Exec `json:"exec,omitempty"`
	Pod      pod.State       `json:"pod"`
	Landing  *landing        `json:"landing,omitempty"`
	Report   report          `json:"report"`
	// Receipt lacks only the snapshot, for a job that makes one.
	Receipt *v1alpha1.Receipt `json:"receipt,omitempty"`
}

// worker takes one job to its end.
type worker struct {
	*job
	env  *phaseenv.Env
	save func(context.Context) error
	// heard is called after each line.
	heard  func()
	onLine func([]byte) bool
	// receipted says that the snapshot's receipt has been given.
	receipted bool
}

func (w *worker) runner() *pod.Runner {
	return &pod.Runner{Env: w.env, State: &w.Pod, Save: w.save, OnLine: w.onLine}
}

func (w *worker) options() supervise.Options {
	return supervise.Options{Env: w.env, Save: w.save, Style: stream.OtherExec, OnLine: w.onLine}
}

// follow does work with the job's output going into its report, and judges the result.
func (w *worker) follow(ctx context.Context, work func(context.Context) error) error {
	working, abort := context.WithCancel(ctx)
	defer abort()
	lines := reader{report: &w.Report, landing: w.Landing, mask: w.env.Masker.Mask, warn: w.env.Warn}
	w.onLine = func(line []byte) bool {
		consumed := lines.read(line)
		w.takeReceipt(line)
		if w.heard(); w.Report.get().Astray != "" {
			abort()
		}
		return consumed
	}
	err := work(working)
	switch found := w.Report.get(); {
	case found.Astray != "":
		return w.Landing.refusal(found.Astray)
	case errors.Is(err, function.ErrNotStarted):
		return err
	case err != nil:
		return found.explain(err)
	case found.Incomplete || found.Skipped != "":
		return found.explain(failure.New(v1alpha1.ReasonCommandFailed, "restic could not copy every file").
			WithFix("see its errors in the operator's log"))
	}
	w.checkReceipt()
	return nil
}

func (w *worker) rejoin(ctx context.Context) error {
	switch {
	case w.Exec != nil:
		return w.Exec.Rejoin(ctx, w.options())
	case !w.Pod.Begun():
		return function.ErrNotStarted
	}
	_, err := w.runner().Rejoin(ctx)
	return err
}

// start rejoins a job that has started. The id is unique in the container.
func (w *worker) start(ctx context.Context, id string, t task, v variables) error {
	plain := maps.Clone(v.plain)
	maps.Copy(plain, t.variables)
	plain["DAVIT_JOB"] = id
	if w.Exec != nil {
		named, stdin := settings(w.env.Config())
		maps.Copy(named, plain)
		maps.Copy(named, v.secret)
		return w.Exec.Start(ctx, w.options(), supervise.Command{Args: t.command(), Env: named, Stdin: stdin})
	}
	if w.Pod.Begun() {
		return w.rejoin(ctx)
	}
	t.pod.SecretEnv = maps.Clone(v.secret)
	if t.secrets != nil {
		own, err := t.secrets(ctx)
		if err != nil {
			return err
		}
		maps.Copy(t.pod.SecretEnv, own)
	}
	container := &t.pod.Pod.Containers[0]
	for _, name := range slices.Sorted(maps.Keys(plain)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: plain[name]})
	}
	_, err := w.runner().Start(ctx, t.pod)
	return err
}

func (w *worker) stop(ctx context.Context) error {
	// restic may have saved its snapshot just before.
	lines := reader{report: &w.Report, mask: w.env.Masker.Mask, warn: w.env.Warn}
	w.onLine = func(line []byte) bool {
		lines.read(line)
		w.takeReceipt(line)
		return true
	}
	if w.Exec != nil {
		err := w.Exec.Stop(ctx, w.env, unlockTime)
		w.Exec.ReadRest(ctx, w.options())
		return err
	}
	return w.runner().Stop(ctx)
}

func (w *worker) clean(ctx context.Context) error {
	if w.Exec != nil {
		return w.Exec.Clean(ctx, w.env)
	}
	err := w.runner().Clean(ctx)
	if w.Snapshot != nil {
		err = errors.Join(err, w.Snapshot.Remove(ctx, w.env))
	}
	return err
}
