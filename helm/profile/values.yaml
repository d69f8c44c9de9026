# The Profile is named profileName if that is set, and otherwise defaultProfileName.
# With defaultProfile false, profileName is required.
defaultProfile: true
defaultProfileName: default-profile
profileName: ""

location:
  # s3Compliant, gcs, azure or local.
  type: s3Compliant
  # The container on Azure. For local, an absolute folder in the tasks' pods.
  bucket: ""
  # Unset, it is the cloud's own.
  endpoint: ""
  prefix: ""
  region: ""

# A new install must give one of key, existingSecret and none.
encryption:
  # An identity file of age: --set-file encryption.key=key.txt. Keep that file outside the cluster.
  # To rotate, put a new key on the first line, and keep the earlier ones below it.
  key: ""
  # A Secret of this namespace that has such a file under the key "key".
  existingSecret: ""
  # More public keys that can open the backups, such as one that is kept offline.
  recipients: []
  # Stores backups unencrypted.
  none: false

# How long nobody can delete a backup, such as 30d. It needs a bucket with S3's object lock.
lock: ""

# Prefer caCerts in davit-config to turning this off.
verifySSL: true

# Fill the one that fits location.type. The values go into the Secret <name>-creds.
aws:
  accessKey: ""
  secretKey: ""
gcp:
  projectID: ""
  # The service account's JSON: --set-file gcp.serviceKey=key.json
  serviceKey: ""
azure:
  storageAccount: ""
  storageKey: ""

# Uses each pod's own identity, and makes no Secret. Azure still needs azure.storageAccount.
ambient:
  enabled: false
  # An AWS role to assume with that identity.
  role: ""
