# A small model on CPUs, behind the default Gateway. `make demo` applies this after cpu-config.yaml.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: chat
spec:
  model:
    uri: hf://HuggingFaceTB/SmolLM2-135M-Instruct
    name: chat
  baseRefs:
    - name: llama-cpp
  router:
    gateway: {}
    route: {}
