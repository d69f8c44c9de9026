apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "davit.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "davit.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "davit.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "davit.selector" . | fromYaml) (default dict .Values.podLabels) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "davit.serviceAccount" . | quote }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "davit.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/davit, operator]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_SERVICE_ACCOUNT
              valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}
            - name: CREATEORUPDATE_CRDS
              value: {{ .Values.controller.updateCRDs | quote }}
            - name: LOG_LEVEL
              value: {{ .Values.controller.logLevel | quote }}
            - name: SECURE_DEFAULTS_FOR_JOB_PODS
              value: {{ .Values.secureDefaultsForJobPods | quote }}
            - name: HEALTH_CHECK_PORT
              value: {{ .Values.healthCheckPort | quote }}
            - name: LIVENESS_PATH
              value: {{ .Values.livenessProbe.httpGet.path | quote }}
            - name: READINESS_PATH
              value: {{ .Values.readinessProbe.httpGet.path | quote }}
            - name: DAVIT_TARGET_NAMESPACES
              value: {{ include "davit.targetNamespaces" . | quote }}
            {{- $tenants := include "davit.tenants" . | fromJson }}
            {{- if $tenants.enabled }}
            - name: DAVIT_TENANT_NAMESPACES
              value: {{ join "," $tenants.namespaces | quote }}
            - name: DAVIT_TENANT_SELECTOR
              value: {{ $tenants.selector | quote }}
            - name: DAVIT_TENANT_ENDPOINTS
              value: {{ join "," $tenants.allowedEndpoints | quote }}
            - name: DAVIT_TENANT_MEMORY_MIB
              value: {{ default 64 $tenants.memoryMiB | quote }}
            {{- end }}
            {{- /* The kubelet expands $(NAME) in a value, and reads $$ as $. */}}
            - name: DAVIT_DEFAULTS
              value: {{ include "davit.defaults" . | replace "$" "$$" | quote }}
            {{- if eq (toString .Values.diagnostics.nodeAccess.enabled) "true" }}
            {{- include "davit.nodeAccessEnv" . | nindent 12 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.healthCheckPort }}
          {{- if .Values.livenessProbe.enabled }}
          livenessProbe:
            {{- include "davit.probe" .Values.livenessProbe | nindent 12 }}
          {{- end }}
          {{- if .Values.readinessProbe.enabled }}
          readinessProbe:
            {{- include "davit.probe" .Values.readinessProbe | nindent 12 }}
          {{- end }}
          securityContext:
            {{- toYaml .Values.containerSecurityContext | nindent 12 }}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with .Values.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
