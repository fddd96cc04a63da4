---
apiVersion: v1
kind: Service
metadata:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
    serving.kserve.io/autoscalerClass: none
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/gke-accelerator: nvidia-l4
  labels:
    app: isvc.llama-predictor
    component: predictor
    isvc.generation: "1"
    networking.kserve.io/visibility: cluster-local
    serving.kserve.io/inferenceservice: llama
  name: llama-predictor
  namespace: default
spec:
  ports:
  - name: llama-predictor
    port: 80
    protocol: TCP
    targetPort: 8080
  selector:
    app: isvc.llama-predictor
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
    serving.kserve.io/autoscalerClass: none
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/gke-accelerator: nvidia-l4
  labels:
    app: isvc.llama-predictor
    component: predictor
    isvc.generation: "1"
    multinode/role: head
    networking.kserve.io/visibility: cluster-local
    serving.kserve.io/inferenceservice: llama
  name: llama-head-1
  namespace: default
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: isvc.llama-predictor
    isvc.generation: "1"
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
    serving.kserve.io/autoscalerClass: none
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/gke-accelerator: nvidia-l4
  labels:
    app: isvc.llama-predictor
    component: predictor
    isvc.generation: "1"
    multinode/role: worker
    networking.kserve.io/visibility: cluster-local
    serving.kserve.io/inferenceservice: llama
  name: llama-workers-1
  namespace: default
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: isvc.llama-predictor-worker
    isvc.generation: "1"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
    serving.kserve.io/autoscalerClass: none
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/gke-accelerator: nvidia-l4
  labels:
    app: isvc.llama-predictor
    component: predictor
    isvc.generation: "1"
    networking.kserve.io/visibility: cluster-local
    serving.kserve.io/inferenceservice: llama
  name: llama-predictor
  namespace: default
