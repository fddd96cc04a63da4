# What router-controller may do. The chart adds Leases, events and the checks behind secure metrics.

# In each namespace that it serves.
rules:
  # Patch is for the finalizer.
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices]
    verbs: [get, list, watch, patch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices/status]
    verbs: [patch]
  # An owner reference that blocks its owner's deletion needs this.
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices/finalizers]
    verbs: [update]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceserviceconfigs]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch]
  - apiGroups: [inference.networking.k8s.io]
    resources: [inferencepools]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [inference.networking.x-k8s.io]
    resources: [inferencepools]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch]

# Cluster-scoped, and not granted under watchNamespaces.
clusterRules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses]
    verbs: [get, list, watch]

# In the release's namespace, which usually holds the default Gateway.
systemRules:
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceserviceconfigs]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get, list, watch]
