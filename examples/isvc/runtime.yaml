# A runtime for one namespace, and a service that is matched to it by its format.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: catboost
spec:
  supportedModelFormats:
    - name: catboost
      autoSelect: true
      priority: 1
  protocolVersions: [v1, v2]
  containers:
    - name: kserve-container
      image: registry.example.com/catboost-server:1.2
      args:
        - --model_name={{.Name}}
        - --model_dir=/mnt/models
        - --http_port=8080
      resources:
        requests:
          cpu: 500m
          memory: 1Gi
        limits:
          memory: 1Gi
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: pricing
spec:
  predictor:
    model:
      modelFormat:
        name: catboost
      storageUri: pvc://models/pricing
      args: [--workers=2]
