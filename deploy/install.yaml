# Rendered from helm/pinner by "make manifests". Before you apply it, replace
# registry.example: in the Deployment's image, and in the ConfigMap's allow-list.
apiVersion: v1
kind: Namespace
metadata:
  name: pinner-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imageevidences.pinner.dev
spec:
  group: pinner.dev
  scope: Namespaced
  names:
    kind: ImageEvidence
    listKind: ImageEvidenceList
    plural: imageevidences
    singular: imageevidence
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Repository, type: string, jsonPath: '.metadata.annotations.pinner\.dev/repository'}
        - {name: Digest, type: string, jsonPath: '.metadata.annotations.pinner\.dev/digest'}
        - {name: Part, type: integer, jsonPath: .spec.part, priority: 1}
        - {name: Parts, type: integer, jsonPath: .spec.parts, priority: 1}
        - {name: Bytes, type: string, jsonPath: '.metadata.annotations.pinner\.dev/bytes'}
        - {name: Unneeded, type: date, jsonPath: '.metadata.annotations.pinner\.dev/unneeded-since'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The signatures and attestations of one image, or one part of them, which pinner
            keeps for a registry outage. Deleting it revokes nothing: pinner fetches them again.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [part, parts, data]
              properties:
                part:
                  description: Which part this is, from 1.
                  type: integer
                  minimum: 1
                parts:
                  description: How many parts there are. They count only if all are present.
                  type: integer
                  minimum: 1
                data:
                  description: This part of the content, which is compressed with gzip, in base64.
                  type: string
                  maxLength: 1048576
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagelocks.pinner.dev
spec:
  group: pinner.dev
  scope: Namespaced
  names:
    kind: ImageLock
    listKind: ImageLockList
    plural: imagelocks
    singular: imagelock
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Generation, type: integer, jsonPath: .metadata.generation}
        - {name: First image, type: string, jsonPath: '.spec.images[0].image'}
        - {name: First digest, type: string, jsonPath: '.spec.images[0].digest', priority: 1}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Differing, type: integer, jsonPath: .status.differing}
        - {name: State, type: string, jsonPath: '.status.conditions[0].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The digests that tags have in this namespace, whatever the registry says.
            A revision that has a pin keeps it when the lock changes.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [images]
              properties:
                images:
                  description: One entry for each tag. Apply a long list with --server-side.
                  type: array
                  # A map would repeat every entry in managedFields, and the longest lock would not fit in etcd.
                  x-kubernetes-list-type: atomic
                  maxItems: 4000
                  items:
                    type: object
                    required: [image, digest]
                    properties:
                      image:
                        description: '[host/]path:tag, after rewrites, with no digest.'
                        type: string
                        maxLength: 1024
                        pattern: '^(([a-zA-Z0-9.-]+|\[[a-fA-F0-9:]+\])(:[0-9]+)?/)?[a-z0-9]+(([._/]|__|-+)[a-z0-9]+)*:\w[\w.-]{0,127}$'
                      digest:
                        description: The digest of the top-level manifest.
                        type: string
                        maxLength: 135
                        pattern: ^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$
            status:
              description: What pinner's leader has found.
              type: object
              properties:
                running:
                  description: The workloads that name one of its tags, and have its digests.
                  type: integer
                differing:
                  description: The workloads that name one of its tags, and have another digest or have yet to start this one.
                  type: integer
                gone:
                  description: Its digests that workloads name, and that their registry no longer has.
                  type: array
                  maxItems: 100
                  items: {type: string, maxLength: 135}
                conditions:
                  description: RolledOut is True when no workload differs and no digest is gone.
                  type: array
                  maxItems: 8
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, maxLength: 63}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                      reason: {type: string, maxLength: 63}
                      message: {type: string, maxLength: 1024}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagepins.pinner.dev
