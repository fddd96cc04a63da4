{{- if and .Values.rbac.aggregateRoles (not .Values.watchNamespaces) }}
{{- $resources := list "inferenceservices" "llminferenceserviceconfigs" "llminferenceservices" "servingruntimes" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "quartet.fullname" . }}-view
  labels:
    {{- include "quartet.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [serving.kserve.io]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch]
---
# Status is left out: the controllers act on each other's conditions, so only they may write it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "quartet.fullname" . }}-edit
  labels:
    {{- include "quartet.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [serving.kserve.io]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
