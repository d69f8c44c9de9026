package phaseenv

import (
	"github.com/davit/davit/internal/runtime/param"
	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/receipt"
)

// KandoUse is what a phase's commands may ask of kando, as far as its text tells.
type KandoUse struct {
	// Transfers says that they may hand the Profile to it.
	Transfers bool
	// Pulls says that they may read. A push needs only public keys, so one that only pushes gets no secret key.
	Pulls bool
	// Rebuilds says that they push with a Profile made from its parts, which has neither the key nor the lock.
	Rebuilds bool
}

func (e *Env) profile() *param.Profile {
	if e.Params == nil {
		return nil
	}
	return e.Params.Profile
}

// NeedsOwnKando reports whether the phase's pods must have Davit's kando, since no other reads their Profile.
func (e *Env) NeedsOwnKando() bool {
	return e.Kando.Transfers && e.profile() != nil && e.profile().Protects()
}

// KandoVariables returns the environment that has a command's kando give receipts and heed the Briefing.
func (e *Env) KandoVariables() map[string]string {
	told := e.Briefing.OfObjects()
	profile := e.profile()
	if profile != nil && profile.Protects() {
		told.Protected = profile.Location.Bucket
	}
	told.Plain = e.Briefing.Plain && profile != nil && profile.Encrypts()
	variables := told.Variables()
	if e.Receipts != nil {
		variables[receipt.TokenVariable] = e.ID
	}
	return variables
}

// KandoSecrets returns the environment with which a command's kando decrypts.
func (e *Env) KandoSecrets() map[string]string {
	keys := param.KeysOf(e.profile())
	if !e.Kando.Pulls || keys.IsZero() {
		return nil
	}
	return map[string]string{crypt.KeyVariable: keys.Text()}
}
