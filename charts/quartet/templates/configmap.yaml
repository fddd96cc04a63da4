{{- if .Values.configMap.create }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: inferenceservice-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "quartet.labels" . | nindent 4 }}
{{- with .Values.config }}
data:
  {{- range $key, $value := . }}
  {{ quote $key }}: |-
    {{- toPrettyJson $value | nindent 4 }}
  {{- end }}
{{- end }}
{{- else if .Values.config }}
{{- fail "config is set but configMap.create is false, so it would have no effect; edit the existing ConfigMap inferenceservice-config instead" }}
{{- end }}
