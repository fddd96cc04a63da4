# Decode on a group of two nodes, and prefill on single ones. Each side picks its own topology.
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata:
  name: mixed
spec:
  model:
    uri: pvc://models/qwen3-235b-a22b
    name: qwen3
  router:
    route: {}
    scheduler: {}
  parallelism:
    data: 16
    dataLocal: 8
    expert: true
  template: &pod
    containers:
      - name: main
        args:
          - --kv-transfer-config '{"kv_connector":"NixlConnector","kv_role":"kv_both"}'
        env:
          - name: VLLM_NIXL_SIDE_CHANNEL_HOST
            valueFrom:
              fieldRef: {fieldPath: status.podIP}
        resources:
          limits: {nvidia.com/gpu: "8", memory: 512Gi}
  worker: *pod
  prefill:
    replicas: 2
    parallelism:
      tensor: 8
    template: *pod
