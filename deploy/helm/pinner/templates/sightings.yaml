{{- $account := include "pinner.name" . -}}
{{- $name := print $account "-sightings" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
rules:
  - {apiGroups: [pinner.dev], resources: [imagesightings], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}]
---
# Whoever writes a sighting, deletes it or gives it an owner can end a cooldown, and many roles grant "*". A restore,
# and the deletion of the namespace, may if their user could remove this policy anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "pinner.metadata" (list . $name) }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [pinner.dev], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [imagesightings]}
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
        || object != null && oldObject != null && object.spec == oldObject.spec && !has(object.metadata.ownerReferences)
        || request.operation != 'UPDATE' && authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicies').check('delete').allowed()
      message: only pinner writes sightings
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "pinner.metadata" (list . $name) }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
