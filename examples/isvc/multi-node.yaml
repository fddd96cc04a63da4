# One model over two nodes with one GPU each. The claim must be readable from both.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: large
  annotations:
    serving.kserve.io/autoscalerClass: none
spec:
  predictor:
    model:
      modelFormat:
        name: huggingface
      storageUri: pvc://models/large
    workerSpec:
      pipelineParallelSize: 2
      tensorParallelSize: 1
