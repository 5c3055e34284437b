{{- $name := include "pinner.name" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "pinner.namespaced" . }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list . $name) }}
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [pinner.dev], resources: [imagelocks, imagerulesets], verbs: [list, watch]}
  - {apiGroups: [pinner.dev], resources: [imagelocks/status, imagerulesets/status], verbs: [patch]}
  # For their labels, if the policy chooses namespaces by a selector.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # To know which digests are in use, and which a rollback would use.
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
  # To check that a pod's owner exists.
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  {{- range (.Values.policy.revisionPins).owners }}
  {{- $plural := printf "%ss" (lower .kind) }}
  {{- if hasSuffix "s" .kind }}{{ $plural = print (lower .kind) "es" }}{{ else if hasSuffix "y" .kind }}{{ $plural = print (lower .kind | trimSuffix "y") "ies" }}{{ end }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ quote $plural }}], verbs: [get]}
  {{- end }}
  {{- if ne (toString (.Values.policy.revisionPins).whenGone) "Keep" }}
  # To have a pod made again that has not started, and names a digest which its revision has left.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- end }}
  # A node's platform tells which part of an index an unpinned pod runs.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # For Kubernetes tokens at the resolve API.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- if .Values.credentials.readPullSecrets }}
  - {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get]}
  {{- end }}
  # To see that they exist, and to give them the CA.
  {{- $verbs := or (eq .Values.certificates.mode "managed") (include "pinner.publishesGivenCA" .) | empty | ternary "[get]" "[get, patch]" }}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [{{ include "pinner.mutatingName" . }}], verbs: {{ $verbs }}}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [{{ $name }}], verbs: {{ $verbs }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "pinner.metadata" (list . $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.metadata" (list . (print $name "-leader") .Release.Namespace) }}
rules:
  # Each replica has one of its own, besides the leader's.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pinner], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pinner.metadata" (list . (print $name "-leader") .Release.Namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-leader}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
