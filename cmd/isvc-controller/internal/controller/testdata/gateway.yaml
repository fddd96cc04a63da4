# Every kind of route rule: gRPC, explanations, a canary, extra hosts and a shared path.
apiVersion: v1
kind: ConfigMap
metadata: {name: inferenceservice-config, namespace: kserve}
data:
  ingress: |
    {"enableGatewayApi": true, "urlScheme": "https", "ingressDomain": "example.com", "additionalIngressDomains": ["example.org", "example.com"],
     "pathTemplate": "/serving/{{ .Namespace }}/{{ .Name }}/"}
  deploy: '{"deploymentRolloutStrategy": {"defaultRollout": {"maxSurge": "1"}}}'
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: digits}
spec:
  predictor:
    minReplicas: 4
    timeout: 30
    triton:
      storageUri: pvc://models/v1
      ports: [{name: web, containerPort: 8080}, {name: grpc, containerPort: 9000}]
  canary:
    - trafficPercent: 30
      predictor: {name: v2, triton: {storageUri: "pvc://models/v2"}}
  explainer:
    art: {type: SquareAttack, config: {nb_classes: "10"}, args: [--http_port=8080]}
