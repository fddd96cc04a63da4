# Two models under one name. Of the requests to /publishers/<namespace>/models/chat, or with that name
# in the model header, nine in ten go to chat-stable. /<namespace>/chat-canary reaches the canary alone.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: chat-stable
spec:
  model:
    uri: hf://Qwen/Qwen2.5-0.5B-Instruct
    name: chat
  router:
    route:
      group: chat
      weight: 90
  template:
    containers:
      - name: main
        resources:
          limits:
            nvidia.com/gpu: 1
---
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: chat-canary
spec:
  model:
    uri: hf://Qwen/Qwen3-0.6B
    name: chat
  router:
    route:
      group: chat
      weight: 10
  template:
    containers:
      - name: main
        resources:
          limits:
            nvidia.com/gpu: 1
