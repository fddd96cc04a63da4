# A server of your own, with no runtime, that only the cluster can reach. The model is downloaded to
# /mnt/models, and STORAGE_URI is rewritten to that path.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: embedder
  labels:
    networking.kserve.io/visibility: cluster-local
spec:
  predictor:
    containers:
      - name: kserve-container
        image: registry.example.com/embedder:1.4
        env:
          - name: STORAGE_URI
            value: hf://sentence-transformers/all-MiniLM-L6-v2
        ports:
          - name: http
            containerPort: 8000
