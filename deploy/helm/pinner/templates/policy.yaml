{{- $name := include "pinner.name" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "pinner.namespaced" . }}
  annotations:
    # For --cluster-policy.
    pinner.dev/exempt: {{ include "pinner.excluded" . | fromJsonArray | join " " | quote }}
data:
  policy.yaml: |
    {{- set (deepCopy .Values.policy) "actions" (include "pinner.actions" . | fromJsonArray) | toYaml | nindent 4 }}
  {{- range $file, $content := .Values.trustFiles }}
  {{- include "pinner.trustFile" (list $file $content) }}
  {{- end }}
  {{- with include "pinner.tufRootFile" . }}
  {{ . }}: {{ quote $.Values.tuf.root }}
  {{- end }}
  {{- with include "pinner.caBundleFile" . }}
  {{ . }}: {{ quote $.Values.certificates.caBundle }}
  {{- end }}
---
# With this, a change applies at once, and not when the kubelet has delivered it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.metadata" (list . (print $name "-policy") .Release.Namespace) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pinner.metadata" (list . (print $name "-policy") .Release.Namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-policy}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
