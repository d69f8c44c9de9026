package rds

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/smithy-go"

	"github.com/davit/davit/internal/access"
	"github.com/davit/davit/internal/failure"
	"github.com/davit/davit/internal/function"
	"github.com/davit/davit/internal/object"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// deadlines holds the end of each wait that has begun, by what it waits for.
type deadlines map[string]time.Time

// session is one attempt's way to RDS.
type session struct {
	service
	client    *rds.Client
	deadlines deadlines
	save      func(context.Context) error
}

// open makes a session whose waits are kept in saved, which is a part of the attempt's state.
func open[S any](a *function.Attempt[S], by login, engine string, saved *deadlines) (*session, error) {
	client, err := by.client(a.Env)
	if err != nil {
		return nil, err
	}
	if *saved == nil {
		*saved = deadlines{}
	}
	return &session{service: serviceFor(client, engine), client: client, deadlines: *saved, save: a.Save}, nil
}

// onInstances returns the session for a cluster's instances.
func (s *session) onInstances() *session {
	other := *s
	other.service = instances{s.client}
	return &other
}

// probe looks once, and may act. It returns what it saw, or "" when the wait is over.
type probe func() (pending string, err error)

// await saves the attempt's state, and repeats a probe until its goal is reached.
func (s *session) await(ctx context.Context, goal string, look probe) error {
	if _, begun := s.deadlines[goal]; !begun {
		s.deadlines[goal] = time.Now().Add(s.patience())
		if err := s.save(ctx); err != nil {
			return err
		}
	}
	return poll(ctx, goal, s.deadlines[goal], look)
}

func poll(ctx context.Context, goal string, deadline time.Time, look probe) error {
	lastSeen := "AWS has not answered"
	for began := time.Now(); ; {
		pending, err := look()
		switch {
		case err == nil && pending == "":
			return nil
		case ctx.Err() != nil:
		case isPassing(err):
			lastSeen = err.Error()
		case err != nil:
			return explain(err)
		default:
			lastSeen = pending
		}
		if ctx.Err() == nil && time.Now().After(deadline) {
			return failure.New(v1alpha1.ReasonTimedOut, "the wait for %s timed out: %s", goal, lastSeen).WithFix("look at its state and events in AWS, where it may still finish")
		}
		if access.Sleep(ctx, min(250*time.Millisecond+time.Since(began)/10, 15*time.Second)) != nil {
			return object.Unfinished(ctx, fmt.Sprintf("waiting for %s: %s", goal, lastSeen))
		}
	}
}

// read repeats a call without side effects through a short outage.
func read[T any](ctx context.Context, call func() (T, error)) (value T, _ error) {
	const patience = 2 * time.Minute
	err := poll(ctx, "an answer from AWS", time.Now().Add(patience), func() (_ string, err error) {
		value, err = call()
		return "", err
	})
	return value, err
}

func isPassing(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !untrusted && retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary
}

// explain adds a reason and a fix to a refusal from AWS.
func explain(err error) error {
	refused, fromAWS := errors.AsType[smithy.APIError](err)
	call, hasCall := errors.AsType[*smithy.OperationError](err)
	if _, explained := errors.AsType[*failure.Error](err); explained || !fromAWS || !hasCall {
		return err
	}
	failed := failure.New(v1alpha1.ReasonError, "AWS refused %s: %s: %s", call.Operation(), refused.ErrorCode(), refused.ErrorMessage())
	switch {
	case hasCode(err, "AccessDenied", "AccessDeniedException"):
		failed.Reason = v1alpha1.ReasonForbidden
		return failed.WithFix("allow rds:%s in the credentials' IAM policy", call.Operation())
	case hasCode(err, "InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken"):
		failed.Reason = v1alpha1.ReasonForbidden
		return failed.WithFix("check the keys that credentialsSource selects")
	case strings.Contains(refused.ErrorCode(), "NotFound"):
		failed.Reason = v1alpha1.ReasonNotFound
	}
	return failed.WithFix("check the phase's arguments, and the database's state in AWS")
}

func (s *session) absent(noun, id string) *failure.Error {
	return failure.New(v1alpha1.ReasonNotFound, "there is no %s %q in the region %s", noun, id, s.client.Options().Region).
		WithFix("check the identifier, the region and dbEngine")
}

// find returns nil for a database that is absent.
func (s *session) find(ctx context.Context, id string) (*database, error) {
	return read(ctx, func() (*database, error) { return s.describe(ctx, id) })
}

func (s *session) usableSnapshot(ctx context.Context, id string) (*snapshot, error) {
	found, err := read(ctx, func() (*snapshot, error) { return s.describeSnapshot(ctx, id) })
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, s.absent(s.noun()+" snapshot", id).At("args.snapshotID")
	case found.status != available:
		return nil, failure.New(v1alpha1.ReasonError, "the snapshot %q is %s, not available", id, found.status).WithFix("wait for it, or use another").At("args.snapshotID")
	}
	return found, nil
}

const (
	available = "available"
	deleting  = "deleting"
)

// isHopeless reports whether a status never turns into available by itself.
func isHopeless(status string) bool {
	return slices.Contains([]string{"failed", deleting, "deleted", "stopped", "restore-error"}, status) ||
		strings.HasPrefix(status, "incompatible-") || strings.HasPrefix(status, "inaccessible-")
}

// towardsAvailable is the verdict of a probe on a status.
func towardsAvailable(what, status string) (pending string, _ error) {
	switch {
	case status == available:
		return "", nil
	case isHopeless(status):
		return "", failure.New(v1alpha1.ReasonError, "%s is %s", what, status).WithFix("look at its events in AWS")
	}
	return "it is " + status, nil
}

// awaitAvailable waits for a database that exists. A resourceID, if given, must be its own.
func (s *session) awaitAvailable(ctx context.Context, id, resourceID string) (found *database, _ error) {
	what := fmt.Sprintf("the %s %q", s.noun(), id)
	err := s.await(ctx, what, func() (_ string, err error) {
		if found, err = s.describe(ctx, id); err != nil {
			return "", err
		}
		if found == nil {
			// AWS may list it a moment after it has accepted it.
			return "it does not exist", nil
		}
		if resourceID != "" && found.resourceID != resourceID {
			return "", failure.New(v1alpha1.ReasonError, "%s was replaced by another of the same name", what).WithFix("pause whatever else manages it, and restore again")
		}
		return towardsAvailable(what, found.status)
	})
	return found, err
}

// askToDelete is a probe that is satisfied once the database is being deleted, or is gone.
func (s *session) askToDelete(ctx context.Context, id string) (pending string, _ error) {
	found, err := s.describe(ctx, id)
	if err != nil || found == nil || found.status == deleting {
		return "", err
	}
	err = s.delete(ctx, id)
	if hasCode(err, "InvalidDBInstanceState", "InvalidDBClusterState") {
		return err.Error(), nil
	}
	return "", err
}
