package engine

import (
	"context"

	"github.com/davit/davit/internal/runtime/param"
)

// readServers adds .Servers to the parameters. It needs the compiled action and the resolved options.
// Like a Secret, what it finds is never stored, and is read again after a restart.
func (a *action) readServers(ctx context.Context) {
	if a.params == nil || a.plan == nil || !a.plan.Names("Servers") {
		return
	}
	missing := param.ReadServers(ctx, a.secretReader(), a.Spec, a.params, a.plan.Names)
	a.missing = append(a.missing, missing...)
	a.run.masker.Add(param.ServerPasswords(a.params)...)
	a.run.masker.Guard(param.ServerCredentials(a.params, a.Spec))
	a.run.recordSecretVersions()
}
