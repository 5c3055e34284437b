apiVersion: v1
kind: ConfigMap
{{ include "pinner.namespaced" . }}
data:
  policy.yaml: |
    {{- set (deepCopy .Values.policy) "actions" (include "pinner.actions" . | fromJsonArray) | toYaml | nindent 4 }}
