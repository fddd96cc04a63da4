# The managed HTTPRoute. router-controller then chooses the backends, adds adapters and group members,
# and takes out what the cluster's settings forbid, as it does for a spec of the user's own.
[[- $service := "/{{ .Namespace }}/{{ .Name }}" ]]
[[- $model := "publishers/{{ .Namespace }}/models/{{ .Spec.Model.Name }}" ]]
[[- $header := printf `{type: Exact, name: "{{ .GlobalConfig.ModelBasedRoutingHeaderName }}", value: %q}` $model ]]
[[- $pool := "[{group: inference.networking.k8s.io, kind: InferencePool, name: '{{ ChildName .Name `-inference-pool` }}', port: 8000, weight: 1}]" ]]
[[- $pods := "[{group: '', kind: Service, name: '{{ ChildName .Name `-kserve-workload-svc` }}', port: 8000, weight: 1}]" ]]
[[- $forever := "{request: 0s, backendRequest: 0s}" ]]
[[- $endpoints := list "completions" "chat/completions" "responses" "messages" ]]
[[- $names := list "completions" "chat-completions" "responses" "messages" ]]
router:
  route:
    http:
      spec:
        parentRefs:
          - group: gateway.networking.k8s.io
            kind: Gateway
            namespace: "{{ .GlobalConfig.IngressGatewayNamespace }}"
            name: "{{ .GlobalConfig.IngressGatewayName }}"
        rules:
          [[- range $i, $endpoint := $endpoints ]]
          - name: v1-[[ index $names $i ]]-path
            matches: [{path: {type: PathPrefix, value: "[[ $service ]]/v1/[[ $endpoint ]]"}}]
            filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /v1/[[ $endpoint ]]}}}]
            backendRefs: [[ $pool ]]
            timeouts: [[ $forever ]]
          [[- end ]]
          - name: v1-model-routing
            matches:
              [[- range $endpoints ]]
              - {path: {type: Exact, value: /v1/[[ . ]]}, headers: [ [[ $header ]] ]}
              - {path: {type: Exact, value: /v1/[[ . ]]/}, headers: [ [[ $header ]] ]}
              [[- end ]]
            backendRefs: [[ $pool ]]
            timeouts: [[ $forever ]]
          [[- range $i, $endpoint := $endpoints ]]
          - name: v1-[[ index $names $i ]]-publisher-path
            matches: [{path: {type: PathPrefix, value: "/[[ $model ]]/v1/[[ $endpoint ]]"}}]
            filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /v1/[[ $endpoint ]]}}}]
            backendRefs: [[ $pool ]]
            timeouts: [[ $forever ]]
          [[- end ]]
          # The endpoint picker understands inference requests only, so all else goes straight to the pods.
          - name: v1-publisher-path-catch-all
            matches: [{path: {type: PathPrefix, value: "/[[ $model ]]"}}]
            filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}]
            backendRefs: [[ $pods ]]
            timeouts: [[ $forever ]]
          - name: v1-catch-all-path
            matches: [{path: {type: PathPrefix, value: "[[ $service ]]"}}]
            filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}]
            backendRefs: [[ $pods ]]
            timeouts: [[ $forever ]]
          - name: v1-catch-all-model-routing
            matches: [{headers: [ [[ $header ]] ]}]
            backendRefs: [[ $pods ]]
            timeouts: [[ $forever ]]
