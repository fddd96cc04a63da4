# Each kind of trigger, and an agent with its own credentials in front of a collocated transformer.
apiVersion: v1
kind: ServiceAccount
metadata: {name: logger-sa}
secrets: [{name: log-keys}]
---
apiVersion: v1
kind: Secret
metadata: {name: log-keys}
stringData: {AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: churn
  annotations: {serving.kserve.io/autoscalerClass: keda, serving.kserve.io/enable-prometheus-scraping: "true", team: $(risk)}
  labels: {networking.kserve.io/visibility: cluster-local}
spec:
  predictor:
    minReplicas: 0
    maxReplicas: 6
    xgboost: {protocolVersion: v2}
    storageUris: [{uri: "gs://models/churn"}, {uri: "pvc://shared/tables", mountPath: /data}]
    containers:
      - name: transformer-container
        image: transformer:1
        ports: [{name: web, containerPort: 8090}]
        readinessProbe: {httpGet: {path: "/v2/models/{{.Name}}/ready", port: web}}
    batcher: {maxBatchSize: 8}
    logger:
      url: s3://logs
      metadataAnnotations: [team, absent]
      storage: {path: /churn, key: logs, parameters: {format: parquet}}
    autoScaling:
      behavior: {scaleDown: {stabilizationWindowSeconds: 30}}
      metrics:
        - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
        - type: External
          external:
            metric: {backend: prometheus, serverAddress: "http://prometheus:9090", query: sum(queue), namespace: default}
            authenticationRef: {authModes: bearer, authenticationRef: {name: token}}
            target: {type: Value, value: "0.5"}
        - type: PodMetric
          podmetric:
            metric: {backend: opentelemetry, metricNames: [busy], query: busy, operationOverTime: avg}
            target: {type: Value, value: "2000"}
