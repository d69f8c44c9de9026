# For promtool. Each fault begins at minute 10, and the operator vanishes at minute 100.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'davit_phases_running{namespace="kanister"}', values: 0+0x100}
      - {series: 'davit_schedule_overdue_seconds{namespace="kanister", schedule="late"}', values: 0+0x9 0+60x90}
      - {series: 'davit_schedule_overdue_seconds{namespace="kanister", schedule="fine"}', values: 0+0x100}
      - {series: 'davit_schedule_overdue_seconds{namespace="another", schedule="foreign"}', values: 9999+0x100}
      - {series: 'davit_schedule_drill_failed{namespace="kanister", schedule="unproven"}', values: 0+0x9 1+0x90}
      - {series: 'davit_schedule_pruning_failing{namespace="kanister", schedule="stuck"}', values: 0+0x9 1+0x90}
      - {series: 'davit_schedule_pruning_failing{namespace="kanister", schedule="recovers"}', values: 0+0x9 1+0x20 0+0x69}
      - {series: 'davit_schedule_copy_failing{namespace="kanister", schedule="single"}', values: 0+0x9 1+0x90}
      - {series: 'davit_schedule_ready{namespace="kanister", schedule="mistyped"}', values: 1+0x9 0+0x90}
      - {series: 'davit_backups{namespace="kanister", state="Available"}', values: 5+0x100}
      - {series: 'davit_backups{namespace="kanister", state="Lost"}', values: 0+0x9 1+0x90}
      - {series: 'davit_backups_uncatalogued{namespace="kanister"}', values: 0+0x9 1+0x90}
      - {series: 'davit_schedule_backup_failed{namespace="kanister", team="red", schedule="broken"}', values: 0+0x9 1+0x9 0+0x80}
      - {series: 'davit_schedule_overdue_seconds{namespace="kanister", schedule="patient"}', values: 0+0x9 0+60x90}
      - {series: 'davit_schedule_late_after_seconds{namespace="kanister", schedule="patient"}', values: 4800+0x100}
      - {series: 'davit_notifications_pending{namespace="kanister"}', values: 0+0x9 1+0x90}
    alert_rule_test:
      - {alertname: DavitBackupFailed, eval_time: 9m}
      - alertname: DavitBackupFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kanister, team: red, schedule: broken, severity: critical}
            exp_annotations: {summary: "The latest backup of the Schedule red/broken failed; davit schedule list has the cause."}
      - {alertname: DavitBackupFailed, eval_time: 20m}
      - {alertname: DavitNotificationsStuck, eval_time: 24m}
      - alertname: DavitNotificationsStuck
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: kanister, severity: warning}
            exp_annotations: {summary: "Messages wait for notifyURL; run davit notify test."}
      - {alertname: DavitBackupLost, eval_time: 9m}
      - alertname: DavitBackupLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kanister, severity: critical}
            exp_annotations: {summary: "A backup is missing, damaged or overwritten; see davit backups --state Lost."}
      - {alertname: DavitCatalogueFailing, eval_time: 39m}
      - alertname: DavitCatalogueFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {namespace: kanister, severity: warning}
            exp_annotations: {summary: "A backup's record cannot be written to its store, so a new cluster would not find it."}
      - {alertname: DavitBackupLate, eval_time: 70m}
      - alertname: DavitBackupLate
        eval_time: 71m
        exp_alerts:
          - exp_labels: {namespace: kanister, schedule: late, severity: critical}
            exp_annotations: {summary: The Schedule late has no complete backup for a slot that is long past.}
      - alertname: DavitBackupLate
        eval_time: 91m
        exp_alerts:
          - exp_labels: {namespace: kanister, schedule: late, severity: critical}
            exp_annotations: {summary: The Schedule late has no complete backup for a slot that is long past.}
          - exp_labels: {namespace: kanister, schedule: patient, severity: critical}
            exp_annotations: {summary: The Schedule patient has no complete backup for a slot that is long past.}
      - {alertname: DavitDrillFailed, eval_time: 9m}
      - alertname: DavitDrillFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kanister, schedule: unproven, severity: critical}
            exp_annotations: {summary: The latest drill of the Schedule unproven did not restore its backup.}
      - {alertname: DavitDeleteFailed, eval_time: 30m}
      - alertname: DavitDeleteFailed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {namespace: kanister, schedule: stuck, severity: warning}
            exp_annotations: {summary: The Schedule stuck cannot delete an expired backup.}
      - {alertname: DavitCopyFailed, eval_time: 39m}
      - alertname: DavitCopyFailed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {namespace: kanister, schedule: single, severity: warning}
            exp_annotations: {summary: The Schedule single cannot make the second copy of a backup.}
      - {alertname: DavitScheduleNotReady, eval_time: 19m}
      - alertname: DavitScheduleNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: kanister, schedule: mistyped, severity: warning}
            exp_annotations: {summary: The Schedule mistyped has a mistake; see its condition Ready.}
      - {alertname: DavitAbsent, eval_time: 110m}
      - alertname: DavitAbsent
        eval_time: 125m
        exp_alerts:
          - exp_labels: {namespace: kanister, severity: critical}
            exp_annotations: {summary: "The operator is down or not scraped, so no other alert of Davit can fire."}
