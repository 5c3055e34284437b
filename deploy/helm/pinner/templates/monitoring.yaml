{{- $monitoring := .Values.monitoring -}}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "pinner.namespaced" . }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # The alerts and the dashboard expect job="pinner".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "pinner.selector" . | nindent 6 }}
  # pinner_findings has a label "namespace" of its own.
  endpoints: [{port: metrics, honorLabels: true}]
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "pinner.namespaced" . }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "pinner.metadata" (list . (print (include "pinner.name" .) "-dashboard") .Release.Namespace) }}
    {{- merge (dict) $monitoring.labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  pinner.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
