{{- range $component := include "quartet.components" . | fromJsonArray }}
{{- with .values.autoscaling }}
{{- if .enabled }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail "routerController.autoscaling.minReplicas is above maxReplicas; lower it, or raise maxReplicas" }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $component.fullname }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- toYaml $component.labels | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ $component.fullname }}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: AverageValue
          averageValue: {{ quote .targetCPU }}
  # A new replica spends CPU on filling its caches, which must not call for another.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 60
{{- end }}
{{- end }}
{{- end }}
