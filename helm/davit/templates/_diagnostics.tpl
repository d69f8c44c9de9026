{{/* The namespace of the privileged pods. */}}
{{- define "davit.nodeNamespace" -}}
{{- $name := default (printf "%s-nodes" (trunc 57 .Release.Namespace)) .Values.diagnostics.namespace -}}
{{- if or (eq $name .Release.Namespace) (has $name (include "davit.targetNamespaces" . | splitList ",")) -}}
{{- fail (printf "diagnostics.namespace: Blueprints can create pods in %q, so it must not admit privileged ones; choose a namespace for nothing else" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "davit.logRootsEnv" -}}
{{- range .Values.diagnostics.logRoots -}}
{{- if not (regexMatch "^/[^:$]*$" (toString .)) -}}
{{- fail (printf "diagnostics.logRoots: %q is not an absolute path without : and $" (toString .)) -}}
{{- end -}}
{{- end -}}
- name: DAVIT_NODE_LOG_ROOTS
  value: {{ join ":" .Values.diagnostics.logRoots | quote }}
{{- end -}}

{{/* What CollectNodes needs to know, which no Blueprint may choose. */}}
{{- define "davit.nodeAccessEnv" -}}
- name: DAVIT_NODE_NAMESPACE
  value: {{ include "davit.nodeNamespace" . | quote }}
- name: DAVIT_NODE_IMAGE
  value: {{ include "davit.image" . | quote }}
- name: DAVIT_NODE_PULL_SECRETS
  value: "{{ range .Values.imagePullSecrets }}{{ .name }} {{ end }}"
{{ include "davit.logRootsEnv" . }}
{{- end -}}

{{- define "davit.nodePodRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, create, delete, deletecollection]
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
{{- end -}}

{{- define "davit.nodeReadRules" -}}
- apiGroups: ["", metrics.k8s.io]
  resources: [nodes]
  verbs: [get, list]
{{- end -}}

{{/* What CollectObjects reads by default, beyond what templates need. */}}
{{- define "davit.diagnosticsRules" -}}
- apiGroups: [""]
  resources: [events, services, configmaps]
  verbs: [list]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
- apiGroups: [cr.kanister.io]
  resources: [actionsets]
  verbs: [list]
{{- end -}}
