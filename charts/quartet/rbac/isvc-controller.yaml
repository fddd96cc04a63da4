# What isvc-controller may do. The chart adds Leases, events and the checks behind secure metrics.

# In each namespace that it serves.
rules:
  # It patches a service only to release the finalizer that KServe leaves.
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    verbs: [get, list, watch, patch]
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices/status]
    verbs: [patch]
  # An owner reference that blocks its owner's deletion needs this.
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices/finalizers]
    verbs: [update]
  - apiGroups: [serving.kserve.io]
    resources: [servingruntimes]
    verbs: [get, list, watch]
  # It reads the addresses that the other kind of service has claimed.
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: &write [get, list, watch, create, update, patch, delete]
  # To change replicas without passing through a webhook that changes the pod template on every write.
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [update]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: *write
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: *write
  - apiGroups: [""]
    resources: [services]
    verbs: *write
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *write
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: *write
  - apiGroups: [opentelemetry.io]
    resources: [opentelemetrycollectors]
    verbs: *write
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: *write
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: *write
  - apiGroups: [""]
    resources: [configmaps, pods, secrets]
    verbs: [get, list, watch]
  # Each activator's ServiceAccount and Lease, and its Role.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: *write
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: *write
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: *write
  # To wait until a Service lists its ready pods. An activator is granted this too.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # A service that Knative runs is left alone.
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [get, list, watch]
  # The model cache. Services of both kinds share its Jobs.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch]
  # The copy of the operator's CA bundle. RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [global-ca-bundle]
    verbs: [update]

# Cluster-scoped, and not granted under watchNamespaces.
clusterRules:
  - apiGroups: [serving.kserve.io]
    resources: [clusterservingruntimes, clusterstoragecontainers]
    verbs: [get, list, watch]

# In the release's namespace.
systemRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
