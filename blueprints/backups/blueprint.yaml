# Verifies and reads listed backups, for davit backups verify, ls and download. Makes and deletes a Schedule's second copies.
apiVersion: cr.kanister.io/v1alpha1
kind: Blueprint
metadata:
  name: backups
actions:
  verify:
    # The target is the Profile. One Backup of a store is verified at a time, which leaves
    # the operator's other slots to backups, and lets one check serve a whole repository.
    exclusive: true
    options:
      read:
        description: With `true`, reads all data.
        type: boolean
        default: "false"
      podNamespace: &podNamespace
        description: Where the pods run. Unset, in the operator's namespace.
      passwordSecret: &passwordSecret
        description: The Secret with the repositories' password, as NAMESPACE/NAME. Unset, each receipt leads to it.
      passwordKey: &passwordKey
        description: The key in that Secret.
        default: password
    phases:
      - name: objects
        func: VerifyObjects
        args:
          read: "{{ .Options.read }}"
          namespace: "{{ .Options.podNamespace }}"
          restricted: true
      - name: repositories
        func: VerifySnapshots
        args:
          read: "{{ .Options.read }}"
          namespace: "{{ .Options.podNamespace }}"
          passwordSecret: "{{ .Options.passwordSecret }}"
          passwordKey: "{{ .Options.passwordKey }}"
          restricted: true

  open:
    options:
      snapshots:
        description: The receipts of the snapshots to be read, as a JSON list.
      podNamespace: *podNamespace
      passwordSecret: *passwordSecret
      passwordKey: *passwordKey
    phases:
      - name: serve
        func: OpenBackup
        args:
          snapshots: "{{ .Options.snapshots }}"
          namespace: "{{ .Options.podNamespace }}"
          passwordSecret: "{{ .Options.passwordSecret }}"
          passwordKey: "{{ .Options.passwordKey }}"
          restricted: true

  copy:
    options:
      objects: &hasObjects
        description: With `true`, the backup has objects.
        type: boolean
        default: "false"
      snapshots: &hasSnapshots
        description: With `true`, the backup has restic snapshots.
        type: boolean
        default: "false"
      podNamespace: *podNamespace
    phases:
      - name: objects
        func: CopyObjects
        if: "{{ .Options.objects }}"
        args: &pod
          namespace: "{{ .Options.podNamespace }}"
          restricted: true
      - name: snapshots
        func: CopySnapshots
        if: "{{ .Options.snapshots }}"
        args: *pod

  deleteCopy:
    options:
      objects: *hasObjects
      snapshots: *hasSnapshots
      podNamespace: *podNamespace
    phases:
      - name: objects
        func: DeleteObjects
        if: "{{ .Options.objects }}"
      - name: snapshots
        func: DeleteSnapshots
        if: "{{ .Options.snapshots }}"
        args: *pod
