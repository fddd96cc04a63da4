# Credentials for sklearn.yaml and transformer.yaml. The address and the keys are those of the S3 server
# in the local cluster that `make demo` starts.
apiVersion: v1
kind: Secret
metadata:
  name: s3-keys
  annotations:
    serving.kserve.io/s3-endpoint: http://s3.storage.svc.cluster.local:8333
    serving.kserve.io/s3-region: us-east-1
stringData:
  AWS_ACCESS_KEY_ID: quartet
  AWS_SECRET_ACCESS_KEY: local-cluster-only
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: model-reader
secrets:
  - name: s3-keys
