{{- if .Values.metrics.enabled }}
{{- range include "quartet.components" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .fullname }}-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- toYaml .labels | nindent 4 }}
spec:
  # Each replica has its own figures, and one that is not ready says why in them.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- toYaml .selector | nindent 4 }}
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
      appProtocol: {{ ternary "https" "http" $.Values.metrics.secure }}
{{- end }}
{{- if and .Values.metrics.secure (not .Values.watchNamespaces) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "quartet.fullname" . }}-metrics-reader
  labels:
    {{- include "quartet.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
{{- end }}
