apiVersion: serving.kserve.io/v1alpha1
kind: ClusterServingRuntime
metadata:
  name: kserve-vllmserver
  annotations:
    serving.kserve.io/server-type: vllmserver
spec:
  supportedModelFormats:
    - {name: vLLM, version: "1", autoSelect: true, priority: 1}
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
  containers:
    - name: kserve-container
      image: vllm/vllm-openai:v0.20.0
      command: [python, -m, vllm.entrypoints.openai.api_server]
      args:
        - --port=8080
        - --served-model-name={{.Name}}
        - --model=/mnt/models
      env:
        - {name: LMCACHE_USE_EXPERIMENTAL, value: "True"}
        - {name: HF_HOME, value: "/tmp"}
        - {name: VLLM_CONFIG_ROOT, value: "/tmp"}
        - {name: VLLM_WORKER_MULTIPROC_METHOD, value: "spawn"}
      resources:
        requests: {cpu: "1", memory: 2Gi}
        limits: {cpu: "1", memory: 2Gi}
      securityContext:
        privileged: false
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      startupProbe:
        httpGet: {path: /v1/models, port: 8080}
        initialDelaySeconds: 30
        periodSeconds: 30
        timeoutSeconds: 10
        failureThreshold: 60
      readinessProbe:
        httpGet: {path: /v1/models, port: 8080}
        periodSeconds: 10
        timeoutSeconds: 5
      volumeMounts:
        - {name: devshm, mountPath: /dev/shm}
  volumes:
    - {name: devshm, emptyDir: {medium: Memory}}
