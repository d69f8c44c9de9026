# Generated from blueprints/src/volume by make generate.
# Backs up, restores, drills and deletes copies of a workload's volume claims, through restic.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: volume
actions:
  backup:
    exclusive: true
    options:
      claim:
        description: The claims to copy, separated by commas. Unset, all of the target's.
        choosesData: true
        destination: true
      exclude:
        description: Paths to leave out, separated by commas, such as `cache,**/*.log`.
        choosesData: true
      passwordKey: &passwordKey
        description: The key that holds the repository's password in the Secret `restic`, if that is given.
        default: password
      live:
        description: With `true`, the workload keeps running, and the copy may not be consistent.
        type: boolean
        default: "false"
      snapshot:
        description: With `true`, the workload keeps running, and the copy is taken from a CSI snapshot.
        type: boolean
        default: "false"
      snapshotClass:
        description: The VolumeSnapshotClass for `snapshot`. Unset, the driver's default class.
    secretNames: [restic]
    outputArtifacts:
      volume:
        keyValue:
          # Format 1 has one claim, and only the keys from repository to size.
          format: "2"
          repository: "{{ .Phases.copy.Output.repository }}"
          id: "{{ .Phases.copy.Output.ids }}"
          claim: "{{ .Phases.copy.Output.claims }}"
          target: "{{ .Target.Name }}"
          size: "{{ .Phases.copy.Output.size }}"
          facts: "{{ .Phases.copy.Output.facts }}"
          exclude: "{{ .Options.exclude }}"
          podTraits: "{{ .Target.PodTraits }}"
    phases:
      - name: firstPass
        func: BackupVolumes
        if: >-
          {{ if eq (dig "metadata" "annotations" "davit.dev/stopped-by" "" .Object) "restore" }}
          {{- fail "the workload is stopped and a restore of it has not completed, so restore again or scale it up" }}
          {{- end }}
          {{- and (not .PVC) (ne .Options.live "true") (ne .Options.snapshot "true") }}
        args:
          namespace: "{{ .Target.Namespace }}"
          prefix: '{{ list .Profile.Location.Bucket .Profile.Location.Prefix "volumes" .Target.Namespace | join "/" | clean }}'
          claims: "{{ .Options.claim }}"
          exclude: "{{ .Options.exclude }}"
          encryptionKey: '{{ index (index .Secrets "restic").Data .Options.passwordKey | toString | trimAll "\r\n" }}'
          profileKey: '{{ not (index .Secrets "restic").Name }}'
          firstPass: true
      - name: stop
        func: ScaleWorkload
        if: &stops '{{ and (not .PVC) (ne .Options.live "true") (ne .Options.snapshot "true") }}'
        args: {replicas: 0}
      - name: copy
        func: BackupVolumes
        args:
          namespace: "{{ .Target.Namespace }}"
          prefix: '{{ list .Profile.Location.Bucket .Profile.Location.Prefix "volumes" .Target.Namespace | join "/" | clean }}'
          claims: "{{ .Options.claim }}"
          exclude: "{{ .Options.exclude }}"
          encryptionKey: '{{ index (index .Secrets "restic").Data .Options.passwordKey | toString | trimAll "\r\n" }}'
          profileKey: '{{ not (index .Secrets "restic").Name }}'
          stopped: *stops
          snapshot: "{{ .Options.snapshot }}"
          snapshotClass: "{{ .Options.snapshotClass }}"
    deferPhase:
      name: start
      func: ScaleWorkload
      # A workload that this run has not come to stop, or has found stopped, is left alone.
      # Its count may have changed during the first pass, so the one that the stop has seen comes first.
      if: >-
        {{ $count := 0 }}
        {{- if and (not .PVC) (ne .Options.live "true") (ne .Options.snapshot "true") }}
        {{- with index .Phases "stop" }}{{ $count = $.Object.spec.replicas }}
        {{- with .Output }}{{ $count = .originalReplicaCount }}{{ end }}{{ end }}{{ end }}
        {{- gt (int $count) 0 }}
      args:
        replicas: >-
          {{ with .Phases.stop.Output }}{{ .originalReplicaCount }}{{ else }}{{ .Object.spec.replicas }}{{ end }}

  restore:
    exclusive: true
    options:
      claim:
        description: >-
          The claims to overwrite, separated by commas, each as `NAME` or `SAVED:NAME`. Unset, those that were backed up.
        destination: true
      include:
        description: The only paths to restore, separated by commas. Unset, all.
      passwordKey: *passwordKey
    secretNames: [restic]
    inputArtifactNames: [volume]
    phases:
      # A damaged backup, or a claim that cannot take it, shows while the application still runs.
      - name: check
        func: RestoreVolumes
        args:
          namespace: "{{ .Target.Namespace }}"
          repository: >-
            {{ if not (has (index .ArtifactsIn.volume.KeyValue "format") (list "" "2")) }}
            {{- fail "a newer release made this backup, so upgrade Davit and the Blueprint" }}{{ end }}
            {{- .ArtifactsIn.volume.KeyValue.repository }}
          claims: "{{ .ArtifactsIn.volume.KeyValue.claim }}"
          ids: "{{ .ArtifactsIn.volume.KeyValue.id }}"
          encryptionKey: '{{ index (index .Secrets "restic").Data .Options.passwordKey | toString | trimAll "\r\n" }}'
          profileKey: '{{ not (index .Secrets "restic").Name }}'
          facts: '{{ index .ArtifactsIn.volume.KeyValue "facts" }}'
          exclude: '{{ index .ArtifactsIn.volume.KeyValue "exclude" }}'
          into: >-
            {{ if and (not .PVC) (not .Options.claim) (ne .Target.Name .ArtifactsIn.volume.KeyValue.target) }}
            {{- fail "the backup is of another target, so set the option claim" }}{{ end }}
            {{- .Options.claim }}
          include: "{{ .Options.include }}"
          # A claim, or a workload without running pods, may not show its user. The backup has seen it.
          podTraits: >-
            {{ $saved := index .ArtifactsIn.volume.KeyValue "podTraits" }}
            {{- if and (contains "runAsUser" $saved) (not (contains "runAsUser" .Target.PodTraits)) }}{{ $saved }}{{ end }}
          checkOnly: true
      - name: stop
        func: ScaleWorkload
        if: "{{ not .PVC }}"
        args: {replicas: 0}
      - name: restore
        func: RestoreVolumes
        args:
          namespace: "{{ .Target.Namespace }}"
          repository: >-
            {{ if not (has (index .ArtifactsIn.volume.KeyValue "format") (list "" "2")) }}
            {{- fail "a newer release made this backup, so upgrade Davit and the Blueprint" }}{{ end }}
            {{- .ArtifactsIn.volume.KeyValue.repository }}
          claims: "{{ .ArtifactsIn.volume.KeyValue.claim }}"
          ids: "{{ .ArtifactsIn.volume.KeyValue.id }}"
          encryptionKey: '{{ index (index .Secrets "restic").Data .Options.passwordKey | toString | trimAll "\r\n" }}'
          profileKey: '{{ not (index .Secrets "restic").Name }}'
          facts: '{{ index .ArtifactsIn.volume.KeyValue "facts" }}'
          exclude: '{{ index .ArtifactsIn.volume.KeyValue "exclude" }}'
          into: >-
            {{ if and (not .PVC) (not .Options.claim) (ne .Target.Name .ArtifactsIn.volume.KeyValue.target) }}
            {{- fail "the backup is of another target, so set the option claim" }}{{ end }}
            {{- .Options.claim }}
          include: "{{ .Options.include }}"
          # A claim, or a workload without running pods, may not show its user. The backup has seen it.
          podTraits: >-
            {{ $saved := index .ArtifactsIn.volume.KeyValue "podTraits" }}
            {{- if and (contains "runAsUser" $saved) (not (contains "runAsUser" .Target.PodTraits)) }}{{ $saved }}{{ end }}
          checked: true
      # No deferPhase: the application must not start on a volume that is half restored.
      - name: start
        func: ScaleWorkload
        if: "{{ not .PVC }}"
        args:
          replicas: "{{ .Object.spec.replicas }}"

  drill:
    options:
      passwordKey: *passwordKey
    secretNames: [restic]
    inputArtifactNames: [volume]
    phases:
      - name: drill
        func: DrillVolumes
        args:
          namespace: "{{ .Target.Namespace }}"
          repository: >-
            {{ if not (has (index .ArtifactsIn.volume.KeyValue "format") (list "" "2")) }}
            {{- fail "a newer release made this backup, so upgrade Davit and the Blueprint" }}{{ end }}
            {{- .ArtifactsIn.volume.KeyValue.repository }}
          claims: "{{ .ArtifactsIn.volume.KeyValue.claim }}"
          ids: "{{ .ArtifactsIn.volume.KeyValue.id }}"
          encryptionKey: '{{ index (index .Secrets "restic").Data .Options.passwordKey | toString | trimAll "\r\n" }}'
          profileKey: '{{ not (index .Secrets "restic").Name }}'
          facts: '{{ index .ArtifactsIn.volume.KeyValue "facts" }}'
          exclude: '{{ index .ArtifactsIn.volume.KeyValue "exclude" }}'
          podTraits: '{{ index .ArtifactsIn.volume.KeyValue "podTraits" }}'

  delete:
    options:
      passwordKey: *passwordKey
    secretNames: [restic]
    inputArtifactNames: [volume]
    phases:
      - name: delete
        func: DeleteVolumes
        args:
          namespace: "{{ .Target.Namespace }}"
          repository: >-
            {{ if not (has (index .ArtifactsIn.volume.KeyValue "format") (list "" "2")) }}
            {{- fail "a newer release made this backup, so upgrade Davit and the Blueprint" }}{{ end }}
            {{- .ArtifactsIn.volume.KeyValue.repository }}
          claims: "{{ .ArtifactsIn.volume.KeyValue.claim }}"
          ids: "{{ .ArtifactsIn.volume.KeyValue.id }}"
          encryptionKey: '{{ index (index .Secrets "restic").Data .Options.passwordKey | toString | trimAll "\r\n" }}'
          withoutKey: '{{ not (index .Secrets "restic").Data }}'