spec:
  group: pinner.dev
  scope: Namespaced
  names:
    kind: ImagePin
    listKind: ImagePinList
    plural: imagepins
    singular: imagepin
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .spec.revision.kind}
        - {name: Owner, type: string, jsonPath: .spec.revision.name}
        - {name: Image, type: string, jsonPath: .spec.image}
        - {name: Digest, type: string, jsonPath: .spec.digest}
        - {name: Adopted, type: string, jsonPath: '.metadata.labels.pinner\.dev/adopted'}
        - {name: Lock, type: string, jsonPath: '.metadata.annotations.pinner\.dev/lock'}
        - {name: Source, type: string, jsonPath: .spec.source, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            The digest that every pod of one revision gets for one image. pinner creates
            it with the first pod. Delete it to have the next pod resolve the tag afresh.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [revision, image, digest, source, resolvedAt]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: a pin cannot change; delete it to have the next pod resolve afresh
              properties:
                revision:
                  description: The object that owns the pin.
                  type: object
                  required: [kind, name, uid]
                  properties:
                    kind:
                      description: ReplicaSet, ReplicationController, Job, ControllerRevision, or a kind under the policy's revisionPins.owners.
                      type: string
                      maxLength: 63
                    name: {type: string, maxLength: 253}
                    uid: {type: string, maxLength: 64}
                image:
                  description: host/path:tag, after rewrites.
                  type: string
                  maxLength: 1024
                digest:
                  description: The digest of the top-level manifest.
                  type: string
                  maxLength: 135
                  pattern: ^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$
                source:
                  description: Where the digest came from; stale means an earlier answer, taken while the registry was down.
                  type: string
                  enum: [registry, stale]
                resolvedAt:
                  description: When the registry was asked.
                  type: string
                  format: date-time
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagesightings.pinner.dev
spec:
  group: pinner.dev
  scope: Namespaced
  names:
    kind: ImageSighting
    listKind: ImageSightingList
    plural: imagesightings
    singular: imagesighting
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Image, type: string, jsonPath: .spec.image}
        - {name: Moved, type: date, jsonPath: .spec.movedAt}
        - {name: Digest, type: string, jsonPath: '.spec.digests[-1:].digest', priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            When pinner first saw each digest under one tag. It is the clock of the cooldown.
            Deleting it makes the tag one that pinner has never seen.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [image, digests, movedAt, lastUsed]
              properties:
                image: {description: 'host/path:tag.', type: string, maxLength: 1024}
                namespace: {description: The first to use the tag. It counts against that namespace's limit., type: string, maxLength: 63}
                movedAt: {description: When the last of the digests became the tag's., type: string, format: date-time}
                lastUsed: {description: Renewed once a week while the tag is in use., type: string, format: date-time}
                digests:
                  description: In the order in which the tag last named them.
                  type: array
                  x-kubernetes-list-type: atomic
                  minItems: 1
                  maxItems: 24
                  items:
                    type: object
                    required: [digest, firstSeen]
                    properties:
                      digest: {type: string, maxLength: 135, pattern: '^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$'}
                      firstSeen: {type: string, format: date-time}
                      first: {description: The tag had it when pinner first saw the tag., type: boolean}
                      wasRunning: {description: Pods ran it before the rule came., type: boolean}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: pinner
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
value: 1000000000
description: pinner admits the other pods, so it must be scheduled before them.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pinner
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: pinner
      app.kubernetes.io/instance: "pinner"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pinner
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
---
# pinner fills this in. With no data here, upgrades and GitOps tools leave its keys alone.
apiVersion: v1
kind: Secret
metadata:
  name: pinner-tls
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pinner
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
  annotations:
    # For --cluster-policy.
    pinner.dev/exempt: "pinner-system kube-system"
data:
  policy.yaml: |
    actions:
    - Warn
    - Audit
    presets:
    - aerospike
    - cloudnative-pg
    - kubevirt
    - longhorn
    - zalando-postgres
    registries:
      allow:
      - registry.example
    requireDigest: true
---
# Under requireLock, whoever writes a lock chooses what may run. So edit and admin may only read, as view does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinner-locks-view
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagelocks], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinner-pins-edit
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinner-pins-view
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinner
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [pinner.dev], resources: [imagepins], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [pinner.dev], resources: [imagelocks], verbs: [list, watch]}
  - {apiGroups: [pinner.dev], resources: [imagelocks/status], verbs: [patch]}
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
  # To have a pod made again that has not started, and names a digest which its revision has left.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # A node's platform tells which part of an index an unpinned pod runs.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # For Kubernetes tokens at the resolve API.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get]}
  # To see that they exist, and to give them the CA.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [zzz-pinner], verbs: [get, patch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [pinner], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pinner
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pinner}
subjects: [{kind: ServiceAccount, name: pinner, namespace: "pinner-system"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinner
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [pinner-tls], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinner-evidence
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [pinner.dev], resources: [imageevidences], verbs: [get, list, create, update, patch, delete]}
---
# With this, a change applies at once, and not when the kubelet has delivered it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinner-policy
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [pinner], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinner-leader
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pinner], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinner-sightings
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [pinner.dev], resources: [imagesightings], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pinner
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pinner}
subjects: [{kind: ServiceAccount, name: pinner, namespace: "pinner-system"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pinner-evidence
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pinner-evidence}
subjects: [{kind: ServiceAccount, name: pinner, namespace: "pinner-system"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pinner-policy
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pinner-policy}
subjects: [{kind: ServiceAccount, name: pinner, namespace: "pinner-system"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pinner-leader
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pinner-leader}
subjects: [{kind: ServiceAccount, name: pinner, namespace: "pinner-system"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pinner-sightings
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pinner-sightings}
subjects: [{kind: ServiceAccount, name: pinner, namespace: "pinner-system"}]
---
apiVersion: v1
kind: Service
metadata:
  name: pinner
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  selector:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: v1
kind: Service
metadata:
  name: pinner-api
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  selector:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
  ports:
    - {name: api, port: 443, targetPort: api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pinner
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: pinner
      app.kubernetes.io/instance: "pinner"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pinner
        app.kubernetes.io/instance: "pinner"
      annotations:
        # A change replaces the pods, which gives "helm upgrade --wait" something to wait for.
        pinner.dev/enforce: "false"
    spec:
      serviceAccountName: pinner
      priorityClassName: "pinner"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pinner
              app.kubernetes.io/instance: "pinner"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pinner
              app.kubernetes.io/instance: "pinner"
      containers:
        - name: pinner
          image: "registry.example/pinner:0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # A kubelet takes the user from the image, but not the group.
            runAsGroup: 65532
          args:
            - serve
            - --config=/etc/pinner/policy/policy.yaml
            - --listen=:8443
            - --api-listen=:8444
            - --ops-listen=:9090
            - --log-format=json
            - --cert-secret=pinner-system/pinner-tls
            - "--cert-names=pinner.pinner-system.svc,pinner-api.pinner-system.svc"
            - --mutating-config=zzz-pinner
            - --validating-config=pinner
          env:
            - {name: PINNER_CONFIG_MAP, value: "pinner"}
            - {name: PINNER_EXPECT_MUTATING, value: "zzz-pinner"}
            - {name: PINNER_EXPECT_VALIDATING, value: "pinner"}
            - {name: PINNER_CALLER_WAIT, value: 3000ms}
            - {name: DOCKER_CONFIG, value: /etc/pinner/docker}
            - {name: PINNER_NAMESPACE, value: "pinner-system"}
            - {name: PINNER_EXEMPT, value: "pinner-system,kube-system"}
            - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
          ports:
            - {name: admission, containerPort: 8443}
            - {name: api, containerPort: 8444}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 64Mi
          volumeMounts:
            - {name: policy, mountPath: /etc/pinner/policy, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: pinner}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zzz-pinner
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
webhooks:
  - name: pin.pinner.dev
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service: {name: pinner, namespace: "pinner-system", path: /mutate, port: 443}
    namespaceSelector: {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["pinner-system","kube-system"]}]}
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers], scope: Namespaced}
    matchConditions:
      - name: not-in-an-excluded-namespace
        expression: '!(request.namespace in ["pinner-system","kube-system"])'
      - name: sets-an-image
        expression: >-
          oldObject == null
          || object.spec.?containers.orValue([]).map(c, c.?image) != oldObject.spec.?containers.orValue([]).map(c, c.?image)
          || object.spec.?initContainers.orValue([]).map(c, c.?image) != oldObject.spec.?initContainers.orValue([]).map(c, c.?image)
          || object.spec.?ephemeralContainers.orValue([]).map(c, c.?image) != oldObject.spec.?ephemeralContainers.orValue([]).map(c, c.?image)
          || object.spec.?volumes.orValue([]).map(v, v.?image) != oldObject.spec.?volumes.orValue([]).map(v, v.?image)
      - name: not-a-mirror-pod
        expression: >-
          !(object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
          && request.userInfo.username.startsWith('system:node:') && 'system:nodes' in request.userInfo.groups)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: pinner
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
webhooks:
  - name: pods.pinner.dev
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service: {name: pinner, namespace: "pinner-system", path: /validate, port: 443}
    namespaceSelector: {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["pinner-system","kube-system"]}]}
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers], scope: Namespaced}
    matchConditions:
      - name: not-in-an-excluded-namespace
        expression: '!(request.namespace in ["pinner-system","kube-system"])'
      - name: sets-an-image
        expression: >-
          oldObject == null
          || object.spec.?containers.orValue([]).map(c, c.?image) != oldObject.spec.?containers.orValue([]).map(c, c.?image)
          || object.spec.?initContainers.orValue([]).map(c, c.?image) != oldObject.spec.?initContainers.orValue([]).map(c, c.?image)
          || object.spec.?ephemeralContainers.orValue([]).map(c, c.?image) != oldObject.spec.?ephemeralContainers.orValue([]).map(c, c.?image)
          || object.spec.?volumes.orValue([]).map(v, v.?image) != oldObject.spec.?volumes.orValue([]).map(v, v.?image)
      - name: not-a-mirror-pod
        expression: >-
          !(object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
          && request.userInfo.username.startsWith('system:node:') && 'system:nodes' in request.userInfo.groups)
  - name: templates.pinner.dev
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service: {name: pinner, namespace: "pinner-system", path: /validate, port: 443}
    namespaceSelector: {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["pinner-system","kube-system"]}]}
    # This one is a courtesy: the pods are what is enforced.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, replicasets, statefulsets, daemonsets], scope: Namespaced}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers], scope: Namespaced}
    matchConditions:
      - name: not-in-an-excluded-namespace
        expression: '!(request.namespace in ["pinner-system","kube-system"])'
      - name: not-owned
        expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
      - name: sets-a-template
        expression: oldObject == null || object.spec.?template != oldObject.spec.?template || object.spec.?jobTemplate != oldObject.spec.?jobTemplate
