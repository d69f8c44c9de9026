# Backs up and restores a namespace's Kubernetes objects.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: objects
actions:
  backup:
    kind: Namespace
    options:
      kinds: &kinds
        description: Only these kinds, with commas between them. Unset, all.
      exclude: &exclude
        description: Kinds to leave out, with commas between them.
      selector: &selector
        description: Only the objects that fit this label selector.
    outputArtifacts:
      objects:
        keyValue:
          path: "{{ .Phases.save.Output.path }}"
          sha256: "{{ .Phases.save.Output.sha256 }}"
    phases:
      - name: save
        func: BackupObjects
        args:
          namespace: "{{ .Namespace.Name }}"
          prefix: "objects/{{ .Namespace.Name }}"
          kinds: "{{ .Options.kinds }}"
          exclude: "{{ .Options.exclude }}"
          selector: "{{ .Options.selector }}"

  restore:
    kind: Namespace
    exclusive: true
    options:
      kinds: *kinds
      exclude: *exclude
      selector: *selector
      existing:
        description: What to do if live objects differ. It is `refuse`, `keep` or `replace`.
        default: refuse
      start:
        description: With `true`, a clone runs.
        type: boolean
        default: "false"
      storageClasses:
        description: Storage classes to change, as `OLD=NEW` with commas between them.
    inputArtifactNames: [objects]
    phases:
      - name: restore
        func: RestoreObjects
        args:
          path: "{{ .ArtifactsIn.objects.KeyValue.path }}"
          sha256: "{{ .ArtifactsIn.objects.KeyValue.sha256 }}"
          namespace: "{{ .Namespace.Name }}"
          existing: "{{ .Options.existing }}"
          start: "{{ .Options.start }}"
          storageClasses: "{{ .Options.storageClasses }}"
          kinds: "{{ .Options.kinds }}"
          exclude: "{{ .Options.exclude }}"
          selector: "{{ .Options.selector }}"

  delete:
    inputArtifactNames: [objects]
    phases:
      - name: delete
        func: LocationDelete
        args:
          artifact: "{{ .ArtifactsIn.objects.KeyValue.path }}"
