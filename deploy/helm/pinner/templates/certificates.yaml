{{- $name := include "pinner.name" . -}}
{{- $secret := include "pinner.tlsSecret" . -}}
{{- if eq .Values.certificates.mode "managed" -}}
# pinner fills this in. With no data here, upgrades and GitOps tools leave its keys alone.
apiVersion: v1
kind: Secret
{{ include "pinner.metadata" (list . $secret .Release.Namespace) }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "pinner.namespaced" . }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $secret }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "pinner.namespaced" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- else if eq .Values.certificates.mode "certManager" -}}
{{- $dnsNames := list -}}
{{- $addresses := list -}}
{{- range splitList "," (include "pinner.certificateNames" .) -}}
{{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $dnsNames = append $dnsNames . }}{{ end -}}
{{- end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "pinner.namespaced" . }}
spec:
  secretName: {{ $secret }}
  dnsNames: {{ toJson $dnsNames }}
  {{- with $addresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  issuerRef: {{ .Values.certificates.issuerRef | default (dict "name" $name) | toJson }}
{{- if not .Values.certificates.issuerRef }}
---
# A self-signed serving certificate would be its own CA, and each renewal would
# fail pods until the kubelets had delivered it. So there is a long-lived CA.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "pinner.metadata" (list . (print $name "-root") .Release.Namespace) }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "pinner.metadata" (list . (print $name "-ca") .Release.Namespace) }}
spec:
  isCA: true
  commonName: pinner CA
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "pinner.namespaced" . }}
spec: {ca: {secretName: {{ $name }}-ca}}
{{- end }}
{{- end }}
