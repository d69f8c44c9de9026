{{- $name := .Values.profileName | default (ternary .Values.defaultProfileName "" (eq (toString .Values.defaultProfile) "true")) | required "set profileName, or defaultProfile=true" | toString }}
{{- $type := .Values.location.type | toString }}
{{- /* For each store: its section of the values, then the value and the Secret's key for the ID and for the secret. */}}
{{- $logins := dict
  "s3Compliant" (list "aws" "accessKey" "access_key_id" "secretKey" "secret_access_key")
  "gcs" (list "gcp" "projectID" "project_id" "serviceKey" "service_key")
  "azure" (list "azure" "storageAccount" "storage_account" "storageKey" "storage_key")
  "local" list }}
{{- if not (hasKey $logins $type) }}
{{- fail (printf "location.type is %q; use s3Compliant, gcs, azure or local" $type) }}
{{- end }}
{{- $login := get $logins $type }}
{{- $ambient := eq (toString .Values.ambient.enabled) "true" }}
{{- $encryption := .Values.encryption | default dict }}
{{- include "profile.checkEncryption" (list . $name $encryption) }}
{{- if $encryption.key }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "profile.metadata" (list . (printf "%s-key" $name)) | nindent 2 }}
  annotations:
    # The backups outlast the release.
    helm.sh/resource-policy: keep
type: Opaque
data:
  key: {{ $encryption.key | toString | b64enc | quote }}
---
{{- end }}
apiVersion: cr.kanister.io/v1alpha1
kind: Profile
metadata:
  {{- include "profile.metadata" (list . $name) | nindent 2 }}
location:
  type: {{ $type }}
  bucket: {{ include "profile.text" .Values.location.bucket | required "set location.bucket" | toJson }}
  {{- range list "endpoint" "prefix" "region" }}
  {{ . }}: {{ include "profile.text" (index $.Values.location .) | toJson }}
  {{- end }}
skipSSLVerify: {{ eq (toString .Values.verifySSL) "false" }}
{{- if or $encryption.key $encryption.existingSecret }}
encryption:
  key:
    key: key
    secret:
      name: {{ $encryption.existingSecret | default (printf "%s-key" $name) | quote }}
      namespace: {{ .Release.Namespace | quote }}
  {{- with $encryption.recipients }}
  recipients: {{ toJson . }}
  {{- end }}
{{- else if eq (toString $encryption.none) "true" }}
encryption: {none: true}
{{- end }}
{{- with .Values.lock }}
lock: {{ include "profile.text" . | toJson }}
{{- end }}
{{- if and $login $ambient }}
credential:
  type: ambient
  ambient:
    role: {{ include "profile.text" .Values.ambient.role | toJson }}
    storageAccount: {{ include "profile.text" .Values.azure.storageAccount | toJson }}
{{- else if $login }}
credential:
  type: keyPair
  keyPair:
    idField: {{ index $login 2 }}
    secretField: {{ index $login 4 }}
    secret:
      apiVersion: v1
      kind: Secret
      name: {{ printf "%s-creds" $name | quote }}
      namespace: {{ .Release.Namespace | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "profile.metadata" (list . (printf "%s-creds" $name)) | nindent 2 }}
type: Opaque
data:
  {{- $section := first $login }}
  {{- range chunk 2 (rest $login) }}
  {{ last . }}: {{ include "profile.text" (index $.Values $section (first .)) | required (printf "set %s.%s, or ambient.enabled=true" $section (first .)) | b64enc | quote }}
  {{- end }}
{{- end }}
