{{- $name := include "pinner.name" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "pinner.webhookMetadata" (list . (include "pinner.mutatingName" .)) }}
webhooks:
  - name: pin.pinner.dev
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    {{- include "pinner.webhook" (list . "/mutate" "Mutating") | nindent 4 }}
    {{- include "pinner.pods" . | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "pinner.webhookMetadata" (list . $name) }}
webhooks:
  - name: pods.pinner.dev
    sideEffects: NoneOnDryRun
    {{- include "pinner.webhook" (list . "/validate" "Validating") | nindent 4 }}
    {{- include "pinner.pods" . | nindent 4 }}
  - name: rulesets.pinner.dev
    sideEffects: None
    {{- include "pinner.webhook" (list . "/rulesets" "Validating") | nindent 4 }}
    # A ban must get through while pinner is down. A set that is broken is never put in force.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [pinner.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [imagerulesets], scope: Namespaced}
    matchConditions:
      - {name: sets-a-spec, expression: "oldObject == null || object.?spec != oldObject.?spec"}
  - name: templates.pinner.dev
    sideEffects: NoneOnDryRun
    {{- include "pinner.webhook" (list . "/validate" "Validating") | nindent 4 }}
    # This one is a courtesy: the pods are what is enforced.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, replicasets, statefulsets, daemonsets], scope: Namespaced}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers], scope: Namespaced}
    matchConditions:
      {{- include "pinner.notExcluded" . | nindent 6 }}
      - name: not-owned
        expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
      - name: sets-a-template
        expression: oldObject == null || object.spec.?template != oldObject.spec.?template || object.spec.?jobTemplate != oldObject.spec.?jobTemplate
