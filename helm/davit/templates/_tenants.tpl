{{/* The values under tenants. An upgrade with --reuse-values has none. */}}
{{- define "davit.tenants" -}}
{{- $tenants := default dict .Values.tenants -}}
{{- $known := list "namespaces" "selector" "allowedEndpoints" "serviceAccountNames" "extraRules" "memoryMiB" -}}
{{- range $key, $value := $tenants -}}
{{- if not (has $key $known) -}}
{{- fail (printf "tenants.%s is no value; use one of: %s" $key (join ", " $known)) -}}
{{- end -}}
{{- if and $value (has $key (list "allowedEndpoints" "serviceAccountNames" "extraRules")) (not (kindIs "slice" $value)) -}}
{{- fail (printf "tenants.%s must be a list, as in --set 'tenants.%[1]s={one,two}'" $key) -}}
{{- end -}}
{{- end -}}
{{- range $tenants.allowedEndpoints -}}
{{- if not (regexMatch `^(https?://)?((\*\.)?[-_.a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?/?$` (toString .)) -}}
{{- fail "tenants.allowedEndpoints: write each like https://store.example:9000 or *.store.example, without a login or a path" -}}
{{- end -}}
{{- end -}}
{{- if and (hasKey $tenants "memoryMiB") (not (regexMatch "^[1-9][0-9]{0,3}$" (toString $tenants.memoryMiB))) -}}
{{- fail "tenants.memoryMiB must be a whole number from 1 to 9999, without a unit" -}}
{{- end -}}
{{- $namespaces := include "davit.namespaceList" (dict "root" . "key" "tenants.namespaces" "list" $tenants.namespaces) -}}
{{- if has .Release.Namespace (default list $tenants.namespaces) -}}
{{- fail "tenants.namespaces holds the release's own, whose sets have the operator's rights; remove it" -}}
{{- end -}}
{{- $selector := include "davit.selectorText" (dict "selector" $tenants.selector) -}}
{{- $read := dict "namespaces" (splitList "," $namespaces | compact) "selector" $selector "enabled" (or $namespaces $selector) -}}
{{- merge $read (omit $tenants "namespaces" "selector") | toJson -}}
{{- end -}}

{{/* A selector as kubectl takes it. It is given as that text, as labels, or with matchLabels and matchExpressions. */}}
{{- define "davit.selectorText" -}}
{{- $given := default dict .selector -}}
{{- if kindIs "string" $given -}}
{{- $given -}}
{{- else if kindIs "map" $given -}}
{{- $terms := list -}}
{{- range $key, $value := merge (omit $given "matchLabels" "matchExpressions") (default dict $given.matchLabels) -}}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) (kindIs "invalid" $value) -}}
{{- fail (printf "tenants.selector.%s is no label's value; in --set, write a dot in a label's name as \\." $key) -}}
{{- end -}}
{{- $terms = append $terms (printf "%s=%v" $key $value) -}}
{{- end -}}
{{- range $given.matchExpressions -}}
{{- $values := join "," .values -}}
{{- $forms := dict "In" (printf "%s in (%s)" .key $values) "NotIn" (printf "%s notin (%s)" .key $values) "Exists" .key "DoesNotExist" (printf "!%s" .key) -}}
{{- $terms = append $terms (get $forms (toString .operator) | required "tenants.selector: an operator is In, NotIn, Exists or DoesNotExist") -}}
{{- end -}}
{{- join "," $terms -}}
{{- else -}}
{{- fail "tenants.selector must be labels, as in --set tenants.selector.backup=davit" -}}
{{- end -}}
{{- end -}}

{{/* What the operator needs wherever it serves a team. */}}
{{- define "davit.teamRules" -}}
{{ include "davit.servingRules" . }}
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
  {{- with .serviceAccountNames }}
  resourceNames: {{ toStrings . | toJson }}
  {{- end }}
{{- end -}}

{{/* Refuses an install or upgrade that would leave a team's runs without an operator. */}}
{{- define "davit.checkTenants" -}}
{{- range (lookup "apps/v1" "Deployment" .root.Release.Namespace "").items -}}
{{- $labels := default dict .metadata.labels -}}
{{- if and (eq (get $labels "app.kubernetes.io/name") "davit") (eq (get $labels "app.kubernetes.io/component") "operator") -}}
{{- if and $.tenants.enabled (ne (get $labels "app.kubernetes.io/instance") $.root.Release.Name) -}}
{{- fail "another release of Davit is in this namespace, and only one of the two would work; give each a namespace" -}}
{{- end -}}
{{- $served := list -}}
{{- range (first .spec.template.spec.containers).env -}}
{{- if and (eq .name "DAVIT_TENANT_NAMESPACES") (not $.tenants.selector) -}}
{{- $served = concat $served (splitList "," (default "" .value) | compact) -}}
{{- end -}}
{{- if and (eq .name "DAVIT_TENANT_SELECTOR") .value (not $.tenants.selector) -}}
{{- range (lookup "coordination.k8s.io/v1" "Lease" "" "").items -}}
{{- if eq (dig "spec" "holderIdentity" "" .) (print "namespace/" $.root.Release.Namespace) -}}
{{- $served = append $served .metadata.namespace -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- range $namespace := $served -}}
{{- if not (has $namespace $.tenants.namespaces) -}}
{{- range (lookup "cr.kanister.io/v1alpha1" "ActionSet" $namespace "").items -}}
{{- if has "davit.dev/cleanup" (default list .metadata.finalizers) -}}
{{- fail (printf "the set %s/%s is under way, and would lose its rights; wait for it, or end it with davit cancel" $namespace .metadata.name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
