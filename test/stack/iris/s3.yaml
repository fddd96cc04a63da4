# An S3 server for the local cluster. examples/isvc/s3-credentials.yaml has its address and its keys.
apiVersion: v1
kind: Namespace
metadata:
  name: storage
---
apiVersion: v1
kind: Service
metadata:
  name: s3
  namespace: storage
spec:
  selector: {app: s3}
  ports:
    - port: 8333
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: s3
  namespace: storage
spec:
  selector:
    matchLabels: {app: s3}
  template:
    metadata:
      labels: {app: s3}
    spec:
      terminationGracePeriodSeconds: 1
      # SeaweedFS would take the S3_PORT that Kubernetes derives from the Service for a setting.
      enableServiceLinks: false
      containers:
        - name: seaweedfs
          image: localhost/seaweedfs:4.18
          args: [mini, -dir=/data, -ip=127.0.0.1, -master.volumeSizeLimitMB=8, -admin.ui=false, -webdav=false, -s3.port.iceberg=0]
          env:
            - {name: AWS_ACCESS_KEY_ID, value: quartet}
            - {name: AWS_SECRET_ACCESS_KEY, value: local-cluster-only}
          # On a busy node, a readiness probe would time out and take the server out of its Service.
          startupProbe:
            httpGet: {path: /healthz, port: 8333}
            periodSeconds: 1
            failureThreshold: 180
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
