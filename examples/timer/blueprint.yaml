apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: timer
  namespace: kanister
actions:
  tail:
    phases:
      - func: KubeExec
        name: tail
        args:
          namespace: "{{ .Namespace.Name }}"
          pod: timer
          container: timer
          command:
            - /tmp/timer.sh
