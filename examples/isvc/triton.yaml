# Triton on a GPU, with gRPC beside HTTP. The first port is the Service's port 80.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: detector
spec:
  predictor:
    model:
      modelFormat:
        name: triton
      storageUri: pvc://models/repository
      ports:
        - name: http
          containerPort: 8080
        - name: grpc
          containerPort: 9000
      resources:
        limits:
          nvidia.com/gpu: 1
          memory: 8Gi
