{{/*
Helm 4 applies on the server, and fails half way if it would change a field that another
controller has written. These helpers ask the cluster who owns what, so that the chart can leave such
a field out. Without a cluster, as in "helm template", they find nothing.
*/}}

{{/* Facts about a webhook configuration in the cluster, as JSON. Takes (list $ KIND), where KIND is Mutating or Validating. */}}
{{- define "pinner.live" -}}
{{- $name := include (eq (last .) "Mutating" | ternary "pinner.mutatingName" "pinner.name") (first .) -}}
{{- $facts := dict "name" $name "webhooks" list "skipped" list -}}
{{- with lookup "admissionregistration.k8s.io/v1" (print (last .) "WebhookConfiguration") "" $name -}}
  {{- range .metadata.managedFields -}}
    {{- $fields := toJson .fieldsV1 -}}
    {{- /* Helm has many names as a field manager, but only it writes the rules. */ -}}
    {{- if contains "f:rules" $fields -}}
      {{- if eq .operation "Apply" }}{{ $_ := set $facts "isApplied" true }}{{ end -}}
      {{- if contains "f:caBundle" $fields }}{{ $_ := set $facts "helmOwnsCABundle" true }}{{ end -}}
    {{- else -}}
      {{- if contains "f:caBundle" $fields }}{{ $_ := set $facts "otherOwnsCABundle" true }}{{ end -}}
      {{- if contains "f:namespaceSelector" $fields }}{{ $_ := set $facts "otherOwnsSelector" true }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- range .webhooks -}}
    {{- if ne .name "rulesets.pinner.dev" }}{{ $_ := set $facts "webhooks" (append $facts.webhooks .name) }}{{ end -}}
    {{- $_ := set $facts "caBundle" .clientConfig.caBundle -}}
    {{- range (.namespaceSelector).matchExpressions -}}
      {{- if and (eq .key "kubernetes.io/metadata.name") (eq .operator "NotIn") -}}
        {{- $_ := set $facts "skipped" (concat $facts.skipped .values | uniq) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{ toJson $facts }}
{{- end }}

{{/* Not empty if Helm cannot write the value certificates.caBundle, as after a change of mode. Then pinner does. */}}
{{- define "pinner.publishesGivenCA" -}}
{{- if eq .Values.certificates.mode "secret" -}}
  {{- range list "Mutating" "Validating" -}}
    {{- $live := include "pinner.live" (list $ .) | fromJson -}}
    {{- if and $live.isApplied $live.otherOwnsCABundle (ne (toString $live.caBundle) (b64enc $.Values.certificates.caBundle)) }}yes{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}
