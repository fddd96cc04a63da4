{{- /*
The files in stock/ are plain manifests, which isvc-controller embeds too. The label tells it that
an upgrade may change them, so that it holds such a change back from running models.
*/ -}}
{{- if and .Values.isvcController.enabled (not .Values.watchNamespaces) }}
{{- $wanted := dict "ClusterServingRuntime" .Values.runtimes.create "ClusterStorageContainer" .Values.storageContainer.create }}
{{- $labels := merge (dict "quartet.serving.kserve.io/stock" "true") (include "quartet.labels" . | fromYaml) }}
{{- range $path, $_ := .Files.Glob "stock/*.yaml" }}
{{- $object := $.Files.Get $path | fromYaml }}
{{- if get $wanted (required (printf "%s is not a manifest" $path) $object.kind) }}
{{- $_ := set $object.metadata "labels" $labels }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
