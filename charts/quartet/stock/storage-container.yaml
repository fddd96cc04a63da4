# It sets no image or resources, so those of the ConfigMap's key storageInitializer apply.
apiVersion: serving.kserve.io/v1alpha1
kind: ClusterStorageContainer
metadata:
  name: default
spec:
  workloadType: initContainer
  supportsMultiModelDownload: true
  container:
    name: storage-initializer
    imagePullPolicy: IfNotPresent
  supportedUriFormats:
    - prefix: gs://
    - prefix: s3://
    - prefix: hdfs://
    - prefix: webhdfs://
    - prefix: hf://
    - prefix: modelscope://
    # Azure Blob and Azure Files are among these.
    - regex: ^https?://.+/.+
