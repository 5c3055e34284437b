{{- $name := include "pinner.name" . -}}
{{- $isPinner := printf "request.userInfo.username == 'system:serviceaccount:%s:%s'" .Release.Namespace $name -}}
{{- range $role, $verbs := dict "view" "[get, list, watch]" "edit" "[delete]" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list $ (print $name "-pins-" $role)) }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins], verbs: {{ $verbs }}}
---
{{ end -}}
# Whoever creates a pin chooses what a revision runs, and many roles grant "*". A restore
# creates pins with no owner, which count for nothing and which pinner deletes.
# Whoever says that a lock has covered a pin gets it past requireLock, and whoever edits its children past a ban.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "pinner.metadata" (list . (print $name "-pins")) }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [pinner.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [imagepins]}
  validations:
    - expression: >-
        {{ $isPinner }} || object.metadata.?ownerReferences.orValue([]).all(o,
        oldObject != null && oldObject.metadata.?ownerReferences.orValue([]).exists(p, p.uid == o.uid))
      message: only pinner creates pins
      reason: Forbidden
    {{- range list "pinner.dev/lock" "pinner.dev/children" "pinner.dev/replaces" }}
    - expression: >-
        {{ $isPinner }} || oldObject == null
        || object.metadata.?annotations[?'{{ . }}'] == oldObject.metadata.?annotations[?'{{ . }}']
      message: only pinner sets or changes the annotation {{ . }}
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "pinner.metadata" (list . (print $name "-pins")) }}
spec:
  policyName: {{ $name }}-pins
  validationActions: [Deny]
