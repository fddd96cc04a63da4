# What workload-controller may do. The chart adds Leases, events and the checks behind secure metrics.

# In each namespace that it serves.
rules:
  # Patching is for finalizers. Specs are never written.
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

  # Children.
  - apiGroups: [""]
    resources: [secrets, serviceaccounts, services]
    verbs: &own [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [controllerrevisions, deployments]
    verbs: *own
  # To give a ReplicaSet its next owner, when a Deployment's selector changes. Changing owners needs delete.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: *own
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: *own
  # To change replicas without passing through a webhook that changes the pod template on every write.
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [update]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets/scale]
    verbs: [update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: *own
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *own
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: *own
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: *own

  # The model cache.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: *own
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch]

  # Each activator's Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: *own
  # To wait until a Service lists its ready pods. An activator is granted this too.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]

  # The copy of the operator's CA bundle. Kubernetes cannot limit create by name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [global-ca-bundle]
    verbs: [update]

  # Only an event says that a quota rejects the pods of a LeaderWorkerSet.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]

  # Read here, and also all that the routing sidecar is granted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [inference.networking.k8s.io, inference.networking.x-k8s.io]
    resources: [inferencepools]
    verbs: [get, list, watch]

# Cluster-scoped, and not granted under watchNamespaces.
clusterRules:
  - apiGroups: [serving.kserve.io]
    resources: [clusterstoragecontainers]
    verbs: [get, list, watch]

# In the release's namespace.
systemRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceserviceconfigs]
    verbs: [get, list, watch]
