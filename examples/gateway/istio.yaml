# The default Gateway, on Istio. Istio starts a proxy and a Service for it.
#
# For services with a scheduler, install the InferencePool CRD, and give istiod the variable
# ENABLE_GATEWAY_API_INFERENCE_EXTENSION=true. Quartet makes the DestinationRules that Istio needs.
# Then apply istio-first-route.yaml.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: kserve-ingress-gateway
  namespace: kserve
spec:
  gatewayClassName: istio
  listeners:
    - name: http
      protocol: HTTP
      port: 80
      # Each service's route is in the service's own namespace.
      allowedRoutes:
        namespaces:
          from: All
