package rds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"
	"github.com/aws/smithy-go"
	"sigs.k8s.io/yaml"
)

// service hides that RDS has each call once for instances and once for Aurora's clusters.
type service interface {
	// noun is "instance" or "cluster".
	noun() string
	patience() time.Duration
	// describe and describeSnapshot return nil for what is absent.
	describe(ctx context.Context, id string) (*database, error)
	describeSnapshot(ctx context.Context, id string) (*snapshot, error)
	createSnapshot(ctx context.Context, databaseID, id string) error
	deleteSnapshot(ctx context.Context, id string) error
	// delete takes no final snapshot.
	delete(ctx context.Context, id string) error
	// restore returns the new database's resource ID.
	restore(ctx context.Context, from *snapshot, id string, in network) (string, error)
}

func serviceFor(client *rds.Client, engine string) service {
	if isAurora(engine) {
		return clusters{client}
	}
	return instances{client}
}

func isAurora(engine string) bool {
	return slices.Contains([]string{"aurora", "aurora-mysql", "aurora-postgresql"}, engine)
}

// database is an instance or a cluster.
type database struct {
	network
	// resourceID tells it from an earlier or later one of the same name.
	resourceID, status string
	protected          bool
	members            []string
	storageGiB, port   int32
	host, masterUser   string
}

type network struct {
	SecurityGroups []string `json:"securityGroups,omitempty"`
	SubnetGroup    string   `json:"subnetGroup,omitempty"`
}

func (n network) groupsAsYAML() string {
	text, _ := yaml.Marshal(append([]string{}, n.SecurityGroups...)) // Strings always encode.
	return string(text)
}

type snapshot struct {
	id, status, source    string
	engine, engineVersion string
	automated             bool
}

func groupIDs(memberships []types.VpcSecurityGroupMembership) []string {
	var ids []string
	for _, membership := range memberships {
		if aws.ToString(membership.Status) != "removing" {
			ids = append(ids, aws.ToString(membership.VpcSecurityGroupId))
		}
	}
	return ids
}

// hasCode reports whether AWS refused a call with one of the codes. RDS ends some with "Fault".
func hasCode(err error, codes ...string) bool {
	refused, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, strings.TrimSuffix(refused.ErrorCode(), "Fault"))
}

func unless(err error, harmlessCodes ...string) error {
	if hasCode(err, harmlessCodes...) {
		return nil
	}
	return err
}

type instances struct{ client *rds.Client }

func (instances) noun() string            { return "instance" }
func (instances) patience() time.Duration { return 20 * time.Minute }

func (s instances) describe(ctx context.Context, id string) (*database, error) {
	answer, err := s.client.DescribeDBInstances(ctx, &rds.DescribeDBInstancesInput{DBInstanceIdentifier: &id})
	if err != nil || len(answer.DBInstances) == 0 {
		return nil, unless(err, "DBInstanceNotFound")
	}
	instance := answer.DBInstances[0]
	found := &database{
		resourceID: aws.ToString(instance.DbiResourceId), status: aws.ToString(instance.DBInstanceStatus), protected: aws.ToBool(instance.DeletionProtection),
		storageGiB: aws.ToInt32(instance.AllocatedStorage), masterUser: aws.ToString(instance.MasterUsername),
	}
	found.SecurityGroups = groupIDs(instance.VpcSecurityGroups)
	if instance.DBSubnetGroup != nil {
		found.SubnetGroup = aws.ToString(instance.DBSubnetGroup.DBSubnetGroupName)
	}
	if instance.Endpoint != nil {
		found.host, found.port = aws.ToString(instance.Endpoint.Address), aws.ToInt32(instance.Endpoint.Port)
	}
	return found, nil
}

func (s instances) describeSnapshot(ctx context.Context, id string) (*snapshot, error) {
	answer, err := s.client.DescribeDBSnapshots(ctx, &rds.DescribeDBSnapshotsInput{DBSnapshotIdentifier: &id, IncludeShared: sharedIfARN(id)})
	if err != nil || len(answer.DBSnapshots) == 0 {
		return nil, unless(err, "DBSnapshotNotFound")
	}
	found := answer.DBSnapshots[0]
	return &snapshot{
		id: id, status: aws.ToString(found.Status), source: aws.ToString(found.DBInstanceIdentifier),
		engine: aws.ToString(found.Engine), automated: aws.ToString(found.SnapshotType) == "automated",
	}, nil
}

// sharedIfARN finds another account's snapshot, which only its ARN can name.
func sharedIfARN(id string) *bool {
	if strings.HasPrefix(id, "arn:") {
		return new(true)
	}
	return nil
}

func (s instances) createSnapshot(ctx context.Context, databaseID, id string) error {
	_, err := s.client.CreateDBSnapshot(ctx, &rds.CreateDBSnapshotInput{DBInstanceIdentifier: &databaseID, DBSnapshotIdentifier: &id})
	return unless(err, "DBSnapshotAlreadyExists")
}

func (s instances) deleteSnapshot(ctx context.Context, id string) error {
	_, err := s.client.DeleteDBSnapshot(ctx, &rds.DeleteDBSnapshotInput{DBSnapshotIdentifier: &id})
	return unless(err, "DBSnapshotNotFound")
}

