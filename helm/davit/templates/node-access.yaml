{{- $values := .Values.diagnostics }}
{{- if and $values.createNamespace (or $values.nodeAccess.enabled $values.agent.enabled) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "davit.nodeNamespace" . | quote }}
  labels:
    {{- include "davit.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
{{- end }}
{{- if and $values.nodeAccess.enabled .Values.rbac.create }}
{{- $name := printf "%s:nodes" (include "davit.sharedName" .) }}
{{- include "davit.grant" (dict "root" . "name" $name "namespace" (include "davit.nodeNamespace" .) "rules" (include "davit.nodePodRules" .)) }}
{{- include "davit.grant" (dict "root" . "name" $name "rules" (include "davit.nodeReadRules" .)) }}
{{- end }}
