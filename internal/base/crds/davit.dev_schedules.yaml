---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: schedules.davit.dev
spec:
  group: davit.dev
  names:
    kind: Schedule
    listKind: ScheduleList
    plural: schedules
    singular: schedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .spec.suspend
      name: Suspend
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].reason
      name: Why
      type: string
    - jsonPath: .status.backups
      name: Backups
      type: integer
    - jsonPath: .status.lastSuccess.time
      name: Last Success
      type: date
    - jsonPath: .status.lastProvenRestore.time
      name: Last Proof
      type: date
    - jsonPath: .status.nextRunTime
      name: Next Run
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Schedule creates ActionSets on a timetable, removes the backups that have
          expired, and rehearses their restore.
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
            description: What to run, when, and what to keep.
            properties:
              actionSetTemplate:
                description: The set that each slot makes.
                properties:
                  metadata:
                    description: Labels and annotations for the set.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: The set's annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: The set's labels.
                        type: object
                    type: object
                  spec:
                    description: The set's spec. Unset, its timeout is 12h here; 0s
                      means no limit.
                    properties:
                      actions:
                        description: The actions. They run side by side, unless after
                          or a lock orders them.
                        items:
                          description: ActionSpec asks for one action of a Blueprint
                            on one target.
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
                                description: Artifact records where an action put
                                  something, for a later action to read.
                                properties:
                                  keyValue:
                                    additionalProperties:
                                      type: string
                                    description: Free-form facts, such as a path in
                                      the object store.
                                    type: object
                                  kopiaSnapshot:
                                    description: The JSON text that identifies a Kopia
                                      snapshot.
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
                                    description: The API group; empty for the core
                                      group. A trailing "/" is ignored.
                                    type: string
                                  kind:
                                    description: The kind, compared without case.
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                  namespace:
                                    description: The object's namespace; empty for
                                      a cluster-scoped object.
                                    type: string
                                  resource:
                                    description: The plural name of the resource,
                                      such as "statefulsets".
                                    type: string
                                type: object
                              description: Becomes .ConfigMaps in templates. Each
                                needs name and namespace.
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
                                      description: The API group; empty for the core
                                        group. A trailing "/" is ignored.
                                      type: string
                                    kind:
                                      description: The kind, compared without case.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace; empty for
                                        a cluster-scoped object.
                                      type: string
                                    resource:
                                      description: The plural name of the resource,
                                        such as "statefulsets".
                                      type: string
                                  type: object
                                redact:
                                  description: Regular expressions for more text to
                                    mask.
                                  items:
                                    type: string
                                  type: array
                                timeout:
                                  description: How long cleanup may wait for the bundle,
                                    up to 10m. Unset, 30s.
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
                                  description: The object's namespace; empty for a
                                    cluster-scoped object.
                                  type: string
                                resource:
                                  description: The plural name of the resource, such
                                    as "statefulsets".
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
                              description: Annotations for created pods. A phase's
                                win over these.
                              type: object
                            podLabels:
                              additionalProperties:
                                type: string
                              description: Labels for created pods. A phase's win
                                over these.
                              type: object
                            podOverride:
                              description: A strategic merge patch on the spec of
                                created pods. It wins over a phase's.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            preferredVersion:
                              description: Empty or a semantic version. Every function
                                has one version, v0.0.0.
                              type: string
                            profile:
                              description: Becomes .Profile in templates. Needs name
                                and namespace.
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
                                  description: The object's namespace; empty for a
                                    cluster-scoped object.
                                  type: string
                                resource:
                                  description: The plural name of the resource, such
                                    as "statefulsets".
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
                                    description: The API group; empty for the core
                                      group. A trailing "/" is ignored.
                                    type: string
                                  kind:
                                    description: The kind, compared without case.
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                  namespace:
                                    description: The object's namespace; empty for
                                      a cluster-scoped object.
                                    type: string
                                  resource:
                                    description: The plural name of the resource,
                                      such as "statefulsets".
                                    type: string
                                type: object
                              description: Becomes .Secrets in templates. Each needs
                                name and namespace.
                              type: object
                          type: object
                        type: array
                      cancel:
                        description: Stops the running phases, runs the deferPhases
                          and fails the set.
                        type: boolean
                      independent:
                        description: |-
                          Lets the other actions run when the launch finds a fault in one. The set still fails.
                          Unset, none runs then. A Schedule's sets always have it.
                        type: boolean
                      serviceAccountName:
                        description: In a team's namespace, the service account there
                          whose rights the run has. Unset, it is davit.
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
                    x-kubernetes-validations:
                    - message: it has no actions; add the action that each slot runs
                      rule: has(self.actions) && size(self.actions) > 0
                type: object
              adoptImported:
                description: |-
                  Takes over the imported backups of a Schedule of this name, which retention may then remove.
                  It adopts none if they come from more than one installation.
                type: boolean
              concurrencyPolicy:
                description: |-
                  Forbid (the default) waits for a running set, Replace cancels it and then
                  starts, and Allow starts beside it.
                enum:
                - Forbid
                - Allow
                - Replace
                - ""
                type: string
              copyTo:
                description: Another Profile, to whose store each backup is copied.
                  Unset, there is no second copy.
                properties:
                  name:
                    description: Its name.
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace. Unset, it is the Schedule's.
                    type: string
                required:
                - name
                type: object
              drill:
                description: Rehearses the restore of the newest backup.
                properties:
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
                    description: Becomes .ConfigMaps in templates.
                    type: object
                  object:
                    description: The drill's target, which must not be the backup's.
                      Unset, it is the Schedule's namespace.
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
                  podOverride:
                    description: A strategic merge patch on the spec of created pods.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedule:
                    description: A cron line, as for the Schedule.
                    type: string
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
                    description: Becomes .Secrets in templates.
                    type: object
                  timeout:
                    description: How long a drill may run. Unset, it is 12h; 0s means
                      no limit.
                    type: string
                type: object
              failedHistoryLimit:
                description: How many failed sets to keep, and as many failed drills.
                  Unset, it is 3.
                format: int32
                minimum: 0
                type: integer
              lateAfter:
                description: How long after a slot its backup must be complete, or
                  the Schedule is late. Unset, it is 2h.
                type: string
              retention:
                description: Which backups to keep. Unset or empty, all are kept.
                  After an edit, nothing is deleted for a day.
                properties:
                  deleteAction:
                    description: The Blueprint's action that removes a backup. Unset,
                      it is "delete".
                    type: string
                  keepDaily:
                    description: The same for days.
                    format: int32
                    minimum: -1
                    type: integer
                  keepHourly:
                    description: The newest backup of each of this many hours that
                      have one.
                    format: int32
                    minimum: -1
                    type: integer
                  keepLast:
                    description: The newest backups.
                    format: int32
                    minimum: -1
                    type: integer
                  keepMonthly:
                    description: The same for months.
                    format: int32
                    minimum: -1
                    type: integer
                  keepWeekly:
                    description: The same for weeks, which start on Monday.
                    format: int32
                    minimum: -1
                    type: integer
                  keepWithin:
                    description: |-
                      All backups within this span before the newest, in years, months, days and
                      hours, such as 1y6m or 36h. 6m is six months.
                    type: string
                  keepYearly:
                    description: The same for years.
                    format: int32
                    minimum: -1
                    type: integer
                type: object
              schedule:
                description: A cron line of five fields, or a word such as @daily.
                type: string
              startingDeadlineSeconds:
                description: |-
                  Drops a slot that could not start within this time. Unset, the latest missed
                  slot starts however late.
                format: int64
                minimum: 0
                type: integer
              suspend:
                description: Starts no more backups, drills or deletes.
                type: boolean
              timeZone:
                description: The IANA zone of both cron lines and of the retention's
                  days. Unset, it is UTC.
                type: string
            type: object
          status:
            description: What has happened.
            properties:
              awaitedSlot:
                description: |-
                  The first slot that no backup has followed, from which spec.lateAfter counts. Slots from before the
                  Schedule was created, resumed or given its cron line do not count.
                format: date-time
                type: string
              backups:
                description: The number of its Backups that are available, without
                  the second copies.
                format: int32
                type: integer
              conditions:
                description: Ready, OnTime, DrillsOnTime, Pruning, Catalogued, Intact,
                  Copied, Covered and Healthy.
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
              copies:
                description: The number of its second copies that are available.
                format: int32
                type: integer
              coverageCheck:
                description: The latest look for data in the application that it does
                  not back up.
                properties:
                  problem:
                    description: Why the application could not be read. Empty if it
                      could.
                    type: string
                  time:
                    description: When it first had this result.
                    format: date-time
                    type: string
                  uncovered:
                    description: The workloads and claims with data that no Schedule
                      of this namespace backs up.
                    items:
                      type: string
                    type: array
                type: object
              faults:
                description: What is wrong now, and what has ended and is still to
                  be told. Each topic has at most one.
                items:
                  description: Fault is something that the Schedule's owner is told
                    of once, and once more when it has ended.
                  properties:
                    ended:
                      description: When all was well again. Absent while it lasts.
                      format: date-time
                      type: string
                    message:
                      description: The cause, with secrets masked.
                      maxLength: 4000
                      type: string
                    object:
                      description: The set that failed, or the Backup that is lost.
                      maxLength: 253
                      type: string
                    reason:
                      description: One of BackupLost, BackupFailed, BackupLate, DrillFailed
                        and CopyFailed.
                      enum:
                      - BackupLost
                      - BackupFailed
                      - BackupLate
                      - DrillFailed
                      - CopyFailed
                      type: string
                    since:
                      description: When it was found.
                      format: date-time
                      type: string
                    told:
                      description: The receiver of notifications has taken its message.
                      type: boolean
                  type: object
                maxItems: 4
                type: array
                x-kubernetes-list-type: atomic
              lastDrillTime:
                description: The latest drill's slot that was run or dropped.
                format: date-time
                type: string
              lastFailedDrill:
                description: The latest drill that failed, with the backup that it
                  tried.
                properties:
                  actionSet:
                    description: The name of the set, or of the Backup that a drill
                      tried.
                    type: string
                  cause:
                    description: Why it failed, with secrets masked. Only lastFailure
                      has it.
                    type: string
                  time:
                    description: When it, or its drill, ended.
                    format: date-time
                    type: string
                type: object
              lastFailure:
                description: The latest set that failed.
                properties:
                  actionSet:
                    description: The name of the set, or of the Backup that a drill
                      tried.
                    type: string
                  cause:
                    description: Why it failed, with secrets masked. Only lastFailure
                      has it.
                    type: string
                  time:
                    description: When it, or its drill, ended.
                    format: date-time
                    type: string
                type: object
              lastProvenRestore:
                description: The latest drill that passed, with the backup that it
                  restored.
                properties:
                  actionSet:
                    description: The name of the set, or of the Backup that a drill
                      tried.
                    type: string
                  cause:
                    description: Why it failed, with secrets masked. Only lastFailure
                      has it.
                    type: string
                  time:
                    description: When it, or its drill, ended.
                    format: date-time
                    type: string
                type: object
              lastScheduleTime:
                description: The latest slot that was run or dropped.
                format: date-time
                type: string
              lastSuccess:
                description: The latest set that completed.
                properties:
                  actionSet:
                    description: The name of the set, or of the Backup that a drill
                      tried.
                    type: string
                  cause:
                    description: Why it failed, with secrets masked. Only lastFailure
                      has it.
                    type: string
                  time:
                    description: When it, or its drill, ended.
                    format: date-time
                    type: string
                type: object
              launchCheck:
                description: What the checks of a launch last said of the template.
                properties:
                  inputs:
                    description: A digest of what was checked. The check is repeated
                      when that changes.
                    type: string
                  problem:
                    description: Why the set would fail. Empty if the check passed.
                    type: string
                  time:
                    description: When it was made.
                    format: date-time
                    type: string
                type: object
              nextDrillTime:
                description: The next drill's slot.
                format: date-time
                type: string
              nextRunTime:
                description: The next slot; absent while suspended.
                format: date-time
                type: string
              restored:
                description: The annotation davit.dev/restore, once that restore has
                  completed.
                type: string
              retention:
                description: The retention that the operator last saw.
                properties:
                  heldUntil:
                    description: Nothing is deleted before this time, so that a mistyped
                      edit can be undone.
                    format: date-time
                    type: string
                  policy:
                    description: A digest of the retention and the time zone.
                    type: string
                type: object
              storeCheck:
                description: The latest daily check that its backups exist.
                properties:
                  problem:
                    description: Why some backups could not be looked for. Empty if
                      all were.
                    type: string
                  time:
                    description: When it was made.
                    format: date-time
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
