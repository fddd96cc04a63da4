# An agent in front of the server batches requests, and posts each request and response as a CloudEvent.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: audited
spec:
  predictor:
    logger:
      mode: all
      url: http://audit.monitoring
    batcher:
      maxBatchSize: 16
      maxLatency: 50
    model:
      modelFormat:
        name: sklearn
      storageUri: pvc://models/audited
