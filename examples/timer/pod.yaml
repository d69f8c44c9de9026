# The application: a pod with a script that prints the date once a second.
apiVersion: v1
kind: Pod
metadata:
  name: timer
  namespace: default
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: timer
      image: ubuntu
      imagePullPolicy: IfNotPresent
      command:
        - /bin/bash
        - -c
        - |
          cat >/tmp/timer.sh <<'SCRIPT'
          #!/bin/bash
          for _ in {1..10}; do
            date
            sleep 1
          done
          SCRIPT
          chmod +x /tmp/timer.sh
          exec sleep infinity
      startupProbe:
        exec:
          command: [test, -x, /tmp/timer.sh]
        periodSeconds: 1
        failureThreshold: 60
