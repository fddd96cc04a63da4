# A model at the root of a host name of its own, on one listener of a Gateway that you run.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: chat
spec:
  model:
    uri: hf://Qwen/Qwen2.5-0.5B-Instruct
    name: qwen
  router:
    gateway:
      refs:
        - name: edge
          namespace: gateways
          sectionName: https
    route:
      http:
        spec:
          hostnames: [chat.example.com]
          rules:
            # This backend stands for the service: its pool with a scheduler, and its pods without one.
            - backendRefs:
                - group: inference.networking.k8s.io
                  kind: InferencePool
                  name: chat-inference-pool
                  port: 8000
              timeouts:
                request: 10m
  template:
    containers:
      - name: main
        resources:
          limits:
            nvidia.com/gpu: 1
