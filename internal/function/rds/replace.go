package rds

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/rds"

	"github.com/davit/davit/internal/failure"
	"github.com/davit/davit/pkg/apis/cr/v1alpha1"
)

// stage is how far a replacement has come. Each is saved before it acts.
type stage string

const (
	checking   stage = ""
	removing   stage = "removing"
	requesting stage = "requesting"
	starting   stage = "starting"
)

// replacement is the restore of a snapshot under the name of a database that may exist.
type replacement struct {
	Stage   stage   `json:"stage"`
	ID      string  `json:"id"`
	Network network `json:"network"`
	Engine  string  `json:"engine"`
	// ResourceID is the old database's while removing, and the new one's while starting.
	// A name proves nothing: a tool that manages the database creates an empty one at once.
	ResourceID string `json:"resourceID,omitempty"`
}

func replace(ctx context.Context, s *session, r *replacement, args restoreArgs) error {
	if r.Stage != starting {
		from, err := s.usableSnapshot(ctx, args.SnapshotID)
		if err == nil && r.Stage == checking {
			err = r.check(ctx, s, from, args)
		}
		if err == nil && r.Stage == removing {
			err = r.remove(ctx, s)
		}
		if err == nil {
			err = r.request(ctx, s, from)
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.awaitAvailable(ctx, r.ID, r.ResourceID); err != nil {
		return err
	}
	if aurora, isCluster := s.service.(clusters); isCluster {
		return r.serve(ctx, s, aurora)
	}
	return nil
}

// check finds what would make the restore fail once the old database is gone.
func (r *replacement) check(ctx context.Context, s *session, from *snapshot, args restoreArgs) error {
	old, err := s.find(ctx, args.InstanceID)
	if err != nil {
		return err
	}
	in := args.network(old)
	if err := s.checkSubnetGroup(ctx, in.SubnetGroup); err != nil {
		return err
	}
	switch {
	case old == nil:
		*r = replacement{Stage: requesting, ID: args.InstanceID, Network: in, Engine: from.engine}
	case old.protected:
		return failure.New(v1alpha1.ReasonError, "the %s %q has deletion protection", s.noun(), args.InstanceID).
			WithFix("turn that off, or restore under another name").At("args.instanceID")
	case from.automated && strings.EqualFold(from.source, args.InstanceID):
		return invalid("%q is an automated snapshot, which AWS deletes with its %s", from.id, s.noun()).
			WithFix("copy it to a manual snapshot, or restore under another name").At("args.snapshotID")
	default:
		*r = replacement{Stage: removing, ID: args.InstanceID, Network: in, Engine: from.engine, ResourceID: old.resourceID}
	}
	return nil
}

func (s *session) checkSubnetGroup(ctx context.Context, name string) error {
	missing, err := read(ctx, func() (bool, error) {
		_, err := s.client.DescribeDBSubnetGroups(ctx, &rds.DescribeDBSubnetGroupsInput{DBSubnetGroupName: &name})
		// A policy that was written for Kanister does not allow this call.
		return hasCode(err, "DBSubnetGroupNotFound"), unless(err, "DBSubnetGroupNotFound", "AccessDenied")
	})
	if missing {
		return s.absent("subnet group", name).WithFix("name the one that the database is to be in").At("args.dbSubnetGroup")
	}
	return err
}

func (r *replacement) remove(ctx context.Context, s *session) error {
	// A cluster's instances go first, and take as long as any other.
	members := s.onInstances()
	err := members.await(ctx, fmt.Sprintf("the deletion of the instances of %q", r.ID), func() (pending string, _ error) {
		old, err := s.describe(ctx, r.ID)
		if err != nil || old == nil || old.resourceID != r.ResourceID {
			return "", err
		}
		for _, member := range old.members {
			if _, err := members.askToDelete(ctx, member); err != nil {
				return "", err
			}
			pending = fmt.Sprintf("%q still exists", member)
		}
		return pending, nil
	})
	if err != nil {
		return err
	}
	err = s.await(ctx, fmt.Sprintf("the deletion of the %s %q", s.noun(), r.ID), func() (string, error) {
		old, err := s.describe(ctx, r.ID)
		if err != nil || old == nil || old.resourceID != r.ResourceID {
			return "", err
		}
		refusal, err := s.askToDelete(ctx, r.ID)
		return strings.TrimSpace("it is " + old.status + " " + refusal), err
	})
	if err == nil {
		r.Stage, r.ResourceID = requesting, ""
	}
	return err
}

func (r *replacement) request(ctx context.Context, s *session, from *snapshot) error {
	return s.await(ctx, fmt.Sprintf("AWS to accept the restore of %q", r.ID), func() (string, error) {
		resourceID, err := s.restore(ctx, from, r.ID, r.Network)
		if hasCode(err, "DBInstanceAlreadyExists", "DBClusterAlreadyExists") {
			return "", failure.New(v1alpha1.ReasonInterrupted, "the %s %q exists again: either the answer to the restore was lost, or something else has created it", s.noun(), r.ID).
				WithFix("check its data, or restore again")
		}
		if err == nil {
			r.Stage, r.ResourceID = starting, resourceID
		}
		return "", err
	})
}

func (r *replacement) serve(ctx context.Context, s *session, aurora clusters) error {
	id, members := r.ID+"-instance-1", s.onInstances()
	err := s.await(ctx, fmt.Sprintf("AWS to accept the instance %q", id), func() (string, error) {
		cluster, err := s.describe(ctx, r.ID)
		if err != nil || cluster != nil && slices.Contains(cluster.members, strings.ToLower(id)) {
			return "", err
		}
		return "", aurora.addInstance(ctx, r.ID, id, r.Engine)
	})
	if err == nil {
		_, err = members.awaitAvailable(ctx, id, "")
	}
	return err
}
