package archive

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/runtime/function"
	"github.com/davit/davit/internal/runtime/phaseenv"
)

// Restore is the function RestoreObjects.
var Restore = function.Define(function.Spec[restoreArgs, restoreState]{
	Name: "RestoreObjects", Summary: "Creates the objects of an archive that BackupObjects has made.",
	Resume: function.Reattach,
	Effects: func(*phaseenv.Env, restoreArgs) function.Effects {
		return function.Effects{Objects: true, Rules: true}
	},
	Check: func(_ context.Context, env *phaseenv.Env, _ restoreArgs) error {
		_, err := checkProfile(env)
		return err
	},
	Start: restore,
	// Each step can be repeated, and needs the arguments.
	Rejoin: func(context.Context, *function.Attempt[restoreState]) (function.Outputs, error) {
		return nil, function.ErrNotStarted
	},
})

type restoreState struct {
	// Planned says that the plan was good. Controllers may since have changed what this attempt has created.
	Planned bool `json:"planned"`
}

// What to do with a live object that differs from the saved one.
const (
	refuse  = "refuse"
	keep    = "keep"
	replace = "replace"
)

type restoreArgs struct {
	Path      string `json:"path" required:"true" doc:"The output path of BackupObjects."`
	SHA256    string `json:"sha256" required:"true" doc:"The output sha256 of BackupObjects."`
	Namespace string `json:"namespace" doc:"Where the objects go. Unset, where they came from. Another makes a clone."`
	Existing  string `json:"existing" default:"refuse" doc:"If live objects differ: refuse, keep or replace."`
	Start     bool   `json:"start" doc:"Lets a clone run, and whatever an earlier restore has held."`
	Classes   words  `json:"storageClasses" doc:"Storage classes to change, each as OLD=NEW."`
	ChoiceArgs
	Names words `json:"names" doc:"Only these objects, each as KIND/NAME or KIND. Unset, all."`

	Step      string `json:"step" doc:"prepare, start or finish, for a part of the restore. Unset, all at once."`
	Databases words  `json:"databases" doc:"The workloads that the step start starts, each as KIND/NAME."`
	Replace   words  `json:"replace" doc:"The tokens of the live objects that davit restore has planned to replace."`
	Keep      words  `json:"keep" doc:"The tokens of those that it has planned to keep."`

	ReadyTimeout time.Duration `json:"readyTimeout" doc:"How long to wait for the workloads. Unset, it does not wait."`
	DryRun       bool          `json:"dryRun" doc:"Creates nothing, and has the API server judge each object."`
}

var checksumSyntax = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

func (a restoreArgs) Validate() error {
	if !slices.Contains([]string{refuse, keep, replace}, a.Existing) {
		return failure.InvalidArgument("%q is not known", a.Existing).WithFix("use refuse, keep or replace").
			At("args.existing")
	}
	if !slices.Contains([]string{"", StepPrepare, StepStart, StepFinish}, a.Step) {
		return failure.InvalidArgument("%q is not known", a.Step).WithFix("use prepare, start or finish").
			At("args.step")
	}
	if !checksumSyntax.MatchString(a.SHA256) && !function.IsPending(a.SHA256) {
		return failure.InvalidArgument("it is no SHA-256").WithFix("give 64 hex digits").At("args.sha256")
	}
	_, classErr := a.classes()
	_, choiceErr := a.parse()
	return cmp.Or(classErr, choiceErr)
}

func (a restoreArgs) classes() (map[string]string, error) {
	classes := map[string]string{}
	for _, pair := range a.Classes {
		// An empty OLD stands for the claims that have no class.
		old, class, _ := strings.Cut(pair, "=")
		if class == "" {
			return nil, failure.InvalidArgument("%q is not OLD=NEW", pair).
				WithFix("write it like gp2=gp3").At("args.storageClasses")
		}
		classes[old] = class
	}
	return classes, nil
}

func restore(ctx context.Context, attempt *function.Attempt[restoreState], args restoreArgs) (function.Outputs, error) {
	from, err := Open(ctx, attempt.Env, args.Path, args.SHA256)
	if err != nil {
		return nil, err
	}
	if args.DryRun {
		return drill(ctx, attempt.Env, from.source, args)
	}
	r, err := newRestorer(ctx, attempt.Env, from.source, args)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.survey(ctx), r.checkListed()); err != nil {
		return nil, err
	}
	// The first step has planned for the later ones. To refuse in those would leave the application down.
	if !attempt.State.Planned && (r.step == "" || r.step == StepPrepare) {
		if err := r.plan(ctx); err != nil {
			return nil, err
		}
	}
	attempt.State.Planned = true
	if err := attempt.Save(ctx); err != nil {
		return nil, err
	}
	if err := r.applyAll(ctx); err != nil {
		return nil, err
	}
	r.warn()
	if err := r.settle(ctx, args.ReadyTimeout); err != nil {
		return nil, err
	}
	return function.Outputs{"namespace": r.to, "count": r.restored.Load()}, nil
}
