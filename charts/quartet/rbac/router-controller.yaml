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
  # An InferenceService may have claimed a host on the same Gateway.
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get, list, watch]
  # What some gateways need beside a route.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [backendtlspolicies]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [networking.istio.io]
    resources: [destinationrules]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [networking.gke.io]
    resources: [gcpbackendpolicies, healthcheckpolicies]
    verbs: [get, list, watch, create, update, patch, delete]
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
    resources: [configmaps, pods, secrets]
    verbs: [get, list, watch]
  # The scheduler and the tokenizer.
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, controllerrevisions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update, patch, delete]
  # To change replicas without passing through a webhook that changes the pod template on every write.
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
  # The rest of what a scheduler's Role grants. Holding it spares the controller the verb escalate.
  - apiGroups: [inference.networking.k8s.io, inference.networking.x-k8s.io]
    resources: [inferenceobjectives, inferencemodels]
    verbs: [get, list, watch]
  - apiGroups: [inference.networking.x-k8s.io]
    resources: [inferencemodelrewrites, inferencepoolimports]
    verbs: [get, list, watch]
  - apiGroups: [llm-d.ai]
    resources: [inferenceobjectives, inferencemodelrewrites]
    verbs: [get, list, watch]
  # To wait until a Service lists its ready pods. A scheduler is granted this too.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]

# Cluster-scoped, and not granted under watchNamespaces.
clusterRules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses]
    verbs: [get, list, watch]
  # A tokenizer downloads its files as the model does.
  - apiGroups: [serving.kserve.io]
    resources: [clusterstoragecontainers]
    verbs: [get, list, watch]
  # A listener may admit namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # A scheduler checks who reads its metrics. This is the only ClusterRole that the controller may bind.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [get, list, watch, create, delete]
  # All schedulers share these. The controller may change no other.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames:
      - quartet:scheduler-auth:0
      - quartet:scheduler-auth:1
      - quartet:scheduler-auth:2
      - quartet:scheduler-auth:3
      - quartet:scheduler-auth:4
      - quartet:scheduler-auth:5
      - quartet:scheduler-auth:6
      - quartet:scheduler-auth:7
    verbs: [update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ["system:auth-delegator"]
    verbs: [bind]

# In the release's namespace, which usually holds the default Gateway.
systemRules:
  # Each replica has a member Lease, which goes when the replica does.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [delete]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch]
  - apiGroups: [serving.kserve.io]
    resources: [llminferenceserviceconfigs]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get, list, watch]
