apiVersion: cr.kanister.io/v1alpha1
kind: ActionSet
metadata:
  name: shop-backup
  namespace: kanister
spec:
  actions:
    - name: backup
      blueprint: postgres
      object: {kind: StatefulSet, name: shop, namespace: default}
      profile: {name: default-profile, namespace: kanister}
      secrets:
        postgres: {name: shop, namespace: default}
      options:
        database: shop