---
# The store also holds the public trusted root, and many roles grant "*". Others may
# delete evidence, and change the labels and finalizers that deleting can involve. A restore
# may create it, if its user could remove this policy anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinner-evidence
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [pinner.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [imageevidences]}
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:pinner-system:pinner'
        || oldObject != null && object.spec == oldObject.spec && object.metadata.?annotations == oldObject.metadata.?annotations
        || oldObject == null && authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicies').check('delete').allowed()
      message: only pinner writes evidence
      reason: Forbidden
---
# Whoever creates a pin chooses what a revision runs, and many roles grant "*". A restore
# creates pins with no owner, which count for nothing and which pinner deletes.
# Whoever says that a lock has covered a pin gets it past requireLock, and whoever edits its children past a ban.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinner-pins
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [pinner.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [imagepins]}
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:pinner-system:pinner' || object.metadata.?ownerReferences.orValue([]).all(o,
        oldObject != null && oldObject.metadata.?ownerReferences.orValue([]).exists(p, p.uid == o.uid))
      message: only pinner creates pins
      reason: Forbidden
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:pinner-system:pinner' || oldObject == null
        || object.metadata.?annotations[?'pinner.dev/lock'] == oldObject.metadata.?annotations[?'pinner.dev/lock']
      message: only pinner sets or changes the annotation pinner.dev/lock
      reason: Forbidden
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:pinner-system:pinner' || oldObject == null
        || object.metadata.?annotations[?'pinner.dev/children'] == oldObject.metadata.?annotations[?'pinner.dev/children']
      message: only pinner sets or changes the annotation pinner.dev/children
      reason: Forbidden
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:pinner-system:pinner' || oldObject == null
        || object.metadata.?annotations[?'pinner.dev/replaces'] == oldObject.metadata.?annotations[?'pinner.dev/replaces']
      message: only pinner sets or changes the annotation pinner.dev/replaces
      reason: Forbidden
---
# Whoever writes a sighting, deletes it or gives it an owner can end a cooldown, and many roles grant "*". A restore,
# and the deletion of the namespace, may if their user could remove this policy anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinner-sightings
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [pinner.dev], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [imagesightings]}
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:pinner-system:pinner'
        || object != null && oldObject != null && object.spec == oldObject.spec && !has(object.metadata.ownerReferences)
        || request.operation != 'UPDATE' && authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicies').check('delete').allowed()
      message: only pinner writes sightings
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pinner-evidence
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  policyName: pinner-evidence
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pinner-pins
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  policyName: pinner-pins
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pinner-sightings
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
spec:
  policyName: pinner-sightings
  validationActions: [Deny]
