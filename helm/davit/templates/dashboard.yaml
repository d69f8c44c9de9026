{{- /* An upgrade with --reuse-values may lack the key. */}}
{{- $dashboard := default dict .Values.dashboard }}
{{- if eq (toString $dashboard.enabled) "true" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" (include "davit.fullname" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "davit.labels" . | nindent 4 }}
    {{- range $key, $value := default (dict "grafana_dashboard" "1") $dashboard.labels }}
    {{ $key }}: {{ $value | quote }}
    {{- end }}
data:
  davit.json: |
    {{- .Files.Get "dashboard.json" | nindent 4 }}
{{- end }}
