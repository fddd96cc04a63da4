# Scaling by a Prometheus query, down to no replica. It needs KEDA.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: ranker
  annotations:
    serving.kserve.io/autoscalerClass: keda
spec:
  predictor:
    minReplicas: 0
    maxReplicas: 8
    autoScaling:
      metrics:
        - type: External
          external:
            metric:
              backend: prometheus
              serverAddress: http://prometheus.monitoring:9090
              # With no pod there are no pod metrics, so measure demand elsewhere.
              query: sum(queue_length{queue="ranker"})
            target:
              type: Value
              value: "20"
    model:
      modelFormat:
        name: lightgbm
      storageUri: pvc://models/ranker
