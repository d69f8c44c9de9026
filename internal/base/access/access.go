// Package access turns the Kubernetes API's refusals into failures that say how
// to fix them, and tries again what is only out of reach.
package access

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/davit/davit/internal/base/failure"
	"github.com/davit/davit/internal/base/rbac"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// Right is one verb on one resource.
type Right struct {
	Verb  string
	Group string
	// Resource is the plural name, with its subresource if any: "pods/exec".
	Resource string
	// Namespace is empty for a cluster-scoped resource.
	Namespace string
	// Name is the one object that the call is for, if known. A role may grant by name.
	Name string
}

func (r Right) String() string {
	text := r.Verb + " " + r.Resource
	if r.Group != "" {
		text += "." + r.Group
	}
	if r.Namespace == "" {
		return text + " at cluster scope"
	}
	return fmt.Sprintf("%s in namespace %q", text, r.Namespace)
}

// denial is the cause of a failure for a missing right.
type denial struct{ Right }

func (d denial) Error() string { return "the operator may not " + d.String() }

// Denied is the failure for a right that the operator lacks.
func Denied(r Right) *failure.Error {
	denied := &failure.Error{Reason: v1alpha1.ReasonForbidden, Cause: denial{r}}
	granted := ChartRules[schema.GroupResource{Group: r.Group, Resource: r.Resource}]
	switch {
	case r.Group == snapshotGroup && r.Namespace == "":
		return denied.WithFix(
			"set the chart value rbac.volumeSnapshotContents to true, or grant it with rbac.extraClusterRules")
	case r.Namespace != "" && slices.Contains(granted, r.Verb):
		return denied.WithFix("add %q to the chart value rbac.targetNamespaces", r.Namespace)
	}
	return denied.WithFix("grant it with the chart value rbac.extraRules " +
		"(which applies in rbac.targetNamespaces) or rbac.extraClusterRules")
}

const snapshotGroup = "snapshot.storage.k8s.io"

// ChartRules holds the verbs that the chart grants in a target namespace.
var ChartRules = rbac.Phases.Verbs()

// RightsOf lists the single rights that rules stand for in a namespace.
func RightsOf(namespace string, rules []rbac.Rule) []Right {
	var rights []Right
	for _, rule := range rules {
		names := rule.Names
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range rule.Groups {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					for _, name := range names {
						right := Right{Verb: verb, Group: group, Resource: resource, Namespace: namespace, Name: name}
						rights = append(rights, right)
					}
				}
			}
		}
	}
	return rights
}

// Explain turns the error of a call that needed r on the named object into a
// failure. The API's error stays in the chain, for apierrors.IsNotFound and the like.
func Explain(err error, r Right, name string) error {
	switch {
	case err == nil:
		return nil
	case IsDenied(err) && strings.Contains(err.Error(), " cannot impersonate "):
		return failure.New(v1alpha1.ReasonForbidden, "the operator may not act as the service account (%w)", err).
			WithFix("name another in serviceAccountName, or ask an admin to allow it in the chart's tenants")
	case IsDenied(err):
		denied := Denied(r)
		denied.Cause = fmt.Errorf("%w (%w)", denied.Cause, err)
		return denied
	case apierrors.IsNotFound(err) && r.Verb != "create":
		place := ""
		if r.Namespace != "" && r.Resource != "namespaces" {
			place = fmt.Sprintf(" in namespace %q", r.Namespace)
		}
		return failure.New(v1alpha1.ReasonNotFound, "%w%s", err, place).WithFix("create it, or correct the name")
	}
	return fmt.Errorf("%s, name %q: %w", r, name, err)
}

// IsDenied reports whether authorization refused a call. Admission, such as Pod
// Security or a quota, answers 403 too, but no right would help there.
func IsDenied(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ") && strings.Contains(err.Error(), `User "`)
}

// IsTransient reports whether the same call may succeed once the API server is back.
func IsTransient(err error) bool {
	if errors.Is(err, context.Canceled) {
		return false
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		// etcd refuses a large object with a plain 500.
		return (code >= 500 || code == 429 || code == 408 || code == 401) && !IsTooLarge(err)
	}
	_, isURL := errors.AsType[*url.Error](err)
	_, isNet := errors.AsType[net.Error](err)
	return isURL || isNet || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// IsTooLarge reports whether the API server or etcd refused an object for its size.
func IsTooLarge(err error) bool {
	return err != nil && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "message larger than max"))
}

// Backoff returns the pauses between tries of a call to the API server.
func Backoff() wait.DelayFunc {
	return wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 16, Cap: 2 * time.Second}.DelayFunc()
}

// Sleep pauses, and returns the cause if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// An API server that has just started denies everything until its RBAC cache has
// loaded, so a denial that follows an outage is not believed at once.
const denialGrace = 10 * time.Second

// Retry repeats a call that is safe to repeat until it succeeds, fails for good,
// or ctx ends.
func Retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	pause := Backoff()
	var outage time.Time
	for {
		value, err := call()
		switch {
		case err == nil:
			return value, nil
		case IsTransient(err):
			outage = time.Now()
		case !IsDenied(err) || time.Since(outage) > denialGrace:
			return value, err
		}
		if stopped := Sleep(ctx, pause()); stopped != nil {
			return value, fmt.Errorf("%w; the last try gave: %w", stopped, err)
		}
	}
}
