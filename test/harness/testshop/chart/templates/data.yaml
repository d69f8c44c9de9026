{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {admin: planted-admin, app: planted-app}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, selector: {app: db}, ports: [{port: 5432}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {selector: {app: cache}, ports: [{port: 6379}]}}
---
# It has no readiness probe, so it counts as ready before it listens.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: postgres
          image: {{ .Values.postgres }}
          env:
            - {name: PGDATA, value: /data/pg}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: login, key: admin}}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  serviceName: cache
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: redis
          image: {{ .Values.redis }}
          command: [redis-server, --dir, /data, --requirepass, $(REDISCLI_AUTH), --repl-diskless-sync-delay, "0"]
          env: [{name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: login, key: app}}}]
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- range list "uploads" "thumbs" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ . }}}
spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
