annotations:
  serving.kserve.io/model-based-routing-enabled: "true"
template:
  [[ include "server-pod.yaml" . 2 ]]
[[- if .MultiNode ]]
worker:
  [[ include "server-pod.yaml" .AsWorker 2 ]]
[[- end ]]
