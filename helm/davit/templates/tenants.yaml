{{- $tenants := include "davit.tenants" . | fromJson }}
{{- include "davit.checkTenants" (dict "root" . "tenants" $tenants) }}
{{- if and $tenants.enabled (eq (toString .Values.rbac.create) "true") }}
{{- $name := printf "%s:tenants" (include "davit.sharedName" .) }}
{{- $teamRules := include "davit.teamRules" $tenants }}
{{- $clusterRules := include "davit.enrolmentRules" . }}
{{- if $tenants.selector }}
{{- $clusterRules = printf "%s\n%s" $clusterRules $teamRules }}
{{- end }}
{{- include "davit.grant" (dict "root" . "name" $name "rules" $clusterRules) }}

{{- $accountRules := printf "%s\n%s" (include "davit.targetRules" .) (include "davit.teamAccountRules" .) }}
{{- with $tenants.extraRules }}
{{- $accountRules = printf "%s\n%s" $accountRules (toYaml .) }}
{{- end }}
{{- range $tenants.namespaces }}
{{- include "davit.grant" (dict "root" $ "name" $name "namespace" . "rules" $teamRules) }}
{{- $account := dict "name" "davit" "namespace" . }}
{{- $role := printf "%s:team" (include "davit.sharedName" $) }}
{{- include "davit.grant" (dict "root" $ "name" $role "namespace" . "rules" $accountRules "account" $account) }}
{{- include "davit.grant" (dict "root" $ "name" (printf "%s:%s" $role .) "rules" (include "davit.teamClusterRules" $) "account" $account) }}
{{- /* The team, or another release, may have made the account. */}}
{{- $existing := dig "metadata" dict (lookup "v1" "ServiceAccount" . "davit") }}
{{- $release := dig "annotations" "meta.helm.sh/release-name" "" $existing }}
{{- $home := dig "annotations" "meta.helm.sh/release-namespace" "" $existing }}
{{- if or (not $existing) (and (eq $release $.Release.Name) (eq $home $.Release.Namespace)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: davit
  namespace: {{ quote . }}
  labels:
    {{- include "davit.labels" $ | nindent 4 }}
{{- end }}
{{- end }}

{{- range $role, $into := dict "view" (list "view" "edit" "admin") "edit" (list "edit" "admin") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s" (include "davit.sharedName" $) $role | quote }}
  labels:
    {{- include "davit.labels" $ | nindent 4 }}
    {{- range $into }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  {{- include (printf "davit.%sRules" $role) $ | nindent 2 }}
{{- end }}
{{- end }}
