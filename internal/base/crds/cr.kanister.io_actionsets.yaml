---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: actionsets.cr.kanister.io
spec:
  group: cr.kanister.io
  names:
    kind: ActionSet
    listKind: ActionSetList
    plural: actionsets
    singular: actionset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.progress.percentCompleted
      name: Progress
      type: string
    - jsonPath: .status.progress.sizeDownloadedB
      name: SizeDownloadedB
      type: integer
    - jsonPath: .status.progress.sizeUploadedB
      name: SizeUploadedB
      type: integer
    - jsonPath: .status.progress.estimatedDownloadSizeB
      name: EstimatedDownloadSizeB
      type: integer
    - jsonPath: .status.progress.estimatedUploadSizeB
      name: EstimatedUploadSizeB
      type: integer
    - jsonPath: .status.progress.runningPhase
      name: Running Phase
      type: string
    - format: date-time
      jsonPath: .status.progress.lastTransitionTime
      name: Last Transition Time
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ActionSet asks for actions to be run once, and records what happened.

          Its status is not a subresource, so a finished set that is applied to another
          cluster keeps it and does not run again.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: What to run.
            properties:
              actions:
                description: The actions. They run side by side, unless after or a
                  lock orders them.
                items:
                  description: ActionSpec asks for one action of a Blueprint on one
                    target.
                  properties:
                    after:
                      description: |-
                        The actions that must succeed before this one starts, each by its id. A name
                        stands for every action that has it and has no id. Unset, it waits for none.
                      items:
                        type: string
                      type: array
                    artifacts:
                      additionalProperties:
                        description: Artifact records where an action put something,
                          for a later action to read.
                        properties:
                          keyValue:
                            additionalProperties:
                              type: string
                            description: Free-form facts, such as a path in the object
                              store.
                            type: object
                          kopiaSnapshot:
                            description: The JSON text that identifies a Kopia snapshot.
                            type: string
                        type: object
                      description: Becomes .ArtifactsIn in templates.
                      type: object
                    blueprint:
                      description: The Blueprint, in the ActionSet's namespace.
                      type: string
                    configMaps:
                      additionalProperties:
                        description: ObjectReference names a Kubernetes object.
                        properties:
                          apiVersion:
                            description: The bare version, such as "v1".
                            type: string
                          group:
                            description: The API group; empty for the core group.
                              A trailing "/" is ignored.
                            type: string
                          kind:
                            description: The kind, compared without case.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace; empty for a cluster-scoped
                              object.
                            type: string
                          resource:
                            description: The plural name of the resource, such as
                              "statefulsets".
                            type: string
                        type: object
                      description: Becomes .ConfigMaps in templates. Each needs name
                        and namespace.
                      type: object
                    diagnosticsOnFailure:
                      description: |-
                        Asks for a bundle of diagnostics whenever an attempt of a phase fails. It never
                        changes the set's result. Unset, none is collected.
                      properties:
                        profile:
                          description: Where the bundle goes. Unset, the action's
                            profile. Needs name and namespace.
                          properties:
                            apiVersion:
                              description: The bare version, such as "v1".
                              type: string
                            group:
                              description: The API group; empty for the core group.
                                A trailing "/" is ignored.
                              type: string
                            kind:
                              description: The kind, compared without case.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace; empty for a cluster-scoped
                                object.
                              type: string
                            resource:
                              description: The plural name of the resource, such as
                                "statefulsets".
                              type: string
                          type: object
                        redact:
                          description: Regular expressions for more text to mask.
                          items:
                            type: string
                          type: array
                        timeout:
                          description: How long cleanup may wait for the bundle, up
                            to 10m. Unset, 30s.
                          type: string
                      type: object
                    id:
                      description: |-
                        Tells the action apart from the others of its set, which may not share it.
                        Unset, the action is known by its name.
                      type: string
                    name:
                      description: The action's key in the Blueprint.
                      type: string
                    object:
                      description: |-
                        The target. Kinds other than StatefulSet, Deployment, DeploymentConfig, PVC
                        and Namespace need apiVersion and resource.
                      properties:
                        apiVersion:
                          description: The bare version, such as "v1".
                          type: string
                        group:
                          description: The API group; empty for the core group. A
                            trailing "/" is ignored.
                          type: string
                        kind:
                          description: The kind, compared without case.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace; empty for a cluster-scoped
                            object.
                          type: string
                        resource:
                          description: The plural name of the resource, such as "statefulsets".
                          type: string
                      type: object
                    options:
                      additionalProperties:
                        type: string
                      description: Becomes .Options in templates.
                      type: object
                    podAnnotations:
                      additionalProperties:
                        type: string
                      description: Annotations for created pods. A phase's win over
                        these.
                      type: object
                    podLabels:
                      additionalProperties:
                        type: string
                      description: Labels for created pods. A phase's win over these.
                      type: object
                    podOverride:
                      description: A strategic merge patch on the spec of created
                        pods. It wins over a phase's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    preferredVersion:
                      description: Empty or a semantic version. Every function has
                        one version, v0.0.0.
                      type: string
                    profile:
                      description: Becomes .Profile in templates. Needs name and namespace.
                      properties:
                        apiVersion:
                          description: The bare version, such as "v1".
                          type: string
                        group:
                          description: The API group; empty for the core group. A
                            trailing "/" is ignored.
                          type: string
                        kind:
                          description: The kind, compared without case.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace; empty for a cluster-scoped
                            object.
                          type: string
                        resource:
                          description: The plural name of the resource, such as "statefulsets".
                          type: string
                      type: object
                    secrets:
                      additionalProperties:
                        description: ObjectReference names a Kubernetes object.
                        properties:
                          apiVersion:
                            description: The bare version, such as "v1".
                            type: string
                          group:
                            description: The API group; empty for the core group.
                              A trailing "/" is ignored.
                            type: string
                          kind:
                            description: The kind, compared without case.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace; empty for a cluster-scoped
                              object.
                            type: string
                          resource:
                            description: The plural name of the resource, such as
                              "statefulsets".
                            type: string
                        type: object
                      description: Becomes .Secrets in templates. Each needs name
                        and namespace.
                      type: object
                  type: object
                type: array
              cancel:
                description: Stops the running phases, runs the deferPhases and fails
                  the set.
                type: boolean
              independent:
                description: |-
                  Lets the other actions run when the launch finds a fault in one. The set still fails.
                  Unset, none runs then. A Schedule's sets always have it.
                type: boolean
              serviceAccountName:
                description: In a team's namespace, the service account there whose
                  rights the run has. Unset, it is davit.
                maxLength: 253
                pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                type: string
              timeout:
                description: |-
                  How long the set may run, from its launch, before its phases are stopped.
                  The deferPhases still run. Unset, there is no limit.
                type: string
              ttlSecondsAfterFinished:
                description: |-
                  Deletes the set this long after it has finished. Unset, the operator's
                  default applies, which never deletes a set that holds artifacts.
                format: int32
                type: integer
            type: object
          status:
            description: What happened. The operator writes it.
            properties:
              actions:
                description: One entry for each of spec.actions, in the same order.
                items:
                  description: ActionStatus records the run of one action.
                  properties:
                    artifacts:
                      additionalProperties:
                        description: Artifact records where an action put something,
                          for a later action to read.
                        properties:
                          keyValue:
                            additionalProperties:
                              type: string
                            description: Free-form facts, such as a path in the object
                              store.
                            type: object
                          kopiaSnapshot:
                            description: The JSON text that identifies a Kopia snapshot.
                            type: string
                        type: object
                      description: |-
                        The Blueprint's outputArtifacts: templates until the action has succeeded,
                        then their values.
                      type: object
                    blueprint:
                      description: The Blueprint's name.
                      type: string
                    deferPhase:
                      description: The deferPhase. Its state is empty when the action
                        has none.
                      properties:
                        attempt:
                          description: The latest attempt, counted from 1.
                          format: int32
                          type: integer
                        diagnostics:
                          description: Where the bundle of the latest failed attempt
                            lies, if diagnosticsOnFailure asked for one.
                          type: string
                        endTime:
                          description: When the phase became complete or failed.
                          format: date-time
                          type: string
                        exitCode:
                          description: The exit code of the command that failed.
                          format: int32
                          type: integer
                        lastLines:
                          description: The last lines that the failed command printed,
                            with secrets masked.
                          items:
                            type: string
                          type: array
                        message:
                          description: Place, cause and fix of the latest failure.
                          type: string
                        milliseconds:
                          description: How long it took, with its retries. The two
                            times keep only whole seconds.
                          format: int64
                          type: integer
                        name:
                          description: The phase's name.
                          type: string
                        output:
                          description: The phase's outputs, once it has succeeded.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        progress:
                          description: How far the phase has come.
                          properties:
                            estimatedDownloadSizeB:
                              description: Bytes to download in all, where known.
                              format: int64
                              type: integer
                            estimatedTimeSeconds:
                              description: Seconds left, where known.
                              format: int64
                              type: integer
                            estimatedUploadSizeB:
                              description: Bytes to upload in all, where known.
                              format: int64
                              type: integer
                            lastTransitionTime:
                              description: When these numbers last changed.
                              format: date-time
                              type: string
                            progressPercent:
                              description: From "0" to "100".
                              type: string
                            sizeDownloadedB:
                              description: Bytes downloaded so far.
                              format: int64
                              type: integer
                            sizeUploadedB:
                              description: Bytes uploaded so far.
                              format: int64
                              type: integer
                          type: object
                        reason:
                          description: Why the phase is in its state.
                          type: string
                        receipts:
                          description: What its attempts stored and deleted, in that
                            order of time.
                          items:
                            description: Receipt says that a phase stored or deleted
                              one object, or one restic snapshot.
                            properties:
                              bucket:
                                description: The bucket, the container or the local
                                  folder.
                                type: string
                              copyOf:
                                description: The snapshot of which this one is a copy.
                                type: string
                              created:
                                description: The key was free before. Only such an
                                  object is removed when its run fails.
                                type: boolean
                              deleted:
                                description: The phase deleted the snapshot, or the
                                  key and all below it.
                                type: boolean
                              endpoint:
                                description: The store's URL. Absent for a cloud's
                                  own, and for a local folder.
                                type: string
                              failed:
                                description: The attempt that stored it went on to
                                  fail.
                                type: boolean
                              key:
                                description: The object's whole key, with the Profile's
                                  prefix. For a snapshot, the folder of its repository.
                                type: string
                              password:
                                description: Where the password of a snapshot's repository
                                  is. Absent for the default password.
                                properties:
                                  key:
                                    description: The key in that Secret.
                                    type: string
                                  profile:
                                    description: It derives from the Profile's key.
                                    type: boolean
                                  secret:
                                    description: The Secret that held it. Absent if
                                      it came from somewhere else, such as the Blueprint.
                                    properties:
                                      apiVersion:
                                        description: The bare version, such as "v1".
                                        type: string
                                      group:
                                        description: The API group; empty for the
                                          core group. A trailing "/" is ignored.
                                        type: string
                                      kind:
                                        description: The kind, compared without case.
                                        type: string
                                      name:
                                        description: The object's name.
                                        type: string
                                      namespace:
                                        description: The object's namespace; empty
                                          for a cluster-scoped object.
                                        type: string
                                      resource:
                                        description: The plural name of the resource,
                                          such as "statefulsets".
                                        type: string
                                    type: object
                                type: object
                              recipient:
                                description: The public key of the Profile to which
                                  the object is encrypted. Absent if it is not.
                                type: string
                              sha256:
                                description: The checksum of an object before any
                                  encryption, in hex.
                                type: string
                              size:
                                description: The size of an object before any encryption,
                                  or the size of a snapshot's files.
                                format: int64
                                type: integer
                              snapshot:
                                description: The whole ID of a restic snapshot. Absent
                                  for an object.
                                type: string
                              storedSize:
                                description: The size of an encrypted object in the
                                  store.
                                format: int64
                                type: integer
                              time:
                                description: When the operator learnt of it.
                                format: date-time
                                type: string
                              version:
                                description: What the store calls this content of
                                  the key, such as its ETag. Absent if it did not
                                  say.
                                type: string
                              versionID:
                                description: The ID of the version that the store
                                  has locked. Absent without a lock.
                                type: string
                            type: object
                          type: array
                        run:
                          description: |-
                            What the operator needs to rejoin the attempt or clean up after it.
                            Not for other programs to read.
                          properties:
                            checkpoint:
                              description: The function's own state, as JSON.
                              type: string
                            func:
                              description: The function, which can stop and clean
                                up the attempt even if the launch is lost.
                              type: string
                            since:
                              description: When the stage began.
                              format: date-time
                              type: string
                            stage:
                              description: One of Running, Stopping and Ended.
                              type: string
                          type: object
                        startTime:
                          description: When the first attempt started.
                          format: date-time
                          type: string
                        state:
                          description: |-
                            One of pending, running, complete and failed. A skipped phase is complete,
                            with the reason Skipped.
                          type: string
                        warnings:
                          description: What did not go as usual, though it need not
                            have failed the phase.
                          items:
                            description: Warning is something about a phase that its
                              owner should know.
                            properties:
                              message:
                                description: What happened.
                                type: string
                              reason:
                                description: The kind of warning.
                                type: string
                            type: object
                          type: array
                      type: object
                    id:
                      description: The action's id, if the spec gives one.
                      type: string
                    message:
                      description: The failure of the action itself, such as an artifact
                        that does not render.
                      type: string
                    name:
                      description: The action's name.
                      type: string
                    object:
                      description: The target.
                      properties:
                        apiVersion:
                          description: The bare version, such as "v1".
                          type: string
                        group:
                          description: The API group; empty for the core group. A
                            trailing "/" is ignored.
                          type: string
                        kind:
                          description: The kind, compared without case.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace; empty for a cluster-scoped
                            object.
                          type: string
                        resource:
                          description: The plural name of the resource, such as "statefulsets".
                          type: string
                      type: object
                    origin:
                      description: For an action that may make a Backup, what that
                        must know after the target or the Profile has changed.
                      properties:
                        encrypts:
                          description: The Profile had a key.
                          type: boolean
                        location:
                          description: The Profile's location at launch; absent without
                            a Profile.
                          properties:
                            bucket:
                              description: The bucket; the container on Azure; an
                                absolute folder for local.
                              type: string
                            endpoint:
                              description: The store's URL. Unset, it is the cloud's
                                own.
                              type: string
                            prefix:
                              description: Put before every key.
                              type: string
                            region:
                              description: The bucket's region, for S3.
                              type: string
                            type:
                              description: One of s3Compliant, gcs, azure, local and
                                kopia.
                              type: string
                          type: object
                        lock:
                          description: The Profile's lock.
                          type: string
                        target:
                          description: The target at launch, as JSON, without the
                            places that may hold secrets.
                          type: string
                        time:
                          description: The launch, exactly enough to order the backups
                            of one second.
                          format: date-time
                          type: string
                      type: object
                    phases:
                      description: The phases, in order.
                      items:
                        description: Phase records the run of one phase.
                        properties:
                          attempt:
                            description: The latest attempt, counted from 1.
                            format: int32
                            type: integer
                          diagnostics:
                            description: Where the bundle of the latest failed attempt
                              lies, if diagnosticsOnFailure asked for one.
                            type: string
                          endTime:
                            description: When the phase became complete or failed.
                            format: date-time
                            type: string
                          exitCode:
                            description: The exit code of the command that failed.
                            format: int32
                            type: integer
                          lastLines:
                            description: The last lines that the failed command printed,
                              with secrets masked.
                            items:
                              type: string
                            type: array
                          message:
                            description: Place, cause and fix of the latest failure.
                            type: string
                          milliseconds:
                            description: How long it took, with its retries. The two
                              times keep only whole seconds.
                            format: int64
                            type: integer
                          name:
                            description: The phase's name.
                            type: string
                          output:
                            description: The phase's outputs, once it has succeeded.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          progress:
                            description: How far the phase has come.
                            properties:
                              estimatedDownloadSizeB:
                                description: Bytes to download in all, where known.
                                format: int64
                                type: integer
                              estimatedTimeSeconds:
                                description: Seconds left, where known.
                                format: int64
                                type: integer
                              estimatedUploadSizeB:
                                description: Bytes to upload in all, where known.
                                format: int64
                                type: integer
                              lastTransitionTime:
                                description: When these numbers last changed.
                                format: date-time
                                type: string
                              progressPercent:
                                description: From "0" to "100".
                                type: string
                              sizeDownloadedB:
                                description: Bytes downloaded so far.
                                format: int64
                                type: integer
                              sizeUploadedB:
                                description: Bytes uploaded so far.
                                format: int64
                                type: integer
                            type: object
                          reason:
                            description: Why the phase is in its state.
                            type: string
                          receipts:
                            description: What its attempts stored and deleted, in
                              that order of time.
                            items:
                              description: Receipt says that a phase stored or deleted
                                one object, or one restic snapshot.
                              properties:
                                bucket:
                                  description: The bucket, the container or the local
                                    folder.
                                  type: string
                                copyOf:
                                  description: The snapshot of which this one is a
                                    copy.
                                  type: string
                                created:
                                  description: The key was free before. Only such
                                    an object is removed when its run fails.
                                  type: boolean
                                deleted:
                                  description: The phase deleted the snapshot, or
                                    the key and all below it.
                                  type: boolean
                                endpoint:
                                  description: The store's URL. Absent for a cloud's
                                    own, and for a local folder.
                                  type: string
                                failed:
                                  description: The attempt that stored it went on
                                    to fail.
                                  type: boolean
                                key:
                                  description: The object's whole key, with the Profile's
                                    prefix. For a snapshot, the folder of its repository.
                                  type: string
                                password:
                                  description: Where the password of a snapshot's
                                    repository is. Absent for the default password.
                                  properties:
                                    key:
                                      description: The key in that Secret.
                                      type: string
                                    profile:
                                      description: It derives from the Profile's key.
                                      type: boolean
                                    secret:
                                      description: The Secret that held it. Absent
                                        if it came from somewhere else, such as the
                                        Blueprint.
                                      properties:
                                        apiVersion:
                                          description: The bare version, such as "v1".
                                          type: string
                                        group:
                                          description: The API group; empty for the
                                            core group. A trailing "/" is ignored.
                                          type: string
                                        kind:
                                          description: The kind, compared without
                                            case.
                                          type: string
                                        name:
                                          description: The object's name.
                                          type: string
                                        namespace:
                                          description: The object's namespace; empty
                                            for a cluster-scoped object.
                                          type: string
                                        resource:
                                          description: The plural name of the resource,
                                            such as "statefulsets".
                                          type: string
                                      type: object
                                  type: object
                                recipient:
                                  description: The public key of the Profile to which
                                    the object is encrypted. Absent if it is not.
                                  type: string
                                sha256:
                                  description: The checksum of an object before any
                                    encryption, in hex.
                                  type: string
                                size:
                                  description: The size of an object before any encryption,
                                    or the size of a snapshot's files.
                                  format: int64
                                  type: integer
                                snapshot:
                                  description: The whole ID of a restic snapshot.
                                    Absent for an object.
                                  type: string
                                storedSize:
                                  description: The size of an encrypted object in
                                    the store.
                                  format: int64
                                  type: integer
                                time:
                                  description: When the operator learnt of it.
                                  format: date-time
                                  type: string
                                version:
                                  description: What the store calls this content of
                                    the key, such as its ETag. Absent if it did not
                                    say.
                                  type: string
                                versionID:
                                  description: The ID of the version that the store
                                    has locked. Absent without a lock.
                                  type: string
                              type: object
                            type: array
                          run:
                            description: |-
                              What the operator needs to rejoin the attempt or clean up after it.
                              Not for other programs to read.
                            properties:
                              checkpoint:
                                description: The function's own state, as JSON.
                                type: string
                              func:
                                description: The function, which can stop and clean
                                  up the attempt even if the launch is lost.
                                type: string
                              since:
                                description: When the stage began.
                                format: date-time
                                type: string
                              stage:
                                description: One of Running, Stopping and Ended.
                                type: string
                            type: object
                          startTime:
                            description: When the first attempt started.
                            format: date-time
                            type: string
                          state:
                            description: |-
                              One of pending, running, complete and failed. A skipped phase is complete,
                              with the reason Skipped.
                            type: string
                          warnings:
                            description: What did not go as usual, though it need
                              not have failed the phase.
                            items:
                              description: Warning is something about a phase that
                                its owner should know.
                              properties:
                                message:
                                  description: What happened.
                                  type: string
                                reason:
                                  description: The kind of warning.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                    reason:
                      description: Why the action ended; absent until it has.
                      type: string
                    recorded:
                      description: Present once the list of Backups has taken in the
                        action's result.
                      properties:
                        backup:
                          description: The Backup that the action made, drilled, verified
                            or deleted. Absent if there is none.
                          type: string
                      type: object
                    turn:
                      description: What the operator needs to keep the action's turn.
                        Not for other programs to read.
                      properties:
                        facts:
                          description: |-
                            What the action read at its turn, as JSON, if it had to wait and that is
                            small and holds nothing private.
                          type: string
                        factsSecret:
                          description: The Secret that holds those facts otherwise.
                          type: string
                        locks:
                          description: The locks that the action holds, or waits for.
                          items:
                            type: string
                          type: array
                        since:
                          description: |-
                            When the action joined the queue; absent while it waits for other actions.
                            Those that wait for a lock get it in this order.
                          format: date-time
                          type: string
                        stopped:
                          description: The workloads that the action has scaled to
                            zero, and relies on to stay there.
                          items:
                            description: StoppedWorkload is a workload as an action
                              left it, with no replicas.
                            properties:
                              kind:
                                description: StatefulSet, Deployment or DeploymentConfig,
                                  in lower case.
                                type: string
                              managers:
                                description: The field managers that had set its count.
                                  Another count removes them.
                                items:
                                  type: string
                                type: array
                              mark:
                                description: Its annotation davit.dev/scaled-from,
                                  which any other run changes as it scales.
                                type: string
                              name:
                                description: The workload's name.
                                type: string
                              namespace:
                                description: The workload's namespace.
                                type: string
                              uid:
                                description: The workload's UID.
                                type: string
                            type: object
                          type: array
                        taken:
                          description: Whether the turn has come.
                          type: boolean
                      type: object
                    waiting:
                      description: What the action waits for; absent once its turn
                        has come.
                      properties:
                        message:
                          description: The actions, or the lock and its holder, that
                            it waits for.
                          type: string
                        reason:
                          description: One of After, Locked and Queued.
                          type: string
                      type: object
                  type: object
                type: array
              conditions:
                description: Complete and Failed.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              endTime:
                description: When the set became complete or failed.
                format: date-time
                type: string
              error:
                description: Why the set failed.
                properties:
                  message:
                    description: Place, cause and fix of each failure, the first one
                      first.
                    type: string
                type: object
              log:
                description: How much the commands have printed, which the set's LogPages
                  hold. Absent if no log is kept.
                properties:
                  error:
                    description: Why the latest of them could not be stored.
                    type: string
                  lines:
                    description: The lines so far, also those that are not kept.
                    format: int64
                    type: integer
                type: object
              progress:
                description: The sum of the phases' progress.
                properties:
                  estimatedDownloadSizeB:
                    description: Bytes to download in all, where known.
                    format: int64
                    type: integer
                  estimatedUploadSizeB:
                    description: Bytes to upload in all, where known.
                    format: int64
                    type: integer
                  lastTransitionTime:
                    description: When these numbers last changed.
                    format: date-time
                    type: string
                  percentCompleted:
                    description: The mean of the phases' progressPercent, rounded
                      down.
                    type: string
                  runningPhase:
                    description: The phase that started last; absent once the set
                      has finished.
                    type: string
                  sizeDownloadedB:
                    description: Bytes downloaded so far.
                    format: int64
                    type: integer
                  sizeUploadedB:
                    description: Bytes uploaded so far.
                    format: int64
                    type: integer
                type: object
              run:
                description: What the operator needs to resume the run. Not for other
                  programs to read.
                properties:
                  launch:
                    description: The frozen launch as JSON, when it is small and holds
                      nothing private.
                    type: string
                  launchSecret:
                    description: The Secret that holds the frozen launch otherwise.
                    type: string
                  masked:
                    description: The versions of what the run masks. If one differs
                      after a restart, its commands' output is withheld.
                    properties:
                      proxy:
                        description: The resourceVersion of davit-config, if a proxy
                          had a login.
                        type: string
                      secrets:
                        additionalProperties:
                          type: string
                        description: The resourceVersion of each Secret when the run
                          first read it, by namespace/name.
                        type: object
                    type: object
                  revision:
                    description: Differs for every write, so that a writer notices
                      another's.
                    type: string
                  stop:
                    description: Cancelled, Deleted or TimedOut, once the run has
                      been told to stop.
                    type: string
                  uid:
                    description: The set's UID at launch. A copy of the set has another,
                      and never resumes.
                    type: string
                  version:
                    description: The format of this record, the launch and the attempt
                      records.
                    format: int32
                    type: integer
                type: object
              startTime:
                description: When the set was launched.
                format: date-time
                type: string
              state:
                description: |-
                  One of pending, running, complete and failed. The last two appear only
                  after every deferPhase has ended and every artifact is rendered.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
