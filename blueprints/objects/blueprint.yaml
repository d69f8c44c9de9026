# Backs up, restores, drills and deletes a namespace's Kubernetes objects.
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
        choosesData: true
      exclude: &exclude
        description: Kinds to leave out, with commas between them.
        choosesData: true
      selector: &selector
        description: Only the objects that fit this label selector.
        choosesData: true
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
        description: With `true`, a clone runs, and so does what an earlier restore has held.
        type: boolean
        default: "false"
      storageClasses:
        description: Storage classes to change, as `OLD=NEW` with commas between them.
      names:
        description: Only these objects, each as `KIND/NAME` or `KIND`, with commas between them. Unset, all.
      readyTimeout:
        description: How long to wait until the Deployments and StatefulSets are ready. With `0s`, it does not wait.
        default: 0s
      step:
        description: A part of the restore, as `davit restore SCHEDULE` runs them. Unset, all at once.
        values: [prepare, start, finish]
      databases:
        description: The workloads that the step `start` starts, as for `names`.
      replace:
        description: The tokens of the live objects that a plan replaces.
      keep:
        description: The tokens of the live objects that a plan keeps.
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
          names: "{{ .Options.names }}"
          readyTimeout: "{{ .Options.readyTimeout }}"
          step: "{{ .Options.step }}"
          databases: "{{ .Options.databases }}"
          replace: "{{ .Options.replace }}"
          keep: "{{ .Options.keep }}"

  # Creates nothing, in the target's namespace or elsewhere.
  drill:
    inputArtifactNames: [objects]
    phases:
      - name: drill
        func: RestoreObjects
        args:
          path: "{{ .ArtifactsIn.objects.KeyValue.path }}"
          sha256: "{{ .ArtifactsIn.objects.KeyValue.sha256 }}"
          namespace: "{{ .Target.Namespace }}"
          dryRun: true

  delete:
    inputArtifactNames: [objects]
    phases:
      - name: delete
        func: LocationDelete
        args:
          artifact: "{{ .ArtifactsIn.objects.KeyValue.path }}"
