# A transformer in front of a predictor: requests to status.url pass through it. This one turns class
# numbers into names of species. Its image exists in the local cluster, and its source is
# test/images/sklearn/iris_transformer.py. Apply s3-credentials.yaml first.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: species
spec:
  predictor:
    serviceAccountName: model-reader
    sklearn:
      storageUri: s3://models/iris/
      resources:
        requests:
          cpu: 100m
          memory: 256Mi
  transformer:
    containers:
      # It is given --model_name, --predictor_host and --http_port.
      - image: localhost/iris-transformer:1
        resources:
          requests:
            cpu: 50m
            memory: 256Mi
