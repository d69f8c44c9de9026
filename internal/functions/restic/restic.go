// Package restic has the functions that keep volumes in restic repositories.
//
// Each function turns its arguments into a plan of tasks. A task is one run of
// restic.sh, by supervised exec or in a pod, and so resumes as those do.
package restic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/parallel"
	"github.com/davit/davit/internal/functions/csi"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/supervise"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

const (
	stateVersion = 1
	// maxPods keeps the stored state within an object's size.
	maxPods = 100
)

// plan is what a call has to do.
type plan struct {
	// tasks run at once, but for a first one that is a gate: that must succeed before the others start.
	tasks []task
	gate  bool
	// known are the outputs that follow from the arguments.
	known map[string]string
	// direct stands in for the tasks where the operator does the work itself. It is safe to repeat.
	direct func(context.Context) error
}

type arguments interface {
	repositoryArgs() RepositoryArgs
	plan(env *phaseenv.Env, s store) (plan, error)
}

// state has a job for each task of the plan.
type state struct {
	Version int               `json:"version"`
	Jobs    []*job            `json:"jobs"`
	Gate    bool              `json:"gate,omitempty"`
	Known   map[string]string `json:"known,omitempty"`
}

type attempt = function.Attempt[state]

// kind is what tells the functions apart once their jobs are running.
type kind struct {
	// transfer shows the jobs' bytes as progress. Optional.
	transfer func(done, total int64) v1alpha1.Transfer
	// outputs gives what the jobs found. Optional.
	outputs func(s *state) (function.Outputs, error)
}

func define[A arguments](name, summary string, k kind) function.Func {
	return function.Define(function.Spec[A, state]{
		Name: name, Summary: summary, Resume: function.Reattach, InPlace: true,
		Rights: func(env *phaseenv.Env, args A) []access.Right { return rights(env, args) },
		Check:  func(ctx context.Context, env *phaseenv.Env, args A) error { return checkCall(ctx, env, args) },
		Probe: func(ctx context.Context, env *phaseenv.Env, args A, earlier function.Effects) error {
			return probeCall(ctx, env, args, earlier)
		},
		Effects: func(env *phaseenv.Env, args A) function.Effects { return effects(env, args) },
		Start:   func(ctx context.Context, a *attempt, args A) (function.Outputs, error) { return k.start(ctx, a, args) },
		Rejoin:  k.rejoin,
		Stop:    func(ctx context.Context, a *attempt) error { return forAll(ctx, a, (*worker).stop) },
		Clean:   func(ctx context.Context, a *attempt) error { return forAll(ctx, a, (*worker).clean) },
	})
}

func planOf(env *phaseenv.Env, args arguments) (plan, store, error) {
	s, err := storeOf(env)
	if err != nil {
		return plan{}, s, err
	}
	p, err := args.plan(env, s)
	return p, s, err
}

func rights(env *phaseenv.Env, args arguments) []access.Right {
	// Check and Start report arguments that give no plan.
	p, _, _ := planOf(env, args)
	if len(p.tasks) == 0 {
		return nil
	}
	t := p.tasks[len(p.tasks)-1]
	if t.container != nil {
		return supervise.Rights(t.container.Namespace)
	}
	needed := slices.Concat(t.pod.Rights(env), t.claims.rights())
	if t.clone != nil {
		needed = append(needed, csi.TemporaryRights(t.claims.namespace)...)
	}
	return needed
}

func checkCall(ctx context.Context, env *phaseenv.Env, args arguments) error {
	p, _, err := planOf(env, args)
	for _, t := range p.tasks {
		if t.container != nil {
			err = cmp.Or(err, supervise.Check(ctx, env, *t.container))
		} else {
			err = cmp.Or(err, t.claims.mount(ctx, env, &t.pod), t.pod.Check(env))
		}
	}
	return err
}

func (k kind) start(ctx context.Context, a *attempt, args arguments) (function.Outputs, error) {
	p, s, err := planOf(a.Env, args)
	if err != nil {
		return nil, err
	}
	if p.direct != nil {
		return nil, p.direct(ctx)
	}
	if len(p.tasks) == 0 {
		return nil, failure.New(v1alpha1.ReasonNotFound, "the action means no Backup with snapshots")
	}
	if err := a.State.adopt(a.ID, p); err != nil {
		return nil, err
	}
	a.State.prepareReceipts(a.Env, s, p, args.repositoryArgs())
	if err := mountClaims(ctx, a, p.tasks); err != nil {
		return nil, err
	}
	if err := cloneClaims(ctx, a, p.tasks); err != nil {
		return nil, err
	}
	v, err := s.variables(ctx, a.Env, args.repositoryArgs())
	if err != nil {
		return nil, err
	}
	if p.tasks[0].secrets == nil && v.secret["DAVIT_KEY"] == constantKey {
		a.Warn(v1alpha1.ReasonConstantPassword, "the repository has Kanister's public password, so whoever can read "+
			"the bucket can read the backups; give the Profile a key with davit profile encrypt")
	}
	return k.run(ctx, a, func(ctx context.Context, i int, w *worker) error {
		t := p.tasks[i]
		if !w.Pod.Begun() {
			if err := a.State.checkDeletes(ctx, a.Env, s, t); err != nil {
				return err
			}
		}
		if t.creates != "" && !w.Report.get().Opened {
			opened, err := creations.Acquire(ctx, t.creates)
			if err != nil {
				return err
			}
			defer opened()
			w.heard = whenOpened(w, opened)
		}
		return w.start(ctx, a.ID+suffix(i), t, v)
	})
}

