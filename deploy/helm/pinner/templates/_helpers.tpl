{{- define "pinner.name" -}}
{{ ternary .Release.Name (printf "%s-pinner" .Release.Name) (contains "pinner" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{/* Mutating webhooks run in the order of these names, and pinner must follow the injectors. */}}
{{- define "pinner.mutatingName" -}}
zzz-{{ include "pinner.name" . }}
{{- end }}

{{- define "pinner.selector" -}}
app.kubernetes.io/name: pinner
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ NAME) or (list $ NAME NAMESPACE). */}}
{{- define "pinner.metadata" -}}
metadata:
  name: {{ index . 1 }}
  {{- if gt (len .) 2 }}
  namespace: {{ index . 2 | quote }}
  {{- end }}
  labels:
    {{- include "pinner.selector" (first .) | nindent 4 }}
{{- end }}

{{/* The metadata of an object with the release's name, in its namespace. */}}
{{- define "pinner.namespaced" -}}
{{ include "pinner.metadata" (list . (include "pinner.name" .) .Release.Namespace) }}
{{- end }}

{{/* The metadata of a webhook configuration. Takes (list $ NAME). */}}
{{- define "pinner.webhookMetadata" -}}
{{- $root := first . -}}
{{- $annotations := dict -}}
{{- if eq $root.Values.certificates.mode "certManager" -}}
{{- $annotations = dict "cert-manager.io/inject-ca-from" (print $root.Release.Namespace "/" (include "pinner.name" $root)) -}}
{{- end -}}
{{ include "pinner.metadata" . }}
    {{- with omit ($root.Values.webhooks.labels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with merge $annotations ($root.Values.webhooks.annotations | default dict) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "pinner.tlsSecret" -}}
{{- $mode := .Values.certificates.mode -}}
{{- if eq $mode "secret" }}{{ .Values.certificates.secretName }}
{{- else if eq $mode "certManager" }}{{ include "pinner.name" . }}-issued
{{- else }}{{ include "pinner.name" . }}-tls
{{- end }}
{{- end }}

{{/* The names in the serving certificate, separated by commas. */}}
{{- define "pinner.certificateNames" -}}
{{- $names := list -}}
{{- range list (include "pinner.name" .) (printf "%s-api" (include "pinner.name" .)) -}}
{{- $names = append $names (printf "%s.%s.svc" . $.Release.Namespace) -}}
{{- end -}}
{{- with .Values.webhooks.url }}{{ $names = append $names (urlParse .).hostname }}{{ end -}}
{{ concat $names .Values.certificates.extraNames | join "," }}
{{- end }}

{{- define "pinner.actions" -}}
{{- $actions := .Values.policy.actions | default (list "Warn" "Audit") -}}
{{- if .Values.enforce }}{{ $actions = prepend (without $actions "Warn" "Deny") "Deny" }}{{ end -}}
{{ toJson $actions }}
{{- end }}

{{- define "pinner.failurePolicy" -}}
{{ .Values.webhooks.failurePolicy | default (ternary "Fail" "Ignore" .Values.enforce) }}
{{- end }}

{{- define "pinner.excluded" -}}
{{- $own := list .Release.Namespace "kube-system" -}}
{{- if eq .Values.certificates.mode "certManager" }}{{ $own = append $own .Values.certificates.certManagerNamespace }}{{ end -}}
{{ concat $own .Values.excludedNamespaces | uniq | toJson }}
{{- end }}

{{/*
The pod's ports by name, as JSON. "helm upgrade --reuse-values" leaves out the values
that are newer than the release, so each of those has its default in a template too.
*/}}
{{- define "pinner.ports" -}}
{{- $ports := merge (dict) (.Values.ports | default dict) (dict "admission" 8443 "api" 8444 "metrics" 9090) -}}
{{- $numbers := values $ports | toStrings -}}
{{- if ne (len (uniq $numbers)) 3 -}}
{{- fail "ports.admission, ports.api and ports.metrics must differ" -}}
{{- else if and .Values.hostNetwork (has "10250" $numbers) -}}
{{- fail "the kubelet has port 10250 of the host; with hostNetwork, choose another in ports" -}}
{{- end -}}
{{ toJson $ports }}
{{- end }}

{{/* What all three webhooks share. Takes (list $ PATH KIND). */}}
{{- define "pinner.webhook" -}}
{{- $root := first . -}}
{{- $path := index . 1 -}}
{{- $values := $root.Values -}}
{{- $live := include "pinner.live" (list $root (last .)) | fromJson -}}
admissionReviewVersions: [v1]
timeoutSeconds: {{ $values.webhooks.timeoutSeconds }}
clientConfig:
  {{- if $values.webhooks.url }}
  url: {{ print (trimSuffix "/" $values.webhooks.url) $path | quote }}
  {{- else }}
  service: {name: {{ include "pinner.name" $root }}, namespace: {{ quote $root.Release.Namespace }}, path: {{ $path }}, port: 443}
  {{- end }}
  {{- if and (eq $values.certificates.mode "secret") (not (include "pinner.publishesGivenCA" $root)) }}
  caBundle: {{ b64enc $values.certificates.caBundle }}
  {{- else if and $live.isApplied $live.helmOwnsCABundle }}
  {{- /* Left out, it would be deleted while the old replicas still need it. */}}
  caBundle: {{ $live.caBundle }}
  {{- end }}
{{- if and (not $live.otherOwnsSelector) (ne $path "/rulesets") }}
namespaceSelector: {{ include "pinner.namespaceSelector" $root }}
{{- end }}
{{- end }}

{{/*
Providers look in the selector to see that a webhook spares the system. Some then edit it, and
Helm can no longer change it. So it has only the names that never change, and notExcluded has all.
*/}}
{{- define "pinner.namespaceSelector" -}}
{"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": {{ list .Release.Namespace "kube-system" | uniq | toJson }}}]}
{{- end }}

