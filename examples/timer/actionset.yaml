# Use "kubectl create": each set gets a new name and runs once.
apiVersion: cr.kanister.io/v1alpha1
kind: ActionSet
metadata:
  generateName: timer-
  namespace: kanister
spec:
  actions:
    - name: tail
      blueprint: timer
      object:
        kind: Namespace
        name: default