// mountClaims looks at every claim before any task starts.
func mountClaims(ctx context.Context, a *attempt, tasks []task) error {
	for i := range tasks {
		t := &tasks[i]
		if len(tasks) > 1 {
			t.pod.Suffix = suffix(i)
		}
		var err error
		switch {
		case t.container != nil || a.State.Jobs[i].Pod.Begun():
		case t.clone != nil:
			err = t.claims.mount(ctx, a.Env, &t.pod)
		default:
			err = t.claims.take(ctx, a.Env, &t.pod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func suffix(index int) string { return fmt.Sprintf("-%d", index) }

func whenOpened(w *worker, then func()) func() {
	heard := w.heard
	return func() {
		if heard(); w.Report.get().Opened {
			then()
		}
	}
}

// adopt gives the state its jobs, unless it has them from before a restart.
func (s *state) adopt(id string, p plan) error {
	if s.Jobs != nil {
		if slices.EqualFunc(s.Jobs, p.tasks, func(j *job, t task) bool { return j.Subject == t.subject }) {
			return nil
		}
		return failure.New(v1alpha1.ReasonInterrupted, "the arguments name other pods than before the operator restarted").WithFix("run the action again")
	}
	s.Version, s.Gate, s.Known = stateVersion, p.gate, p.known
	for i, t := range p.tasks {
		j := &job{Subject: t.subject, Noun: t.noun, Landing: t.landing}
		if t.container != nil {
			j.Exec = supervise.New(id+suffix(i), *t.container)
		}
		s.Jobs = append(s.Jobs, j)
	}
	return nil
}

func (k kind) rejoin(ctx context.Context, a *attempt) (function.Outputs, error) {
	if a.State.Version != stateVersion {
		return nil, failure.New(v1alpha1.ReasonInterrupted, "another release of Davit started it (format %d)", a.State.Version)
	}
	// Start takes over as soon as any job has yet to start, and rejoins the others.
	following, handOver := context.WithCancelCause(ctx)
	defer handOver(nil)
	outputs, err := k.run(following, a, func(ctx context.Context, _ int, w *worker) error {
		err := w.rejoin(ctx)
		if errors.Is(err, function.ErrNotStarted) {
			handOver(err)
		}
		return err
	})
	if errors.Is(context.Cause(following), function.ErrNotStarted) {
		return nil, function.ErrNotStarted
	}
	return outputs, err
}

// run takes all jobs to their end. One that fails does not cut the others short, as a restore must not stop half way.
func (k kind) run(ctx context.Context, a *attempt, work func(ctx context.Context, index int, w *worker) error) (function.Outputs, error) {
	var jobs parallel.Group
	for i, w := range workers(a) {
		w.heard = k.progress(a)
		jobs.Go(naming(w, func() error {
			return w.follow(ctx, func(ctx context.Context) error { return work(ctx, i, w) })
		}))
		if i == 0 && a.State.Gate && jobs.Wait() != nil {
			break
		}
	}
	if err := jobs.Wait(); err != nil || k.outputs == nil {
		return nil, err
	}
	return k.outputs(&a.State)
}

// progress returns a function that shows the bytes of all jobs, if they have changed.
func (k kind) progress(a *attempt) func() {
	var shown v1alpha1.Transfer
	return func() {
		if k.transfer == nil {
			return
		}
		var done, total int64
		for _, j := range a.State.Jobs {
			found := j.Report.get()
			done, total = done+found.Done, total+found.Total
		}
		if now := k.transfer(done, total); now != shown {
			shown = now
			a.Progress(now)
		}
	}
}

func workers(a *attempt) []*worker {
	save := supervise.SharedSave(a.Save)
	all := make([]*worker, len(a.State.Jobs))
	for i, j := range a.State.Jobs {
		all[i] = &worker{job: j, env: a.Env, save: save}
	}
	return all
}

func forAll(ctx context.Context, a *attempt, do func(*worker, context.Context) error) error {
	var jobs parallel.Group
	for _, w := range workers(a) {
		jobs.Go(naming(w, func() error { return do(w, ctx) }))
	}
	return jobs.Wait()
}

// naming adds the job's subject to the error of work.
func naming(w *worker, work func() error) func() error {
	return func() error {
		err := work()
		if err != nil && w.Subject != "" {
			return failure.From(err).At("for %s %s", cmp.Or(w.Noun, "pod"), w.Subject)
		}
		return err
	}
}

// unheard is the failure of a job that exited 0 without its result having been read.
func unheard(what string) error {
	return failure.New(v1alpha1.ReasonOutputLost, "restic exited 0, but reported no %s", what).
		WithFix("check its output in the operator's log, and that it is 0.9.5 or newer")
}
