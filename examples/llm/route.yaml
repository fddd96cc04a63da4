# A model behind the default Gateway. It answers at /<namespace>/chat, at
# /publishers/<namespace>/models/qwen, and at / for requests whose model header names it.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: chat
spec:
  model:
    uri: hf://Qwen/Qwen2.5-0.5B-Instruct
    name: qwen
  router:
    route: {}
  template:
    containers:
      - name: main
        resources:
          limits:
            nvidia.com/gpu: 1
