package access

import (
	"context"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
)

// A right that is revoked in this time is still named, by the call that needs it.
const grantLifetime = 5 * time.Minute

// Reviewer asks the API server which rights the caller has.
type Reviewer struct {
	client authorization.SelfSubjectAccessReviewInterface
	// granted holds the time of the last yes, by Right.
	granted sync.Map
}

// NewReviewer returns a Reviewer that remembers grants for a while, and never denials.
func NewReviewer(client authorization.AuthorizationV1Interface) *Reviewer {
	return &Reviewer{client: client.SelfSubjectAccessReviews()}
}

// Allowed reports whether the caller has the right.
func (r *Reviewer) Allowed(ctx context.Context, right Right) (bool, error) {
	if stored, ok := r.granted.Load(right); ok {
		if since, _ := stored.(time.Time); time.Since(since) < grantLifetime {
			return true, nil
		}
	}
	question := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: right.Attributes()},
	}
	answer, err := Retry(ctx, func() (*authorizationv1.SelfSubjectAccessReview, error) {
		return r.client.Create(ctx, question, metav1.CreateOptions{})
	})
	if err != nil {
		return false, err
	}
	if answer.Status.Allowed {
		r.granted.Store(right, time.Now())
	}
	return answer.Status.Allowed, nil
}

// Attributes is the right as an access review asks for it.
func (r Right) Attributes() *authorizationv1.ResourceAttributes {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	return &authorizationv1.ResourceAttributes{
		Namespace:   r.Namespace,
		Verb:        r.Verb,
		Group:       r.Group,
		Resource:    resource,
		Subresource: subresource,
		Name:        r.Name,
	}
}
