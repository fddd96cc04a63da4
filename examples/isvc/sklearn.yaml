# A scikit-learn model from S3, under the stock runtime. `make demo` applies this after
# s3-credentials.yaml.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
spec:
  predictor:
    serviceAccountName: model-reader
    model:
      modelFormat:
        name: sklearn
      storageUri: s3://models/iris/
      # The runtime asks for a whole CPU and 2Gi.
      resources:
        requests:
          cpu: 100m
          memory: 256Mi
