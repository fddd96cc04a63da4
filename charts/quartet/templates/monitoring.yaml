{{- $metrics := .Values.metrics }}
{{- range $name := list "serviceMonitor" "prometheusRule" "dashboard" }}
{{- if and (index $metrics $name).enabled (not $metrics.enabled) }}
{{- fail (printf "metrics.%s.enabled needs metrics.enabled; turn both on, or both off" $name) }}
{{- end }}
{{- end }}
{{- $labels := include "quartet.labels" . | fromYaml }}

{{- with $metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "quartet.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $labels (.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- pick $labels "app.kubernetes.io/name" "app.kubernetes.io/instance" | toYaml | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .interval }}
      interval: {{ . }}
      {{- end }}
      {{- if $metrics.secure }}
      scheme: https
      # Each process makes its own certificate, so there is no authority to check it against.
      tlsConfig:
        insecureSkipVerify: true
      {{- with .tokenSecret }}
      authorization:
        credentials:
          name: {{ quote . }}
          key: token
      {{- else }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      {{- end }}
      # The rules and the dashboard know the jobs by these names, whatever the release is called.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: quartet-$1
{{- end }}
{{- end }}

{{- with $metrics.prometheusRule }}
{{- if .enabled }}
{{- $running := list "" }}
{{- range include "quartet.components" $ | fromJsonArray }}
{{- if or (gt (int .values.replicas) 0) (dig "autoscaling" "enabled" false .values) }}
{{- $running = append $running .name }}
{{- end }}
{{- end }}
{{- $disabled := .disabled | default list }}
{{- $known := list }}
{{- $groups := list }}
{{- range ($.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- range .rules }}
{{- $known = append $known .alert }}
{{- if and (has (.labels.component | default "") $running) (not (has .alert $disabled)) }}
{{- $_ := set . "expr" (replace "{job" (printf "{namespace=%q,job" $.Release.Namespace) .expr) }}
{{- $_ := set .labels "namespace" $.Release.Namespace }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- $groups = append $groups (dict "name" .name "rules" $rules) }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $known) }}
{{- fail (printf "metrics.prometheusRule.disabled names %s, which is no alert; choose from %s" . (uniq $known | join ", ")) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "quartet.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $labels (.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}

{{- with $metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "quartet.fullname" $ }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $labels (.labels | default dict) | toYaml | nindent 4 }}
data:
  quartet.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
