apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: diagnostics
actions:
  # Objects, events, logs and network checks, of the target's namespace.
  collect:
    outputArtifacts:
      bundle:
        keyValue:
          runID: "{{ .DeferPhase.Output.runID }}"
          location: "{{ .DeferPhase.Output.location }}"
    phases:
      - name: objects
        func: CollectObjects
        args:
          runID: '{{ index .Options "runID" }}'
          namespaces: ['{{ index .Options "namespaces" }}']
          selector: '{{ index .Options "selector" }}'
          resources: ['{{ index .Options "resources" }}']
          redact: ['{{ index .Options "redact" }}']
      - name: logs
        func: CollectLogs
        args:
          runID: '{{ index .Options "runID" }}'
          namespaces: ['{{ index .Options "namespaces" }}']
          selector: '{{ index .Options "selector" }}'
          redact: ['{{ index .Options "redact" }}']
      - name: network
        func: CollectNetwork
        args:
          runID: '{{ index .Options "runID" }}'
          checks: ['{{ index .Options "checks" }}']
          redact: ['{{ index .Options "redact" }}']
      - name: nodes
        func: CollectNodes
        if: '{{ eq (index .Options "nodes") "true" }}'
        args:
          runID: '{{ index .Options "runID" }}'
          logFiles: ['{{ index .Options "nodeLogs" }}']
          redact: ['{{ index .Options "redact" }}']
    # Seals what there is, even after a failure or a cancellation.
    deferPhase:
      name: export
      func: ExportDiagnostics
      args:
        runID: '{{ index .Options "runID" }}'
