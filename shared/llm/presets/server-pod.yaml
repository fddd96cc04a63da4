terminationGracePeriodSeconds: 60
[[- if and .Decode (not .Worker) ]]
initContainers:
  - [[ include "routing-sidecar.yaml" . 4 ]]
[[- end ]]
containers:
  - name: main
    image: ghcr.io/llm-d/llm-d-cuda:v0.9.0
    imagePullPolicy: IfNotPresent
    # The script takes command, which leaves args to the user.
    command:
      - /bin/bash
      - -c
      - |
        [[ include "start-vllm.sh.tmpl" . 8 ]]
      - --
    env:
      - {name: HOME, value: /home}
      - {name: VLLM_LOGGING_LEVEL, value: INFO}
      - {name: HF_HUB_CACHE, value: /models}
      [[- if and .Decode .Worker .DataParallel ]]
      - {name: VLLM_RANDOMIZE_DP_DUMMY_INPUTS, value: "1"}
      [[- end ]]
    ports:
      - {containerPort: [[ .Port ]], protocol: TCP}
    [[- if not .Worker ]]
    startupProbe:
      httpGet: &health
        path: /health
        port: [[ .Port ]]
        scheme: "{{ if .GlobalConfig.EnableTLS }}HTTPS{{ else }}HTTP{{ end }}"
      periodSeconds: 10
      failureThreshold: 60
    livenessProbe: {httpGet: *health, periodSeconds: 10, timeoutSeconds: 1, failureThreshold: 10}
    readinessProbe: {httpGet: *health, periodSeconds: 1, timeoutSeconds: 1, failureThreshold: 2}
    [[- end ]]
    # Gateways go on sending to a pod for a moment after it is told to stop.
    lifecycle:
      preStop:
        exec:
          command: [/bin/sleep, "15"]
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: false
      seccompProfile: {type: RuntimeDefault}
      capabilities:
        drop: [ALL]
        [[- if .MultiNode ]]
        add: [IPC_LOCK, SYS_RAWIO, NET_RAW] # for RDMA between nodes
        [[- end ]]
    volumeMounts:
      - {name: home, mountPath: /home}
      - {name: tmp-dir, mountPath: /tmp}
      - {name: dshm, mountPath: /dev/shm}
      - {name: model-cache, mountPath: /models}
      - {name: tls-certs, mountPath: /var/run/kserve/tls, readOnly: true}
volumes:
  - {name: home, emptyDir: {}}
  - {name: dshm, emptyDir: {medium: Memory, sizeLimit: [[ if .MultiNode ]]8Gi[[ else ]]1Gi[[ end ]]}}
  - {name: model-cache, emptyDir: {}}
  - {name: tmp-dir, emptyDir: {}}
  - name: tls-certs
    secret:
      secretName: '{{ ChildName .Name "-kserve-self-signed-certs" }}'
