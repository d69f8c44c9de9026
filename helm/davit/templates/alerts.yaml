{{- if .Values.alerts.enabled }}
{{- $own := printf "{namespace=%q}" .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "davit.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "davit.labels" . | fromYaml | merge (deepCopy .Values.alerts.labels) | toYaml | nindent 4 }}
spec:
  groups:
    - name: davit
      rules:
        - alert: DavitBackupFailed
          expr: max by (namespace, team, schedule) (davit_schedule_backup_failed{{ $own }}) == 1
          labels: {severity: critical}
          annotations:
            summary: {{ "The latest backup of the Schedule {{ with $labels.team }}{{ . }}/{{ end }}{{ $labels.schedule }} failed; davit schedule list has the cause." | quote }}
        - alert: DavitBackupLate
          {{- $overdue := printf "max by (namespace, team, schedule) (davit_schedule_overdue_seconds%s)" $own }}
          {{- /* The limit is the Schedule's own, or else the chart's. */}}
          expr: >-
            {{ $overdue }} > (
            max by (namespace, team, schedule) (davit_schedule_late_after_seconds{{ $own }})
            or {{ $overdue }} * 0 + {{ int64 .Values.alerts.lateAfterSeconds }})
          labels: {severity: critical}
          annotations:
            summary: {{ "The Schedule {{ with $labels.team }}{{ . }}/{{ end }}{{ $labels.schedule }} has no complete backup for a slot that is long past." | quote }}
        - alert: DavitDrillFailed
          expr: max by (namespace, team, schedule) (davit_schedule_drill_failed{{ $own }}) == 1
          labels: {severity: critical}
          annotations:
            summary: {{ "The latest drill of the Schedule {{ with $labels.team }}{{ . }}/{{ end }}{{ $labels.schedule }} did not restore its backup." | quote }}
        - alert: DavitDeleteFailed
          expr: max by (namespace, team, schedule) (davit_schedule_pruning_failing{{ $own }}) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: {{ "The Schedule {{ with $labels.team }}{{ . }}/{{ end }}{{ $labels.schedule }} cannot delete an expired backup." | quote }}
        - alert: DavitCopyFailed
          expr: max by (namespace, team, schedule) (davit_schedule_copy_failing{{ $own }}) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: {{ "The Schedule {{ with $labels.team }}{{ . }}/{{ end }}{{ $labels.schedule }} cannot make the second copy of a backup." | quote }}
        - alert: DavitBackupLost
          expr: max by (namespace, team) (davit_backups{namespace={{ quote .Release.Namespace }}, state="Lost"}) > 0
          labels: {severity: critical}
          annotations:
            summary: A backup is missing, damaged or overwritten; see davit backups --state Lost.
        - alert: DavitCatalogueFailing
          expr: max by (namespace, team) (davit_backups_uncatalogued{{ $own }}) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: A backup's record cannot be written to its store, so a new cluster would not find it.
        - alert: DavitScheduleNotReady
          expr: min by (namespace, team, schedule) (davit_schedule_ready{{ $own }}) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: {{ "The Schedule {{ with $labels.team }}{{ . }}/{{ end }}{{ $labels.schedule }} has a mistake; see its condition Ready." | quote }}
        - alert: DavitNotificationsStuck
          expr: max by (namespace, team) (davit_notifications_pending{{ $own }}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Messages wait for notifyURL; run davit notify test.
        - alert: DavitAbsent
          expr: absent(davit_phases_running{{ $own }})
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: The operator is down or not scraped, so no other alert of Davit can fire.
{{- end }}
