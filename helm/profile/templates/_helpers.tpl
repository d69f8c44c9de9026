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

{{/* Takes the root, the Profile's name and the values of encryption. It makes no key, which only the cluster would have. */}}
{{- define "profile.checkEncryption" -}}
{{- $root := index . 0 }}{{ $name := index . 1 }}{{ $given := index . 2 }}
{{- $none := eq (toString $given.none) "true" }}
{{- $choices := len (compact (list $given.key $given.existingSecret $none)) }}
{{- $hasKey := or $given.key $given.existingSecret }}
{{- if or (gt $choices 1) (and (eq $choices 0) $root.Release.IsInstall) }}
{{- fail "give one of these: --set-file encryption.key=FILE with a file from age-keygen, encryption.existingSecret, or encryption.none=true for backups that anyone with the bucket can read" }}
{{- end }}
{{- if and $given.recipients (not $hasKey) }}
{{- fail "encryption.recipients needs encryption.key or encryption.existingSecret" }}
{{- end }}
{{- if and $given.key (not (contains "AGE-SECRET-KEY-1" (toString $given.key))) }}
{{- fail "encryption.key holds no key of age; give the file's content, with --set-file" }}
{{- end }}
{{- /* Values that are left out of an upgrade must cost neither the encryption nor an earlier key. */}}
{{- $live := dig "encryption" "key" dict (lookup "cr.kanister.io/v1alpha1" "Profile" $root.Release.Namespace $name) }}
{{- $secret := dig "secret" "name" (printf "%s-key" $name) $live }}
{{- if and $live (not $hasKey) }}
{{- fail (printf "the Profile has a key, and these values have none; set encryption.existingSecret=%s" $secret) }}
{{- end }}
{{- if $hasKey }}
{{- $namespace := dig "secret" "namespace" "" $live | default $root.Release.Namespace }}
{{- $stored := dig "data" (default "key" $live.key) "" (lookup "v1" "Secret" $namespace $secret) | b64dec }}
{{- $next := toString $given.key }}
{{- with $given.existingSecret }}
{{- $next = dig "data" "key" "" (lookup "v1" "Secret" $root.Release.Namespace (toString .)) | b64dec }}
{{- end }}
{{- range regexFindAll "AGE-SECRET-KEY-1[0-9A-Z]+" $stored -1 }}
{{- if not (contains . $next) }}
{{- fail (printf "the new key file lacks a key that the Secret %s has, and earlier backups need it; keep it below the new one" $secret) }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
