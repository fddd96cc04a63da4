# One to five replicas, by a HorizontalPodAutoscaler that aims for 60% of the CPU request.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: churn
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 5
    scaleMetric: cpu
    scaleTarget: 60
    model:
      modelFormat:
        name: xgboost
      storageUri: pvc://models/churn
