---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: backups.davit.dev
spec:
  group: davit.dev
  names:
    kind: Backup
    listKind: BackupList
    plural: backups
    singular: backup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.subject.target
      name: Target
      type: string
    - jsonPath: .spec.startTime
      name: Age
      type: date
    - jsonPath: .spec.size
      name: Size
      type: integer
    - jsonPath: .status.proof.result
      name: Proof
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .spec.encryption
      name: Encryption
      type: string
    - jsonPath: .spec.lockedUntil
      name: Locked Until
      priority: 1
      type: string
    - jsonPath: .spec.copyOf.backup
      name: Copy Of
      priority: 1
      type: string
    - jsonPath: .spec.origin.schedule
      name: Schedule
      priority: 1
      type: string
    - jsonPath: .status.custody.kind
      name: Custody
      priority: 1
      type: string
    - jsonPath: .spec.origin.installation
      name: Origin
      priority: 1
      type: string
    - jsonPath: .metadata.namespace
      name: Namespace
      priority: 1
      type: string
    - jsonPath: .spec.origin.set
      name: Set
      priority: 1
      type: string
    - jsonPath: .spec.subject.blueprint
      name: Blueprint
      priority: 1
      type: string
    - jsonPath: .spec.startTime
      name: Started
      priority: 1
      type: string
    - jsonPath: .metadata.labels.davit\.dev/pinned
      name: Pinned
      priority: 1
      type: string
    - jsonPath: .status.loss.reason
      name: Loss
      priority: 1
      type: string
    - jsonPath: .status.proof.time
      name: Drilled
      priority: 1
      type: string
    - jsonPath: .status.proof.seconds
      name: Seconds
      priority: 1
      type: integer
    - jsonPath: .spec.artifacts.volume.keyValue.claim
      name: Claims
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Backup is what one action stored, with all that its restore needs. The operator creates it.
          Deleting the object never deletes data.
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
            description: What was stored, where, and how. Only its inputs and its
              service account can be changed.
            properties:
              artifacts:
                additionalProperties:
                  description: Artifact records where an action put something, for
                    a later action to read.
                  properties:
                    keyValue:
                      additionalProperties:
                        type: string
                      description: Free-form facts, such as a path in the object store.
                      type: object
                    kopiaSnapshot:
                      description: The JSON text that identifies a Kopia snapshot.
                      type: string
                  type: object
                description: What its action gave. A restore, a drill and a delete
                  get them.
                type: object
                x-kubernetes-validations:
                - message: only spec.inputs can be changed
                  rule: self == oldSelf
              copyOf:
                description: The Backup of which it is a second copy. Absent for an
                  original.
                properties:
                  backup:
                    description: The name of its Backup.
                    type: string
                  set:
                    description: The set that made it.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: only spec.inputs can be changed
                  rule: self == oldSelf
              encryption:
                description: Full if all of its data is encrypted. Unknown if its
                  Profile had a key, but it has no receipts. Otherwise None.
                enum:
                - Full
                - Unknown
                - None
                type: string
                x-kubernetes-validations:
                - message: only spec.inputs can be changed
                  rule: self == oldSelf
              endTime:
                description: When its action ended.
                format: date-time
                type: string
              failed:
                description: Its action failed. It cannot be restored, and is listed
                  only until its receipts' data is removed.
                type: boolean
              inputs:
                description: What its action was given. A restore and a delete inherit
                  it. Secrets appear by name.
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
                    description: Becomes .ConfigMaps in templates. Each needs name
                      and namespace.
                    type: object
                  diagnosticsOnFailure:
                    description: |-
                      Asks for a bundle of diagnostics whenever an attempt of a phase fails. It never
                      changes the set's result. Unset, none is collected.
                    properties:
                      profile:
                        description: Where the bundle goes. Unset, the action's profile.
                          Needs name and namespace.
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
                        description: The API group; empty for the core group. A trailing
                          "/" is ignored.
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
                    description: A strategic merge patch on the spec of created pods.
                      It wins over a phase's.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  preferredVersion:
                    description: Empty or a semantic version. Every function has one
                      version, v0.0.0.
                    type: string
                  profile:
                    description: Becomes .Profile in templates. Needs name and namespace.
                    properties:
                      apiVersion:
                        description: The bare version, such as "v1".
                        type: string
                      group:
                        description: The API group; empty for the core group. A trailing
                          "/" is ignored.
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
                    description: Becomes .Secrets in templates. Each needs name and
                      namespace.
                    type: object
                type: object
              location:
                description: Where its Profile pointed. Absent without a Profile.
                properties:
                  bucket:
                    description: The bucket; the container on Azure; an absolute folder
                      for local.
                    type: string
                  endpoint:
                    description: The store's URL. Unset, it is the cloud's own.
                    type: string
                  prefix:
                    description: Put before every key.
                    type: string
                  region:
                    description: The bucket's region, for S3.
                    type: string
                  type:
                    description: One of s3Compliant, gcs, azure, local and kopia.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: only spec.inputs can be changed
                  rule: self == oldSelf
              lockedUntil:
                description: The store refuses to delete its objects and its record
                  before this time. Absent without a lock.
                format: date-time
                type: string
                x-kubernetes-validations:
                - message: only spec.inputs can be changed
                  rule: self == oldSelf
              origin:
                description: Who made it.
                properties:
                  action:
                    description: The place of its action in that set, from 0.
                    format: int32
                    type: integer
                  installation:
                    description: Tells one operator from another, also on another
                      cluster. Absent if that is unknown.
                    type: string
                  namespace:
                    description: The namespace of its set.
                    type: string
                  schedule:
                    description: The Schedule. Absent for a backup that someone started;
                      such a one is never pruned.
                    type: string
                  set:
                    description: The name of its set, which may be gone.
                    type: string
                  setUID:
                    description: The UID of its set.
                    type: string
                type: object
              receipts:
                description: Each object and snapshot that it stored. Absent if another
                  program than Davit's stored them.
                items:
                  description: Receipt says that a phase stored or deleted one object,
                    or one restic snapshot.
                  properties:
                    bucket:
                      description: The bucket, the container or the local folder.
                      type: string
                    copyOf:
                      description: The snapshot of which this one is a copy.
                      type: string
                    created:
                      description: The key was free before. Only such an object is
                        removed when its run fails.
                      type: boolean
                    deleted:
                      description: The phase deleted the snapshot, or the key and
                        all below it.
                      type: boolean
                    endpoint:
                      description: The store's URL. Absent for a cloud's own, and
                        for a local folder.
                      type: string
                    failed:
                      description: The attempt that stored it went on to fail.
                      type: boolean
                    key:
                      description: The object's whole key, with the Profile's prefix.
                        For a snapshot, the folder of its repository.
                      type: string
                    password:
                      description: Where the password of a snapshot's repository is.
                        Absent for the default password.
                      properties:
                        key:
                          description: The key in that Secret.
                          type: string
                        profile:
                          description: It derives from the Profile's key.
                          type: boolean
                        secret:
                          description: The Secret that held it. Absent if it came
                            from somewhere else, such as the Blueprint.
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
                      type: object
                    recipient:
                      description: The public key of the Profile to which the object
                        is encrypted. Absent if it is not.
                      type: string
                    sha256:
                      description: The checksum of an object before any encryption,
                        in hex.
                      type: string
                    size:
                      description: The size of an object before any encryption, or
                        the size of a snapshot's files.
                      format: int64
                      type: integer
                    snapshot:
                      description: The whole ID of a restic snapshot. Absent for an
                        object.
                      type: string
                    storedSize:
                      description: The size of an encrypted object in the store.
                      format: int64
                      type: integer
                    time:
                      description: When the operator learnt of it.
                      format: date-time
                      type: string
                    version:
                      description: What the store calls this content of the key, such
                        as its ETag. Absent if it did not say.
                      type: string
                    versionID:
                      description: The ID of the version that the store has locked.
                        Absent without a lock.
                      type: string
                  type: object
                type: array
                x-kubernetes-validations:
                - message: only spec.inputs can be changed
                  rule: self == oldSelf
              rememberedTarget:
                description: The target as it was, as JSON, for a delete that runs
                  when the target is gone.
                type: string
              serviceAccountName:
                description: |-
                  In a team's namespace, the service account that made it, with which the operator reaches its store.
                  Unset, it is davit. It can be changed.
                maxLength: 253
                pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                type: string
              size:
                description: Its size in bytes. Absent if that is unknown.
                format: int64
                type: integer
              startTime:
                description: When its action began, which is the moment that its data
                  stands for.
                format: date-time
                type: string
              subject:
                description: What it is a backup of.
                properties:
                  action:
                    description: The Blueprint's action.
                    type: string
                  blueprint:
                    description: The Blueprint.
                    type: string
                  options:
                    additionalProperties:
                      type: string
                    description: The options that choose the data, without those that
                      have their default.
                    type: object
                  series:
                    description: Sets apart second copies, and the backups that were
                      counted by themselves before they became Backups.
                    type: string
                  target:
                    description: The target, such as statefulset/shop/db.
                    type: string
                type: object
            required:
            - origin
            - startTime
            - subject
            type: object
            x-kubernetes-validations:
            - message: only spec.inputs can be changed
              rule: self.subject == oldSelf.subject && self.origin == oldSelf.origin
                && self.startTime == oldSelf.startTime
            - message: only spec.inputs can be changed
              rule: has(self.artifacts) == has(oldSelf.artifacts) && has(self.receipts)
                == has(oldSelf.receipts) && has(self.location) == has(oldSelf.location)
            - message: only spec.inputs can be changed
              rule: has(self.encryption) == has(oldSelf.encryption) && has(self.lockedUntil)
                == has(oldSelf.lockedUntil) && has(self.copyOf) == has(oldSelf.copyOf)
          status:
            description: What has become of it.
            properties:
              custody:
                description: Whether this operator may prune it.
                properties:
                  kind:
                    description: One of Made, Adopted, Imported and Copied.
                    enum:
                    - Made
                    - Adopted
                    - Imported
                    - Copied
                    type: string
                  uid:
                    description: The Backup's UID.
                    type: string
                type: object
              deletion:
                description: The latest try to delete its data.
                properties:
                  error:
                    description: Why the try failed. Absent while it runs.
                    type: string
                  set:
                    description: The set that deletes it.
                    type: string
                type: object
              loss:
                description: Why it is lost.
                properties:
                  message:
                    description: Which object, and what is wrong with it.
                    type: string
                  reason:
                    description: One of Missing, Damaged and Overwritten.
                    enum:
                    - Missing
                    - Damaged
                    - Overwritten
                    type: string
                  time:
                    description: When that was found.
                    format: date-time
                    type: string
                type: object
              proof:
                description: What drills have shown. Absent until one has tried it.
                properties:
                  drill:
                    description: The latest drill's set.
                    type: string
                  lastPassed:
                    description: When a drill last passed. It outlasts a later failure,
                      which may be the drill's own.
                    format: date-time
                    type: string
                  result:
                    description: Passed or Failed.
                    enum:
                    - Passed
                    - Failed
                    type: string
                  seconds:
                    description: How long it took.
                    format: int64
                    type: integer
                  time:
                    description: When it ended.
                    format: date-time
                    type: string
                type: object
              record:
                description: Its record in the catalogue.
                properties:
                  error:
                    description: Why the store could not be brought up to date. It
                      is tried again.
                    type: string
                  path:
                    description: Where the record is, below the Profile's prefix.
                    type: string
                  recipient:
                    description: The public key to which it is encrypted. Absent if
                      it is not.
                    type: string
                  revision:
                    description: A digest of what was last written there.
                    type: string
                type: object
              state:
                description: One of Available, Lost, Deleting, Deleted and Failed.
                enum:
                - Available
                - Lost
                - Deleting
                - Deleted
                - Failed
                type: string
              verified:
                description: When davit backups verify last found it intact.
                properties:
                  read:
                    description: It read all the data. Otherwise it saw only that
                      the data exists.
                    type: boolean
                  time:
                    description: When it ended.
                    format: date-time
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
