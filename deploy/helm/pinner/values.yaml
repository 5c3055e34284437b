image:
  # Required. No image is published: docs/building.md shows how to push one.
  repository: ""
  # Defaults to the chart's appVersion. May be tag@sha256:…
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# false: pods are pinned, violations get Warn and Audit, and the webhooks fail open.
# true: violations get Deny, and the pod webhooks fail closed.
# A change replaces the pods, and is in force when helm upgrade --wait returns.
enforce: false

# The policy file (docs/policy.md). A change applies with no restart.
# actions defaults to [Warn, Audit]; enforce replaces Warn with Deny.
policy:
  registries:
    # Required, such as [docker.io/library, ghcr.io/acme].
    allow: []
  requireDigest: true
  # These operators replace a pinned pod without end, so their images are checked but not pinned.
  presets: [aerospike, cloudnative-pg, kubevirt, longhorn, zalando-postgres]

# Files beside the policy, by name, for its signers' keys and its trustedRoot:
# --set-file trustFiles.2026.pub=cosign.pub. A change applies with no restart.
trustFiles: {}

# The groups that may read the policy and the platform's rule sets, for --cluster-policy.
# Whoever may edit a namespace reads them as one of its service accounts.
policyReaders: [system:serviceaccounts]

# Where the root for keyless signers comes from, if the policy has no trustedRoot.
tuf:
  # The URL of a TUF repository. Empty is the public Sigstore's.
  mirror: ""
  # The text of its trust anchor, a TUF root.json. A copy of the public one needs none.
  root: ""

# Namespaces that the webhooks skip, besides pinner's own and kube-system.
excludedNamespaces: []

webhooks:
  timeoutSeconds: 10
  # Fail or Ignore for the pod webhooks, whatever enforce says.
  failurePolicy: ""
  # https://host:port, for an API server that cannot reach Services. Its host is
  # added to a managed certificate.
  url: ""
  # For both webhook configurations. docs/managed-clusters.md has the one for AKS.
  annotations: {}
  labels: {}

# The pod's ports. Those of the Services stay 443 and 9090.
ports:
  admission: 8443
  api: 8444
  metrics: 9090
# For an API server that cannot reach pods. Read docs/managed-clusters.md first.
hostNetwork: false
# Empty is ClusterFirst, or ClusterFirstWithHostNet on the host's network.
dnsPolicy: ""

certificates:
  # managed: pinner makes and rotates its own.
  # certManager: cert-manager issues one from issuerRef, or from a private CA.
  # secret: secretName holds tls.crt and tls.key, and caBundle their CA in PEM.
  mode: managed
  issuerRef: {}
  # The webhooks skip it in that mode: only its pods can mend an expired certificate.
  certManagerNamespace: cert-manager
  secretName: ""
  caBundle: ""
  # More DNS names or IP addresses, for clients of the resolve API.
  extraNames: []
  # A Secret with ca.crt. The admission routes then need a client certificate.
  clientCASecret: ""

credentials:
  # false takes get on Secrets and ServiceAccounts out of pinner's role.
  readPullSecrets: true
  # A kubernetes.io/dockerconfigjson Secret with pinner's own logins.
  dockerConfigSecret: ""

api:
  # A Secret whose key "tokens" has the resolve API's bearer tokens, one a line.
  tokenSecret: ""

# It limits only what comes in. docs/install.md lists what pinner must reach.
networkPolicy:
  enabled: false
  # Lists of NetworkPolicy peers. admissionFrom is required: the API servers, as in
  # [{ipBlock: {cidr: 192.0.2.0/28}}]. The others are open to all if empty.
  admissionFrom: []
  apiFrom: []
  metricsFrom: []

monitoring:
  # A ServiceMonitor and a PrometheusRule, for the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  labels: {}

# A CronJob that writes a scan's findings as PolicyReports. It needs their CRD (docs/audit.md).
reports:
  enabled: false
  schedule: "17 */6 * * *"
  deadlineSeconds: 3600
  # It has an account of its own, so a cloud identity must be given to it too.
  serviceAccountAnnotations: {}
  # Empty takes the replicas' resources.
  resources: {}
  # For pinner scan, such as --only=denied or --publish-group=wgpolicyk8s.io.
  extraArgs: []

replicas: 2
# The limit has room for 150,000 pods, with ten old revisions of each workload (docs/performance.md).
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 512Mi}
# Empty makes a class just below the system's.
priorityClassName: ""
# The user is the image's. The group is 65532, unless runAsGroup is set here.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
serviceAccountAnnotations: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# For proxy variables, and the files that caFile names.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