func (s instances) delete(ctx context.Context, id string) error {
	_, err := s.client.DeleteDBInstance(ctx, &rds.DeleteDBInstanceInput{DBInstanceIdentifier: &id, SkipFinalSnapshot: new(true)})
	return unless(err, "DBInstanceNotFound")
}

func (s instances) restore(ctx context.Context, from *snapshot, id string, in network) (string, error) {
	answer, err := s.client.RestoreDBInstanceFromDBSnapshot(ctx, &rds.RestoreDBInstanceFromDBSnapshotInput{
		DBSnapshotIdentifier: &from.id, DBInstanceIdentifier: &id, DBSubnetGroupName: &in.SubnetGroup, VpcSecurityGroupIds: in.SecurityGroups,
	})
	if err != nil {
		return "", err
	}
	if answer.DBInstance == nil {
		return "", fmt.Errorf("the answer of AWS does not describe the instance %q", id)
	}
	return aws.ToString(answer.DBInstance.DbiResourceId), nil
}

type clusters struct{ client *rds.Client }

func (clusters) noun() string            { return "cluster" }
func (clusters) patience() time.Duration { return 10 * time.Minute }

func (s clusters) describe(ctx context.Context, id string) (*database, error) {
	answer, err := s.client.DescribeDBClusters(ctx, &rds.DescribeDBClustersInput{DBClusterIdentifier: &id})
	if err != nil || len(answer.DBClusters) == 0 {
		return nil, unless(err, "DBClusterNotFound")
	}
	cluster := answer.DBClusters[0]
	found := &database{
		resourceID: aws.ToString(cluster.DbClusterResourceId), status: aws.ToString(cluster.Status), protected: aws.ToBool(cluster.DeletionProtection),
		network: network{SecurityGroups: groupIDs(cluster.VpcSecurityGroups), SubnetGroup: aws.ToString(cluster.DBSubnetGroup)},
	}
	for _, member := range cluster.DBClusterMembers {
		found.members = append(found.members, aws.ToString(member.DBInstanceIdentifier))
	}
	return found, nil
}

func (s clusters) describeSnapshot(ctx context.Context, id string) (*snapshot, error) {
	answer, err := s.client.DescribeDBClusterSnapshots(ctx, &rds.DescribeDBClusterSnapshotsInput{DBClusterSnapshotIdentifier: &id, IncludeShared: sharedIfARN(id)})
	if err != nil || len(answer.DBClusterSnapshots) == 0 {
		return nil, unless(err, "DBClusterSnapshotNotFound")
	}
	found := answer.DBClusterSnapshots[0]
	return &snapshot{
		id: id, status: aws.ToString(found.Status), source: aws.ToString(found.DBClusterIdentifier),
		engine: aws.ToString(found.Engine), engineVersion: aws.ToString(found.EngineVersion), automated: aws.ToString(found.SnapshotType) == "automated",
	}, nil
}

func (s clusters) createSnapshot(ctx context.Context, databaseID, id string) error {
	_, err := s.client.CreateDBClusterSnapshot(ctx, &rds.CreateDBClusterSnapshotInput{DBClusterIdentifier: &databaseID, DBClusterSnapshotIdentifier: &id})
	return unless(err, "DBClusterSnapshotAlreadyExists")
}

func (s clusters) deleteSnapshot(ctx context.Context, id string) error {
	_, err := s.client.DeleteDBClusterSnapshot(ctx, &rds.DeleteDBClusterSnapshotInput{DBClusterSnapshotIdentifier: &id})
	return unless(err, "DBClusterSnapshotNotFound")
}

func (s clusters) delete(ctx context.Context, id string) error {
	_, err := s.client.DeleteDBCluster(ctx, &rds.DeleteDBClusterInput{DBClusterIdentifier: &id, SkipFinalSnapshot: new(true)})
	return unless(err, "DBClusterNotFound")
}

func (s clusters) restore(ctx context.Context, from *snapshot, id string, in network) (string, error) {
	answer, err := s.client.RestoreDBClusterFromSnapshot(ctx, &rds.RestoreDBClusterFromSnapshotInput{
		SnapshotIdentifier: &from.id, DBClusterIdentifier: &id, Engine: &from.engine, EngineVersion: &from.engineVersion,
		DBSubnetGroupName: &in.SubnetGroup, VpcSecurityGroupIds: in.SecurityGroups,
	})
	if err != nil {
		return "", err
	}
	if answer.DBCluster == nil {
		return "", fmt.Errorf("the answer of AWS does not describe the cluster %q", id)
	}
	return aws.ToString(answer.DBCluster.DbClusterResourceId), nil
}

// addInstance gives a restored cluster the instance that serves it.
func (s clusters) addInstance(ctx context.Context, clusterID, id, engine string) error {
	_, err := s.client.CreateDBInstance(ctx, &rds.CreateDBInstanceInput{
		DBClusterIdentifier: &clusterID, DBInstanceIdentifier: &id, Engine: &engine, DBInstanceClass: new("db.r5.large"),
	})
	return err
}
