# A misspelt key is rejected by values.schema.json.

# Prefix of every object's name. The default is the release's name, with "-quartet" added unless it
# says so already.
fullnameOverride: ""

# Labels added to every object and pod.
commonLabels: {}

# Each component's image is <registry>/quartet/<component>:<tag>. The OpenAI endpoint's is quartet-proxy.
image:
  # A host and an optional path. `make package` and `make push` write their REGISTRY here.
  registry: localhost
  # The default is the chart's appVersion.
  tag: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# Namespaces to serve, which must exist; empty means all. With a list the chart makes Roles only,
# so the controllers cannot read or write anything cluster-scoped, there are no aggregated roles,
# and metrics.secure needs a binding from a cluster administrator. The install notes say more.
watchNamespaces: []

# What happens when a new Quartet, preset, stock runtime or ConfigMap would restart a running model.
# Manual holds the update until the service's serving.kserve.io/rollout annotation changes.
# Automatic sets that annotation, service by service.
updatePolicy: Manual
automaticUpdates:
  # How many services of each kind restart at once.
  maxAtOnce: 1
  # Updates pause when a service's new pods fail, or it is not back after this long.
  deadline: 1h

# Where KServe runs, if not in the release's namespace. The controllers write nothing while it does.
kserveNamespace: kserve

rbac:
  # Let holders of Kubernetes' view, edit and admin roles use services, configs and runtimes.
  aggregateRoles: true

metrics:
  # Serve /metrics on port 8443, behind a Service for each component.
  enabled: true
  # Use TLS, and admit only callers that are bound to the ClusterRole <name>-metrics-reader.
  secure: true
  # These three need the Prometheus Operator's CRDs. Their labels are for your Prometheus's selectors.
  serviceMonitor:
    enabled: false
    labels: {}
    # Such as 30s. The default is Prometheus's own.
    interval: ""
    # A Secret in the release's namespace whose key "token" is sent in place of Prometheus's own token.
    tokenSecret: ""
  # Scrape the model servers themselves, such as vLLM, under the job model-servers.
  podMonitor:
    enabled: false
    labels: {}
    interval: ""
  prometheusRule:
    enabled: false
    labels: {}
    # Names of alerts to leave out.
    disabled: []
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

networkPolicy:
  # Confine the controllers' pods: metrics in, the API server out.
  enabled: false
  # Peers that may reach the metrics port; empty admits any.
  metricsFrom: []
  # Peers that may send requests to the OpenAI endpoint, which should be the Gateway's pods; empty admits any.
  gatewayFrom: []
  # Peers that are the API server; empty admits any address on apiServerPorts.
  apiServerTo: []
  apiServerPorts: [443, 6443]

configMap:
  # Make the ConfigMap inferenceservice-config. Turn it off where KServe's exists.
  create: true

runtimes:
  # Make the stock ClusterServingRuntimes. Turn it off where KServe's exist. With watchNamespaces
  # none is made, and isvc-controller uses its built-in copy of them.
  create: true

storageContainer:
  # Make the ClusterStorageContainer "default". Turn it off where KServe's exists.
  create: true

# The ConfigMap's keys; each map is written as JSON. The controllers have a default for every key,
# so give only what differs:
#
#   config:
#     ingress:
#       kserveIngressGateway: gateways/public
#
# The images of model pods are set here too. Running services take a change as a held update.
#
#   config:
#     images:
#       # Replaces the registry of every stock image that is not set below.
#       mirror: registry.example.com/mirror
#       # Also routingSidecar, scheduler, tokenizer, latencyTrainingServer and latencyPredictionServer.
#       llmServer: vllm/vllm-openai:v0.36.0
#       # By the name of a stock ClusterServingRuntime.
#       runtimes:
#         kserve-vllmserver: vllm/vllm-openai:v0.36.0
#     storageInitializer:
#       image: kserve/storage-initializer:v0.21.0
config: {}

