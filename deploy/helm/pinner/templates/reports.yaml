{{- $reports := .Values.reports | default dict -}}
{{- if $reports.enabled -}}
{{- /* The name of a CronJob has at most 52 characters. */ -}}
{{- $name := print (include "pinner.name" . | trunc 44 | trimSuffix "-") "-reports" -}}
{{- $dockerConfig := .Values.credentials.dockerConfigSecret -}}
apiVersion: v1
kind: ServiceAccount
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
  {{- with $reports.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pinner.metadata" (list . $name) }}
rules:
  - {apiGroups: [openreports.io], resources: [reports], verbs: [list, create, update, delete]}
  - {apiGroups: [wgpolicyk8s.io], resources: [policyreports], verbs: [list, create, update, delete]}
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
  - {apiGroups: [pinner.dev], resources: [imagepins, imagelocks], verbs: [list]}
  # A node's platform tells which part of an index an unpinned pod runs.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  # For their labels, if the policy chooses namespaces by a selector.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  {{- if .Values.credentials.readPullSecrets }}
  - {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "pinner.metadata" (list . $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: CronJob
{{ include "pinner.metadata" (list . $name .Release.Namespace) }}
spec:
  schedule: {{ $reports.schedule | default "17 */6 * * *" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Another try would spend the registries' quota again, and a scan that hangs would stop all later ones.
      backoffLimit: 0
      activeDeadlineSeconds: {{ $reports.deadlineSeconds | default 3600 | int }}
      template:
        metadata:
          labels:
            # With the replicas' name, the Services and the disruption budget would select this pod.
            app.kubernetes.io/name: pinner-reports
            app.kubernetes.io/instance: {{ quote .Release.Name }}
            {{- with .Values.podLabels }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.podAnnotations }}
          annotations: {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          serviceAccountName: {{ $name }}
          restartPolicy: Never
          {{- include "pinner.pod" . | nindent 10 }}
          containers:
            - name: scan
              {{- include "pinner.container" . | nindent 14 }}
              args:
                - scan
                - --all-namespaces
                - --publish
                - --exit-zero
                - --config=/etc/pinner/policy/policy.yaml
                {{- with include "pinner.tufArgs" . }}{{ . | trim | nindent 16 }}{{ end }}
                {{- with $reports.extraArgs }}{{ toYaml . | nindent 16 }}{{ end }}
              env: {{- include "pinner.env" . | nindent 16 }}
              resources: {{- $reports.resources | default .Values.resources | toYaml | nindent 16 }}
              volumeMounts:
                - {name: policy, mountPath: /etc/pinner/policy, readOnly: true}
                {{- if $dockerConfig }}
                - {name: docker, mountPath: /etc/pinner/docker, readOnly: true}
                {{- end }}
                {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 16 }}{{ end }}
          volumes:
            - name: policy
              configMap: {name: {{ include "pinner.name" . }}}
            {{- with $dockerConfig }}
            - name: docker
              secret:
                secretName: {{ quote . }}
                items: [{key: .dockerconfigjson, path: config.json}]
            {{- end }}
            {{- with .Values.extraVolumes }}{{ toYaml . | nindent 12 }}{{ end }}
{{- end }}
