{{/* What templates and functions need, in each namespace where phases run. */}}
{{- define "davit.phaseRules" -}}
{{ include "davit.targetRules" . }}
{{- with .Values.rbac.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "davit.clusterRules" -}}
{{- if eq (toString .Values.controller.updateCRDs) "true" }}
{{ include "davit.crdRules" . }}
{{- end }}
{{- if eq (toString .Values.rbac.volumeSnapshotContents) "true" }}
{{ include "davit.snapshotContentRules" . }}
{{- end }}
{{- if eq (toString .Values.rbac.allNamespaces) "true" }}
{{ include "davit.phaseRules" . }}
{{ include "davit.allObjectsRules" . }}
{{- end }}
{{- with .Values.rbac.extraClusterRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* A role and its binding to an account, by default the operator's. Without a namespace they are cluster-wide. */}}
{{- define "davit.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $account := default (dict "name" (include "davit.serviceAccount" .root) "namespace" .root.Release.Namespace) .account -}}
{{- $metadata := dict "name" .name "labels" (include "davit.labels" .root | fromYaml) -}}
{{- if .namespace }}{{ $_ := set $metadata "namespace" .namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $account.name | quote }}
    namespace: {{ $account.namespace | quote }}
{{- end -}}
