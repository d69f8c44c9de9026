{{- /* An upgrade with --reuse-values may lack the key. */}}
{{- $monitor := default dict .Values.serviceMonitor }}
{{- if eq (toString $monitor.enabled) "true" }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "davit.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "davit.labels" . | fromYaml | merge (deepCopy (default dict $monitor.labels)) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "davit.selector" . | nindent 6 }}
  endpoints:
    - port: controller-port
      path: /metrics
      {{- with $monitor.interval }}
      interval: {{ . | quote }}
      {{- end }}
{{- end }}
