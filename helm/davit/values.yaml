# docs/reference/chart.md explains these values, and docs/guides/migrate.md what becomes of Kanister's.

image:
  repository: davit
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica works; the others wait to take over.
replicas: 1

nameOverride: ""
fullnameOverride: ""

rbac:
  create: true
  # The namespaces, besides its own, where the operator may run phases. They must exist.
  targetNamespaces: []
  # Lets it run phases in every namespace, which makes it as strong as a cluster's admin.
  allNamespaces: false
  # Allows CreateCSISnapshotStatic and DeleteCSISnapshotContent, which reach the snapshots of every namespace.
  volumeSnapshotContents: false
  # More rules, in the operator's namespace and in each target namespace.
  extraRules: []
  # More rules, for the whole cluster.
  extraClusterRules: []

# The namespaces of teams, whose sets act as a service account of their own. docs/guides/teams.md explains them.
tenants:
  # Each gets the account davit. They must exist.
  namespaces: []
  # Enrols the namespaces with these labels, without a restart. Their teams make their own accounts.
  selector: {}
  # The stores, besides the clouds' own, that a team's Profile may have the operator call.
  allowedEndpoints: []
  # The names of the accounts as which the operator may act. Empty means any.
  serviceAccountNames: []
  # More rules for the accounts that the chart makes.
  extraRules: []
  # How much of the operator's memory one team's objects may take, and again its runs.
  memoryMiB: 64

serviceAccount:
  create: true
  # Empty means the release's full name.
  name: ""
  annotations: {}

controller:
  logLevel: info
  # Whether the operator applies its CRDs when it starts.
  updateCRDs: true
  service:
    insecuredPort: 8000

# The defaults of the live settings, which the davit-config Secret or ConfigMap overrides.
# Empty means the operator's own default.
config:
  caCerts: ""
  # A proxy URL that holds credentials belongs in the davit-config Secret, and is refused here.
  httpProxy: ""
  httpsProxy: ""
  noProxy: ""
  dangerousSkipTLSVerify: ""
  # Empty means controller.logLevel.
  logLevel: ""
  maxConcurrentPhases: ""
  phaseTimeout: ""
  deferPhaseTimeout: ""
  podStartTimeout: ""
  finishedSetTTL: ""
  # Empty means the operator's own image.
  kandoImage: ""
  # Empty means the operator's repository with -tools added, at the same tag.
  toolsImage: ""
  # A patch for the spec of each pod that a phase creates.
  podOverride: {}

# docs/reference/diagnostics.md explains these.
diagnostics:
  # Where privileged pods run. Empty means the release's namespace followed by -nodes.
  namespace: ""
  createNamespace: true
  # The folders of a node from which log files may be read.
  logRoots: [/var/log]
  # Lets CollectNodes start privileged pods.
  nodeAccess:
    enabled: false
  # A privileged DaemonSet that collects whenever DIAGNOSTIC_RUN_ID changes.
  agent:
    enabled: false
    configMap: diagnostic-config
    secret: azureblob-secret
    # More rules for the agent, in the whole cluster.
    extraRules: []
    nodeSelector:
      kubernetes.io/os: linux
    tolerations:
      - operator: Exists
    resources:
      requests: {cpu: 5m, memory: 30Mi}
      limits: {memory: 512Mi}
    podLabels: {}
    serviceAccountAnnotations: {}

# A pod that a phase creates gets a token only if it names a service account.
# With false, each gets one: in the operator's namespace, the operator's own.
secureDefaultsForJobPods: true

# Alerts on Schedules, as a PrometheusRule. It needs the Prometheus Operator's CRDs.
alerts:
  enabled: false
  # How long after its slot a backup may take to complete, unless its Schedule sets lateAfter.
  lateAfterSeconds: 7200
  # Labels by which Prometheus selects rules.
  labels: {}

# Has the Prometheus Operator scrape /metrics. It needs that operator's CRDs.
serviceMonitor:
  enabled: false
  # Empty means Prometheus' own.
  interval: ""
  # Labels by which Prometheus selects ServiceMonitors.
  labels: {}

# A Grafana dashboard, in a ConfigMap.
dashboard:
  enabled: false
  # Labels by which Grafana's sidecar finds it.
  labels:
    grafana_dashboard: "1"

# Serves the probes and /metrics.
healthCheckPort: 8081
livenessProbe:
  enabled: true
  httpGet:
    path: /healthz
  initialDelaySeconds: 0
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
  successThreshold: 1
readinessProbe:
  enabled: true
  httpGet:
    path: /readyz
  initialDelaySeconds: 0
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 3
  successThreshold: 1

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 3000
  fsGroup: 2000
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

resources: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
