# A mixture-of-experts model with 16 ranks, on a group of two nodes. Needs LeaderWorkerSet.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: moe
spec:
  model:
    uri: pvc://models/deepseek-r1
    name: deepseek-r1
  parallelism:
    data: 16
    dataLocal: 8
    expert: true
  template: &pod
    containers:
      - name: main
        resources:
          limits: {nvidia.com/gpu: "8", memory: 512Gi}
  worker: *pod
