{{/* A value as text. YAML reads digits as a float, and an unquoted JSON key as a map. */}}
{{- define "profile.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end -}}
{{- end -}}

{{/* Takes the root and a name. */}}
{{- define "profile.metadata" -}}
{{- $root := first . -}}
name: {{ last . | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: {{ $root.Chart.Name }}
  app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end -}}
