{{- $name := include "pinner.name" . -}}
# A team's set can only tighten its own namespace, so its admin may write it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list . (print $name "-rulesets-admin")) }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagerulesets], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list . (print $name "-rulesets-view")) }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagerulesets], verbs: [get, list, watch]}
{{- $readers := hasKey .Values "policyReaders" | ternary .Values.policyReaders (list "system:serviceaccounts") }}
{{- if $readers }}
---
# For --cluster-policy.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.metadata" (list . (print $name "-policy-reader") .Release.Namespace) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [pinner.dev], resources: [imagerulesets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pinner.metadata" (list . (print $name "-policy-reader") .Release.Namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-policy-reader}
subjects:
  {{- range $readers }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
