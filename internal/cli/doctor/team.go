package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/davit/davit/internal/base/access"
	"github.com/davit/davit/internal/base/claim"
	"github.com/davit/davit/internal/base/rbac"
	"github.com/davit/davit/internal/cli/connect"
	davit "github.com/davit/davit/pkg/apis/davit/v1alpha1"
)

// checkClaim is checkOperator for a team's namespace. It needs no right in the operator's.
func (e *exam) checkClaim(ctx context.Context, lease *coordinationv1.Lease) error {
	home := claim.OperatorOf(lease)
	err := e.RequireOperator(ctx)
	problem := lease.Annotations[davit.ProblemAnnotation]
	switch {
	case errors.Is(err, connect.ErrNoOperator):
		e.found(Failed, "start it again, or enrol the namespace in another release",
			"the operator in namespace %q has claimed this namespace, and does not run", home)
	case err != nil:
		return err
	case problem != "":
		e.failedWith(errors.New("nothing starts in this namespace, as " + problem))
	default:
		e.working = true
		e.found(OK, "", "the operator in namespace %q serves this namespace as a team's", home)
	}
	if rival := lease.Annotations[davit.WantedByAnnotation]; rival != "" {
		e.found(Warning, "enrol it in only one release", "the operator in namespace %q has asked for it too", rival)
	}
	return nil
}

func (e *exam) checkTeamRights(ctx context.Context) error {
	account := access.TeamAccount(e.Namespace, "")
	lacking, err := e.lacking(ctx, account,
		access.RightsOf(e.Namespace, slices.Concat(rbac.PhasesMinimum, rbac.TeamMinimum)))
	if err != nil {
		return err
	}
	if len(lacking) == 0 {
		e.found(OK, "", "phases can run as the service account %s", account)
		return nil
	}
	fix := fmt.Sprintf("kubectl create rolebinding davit --clusterrole=edit --serviceaccount=%s:%s -n %[1]s",
		account.Namespace, account.Name)
	e.found(Failed, fix, "the service account %s may not %s", account, strings.Join(lacking, ", "))
	return nil
}
