# One pod for each replica, with the model split over two GPUs.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: qwen
spec:
  model:
    uri: hf://Qwen/Qwen2.5-7B-Instruct
    name: qwen
  replicas: 1
  parallelism:
    tensor: 2
  template:
    containers:
      - name: main
        args: ["--max-model-len 8192"]
        resources:
          limits: {nvidia.com/gpu: "2", memory: 48Gi}
