package reference

const (
	moto         = "moto, an emulator of AWS"
	motoPostgres = moto + ", and real PostgreSQL"
	forAurora    = "; for Aurora, their `DBCluster` counterparts."
	dumpImage    = "The image needs bash, tar, gzip, sed and PostgreSQL's client programs, no older than the server; Davit brings kando. The pod needs room for the uncompressed dumps in its temporary folder."
)

var (
	snapshotIDOutput = Output{"snapshotID", "The snapshot's identifier."}
	instanceIDOutput = Output{"instanceID", "As given."}
	groupsOutput     = Output{"securityGroupID", "The VPC security groups, as the text of a YAML list."}
)

var amazonRDS = Family{
	Title: "Amazon RDS",
	Notes: []string{
		"These call AWS from the operator, through the configured proxy and CAs, and never fall back on the node's role. " +
			"`AWS_ENDPOINT_URL_RDS` in the operator's environment replaces the endpoint. " +
			"A `dbEngine` of `aurora`, `aurora-mysql` or `aurora-postgresql` makes `instanceID` a cluster. " +
			"Each wait ends after 20 minutes, or 10 for a cluster, and outlasts outages and throttling until then.",
	},
	Entries: []Entry{{
		Name:  "CreateRDSSnapshot",
		Notes: []string{"RDS cannot abort a snapshot. After a failure or a cancellation, a warning names the one that may be left."},
		Outputs: []Output{
			snapshotIDOutput, instanceIDOutput, groupsOutput,
			{"allocatedStorage", "Such as `20GiB`; `0GiB` for Aurora."},
			{"dbSubnetGroup", "The name of the subnet group."},
		},
		Rights: "In IAM, `rds:DescribeDBInstances`, `CreateDBSnapshot` and `DescribeDBSnapshots`" + forAurora,
		Resume: "Finds its snapshot by name and waits on.", TestedAgainst: moto,
		Example: `instanceID: orders`,
	}, {
		Name: "ExportRDSSnapshotToLocation",
		Notes: []string{
			"It restores the snapshot to a temporary instance, runs `pg_dump -C --inserts` for each database in a pod, and stores a gzipped tar of `backup/<database>.sql` " +
				"at `<location.prefix>/<backupArtifactPrefix>/<backupID>`. Nothing is stored unless every dump succeeds. The temporary instance is deleted after success, failure and cancellation.",
			dumpImage,
		},
		Outputs: []Output{{"backupID", "The object's name, `backup-<10 characters>.tar.gz`."}, snapshotIDOutput, instanceIDOutput, groupsOutput},
		Rights:  "In IAM, `rds:DescribeDBInstances`, `DescribeDBSnapshots`, `RestoreDBInstanceFromDBSnapshot` and `DeleteDBInstance`. In Kubernetes, " + podRights,
		Resume:  "Finds its temporary instance by name, and rejoins its pod.", TestedAgainst: motoPostgres,
		Example: `
namespace: "{{ .Namespace.Name }}"
instanceID: orders
snapshotID: "{{ .ArtifactsIn.rds.KeyValue.snapshotID }}"
dbEngine: PostgreSQL
username: "{{ .Secrets.db.Data.username | toString }}"
password: "{{ .Secrets.db.Data.password | toString }}"`,
	}, {
		Name: "RestoreRDSSnapshot",
		Notes: []string{
			"With `snapshotID` it **deletes the instance or cluster without a final snapshot**, and makes a new one. Before that it checks that the snapshot is available, " +
				"that it is no automated snapshot which the deletion would take along, that the subnet group exists, and that deletion protection is off. " +
				"An Aurora cluster gets one instance, `<cluster>-instance-1`, of the class `db.r5.large`. A cancellation does not undo what AWS has accepted.",
			"Without `snapshotID` it loads a dump into the existing instance. Before it writes, it fetches the whole archive and checks that each of its databases is absent or has no tables. " +
				"An SQL error does not stop the load, but fails the phase at its end. Kanister loaded into tables that existed, and ignored all errors. " + dumpImage,
		},
		Outputs: []Output{{"endpoint", "The instance's host name, after loading a dump only."}},
		Rights: "In IAM, `rds:DescribeDBInstances`. For a snapshot also `DescribeDBSnapshots`, `DeleteDBInstance`, `RestoreDBInstanceFromDBSnapshot` and, if the subnet group is to be checked, `DescribeDBSubnetGroups`; " +
			"for Aurora also their `DBCluster` counterparts and `CreateDBInstance`. For a dump, in Kubernetes, " + podRights,
		Resume:        "Goes on from the last step, or rejoins its pod. `Interrupted` if AWS's answer to the restore request was lost.",
		TestedAgainst: motoPostgres,
		Example: `
instanceID: orders
snapshotID: "{{ .ArtifactsIn.rds.KeyValue.snapshotID }}"
securityGroupID: "{{ .ArtifactsIn.rds.KeyValue.securityGroupID }}"
dbSubnetGroup: "{{ .ArtifactsIn.rds.KeyValue.dbSubnetGroup }}"`,
	}, {
		Name:   "DeleteRDSSnapshot",
		Notes:  []string{"An absent snapshot is a success."},
		Rights: "In IAM, `rds:DeleteDBSnapshot` and `DescribeDBSnapshots`" + forAurora,
		Resume: "Waits on, with the same deadline.", TestedAgainst: moto,
		Example: `snapshotID: "{{ .ArtifactsIn.rds.KeyValue.snapshotID }}"`,
	}},
}