spec:
  selector:
    matchLabels:
      app: isvc.llama-predictor
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      annotations:
        prometheus.kserve.io/path: /metrics
        prometheus.kserve.io/port: "8080"
        serving.kserve.io/deploymentMode: Standard
        serving.kserve.io/enable-metric-aggregation: "false"
        serving.kserve.io/enable-prometheus-scraping: "false"
        serving.kserve.io/gke-accelerator: nvidia-l4
      labels:
        app: isvc.llama-predictor
        component: predictor
        isvc.generation: "1"
        serving.kserve.io/inferenceservice: llama
    spec:
      containers:
      - args:
        - --model_name=llama
        command:
        - bash
        - -ec
        - |
          ray start --head --port="$RAY_PORT" --node-ip-address="$POD_IP" --disable-usage-stats --include-dashboard=false
          until python ./huggingfaceserver/health_check.py registered_nodes --probe_name head; do sleep 5; done
          exec python -m huggingfaceserver --model_dir="$MODEL_DIR" \
            --tensor-parallel-size="$TENSOR_PARALLEL_SIZE" --pipeline-parallel-size="$PIPELINE_PARALLEL_SIZE" "$@"
        - head
        env:
        - name: RAY_PORT
          value: "6379"
        - name: POD_IP
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: status.podIP
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
        - name: VLLM_CONFIG_ROOT
          value: /tmp
        - name: HF_HUB_CACHE
          value: /tmp
        - name: INFERENCE_SERVICE_NAME
          value: llama
        - name: PIPELINE_PARALLEL_SIZE
          value: "2"
        - name: TENSOR_PARALLEL_SIZE
          value: "4"
        - name: RAY_NODE_COUNT
          value: "2"
        - name: REQUEST_GPU_COUNT
          value: "4"
        - name: MODEL_NAME
          value: llama
        - name: MODEL_DIR
          value: /mnt/models
        image: kserve/huggingfaceserver:v0.20.0-gpu
        imagePullPolicy: IfNotPresent
        livenessProbe:
          exec:
            command:
            - python
            - ./huggingfaceserver/health_check.py
            - registered_node_and_runtime_health
            - --health_check_url
            - http://localhost:8080
          failureThreshold: 3
          periodSeconds: 15
          successThreshold: 1
          timeoutSeconds: 30
        name: kserve-container
        readinessProbe:
          exec:
            command:
            - python
            - ./huggingfaceserver/health_check.py
            - runtime_health
            - --health_check_url
            - http://localhost:8080
          failureThreshold: 3
          periodSeconds: 10
          successThreshold: 1
          timeoutSeconds: 20
        resources:
          limits:
            cpu: "4"
            memory: 12Gi
            nvidia.com/gpu: "4"
          requests:
            cpu: "2"
            memory: 6Gi
            nvidia.com/gpu: "4"
        startupProbe:
          exec:
            command:
            - python
            - ./huggingfaceserver/health_check.py
            - registered_node_and_runtime_health
            - --health_check_url
            - http://localhost:8080
          failureThreshold: 40
          initialDelaySeconds: 60
          periodSeconds: 30
          successThreshold: 1
          timeoutSeconds: 30
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /dev/shm
          name: shm
        - mountPath: /mnt/models
          name: kserve-pvc-source
          readOnly: true
          subPath: llama
      dnsPolicy: ClusterFirst
      nodeSelector:
        cloud.google.com/gke-accelerator: nvidia-l4
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      volumes:
      - emptyDir:
          medium: Memory
          sizeLimit: 3Gi
        name: shm
      - name: kserve-pvc-source
        persistentVolumeClaim:
          claimName: weights
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    serving.kserve.io/autoscalerClass: none
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/gke-accelerator: nvidia-l4
  labels:
    app: isvc.llama-predictor-worker
    component: predictor
    isvc.generation: "1"
    networking.kserve.io/visibility: cluster-local
    serving.kserve.io/inferenceservice: llama
  name: llama-predictor-worker
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      app: isvc.llama-predictor-worker
  strategy:
    rollingUpdate:
      maxSurge: 100%
      maxUnavailable: 0%
    type: RollingUpdate
  template:
    metadata:
      annotations:
        serving.kserve.io/deploymentMode: Standard
        serving.kserve.io/enable-metric-aggregation: "false"
        serving.kserve.io/enable-prometheus-scraping: "false"
        serving.kserve.io/gke-accelerator: nvidia-l4
      labels:
        app: isvc.llama-predictor-worker
        component: predictor
        isvc.generation: "1"
        serving.kserve.io/inferenceservice: llama
    spec:
      containers:
      - command:
        - bash
        - -ec
        - |
          head="$HEAD_SVC.$POD_NAMESPACE.svc:6379"
          until ray health-check --address="$head"; do echo "Waiting for Ray at $head"; sleep 5; done
          exec ray start --address="$head" --block
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: status.podIP
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
        - name: PIPELINE_PARALLEL_SIZE
          value: "2"
        - name: TENSOR_PARALLEL_SIZE
          value: "4"
        - name: RAY_NODE_COUNT
          value: "2"
        - name: REQUEST_GPU_COUNT
          value: "4"
        - name: INFERENCE_SERVICE_NAME
          value: llama
        - name: ISVC_NAME
          value: llama
        - name: HEAD_SVC
          value: llama-head-1
        - name: WORKER_SVC
          value: llama-workers-1
        image: kserve/huggingfaceserver:v0.20.0-gpu
        imagePullPolicy: IfNotPresent
        livenessProbe:
          exec:
            command:
            - python
            - ./huggingfaceserver/health_check.py
            - registered_nodes
          failureThreshold: 3
          periodSeconds: 15
          successThreshold: 1
          timeoutSeconds: 30
        name: worker-container
        resources:
          limits:
            cpu: "4"
            memory: 12Gi
            nvidia.com/gpu: "4"
          requests:
            cpu: "2"
            memory: 6Gi
            nvidia.com/gpu: "4"
        startupProbe:
          exec:
            command:
            - bash
            - -c
            - python ./huggingfaceserver/health_check.py registered_node_and_runtime_models
              --runtime_url "http://$HEAD_SVC.$POD_NAMESPACE.svc:8080/v1/models"
          failureThreshold: 40
          initialDelaySeconds: 60
          periodSeconds: 30
          successThreshold: 1
          timeoutSeconds: 30
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /dev/shm
          name: shm
        - mountPath: /mnt/models
          name: kserve-pvc-source
          readOnly: true
          subPath: llama
      dnsPolicy: ClusterFirst
      nodeSelector:
        cloud.google.com/gke-accelerator: nvidia-l4
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      volumes:
      - emptyDir:
          medium: Memory
          sizeLimit: 3Gi
        name: shm
      - name: kserve-pvc-source
        persistentVolumeClaim:
          claimName: weights
