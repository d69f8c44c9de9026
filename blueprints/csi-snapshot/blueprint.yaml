# Takes, restores and deletes a CSI snapshot of one claim. README.md has the options.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: csi-snapshot
actions:
  backup:
    kind: PVC
    # All that a restore needs, since the claim may be gone by then.
    outputArtifacts:
      snapshot:
        keyValue:
          name: "{{ .Phases.snapshot.Output.name }}"
          namespace: "{{ .Phases.snapshot.Output.namespace }}"
          restoreSize: "{{ .Phases.snapshot.Output.restoreSize }}"
          claim: "{{ .PVC.Name }}"
          storageClass: '{{ dig "spec" "storageClassName" "" .Object }}'
          accessMode: "{{ first .Object.spec.accessModes }}"
          volumeMode: "{{ .Object.spec.volumeMode }}"
    phases:
      - name: snapshot
        func: CreateCSISnapshot
        timeout: 2h
        args:
          namespace: "{{ .PVC.Namespace }}"
          pvc: "{{ .PVC.Name }}"
          snapshotClass: '{{ index .Options "snapshotClass" }}'

  restore:
    inputArtifactNames: [snapshot]
    phases:
      - name: restore
        func: RestoreCSISnapshot
        args:
          namespace: "{{ .ArtifactsIn.snapshot.KeyValue.namespace }}"
          name: "{{ .ArtifactsIn.snapshot.KeyValue.name }}"
          pvc: '{{ index .Options "claim" | default .ArtifactsIn.snapshot.KeyValue.claim }}'
          storageClass: '{{ index .Options "storageClass" | default .ArtifactsIn.snapshot.KeyValue.storageClass }}'
          restoreSize: '{{ index .Options "size" | default .ArtifactsIn.snapshot.KeyValue.restoreSize }}'
          accessModes: ["{{ .ArtifactsIn.snapshot.KeyValue.accessMode }}"]
          volumeMode: "{{ .ArtifactsIn.snapshot.KeyValue.volumeMode }}"

  delete:
    inputArtifactNames: [snapshot]
    phases:
      - name: delete
        func: DeleteCSISnapshot
        timeout: 2h
        args:
          namespace: "{{ .ArtifactsIn.snapshot.KeyValue.namespace }}"
          name: "{{ .ArtifactsIn.snapshot.KeyValue.name }}"
