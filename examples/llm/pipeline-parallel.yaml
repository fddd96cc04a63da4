# A model too large for one node: its layers are split over two, of eight GPUs each. Needs LeaderWorkerSet.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: large
spec:
  model:
    uri: pvc://models/llama-3.1-405b
    name: llama
  parallelism:
    pipeline: 2
    tensor: 8
  template: &pod
    containers:
      - name: main
        resources:
          limits: {nvidia.com/gpu: "8", memory: 512Gi}
  worker: *pod
