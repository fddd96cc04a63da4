# Apply this before any other route on an Istio Gateway that will serve schedulers. It needs the InferencePool CRD.
#
# istiod can crash while it merges routes to several InferencePools, unless the oldest route for the same
# host has a pool too. This route is that oldest one. Its pool has no pods, and its path is not one that clients use.
apiVersion: v1
kind: Service
metadata:
  name: first-route
  namespace: kserve
spec:
  ports:
    - {name: grpc, port: 9002}
---
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata:
  name: first-route
  namespace: kserve
spec:
  selector:
    matchLabels: {app: first-route}
  targetPorts:
    - number: 8000
  endpointPickerRef:
    name: first-route
    port: {number: 9002}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: first-route
  namespace: kserve
spec:
  parentRefs:
    - name: kserve-ingress-gateway
  rules:
    - matches:
        - path: {type: Exact, value: /.first-route}
      backendRefs:
        - {group: inference.networking.k8s.io, kind: InferencePool, name: first-route}
