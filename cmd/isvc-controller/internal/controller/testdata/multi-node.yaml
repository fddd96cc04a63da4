apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: llama
  annotations: {serving.kserve.io/autoscalerClass: none, serving.kserve.io/gke-accelerator: nvidia-l4}
  labels: {networking.kserve.io/visibility: cluster-local}
spec:
  predictor:
    model: {modelFormat: {name: huggingface}, storageUri: "pvc://weights/llama"}
    workerSpec:
      pipelineParallelSize: 2
      tensorParallelSize: 4
      containers: [{name: worker-container, resources: {requests: {nvidia.com/gpu: "4"}}}]
