package reference

const (
	realRestic   = "A real cluster, restic 0.18 and SeaweedFS"
	volumeRights = "`list` on pods; " + claimRights

	copiesExample = `
namespace: "{{ .Target.Namespace }}"
repository: "{{ .ArtifactsIn.volume.KeyValue.repository }}"
claims: "{{ .ArtifactsIn.volume.KeyValue.claim }}"
ids: "{{ .ArtifactsIn.volume.KeyValue.id }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`
)

var (
	versionOutput = Output{"version", "Always `v0.0.0`."}
	freedOutputs  = []Output{{"spaceFreed", "What `reclaimSpace` freed, such as `1024 B`."}}
	backupOutputs = []Output{
		{"backupID", "The snapshot's short ID."},
		{"backupTag", "The snapshot's tag."},
		{"fileCount", "The number of files."},
		{"size", "Their size, such as `1.250 MiB`."},
		{"phySize", "What the backup added to the repository."},
		versionOutput,
	}
)

var volumes = Family{
	Title: "Volumes through restic",
	Notes: []string{"These need a Profile. The repository lies at the given prefix in its bucket; `location.prefix` is not used. " +
		"Without `encryptionKey` the password [derives from the Profile's key](encryption.md#restic). " +
		"[volumes.md](volumes.md) covers passwords, locks and failures."},
	Entries: []Entry{{
		Name: "BackupData", Outputs: backupOutputs, Rights: execRights, Resume: rejoinsCommand, TestedAgainst: realRestic,
		Notes: []string{"The application's container must have `sh` and restic. restic 0.14 is tested too."},
		Example: `
namespace: "{{ .StatefulSet.Namespace }}"
pod: "{{ index .StatefulSet.Pods 0 }}"
container: app
includePath: /data
backupArtifactPrefix: "volumes/{{ .StatefulSet.Name }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "BackupDataAll", Rights: execRights, Resume: "Rejoins each command.", TestedAgainst: realRestic,
		Notes:   []string{"Each pod has a repository of its own, at `<prefix>/<pod>`."},
		Outputs: []Output{{"BackupAllInfo", "JSON that names each pod's snapshot. Pass it on as `backupInfo`."}, versionOutput},
		Example: `
namespace: "{{ .StatefulSet.Namespace }}"
container: app
includePath: /data
backupArtifactPrefix: "volumes/{{ .StatefulSet.Name }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "CopyVolumeData", Rights: volumeRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Notes: []string{"The snapshot's paths start with the mount path. To restore it, mount the claim there, or give `backupPath` and `restorePath`."},
		Outputs: append([]Output{
			{"backupRoot", "Where the claim was mounted."},
			{"backupArtifactLocation", "The repository's bucket and path."},
		}, backupOutputs...),
		Example: `
namespace: "{{ .PVC.Namespace }}"
volume: "{{ .PVC.Name }}"
dataArtifactPrefix: "volumes/{{ .PVC.Name }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "RestoreData", Rights: volumeRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Notes: []string{"Files that are not in the snapshot stay, unless `deleteExtra` is set. A claim that a pod uses is refused."},
		Example: `
namespace: "{{ .StatefulSet.Namespace }}"
pod: "{{ index .StatefulSet.Pods 0 }}"
backupArtifactPrefix: "volumes/{{ .StatefulSet.Name }}"
backupIdentifier: "{{ .ArtifactsIn.volume.KeyValue.id }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "RestoreDataAll", Rights: volumeRights, Resume: "Rejoins each pod.", TestedAgainst: realRestic,
		Example: `
namespace: "{{ .StatefulSet.Namespace }}"
backupArtifactPrefix: "volumes/{{ .StatefulSet.Name }}"
backupInfo: "{{ .ArtifactsIn.volumes.KeyValue.info }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "DeleteData", Outputs: freedOutputs, Rights: podRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Example: `
namespace: "{{ .Namespace.Name }}"
backupArtifactPrefix: "{{ .ArtifactsIn.volume.KeyValue.prefix }}"
backupID: "{{ .ArtifactsIn.volume.KeyValue.id }}"
reclaimSpace: true
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "DeleteDataAll", Outputs: freedOutputs, Rights: podRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Example: `
namespace: "{{ .Namespace.Name }}"
backupArtifactPrefix: "{{ .ArtifactsIn.volumes.KeyValue.prefix }}"
backupInfo: "{{ .ArtifactsIn.volumes.KeyValue.info }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "BackupVolumes", Resume: "Rejoins each pod.",
		TestedAgainst: realRestic + "; for `snapshot`, a stand-in for the CSI driver",
		Rights:        volumeRights + "; with `snapshot`, `create`, `get` and `delete` on volumesnapshots",
		Notes:         []string{"It needs `encryptionKey` or `profileKey`, as do the next three.", "A first pass has no outputs."},
		Outputs: []Output{
			{"repository", "The first claim's repository. The others lie beside it."},
			{"claims", "The claims, separated by commas."},
			{"ids", "Their snapshots' short IDs, in that order."},
			{"facts", "JSON with what was seen of each claim."},
			{"fileCount", "The number of files."},
			{"size", "Their size, such as `1.250 MiB`."},
		},
		Example: `
namespace: "{{ .Target.Namespace }}"
prefix: "volumes/{{ .Object.metadata.namespace }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "RestoreVolumes", Rights: volumeRights, Resume: "Rejoins each pod.", TestedAgainst: realRestic,
		Notes:   []string{"Files that are not in the backup are removed. A claim that a pod uses is refused."},
		Example: copiesExample,
	}, {
		Name: "DrillVolumes", Rights: podRights, Resume: "Rejoins each pod.", TestedAgainst: realRestic,
		Notes: []string{"Each folder is an emptyDir with the name `drill`."},
		Outputs: []Output{
			{"entries", "The number of files, folders and links that were restored."},
			{"size", "Their size, such as `1.250 MiB`."},
		},
		Example: copiesExample,
	}, {
		Name: "DeleteVolumes", Outputs: freedOutputs, Rights: podRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Example: copiesExample,
	}, {
		Name: "BackupDataStats", Rights: podRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Outputs: []Output{
			{"mode", "The mode that was used."},
			{"fileCount", "The number of files, or of blobs in the mode `raw-data`."},
			{"size", "Their size, such as `1.250 MiB`."},
			versionOutput,
		},
		Example: `
namespace: "{{ .Namespace.Name }}"
backupArtifactPrefix: "{{ .ArtifactsIn.volume.KeyValue.prefix }}"
backupID: "{{ .ArtifactsIn.volume.KeyValue.id }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}, {
		Name: "CheckRepository", Rights: podRights, Resume: rejoinsPod, TestedAgainst: realRestic,
		Notes: []string{"Its pod runs in the operator's namespace. Neither finding fails the phase."},
		Outputs: []Output{
			{"passwordIncorrect", "`true` or `false`."},
			{"repoUnavailable", "`true` or `false`."},
			versionOutput,
		},
		Example: `
backupArtifactPrefix: "{{ .ArtifactsIn.volume.KeyValue.prefix }}"
encryptionKey: "{{ .Secrets.restic.Data.password | toString }}"`,
	}},
}
