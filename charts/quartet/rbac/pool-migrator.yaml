# What pool-migrator may do. The chart adds Leases, events and the checks behind secure metrics.

# In each namespace that it serves.
rules:
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices, llminferenceserviceconfigs]
    verbs: [list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices/status]
    verbs: [patch]
  # An owner reference that blocks its owner's deletion needs this.
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceservices/finalizers]
    verbs: [update]
  - apiGroups: [inference.networking.x-k8s.io]
    resources: [inferencepools]
    verbs: [get, list, watch, create, update, patch, delete]
  # Routes and v1 pools are router-controller's to write.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list, watch]
  - apiGroups: [inference.networking.k8s.io]
    resources: [inferencepools]
    verbs: [list, watch]
  # A scheduler's config is part of the merged spec.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]

# In the release's namespace.
systemRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceserviceconfigs]
    verbs: [list, watch]
