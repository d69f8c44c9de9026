package engine

import (
	"regexp"
	"slices"

	"github.com/davit/davit/internal/base/logging"
	"github.com/davit/davit/internal/engine/blueprint"
	"github.com/davit/davit/internal/runtime/phaseenv"
	"github.com/davit/davit/internal/runtime/render"
)

var (
	saysKando = regexp.MustCompile(`\bkando\b`)
	saysPush  = regexp.MustCompile(`\blocation\s+push\b`)
	saysPull  = regexp.MustCompile(`\bpull\b`)
)

// kandoUse reads from a phase's text what its commands may ask of kando. A script may also be a file of
// the image, so a phase that is given the whole Profile, and does not show that it only pushes, may pull.
func kandoUse(phase *blueprint.Phase) phaseenv.KandoUse {
	var use struct{ profile, credential, kando, push, pull bool }
	for _, text := range phase.Texts {
		use.profile = use.profile || slices.ContainsFunc(text.Refs, isWholeProfile)
		use.credential = use.credential || slices.ContainsFunc(text.Refs, isCredential)
		use.kando = use.kando || saysKando.MatchString(text.Text)
		use.push = use.push || saysPush.MatchString(text.Text)
		use.pull = use.pull || saysPull.MatchString(text.Text)
	}
	return phaseenv.KandoUse{
		Transfers: use.profile || (use.kando && (use.push || use.pull)),
		Pulls:     (use.profile && !use.push) || ((use.profile || use.kando) && use.pull),
		Rebuilds:  use.kando && use.push && use.credential && !use.profile,
	}
}

func isWholeProfile(ref render.Ref) bool { return len(ref.Path) <= 1 && ref.Touches("Profile") }

func isCredential(ref render.Ref) bool { return ref.Touches("Profile", "Credential") }

// newPhaseEnv is newEnv for one of the action's phases.
func (a *action) newPhaseEnv(phase *blueprint.Phase, log *logging.Log, recorder phaseenv.Recorder) *phaseenv.Env {
	env := a.newEnv(log, recorder)
	// Most Profiles have neither a key nor a lock, and a long script takes time to read.
	if a.Facts.Profile != nil && (a.Facts.Profile.Encrypts() || a.Facts.Profile.Lock != "") {
		env.Kando = kandoUse(phase)
	}
	return env
}
