{{- $account := include "pinner.name" . -}}
{{- $name := print $account "-evidence" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
rules:
  - {apiGroups: [pinner.dev], resources: [imageevidences], verbs: [get, list, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}]
---
# The store also holds the public trusted root, and many roles grant "*". Others may
# delete evidence, and change the labels and finalizers that deleting can involve. A restore
# may create it, if its user could remove this policy anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "pinner.metadata" (list . $name) }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [pinner.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [imageevidences]}
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
        || oldObject != null && object.spec == oldObject.spec && object.metadata.?annotations == oldObject.metadata.?annotations
        || oldObject == null && authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicies').check('delete').allowed()
      message: only pinner writes evidence
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "pinner.metadata" (list . $name) }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
