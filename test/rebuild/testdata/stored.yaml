# A Blueprint, a finished set and a stranded one, in the shape that Kanister stores.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata: {name: notes}
actions:
  backup:
    outputArtifacts: {copy: {keyValue: {path: "{{ .Phases.save.Output.path }}"}}}
    phases:
      - name: save
        func: KubeExec
        args: &marks {namespace: "{{ .Namespace.Name }}", pod: notes, command: [touch, /tmp/ran]}
    deferPhase: {name: unlock, func: KubeExec, args: *marks}
  restore:
    phases:
      - name: load
        func: KubeExec
        args:
          namespace: "{{ .Namespace.Name }}"
          pod: notes
          command: [sh, -c, "kando location pull --profile '{{ toJson .Profile }}' --path {{ .ArtifactsIn.copy.KeyValue.path }} - >/tmp/notes"]
---
apiVersion: cr.kanister.io/v1alpha1
kind: ActionSet
metadata: {name: monday}
spec:
  actions:
    - name: backup
      blueprint: notes
      object: &target {apiVersion: "", group: "", kind: namespace, name: default, namespace: default, resource: ""}
      profile: {apiVersion: "", group: "", kind: "", name: store, namespace: kanister, resource: ""}
      preferredVersion: ""
status:
  state: complete
  error: {message: ""}
  progress: {lastTransitionTime: "2025-11-03T02:00:09Z", percentCompleted: "100"}
  actions:
    - name: backup
      blueprint: notes
      object: *target
      artifacts: {copy: {keyValue: {path: notes/2025-11-03}}}
      phases: [{name: save, state: complete, output: {path: notes/2025-11-03}, progress: {progressPercent: "100"}}]
      deferPhase: {name: unlock, state: complete, progress: {}}
---
apiVersion: cr.kanister.io/v1alpha1
kind: ActionSet
metadata: {name: tuesday}
spec:
  actions:
    - name: backup
      blueprint: notes
      object: &target {apiVersion: "", group: "", kind: namespace, name: default, namespace: default, resource: ""}
      preferredVersion: ""
status:
  state: running
  error: {message: ""}
  progress: {runningPhase: save}
  actions:
    - name: backup
      blueprint: notes
      object: *target
      phases: [{name: save, state: running, progress: {}}]
      deferPhase: {name: unlock, state: pending, progress: {}}