# For the controllers' pods and containers. Yours are merged over these defaults, which meet the
# "restricted" Pod Security level. Set runAsUser and runAsGroup to null where the platform assigns
# ids, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Runs the model servers of an LLMInferenceService. The other components take the same keys.
workloadController:
  # Off, the component has no Deployment, ServiceAccount or RBAC.
  enabled: true
  # Replicas past the first keep warm caches and take over on failure.
  replicas: 1
  image:
    # Replaces <image.registry>/quartet/<component>.
    repository: ""
    # Replaces image.tag.
    tag: ""
    # As sha256:<hex>. It wins over any tag.
    digest: ""
  # More flags, such as --workers=16 or --zap-log-level=debug.
  extraArgs: []
  # More environment variables, as a map of name to value.
  extraEnv: {}
  # Leave the CPU limit unset: a throttled controller renews its Leases late. GOMEMLIMIT is set to 85% of
  # the memory limit, unless extraEnv has it.
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi
  # Added to every object of the component.
  labels: {}
  # Added to its pods alone.
  podLabels: {}
  podAnnotations: {}
  # These five go into the pod's spec as they are.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  # Of use with more than one replica. maxUnavailable is a number or a percentage.
  podDisruptionBudget:
    enabled: false
    maxUnavailable: 1

# Routes requests to an LLMInferenceService: HTTPRoute, scheduler and InferencePool.
routerController:
  enabled: true
  # Every replica works on a share of the services, up to eight.
  replicas: 1
  # A HorizontalPodAutoscaler, which takes the place of replicas. Only the router has one.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    # The average use of a replica above which another is added.
    targetCPU: 500m
  image:
    repository: ""
    tag: ""
    digest: ""
  extraArgs: []
  extraEnv: {}
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi
  labels: {}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  podDisruptionBudget:
    enabled: false
    maxUnavailable: 1

# Mirrors each InferencePool as v1alpha2, for gateways that know only that version.
poolMigrator:
  enabled: true
  replicas: 1
  image:
    repository: ""
    tag: ""
    digest: ""
  extraArgs: []
  extraEnv: {}
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi
  labels: {}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  podDisruptionBudget:
    enabled: false
    maxUnavailable: 1

# Runs the classic InferenceService.
isvcController:
  enabled: true
  replicas: 1
  image:
    repository: ""
    tag: ""
    digest: ""
  extraArgs: []
  extraEnv: {}
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi
  labels: {}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  podDisruptionBudget:
    enabled: false
    maxUnavailable: 1

# The pods that run beside each service that scales on requests. A new image is a held update.
activator:
  image:
    repository: ""
    tag: ""
    digest: ""

# One OpenAI base URL, /openai/v1 on the Gateway, for every model. It needs Gateway API's CRDs. It checks
# no API key itself. The keys from image on are those of the controllers.
openaiEndpoint:
  enabled: false
  # The namespaces whose models it serves. With none, it serves no model.
  namespaces: []
  gateway:
    # As namespace/name. The default is config.ingress.kserveIngressGateway.
    name: ""
    # The listener, which must be named if the Gateway has several for HTTP and HTTPS.
    sectionName: ""
    # The host:port at which pods reach that listener. The default is the Gateway's first address.
    address: ""
    # For an HTTPS listener: a ConfigMap in the release's namespace whose key ca.crt replaces the
    # public authorities, and the name in its certificate, if that is not the host in the models' addresses.
    caBundle: ""
    serverName: ""
  # The hosts of its HTTPRoute. With none, it answers under all of the listener's.
  hostnames: []
  # The host:port of the Ingress controller for InferenceServices, if that is not the Gateway's proxy.
  ingressAddress: ""
  # The largest request body. Bodies take up to three times this, so keep the memory limit at eight times it.
  maxBodyMiB: 64
  # How long a pod that is replaced may go on with its answers. OpenAI's client waits ten minutes for one.
  terminationGracePeriodSeconds: 660
  replicas: 2
  image:
    repository: ""
    tag: ""
    digest: ""
  extraArgs: []
  extraEnv: {}
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 512Mi
  labels: {}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # With none, the pods prefer different nodes.
  topologySpreadConstraints: []
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
