{{- $name := include "pinner.name" . -}}
# These two are for pinner ban, unban, doctor, why, images and scan. The chart binds them to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list . (print $name "-on-call")) }}
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins, imagelocks, imagerulesets], verbs: [list]}
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [get]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicies], verbs: [list]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.metadata" (list . (print $name "-on-call") .Release.Namespace) }}
rules:
  - {apiGroups: [pinner.dev], resources: [imagerulesets], resourceNames: [bans], verbs: [get, create, patch]}
  - {apiGroups: [pinner.dev], resources: [imagesightings], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get]}
