{{- /* A CEL test that two maps are the same but for some keys. Takes (list NEW OLD KEYS). */}}
{{- define "pinner.sameBut" -}}
{{- $new := index . 0 }}{{ $old := index . 1 }}{{ $keys := index . 2 | toJson -}}
{{ $new }}.all(k, k in {{ $keys }} || k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k]) && {{ $old }}.all(k, k in {{ $keys }} || k in {{ $new }})
{{- end }}
{{- if .Values.policy.follow }}
{{- $account := include "pinner.name" . }}
{{- $name := print $account "-follow" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list . $name) }}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, patch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "pinner.metadata" (list . $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}]
---
# pinner keeps here the digests whose rollout has failed or was rolled back.
apiVersion: v1
kind: ConfigMap
{{ include "pinner.metadata" (list . "pinner-follow" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [pinner-follow], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}]
---
# The right to patch a workload is the right to run anything as it. This leaves pinner one annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "pinner.metadata" (list . $name) }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: ["*"], operations: [UPDATE], resources: [deployments, statefulsets, daemonsets]}
      - {apiGroups: [argoproj.io], apiVersions: ["*"], operations: [UPDATE], resources: [rollouts]}
  matchConditions:
    - name: pinner
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
  variables:
    - {name: meta, expression: "dyn(object.spec.template.?metadata.orValue({}))"}
    - {name: oldMeta, expression: "dyn(oldObject.spec.template.?metadata.orValue({}))"}
  validations:
    {{- range list
      (list "object" "oldObject" (list "metadata" "spec"))
      (list "object.metadata" "oldObject.metadata" (list "annotations" "generation" "managedFields"))
      (list "object.metadata.?annotations.orValue({})" "oldObject.metadata.?annotations.orValue({})" (list "deprecated.daemonset.template.generation"))
      (list "object.spec" "oldObject.spec" (list "template"))
      (list "object.spec.template" "oldObject.spec.template" (list "metadata"))
      (list "variables.meta" "variables.oldMeta" (list "annotations"))
      (list "variables.meta.?annotations.orValue({})" "variables.oldMeta.?annotations.orValue({})" (list "pinner.dev/refreshed")) }}
    - expression: {{ include "pinner.sameBut" . | quote }}
      message: pinner may change only the annotation pinner.dev/refreshed of the pod template
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "pinner.metadata" (list . $name) }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
