# The nine model-server presets: each side (both, decode, prefill) in each topology.
[[- if .Prefill ]]
prefill:
  [[ include "server-side.yaml" . 2 ]]
[[- else ]]
[[ include "server-side.yaml" . 0 ]]
[[- end ]]
