# A throwaway database: its data lives only as long as its pod.
apiVersion: v1
kind: Secret
metadata:
  name: shop
  namespace: default
stringData:
  password: only-an-example
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: default
spec:
  clusterIP: None
  selector: {app: shop}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
  namespace: default
spec:
  serviceName: shop
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: postgres
          image: postgres:15
          env:
            - {name: POSTGRES_DB, value: shop}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: shop, key: password}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1]
            periodSeconds: 2
            timeoutSeconds: 10
