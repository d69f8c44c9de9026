package access

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/davit/davit/internal/base/failure"
)

// DefaultAccount is the service account of a team's set that names none.
const DefaultAccount = "davit"

// Account is a service account.
type Account struct{ Namespace, Name string }

// TeamAccount returns the account as which a team's set acts. Its name may be empty.
func TeamAccount(namespace, name string) Account {
	return Account{Namespace: namespace, Name: cmp.Or(name, DefaultAccount)}
}

func (a Account) String() string { return a.Namespace + "/" + a.Name }

// User is what the API server calls the account.
func (a Account) User() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

// Explain rewords an error of work that was done as the account. Where a right
// was missing, it names the account and the rule to add, in place of the operator and its chart.
func (a Account) Explain(err error) error {
	missing, isDenial := errors.AsType[denial](err)
	if !isDenial {
		return err
	}
	role := "a ClusterRole"
	if missing.Namespace != "" {
		role = fmt.Sprintf("a Role in namespace %q", missing.Namespace)
	}
	rule := fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s]}", missing.Group,
		missing.Resource, missing.Verb)
	text := strings.NewReplacer(
		missing.Error(), fmt.Sprintf("the service account %s may not %s", a, missing.Right),
		Denied(missing.Right).Fix, fmt.Sprintf("bind it to %s with the rule %s", role, rule),
	).Replace(err.Error())
	return failure.Reworded(text, err)
}
