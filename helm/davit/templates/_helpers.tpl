{{- define "davit.fullname" -}}
{{- $name := default .Chart.Name .Values.nameOverride -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- default $full .Values.fullnameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* The name of an object outside the release's namespace, where equally named releases meet. */}}
{{- define "davit.sharedName" -}}
{{ include "davit.fullname" . }}:{{ .Release.Namespace }}
{{- end -}}

{{- define "davit.serviceAccount" -}}
{{- default (include "davit.fullname" .) .Values.serviceAccount.name -}}
{{- end -}}

{{- define "davit.image" -}}
{{- $tag := default .Chart.AppVersion .Values.image.tag -}}
{{- if kindIs "float64" $tag -}}
{{- fail "image.tag is a number, which YAML may have changed (1.10 reads as 1.1); put it in quotes" -}}
{{- end -}}
{{ required "image.repository is empty; name the image's repository" .Values.image.repository }}:{{ $tag }}
{{- end -}}

{{- define "davit.selector" -}}
app.kubernetes.io/name: davit
app.kubernetes.io/component: operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "davit.labels" -}}
{{ include "davit.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* A list of namespaces, sorted and joined by commas, without repeats or the release's own. */}}
{{- define "davit.namespaceList" -}}
{{- $given := default list .list -}}
{{- if not (kindIs "slice" $given) -}}
{{- fail (printf "%s must be a list, as in --set '%[1]s={one,two}'" .key) -}}
{{- end -}}
{{- $names := without (toStrings $given) "" .root.Release.Namespace | uniq | sortAlpha -}}
{{- range $names -}}
{{- if not (regexMatch "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" .) -}}
{{- fail (printf "%s: %q is not the name of a namespace; list each by its name" $.key .) -}}
{{- end -}}
{{- end -}}
{{- join "," $names -}}
{{- end -}}

{{- define "davit.targetNamespaces" -}}
{{- include "davit.namespaceList" (dict "root" . "key" "rbac.targetNamespaces" "list" .Values.rbac.targetNamespaces) -}}
{{- end -}}

{{/* The values under config that are set, as a JSON object of strings. */}}
{{- define "davit.defaults" -}}
{{- $known := list "caCerts" "httpProxy" "httpsProxy" "noProxy" "dangerousSkipTLSVerify" "logLevel" "maxConcurrentPhases" "phaseTimeout" "deferPhaseTimeout" "podStartTimeout" "finishedSetTTL" "kandoImage" "toolsImage" "podOverride" -}}
{{- $image := include "davit.image" . -}}
{{- /* The tools image has the operator's tag, but a digest of its own. */ -}}
{{- $tools := regexReplaceAll "^([^@]*?)(:[^:/@]*)?(@.*)?$" $image "${1}-tools${2}" -}}
{{- $defaults := dict "kandoImage" $image "toolsImage" $tools -}}
{{- range $key, $value := .Values.config -}}
{{- if eq $key "notifyURL" -}}
{{- fail "config.notifyURL is a secret, which would show in the operator's pod spec; put the key notifyURL into the Secret davit-config instead" -}}
{{- end -}}
{{- if not (has $key $known) -}}
{{- fail (printf "config.%s is no setting; use one of: %s" $key (join ", " $known)) -}}
{{- end -}}
{{- $text := toJson $value -}}
{{- if or (kindIs "string" $value) (kindIs "slice" $value) (kindIs "invalid" $value) -}}
{{- $text = join (ternary "\n" "," (eq $key "caCerts")) $value -}}
{{- end -}}
{{- if and (has $key (list "httpProxy" "httpsProxy")) (contains "@" $text) -}}
{{- fail (printf "config.%s holds credentials, which would show in the operator's pod spec; put the key %s into the Secret davit-config instead" $key $key) -}}
{{- end -}}
{{- if not (has $text (list "" "{}")) -}}
{{- $_ := set $defaults $key $text -}}
{{- end -}}
{{- end -}}
{{- if gt (len (toJson $defaults)) 120000 -}}
{{- fail "config is over 120,000 bytes, near Linux's limit for one variable; put caCerts into the ConfigMap davit-config instead" -}}
{{- end -}}
{{- toJson $defaults -}}
{{- end -}}

{{- define "davit.probe" -}}
httpGet:
  path: {{ .httpGet.path | quote }}
  port: http
{{ omit . "enabled" "httpGet" | toYaml }}
{{- end -}}
