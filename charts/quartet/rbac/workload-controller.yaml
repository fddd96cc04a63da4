# What workload-controller may do. The chart adds Leases, events and the checks behind secure metrics.

# In each namespace that it serves.
rules:
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices, llminferenceserviceconfigs]
    verbs: [get, list, watch, patch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices/status, llminferenceserviceconfigs/status]
    verbs: [patch]
  # An owner reference that blocks its owner's deletion needs this.
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps, pods, serviceaccounts]
    verbs: [get, list, watch]

# Cluster-scoped, and not granted under watchNamespaces.
clusterRules:
  - apiGroups: [serving.kserve.io]
    resources: [clusterstoragecontainers]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]

# In the release's namespace.
systemRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceserviceconfigs]
    verbs: [get, list, watch]
