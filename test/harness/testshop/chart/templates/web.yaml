apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  mode: {{ .Values.mode }}
  # It logs in as the application, and prints all its data.
  read: |
    export PGHOST=db PGUSER=app PGCONNECT_TIMEOUT=5
    psql -XAt shop -c 'SELECT count(*), md5(string_agg(note, chr(10) ORDER BY id)) FROM orders'
    psql -XAt billing -c 'SELECT sum(amount) FROM invoices'
    exec 3<>/dev/tcp/cache/6379
    printf 'AUTH %s\r\nGET session\r\nQUIT\r\n' "$PGPASSWORD" >&3
    tr -d '\r' <&3
    sha256sum /uploads/* /thumbs/*
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      terminationGracePeriodSeconds: 0
      containers:
        - name: web
          image: {{ .Values.web }}
          command: [bash, -c, "bash -e /settings/read >/tmp/seen 2>&1; mv /tmp/seen /tmp/at-start; sleep 86400"]
          env: [{name: PGPASSWORD, valueFrom: {secretKeyRef: {name: login, key: app}}}]
          volumeMounts:
            - {name: uploads, mountPath: /uploads}
            - {name: thumbs, mountPath: /thumbs}
            - {name: settings, mountPath: /settings}
      volumes:
        - {name: uploads, persistentVolumeClaim: {claimName: uploads}}
        - {name: thumbs, persistentVolumeClaim: {claimName: thumbs}}
        - {name: settings, configMap: {name: settings}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: web}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects: [{kind: ServiceAccount, name: web, namespace: {{ .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: invoices}
spec:
  schedule: "@yearly"
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: Never, containers: [{name: job, image: "{{ .Values.web }}", command: ["true"]}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
---
{apiVersion: {{ .Values.group }}/v1, kind: Vault, metadata: {name: main}, spec: {size: 3}}
