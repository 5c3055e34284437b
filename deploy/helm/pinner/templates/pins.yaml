{{- $name := include "pinner.name" . -}}
{{- range $role, $verbs := dict "view" "[get, list, watch]" "edit" "[delete]" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list $ (print $name "-pins-" $role)) }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins], verbs: {{ $verbs }}}
---
{{ end -}}
# Whoever creates a pin chooses what a revision runs, and many roles grant "*".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "pinner.metadata" (list . (print $name "-pins")) }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [pinner.dev], apiVersions: ["*"], operations: [CREATE], resources: [imagepins]}
  validations:
    - expression: {{ printf "request.userInfo.username == 'system:serviceaccount:%s:%s'" .Release.Namespace $name | quote }}
      message: only pinner creates pins
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "pinner.metadata" (list . (print $name "-pins")) }}
spec:
  policyName: {{ $name }}-pins
  validationActions: [Deny]
