{{- $name := include "pinner.name" . -}}
{{- $managed := eq .Values.certificates.mode "managed" -}}
{{- $caBundle := include "pinner.caBundleFile" . -}}
{{- $ports := include "pinner.ports" . | fromJson -}}
{{- $secrets := dict
  "tls" (ternary "" (include "pinner.tlsSecret" .) $managed)
  "client-ca" .Values.certificates.clientCASecret
  "api" .Values.api.tokenSecret
  "docker" .Values.credentials.dockerConfigSecret -}}
apiVersion: apps/v1
kind: Deployment
{{ include "pinner.namespaced" . }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if and .Values.hostNetwork (gt (int .Values.replicas) 1) }}
    # A node has room for one replica, which takes its ports. There may be no spare node.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 1}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "pinner.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "pinner.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        # A change replaces the pods, which gives "helm upgrade --wait" something to wait for.
        pinner.dev/enforce: {{ .Values.enforce | toString | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ .Values.priorityClassName | default $name | quote }}
      {{- include "pinner.pod" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.dnsPolicy | default (.Values.hostNetwork | empty | ternary "" "ClusterFirstWithHostNet") }}
      dnsPolicy: {{ . }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "pinner.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: pinner
          {{- include "pinner.container" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/pinner/policy/policy.yaml
            - --listen=:{{ $ports.admission }}
            - --api-listen=:{{ $ports.api }}
            - --ops-listen=:{{ $ports.metrics }}
            - --log-format=json
            {{- if $managed }}
            - --cert-secret={{ .Release.Namespace }}/{{ include "pinner.tlsSecret" . }}
            - {{ print "--cert-names=" (include "pinner.certificateNames" .) | quote }}
            {{- else }}
            - --cert=/etc/pinner/tls/tls.crt
            - --key=/etc/pinner/tls/tls.key
            {{- end }}
            {{- with $caBundle }}
            - --ca-bundle=/etc/pinner/policy/{{ . }}
            {{- end }}
            {{- if or $managed $caBundle }}
            - --mutating-config={{ include "pinner.mutatingName" . }}
            - --validating-config={{ $name }}
            {{- end }}
            {{- if .Values.certificates.clientCASecret }}
            - --client-ca=/etc/pinner/client-ca/ca.crt
            {{- end }}
            {{- if .Values.api.tokenSecret }}
            - --api-token-file=/etc/pinner/api/tokens
            {{- end }}
            {{- if not .Values.credentials.readPullSecrets }}
            - --pull-secrets=false
            {{- end }}
            {{- with include "pinner.tufArgs" . }}{{ . | trim | nindent 12 }}{{ end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - {name: PINNER_CONFIG_MAP, value: {{ quote $name }}}
            - {name: PINNER_EXPECT_MUTATING, value: {{ include "pinner.mutatingName" . | quote }}}
            - {name: PINNER_EXPECT_VALIDATING, value: {{ quote $name }}}
            - {name: PINNER_CALLER_WAIT, value: {{ min 3000 (mul .Values.webhooks.timeoutSeconds 300) }}ms}
            {{- include "pinner.env" . | nindent 12 }}
          ports:
            {{- range $port, $number := $ports }}
            - {name: {{ $port }}, containerPort: {{ $number }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: policy, mountPath: /etc/pinner/policy, readOnly: true}
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/pinner/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: policy
          configMap: {name: {{ $name }}}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
            {{- if eq $volume "docker" }}
            items: [{key: .dockerconfigjson, path: config.json}]
            {{- end }}
        {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
