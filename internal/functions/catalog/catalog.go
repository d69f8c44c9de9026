// Package catalog lists the functions that Blueprints can call.
package catalog

import (
	"github.com/davit/davit/internal/functions/archive"
	"github.com/davit/davit/internal/functions/backups"
	"github.com/davit/davit/internal/functions/csi"
	"github.com/davit/davit/internal/functions/diagnostics"
	"github.com/davit/davit/internal/functions/exec"
	"github.com/davit/davit/internal/functions/location"
	"github.com/davit/davit/internal/functions/objects"
	"github.com/davit/davit/internal/functions/rds"
	"github.com/davit/davit/internal/functions/restic"
	"github.com/davit/davit/internal/functions/task"
	"github.com/davit/davit/internal/runtime/function"
)

// All returns every function.
func All() function.Catalog {
	return function.NewCatalog(
		// One family to a line.
		diagnostics.CollectObjects, diagnostics.CollectLogs, diagnostics.CollectExec, diagnostics.CollectNodes, diagnostics.CollectNetwork, diagnostics.ExportDiagnostics,
		location.Delete,
		archive.Backup, archive.Restore,
		backups.VerifyObjects, restic.VerifySnapshots, backups.Open,
		backups.CopyObjects, restic.CopySnapshots, backups.DeleteObjects, restic.DeleteSnapshots,
		restic.BackupData, restic.BackupDataAll, restic.CopyVolumeData, restic.RestoreData, restic.RestoreDataAll,
		restic.DeleteData, restic.DeleteDataAll, restic.BackupDataStats, restic.CheckRepository,
		restic.BackupVolumes, restic.RestoreVolumes, restic.DrillVolumes, restic.DeleteVolumes,
		exec.KubeExec, exec.KubeExecAll,
		task.KubeTask, task.PrepareData, task.MultiContainerRun,
		objects.ScaleWorkload, objects.KubeOps, objects.Wait, objects.WaitV2,
		csi.CreateCSISnapshot, csi.CreateCSISnapshotStatic, csi.RestoreCSISnapshot, csi.DeleteCSISnapshot, csi.DeleteCSISnapshotContent,
		rds.CreateRDSSnapshot, rds.ExportRDSSnapshotToLocation, rds.RestoreRDSSnapshot, rds.DeleteRDSSnapshot,
	)
}