{{- define "pinner.notExcluded" -}}
- name: not-in-an-excluded-namespace
  expression: '!(request.namespace in {{ include "pinner.excluded" . }})'
{{- end }}

{{/* The API server decides the match conditions, so they hold with pinner down. */}}
{{- define "pinner.pods" -}}
failurePolicy: {{ include "pinner.failurePolicy" . }}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers], scope: Namespaced}
matchConditions:
  {{- include "pinner.notExcluded" . | nindent 2 }}
  - name: sets-an-image
    expression: >-
      oldObject == null
      {{- range list "containers" "initContainers" "ephemeralContainers" }}
      || object.spec.?{{ . }}.orValue([]).map(c, c.?image) != oldObject.spec.?{{ . }}.orValue([]).map(c, c.?image)
      {{- end }}
      || object.spec.?volumes.orValue([]).map(v, v.?image) != oldObject.spec.?volumes.orValue([]).map(v, v.?image)
  - name: not-a-mirror-pod
    expression: >-
      !(object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
      && request.userInfo.username.startsWith('system:node:') && 'system:nodes' in request.userInfo.groups)
{{- end }}

{{/* Entries of the policy's ConfigMap. Takes (list NAME CONTENT). --set-file splits a name at its dots, so they are put back. */}}
{{- define "pinner.trustFile" -}}
{{- $name := first . -}}
{{- if kindIs "map" (last .) -}}
{{- range $rest, $content := last . }}{{ include "pinner.trustFile" (list (print $name "." $rest) $content) }}{{ end -}}
{{- else if eq $name "policy.yaml" -}}
{{- fail "trustFiles cannot hold policy.yaml, which is made from the value policy; give the file another name" -}}
{{- else if last . }}
  {{ quote $name }}: {{ quote (last .) }}
{{- end -}}
{{- end }}

{{/* pinner reads this file once, so a new content gets a new name, which replaces the pods. */}}
{{- define "pinner.tufRootFile" -}}
{{- with (.Values.tuf).root }}tuf-root-{{ sha256sum . | trunc 8 }}.json{{ end -}}
{{- end }}

{{/* Likewise for the CAs that pinner publishes in the mode "secret". */}}
{{- define "pinner.caBundleFile" -}}
{{- if include "pinner.publishesGivenCA" . }}ca-bundle-{{ sha256sum .Values.certificates.caBundle | trunc 8 }}.crt{{ end -}}
{{- end }}
