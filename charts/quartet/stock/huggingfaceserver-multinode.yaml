# One model over several pods, joined by Ray. isvc-controller sets the variables that say how many
# nodes there are and where the head is.
apiVersion: serving.kserve.io/v1alpha1
kind: ClusterServingRuntime
metadata:
  name: kserve-huggingfaceserver-multinode
  annotations:
    serving.kserve.io/server-type: huggingfaceserver
spec:
  supportedModelFormats:
    - {name: huggingface, version: "1", autoSelect: true, priority: 2}
  protocolVersions: [v2, v1]
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
  containers:
    - name: kserve-container
      image: kserve/huggingfaceserver:v0.20.0-gpu
      # The word after the script is its $0, so args reach the server as they were written.
      command:
        - bash
        - -ec
        - |
          ray start --head --port="$RAY_PORT" --node-ip-address="$POD_IP" --disable-usage-stats --include-dashboard=false
          until python ./huggingfaceserver/health_check.py registered_nodes --probe_name head; do sleep 5; done
          exec python -m huggingfaceserver --model_dir="$MODEL_DIR" \
            --tensor-parallel-size="$TENSOR_PARALLEL_SIZE" --pipeline-parallel-size="$PIPELINE_PARALLEL_SIZE" "$@"
        - head
      args:
        - --model_name={{.Name}}
      env:
        - {name: RAY_PORT, value: "6379"}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: VLLM_CONFIG_ROOT, value: /tmp}
        - {name: HF_HUB_CACHE, value: /tmp}
      resources:
        requests: {cpu: "2", memory: 6Gi}
        limits: {cpu: "4", memory: 12Gi}
      startupProbe:
        exec:
          command: [python, ./huggingfaceserver/health_check.py, registered_node_and_runtime_health, --health_check_url, "http://localhost:8080"]
        initialDelaySeconds: 60
        periodSeconds: 30
        timeoutSeconds: 30
        failureThreshold: 40
      readinessProbe:
        exec:
          command: [python, ./huggingfaceserver/health_check.py, runtime_health, --health_check_url, "http://localhost:8080"]
        periodSeconds: 10
        timeoutSeconds: 20
      livenessProbe:
        exec:
          command: [python, ./huggingfaceserver/health_check.py, registered_node_and_runtime_health, --health_check_url, "http://localhost:8080"]
        periodSeconds: 15
        timeoutSeconds: 30
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  volumes:
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: 3Gi}}
  workerSpec:
    containers:
      - name: worker-container
        image: kserve/huggingfaceserver:v0.20.0-gpu
        command:
          - bash
          - -ec
          - |
            head="$HEAD_SVC.$POD_NAMESPACE.svc:6379"
            until ray health-check --address="$head"; do echo "Waiting for Ray at $head"; sleep 5; done
            exec ray start --address="$head" --block
        env:
          - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        resources:
          requests: {cpu: "2", memory: 6Gi}
          limits: {cpu: "4", memory: 12Gi}
        startupProbe:
          exec:
            command:
              - bash
              - -c
              - python ./huggingfaceserver/health_check.py registered_node_and_runtime_models --runtime_url "http://$HEAD_SVC.$POD_NAMESPACE.svc:8080/v1/models"
          initialDelaySeconds: 60
          periodSeconds: 30
          timeoutSeconds: 30
          failureThreshold: 40
        livenessProbe:
          exec:
            command: [python, ./huggingfaceserver/health_check.py, registered_nodes]
          periodSeconds: 15
          timeoutSeconds: 30
        volumeMounts:
          - {name: shm, mountPath: /dev/shm}
    volumes:
      - {name: shm, emptyDir: {medium: Memory, sizeLimit: 3Gi}}
