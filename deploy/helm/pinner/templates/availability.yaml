apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "pinner.namespaced" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pinner.selector" . | nindent 6 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "pinner.metadata" (list . (include "pinner.name" .)) }}
value: 1000000000
description: pinner admits the other pods, so it must be scheduled before them.
{{- end }}
