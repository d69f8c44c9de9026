package reference

var listedBackups = Family{
	Title: "Listed backups",
	Notes: []string{
		"The Blueprint `builtin/backups` calls these for `davit backups verify`, `ls` and `download`, " +
			"and for a Schedule's second copy. " +
			"The two that verify work on the receipts of the Backup that their action means. " +
			"They fail with the reason `BackupMissing` or `BackupDamaged` for a loss, " +
			"and with another if they cannot tell.",
	},
	Entries: []Entry{{
		Name: "VerifyObjects", Rights: podRights, Resume: rejoinsPod, TestedAgainst: "A real cluster and SeaweedFS",
		Notes: []string{
			"The operator itself asks whether objects exist. A pod does the work if there is data to read, " +
				"if the Profile is local, or if there is a `namespace` or a `podOverride`.",
		},
		Example: `
read: true
restricted: true`,
	}, {
		Name: "VerifySnapshots", Rights: passwordRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Notes: []string{
			"It does not repeat a check that an earlier action of the set has made. " +
				"If a repository fails its check, the snapshot is read whole, and that decides.",
		},
		Example: `
read: true
restricted: true`,
	}, {
		Name: "OpenBackup", Rights: passwordRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Notes: []string{
			"The pod ends when its client releases it, or a minute after the client's last sign of life.",
		},
		Example: `restricted: true`,
	}, {
		Name: "CopyObjects", Rights: copyRights, Resume: rejoinsPod, TestedAgainst: "A real cluster and MinIO",
		Notes: []string{
			"Each object is checked against its receipt, and stored at the same path with this Profile's key and lock.",
		},
		Example: `restricted: true`,
	}, {
		Name: "CopySnapshots", Rights: copyRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Notes:   []string{"Only the data that the copy's repository lacks is uploaded. The whole copy is then read."},
		Example: `restricted: true`,
	}, {
		Name: "DeleteObjects", Rights: "None", Resume: "It is repeated.", TestedAgainst: "A real cluster and MinIO",
		Notes: []string{"It runs in the operator, and spares an object that another run has written since."},
	}, {
		Name: "DeleteSnapshots", Rights: passwordRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Notes:   []string{"It also removes the data that no snapshot needs any more."},
		Example: `restricted: true`,
	}},
}

const passwordRights = "`get` on the Secret of a repository's password; " + podRights

const copyRights = "`get` on the backup's Profile and its Secrets; " + podRights
