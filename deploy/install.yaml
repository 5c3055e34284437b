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
# Written by "make manifests", from policy.schema.json.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagerulesets.pinner.dev
spec:
  group: pinner.dev
  scope: Namespaced
  names: {kind: ImageRuleSet, listKind: ImageRuleSetList, plural: imagerulesets, singular: imageruleset}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Problem, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A piece of pinner's policy.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              type: object
              properties:
                lastGood: {description: The last spec that was in force. It stays so while the present one is broken., type: string}
                conditions:
                  type: array
                  maxItems: 8
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, maxLength: 64}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, maxLength: 64}
                      message: {type: string, maxLength: 4096}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
            spec:
              description: What the set adds. In pinner's namespace that is for the whole cluster. Elsewhere it is for the set's own namespace, and only signers, verify, imageRules, cooldown, deniedDigests and forbiddenTags may be given. No file can be named.
              type:
                  - 34
                  - 111
                  - 98
                  - 106
                  - 101
                  - 99
                  - 116
                  - 34
              ref: ""
              properties:
                  breakGlass:
                      description: The way past the policy in an emergency.
                      type:
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                      ref: ""
                      properties:
                          namespaces:
                              description: Globs of the namespaces where the annotation pinner.image-policy.k8s.io/break-glass admits a pod unjudged.
                              type:
                                  - 34
                                  - 97
                                  - 114
                                  - 114
                                  - 97
                                  - 121
                                  - 34
                              ref: ""
                              properties: {}
                              items:
                                  description: ""
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              values: []
                              keepsunknown: false
                      items: null
                      values: []
                      keepsunknown: true
                  cooldown:
                      description: How long pinner must have known a tag's new digest before a new revision gets it.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              actions:
                                  description: What breaking this rule gets, if that is weaker than the namespace's actions.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              age:
                                  description: Counted from pinner's first sight of the digest under the tag.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              exclude:
                                  description: Patterns of images that the rule leaves out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              images:
                                  description: Patterns, as in registries.allow, for images after rewrites.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              name:
                                  description: A distinct name, which messages cite and waivers list.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              namespaces:
                                  description: Globs; all namespaces if left out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              newTags:
                                  description: Also hold the first digest of a tag that pinner has never seen.
                                  type:
                                      - 34
                                      - 98
                                      - 111
                                      - 111
                                      - 108
                                      - 101
                                      - 97
                                      - 110
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              selector:
                                  description: Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      matchExpressions:
                                          description: Conditions that must all hold.
                                          type:
                                              - 34
                                              - 97
                                              - 114
                                              - 114
                                              - 97
                                              - 121
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items:
                                              description: ""
                                              type:
                                                  - 34
                                                  - 111
                                                  - 98
                                                  - 106
                                                  - 101
                                                  - 99
                                                  - 116
                                                  - 34
                                              ref: ""
                                              properties:
                                                  key:
                                                      description: The label.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  operator:
                                                      description: NotIn also holds if the label is absent.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  values:
                                                      description: For In and NotIn.
                                                      type:
                                                          - 34
                                                          - 97
                                                          - 114
                                                          - 114
                                                          - 97
                                                          - 121
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items:
                                                          description: ""
                                                          type:
                                                              - 34
                                                              - 115
                                                              - 116
                                                              - 114
                                                              - 105
                                                              - 110
                                                              - 103
                                                              - 34
                                                          ref: ""
                                                          properties: {}
                                                          items: null
                                                          values: []
                                                          keepsunknown: false
                                                      values: []
                                                      keepsunknown: false
                                              items: null
                                              values: []
                                              keepsunknown: true
                                          values: []
                                          keepsunknown: false
                                      matchLabels:
                                          description: Each label must have this value.
                                          type:
                                              - 34
                                              - 111
                                              - 98
                                              - 106
                                              - 101
                                              - 99
                                              - 116
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values:
                                              - 123
                                              - 34
                                              - 116
                                              - 121
                                              - 112
                                              - 101
                                              - 34
                                              - 58
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                              - 125
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  credentials:
                      description: pinner's own logins.
                      type:
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                      ref: ""
                      properties:
                          cloud:
                              description: Workload identities to log in with.
                              type:
                                  - 34
                                  - 97
                                  - 114
                                  - 114
                                  - 97
                                  - 121
                                  - 34
                              ref: ""
                              properties: {}
                              items:
                                  description: ""
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              values: []
                              keepsunknown: false
                      items: null
                      values: []
                      keepsunknown: true
                  deniedDigests:
                      description: Digests that may not run, in any repository.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              digest:
                                  description: sha256:HEX, or a reference that ends in it.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              from:
                                  description: The image that pinner ban was given.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              reason:
                                  description: Why, for whoever is refused.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  exceptions:
                      description: Ways past some rules, or all.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: Needs at least one of namespaces, images and digests. All that are given must match.
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              digests:
                                  description: 'For Waive: the builds that it covers; leave the key out for all.'
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              effect:
                                  description: Waive lifts the rules under waive, and the image is still pinned. CheckOnly judges the image but asks for no digest. Skip passes it unjudged.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              expires:
                                  description: A date, which holds through that day in UTC, or an RFC 3339 time.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              images:
                                  description: Patterns of images; leave the key out for all.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              name:
                                  description: A distinct name, which records cite.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              namespaces:
                                  description: Globs of namespace names; leave the key out for all.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              waive:
                                  description: 'For Waive: names of rules, or the reasons RegistryNotAllowed, ForbiddenTag, NotPinned, MissingLabel, NotLocked, Unverified, TooNew and RuleFailed.'
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  follow:
                      description: Where the leader rolls a workload whose tag or lock names another digest.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              actions:
                                  description: What breaking this rule gets, if that is weaker than the namespace's actions.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              exclude:
                                  description: Patterns of images that the rule leaves out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              images:
                                  description: Patterns, as in registries.allow, for images after rewrites.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              name:
                                  description: A distinct name, which messages cite and waivers list.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              namespaces:
                                  description: Globs; all namespaces if left out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              selector:
                                  description: Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      matchExpressions:
                                          description: Conditions that must all hold.
                                          type:
                                              - 34
                                              - 97
                                              - 114
                                              - 114
                                              - 97
                                              - 121
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items:
                                              description: ""
                                              type:
                                                  - 34
                                                  - 111
                                                  - 98
                                                  - 106
                                                  - 101
                                                  - 99
                                                  - 116
                                                  - 34
                                              ref: ""
                                              properties:
                                                  key:
                                                      description: The label.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  operator:
                                                      description: NotIn also holds if the label is absent.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  values:
                                                      description: For In and NotIn.
                                                      type:
                                                          - 34
                                                          - 97
                                                          - 114
                                                          - 114
                                                          - 97
                                                          - 121
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items:
                                                          description: ""
                                                          type:
                                                              - 34
                                                              - 115
                                                              - 116
                                                              - 114
                                                              - 105
                                                              - 110
                                                              - 103
                                                              - 34
                                                          ref: ""
                                                          properties: {}
                                                          items: null
                                                          values: []
                                                          keepsunknown: false
                                                      values: []
                                                      keepsunknown: false
                                              items: null
                                              values: []
                                              keepsunknown: true
                                          values: []
                                          keepsunknown: false
                                      matchLabels:
                                          description: Each label must have this value.
                                          type:
                                              - 34
                                              - 111
                                              - 98
                                              - 106
                                              - 101
                                              - 99
                                              - 116
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values:
                                              - 123
                                              - 34
                                              - 116
                                              - 121
                                              - 112
                                              - 101
                                              - 34
                                              - 58
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                              - 125
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                              window:
                                  description: When rollouts may start; at any time if left out.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      cron:
                                          description: When the window opens, in the five fields of a CronJob.
                                          type:
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                      for:
                                          description: How long it stays open.
                                          type:
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                      timeZone:
                                          description: A name such as Europe/Berlin; UTC if left out.
                                          type:
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  forbiddenTags:
                      description: Globs (*, ?, [0-9]) of the tags to refuse, in exact case. No tag means latest.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 115
                              - 116
                              - 114
                              - 105
                              - 110
                              - 103
                              - 34
                          ref: ""
                          properties: {}
                          items: null
                          values: []
                          keepsunknown: false
                      values: []
                      keepsunknown: false
                  imagePaths:
                      description: The image fields of custom resources, for pinner pin and pinner check.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              group:
                                  description: The API group; any if left out.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              kind:
                                  description: The kind of the resource.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              paths:
                                  description: Paths such as spec.image or spec.steps[*].image.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  imageRules:
                      description: Conditions on an image's config and platforms.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              actions:
                                  description: What breaking this rule gets, if that is weaker than the namespace's actions.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              condition:
                                  description: CEL on image and now, which must give true for every platform.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              exclude:
                                  description: Patterns of images that the rule leaves out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              images:
                                  description: Patterns, as in registries.allow, for images after rewrites.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              message:
                                  description: Tells the image's author what to change.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              name:
                                  description: A distinct name, which messages cite and waivers list.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              namespaces:
                                  description: Globs; all namespaces if left out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              selector:
                                  description: Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      matchExpressions:
                                          description: Conditions that must all hold.
                                          type:
                                              - 34
                                              - 97
                                              - 114
                                              - 114
                                              - 97
                                              - 121
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items:
                                              description: ""
                                              type:
                                                  - 34
                                                  - 111
                                                  - 98
                                                  - 106
                                                  - 101
                                                  - 99
                                                  - 116
                                                  - 34
                                              ref: ""
                                              properties:
                                                  key:
                                                      description: The label.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  operator:
                                                      description: NotIn also holds if the label is absent.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  values:
                                                      description: For In and NotIn.
                                                      type:
                                                          - 34
                                                          - 97
                                                          - 114
                                                          - 114
                                                          - 97
                                                          - 121
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items:
                                                          description: ""
                                                          type:
                                                              - 34
                                                              - 115
                                                              - 116
                                                              - 114
                                                              - 105
                                                              - 110
                                                              - 103
                                                              - 34
                                                          ref: ""
                                                          properties: {}
                                                          items: null
                                                          values: []
                                                          keepsunknown: false
                                                      values: []
                                                      keepsunknown: false
                                              items: null
                                              values: []
                                              keepsunknown: true
                                          values: []
                                          keepsunknown: false
                                      matchLabels:
                                          description: Each label must have this value.
                                          type:
                                              - 34
                                              - 111
                                              - 98
                                              - 106
                                              - 101
                                              - 99
                                              - 116
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values:
                                              - 123
                                              - 34
                                              - 116
                                              - 121
                                              - 112
                                              - 101
                                              - 34
                                              - 58
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                              - 125
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  namespaces:
                      description: Overrides by namespace. The first entry that matches applies.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: A key that is left out keeps the top-level value.
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              actions:
                                  description: Replaces actions.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              allow:
                                  description: Replaces the whole allow-list, --allow included.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              allowAlso:
                                  description: Adds to the top-level allow-list.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              forbiddenTags:
                                  description: Replaces forbiddenTags.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              match:
                                  description: Globs of namespace names.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              onLookupFailure:
                                  description: Replaces onLookupFailure.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              requireDigest:
                                  description: Replaces requireDigest.
                                  type:
                                      - 34
                                      - 98
                                      - 111
                                      - 111
                                      - 108
                                      - 101
                                      - 97
                                      - 110
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              requireLock:
                                  description: Replaces the top-level value.
                                  type:
                                      - 34
                                      - 98
                                      - 111
                                      - 111
                                      - 108
                                      - 101
                                      - 97
                                      - 110
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              selector:
                                  description: Labels that the namespace must have. Whoever can label a namespace chooses its rules.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      matchExpressions:
                                          description: Conditions that must all hold.
                                          type:
                                              - 34
                                              - 97
                                              - 114
                                              - 114
                                              - 97
                                              - 121
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items:
                                              description: ""
                                              type:
                                                  - 34
                                                  - 111
                                                  - 98
                                                  - 106
                                                  - 101
                                                  - 99
                                                  - 116
                                                  - 34
                                              ref: ""
                                              properties:
                                                  key:
                                                      description: The label.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  operator:
                                                      description: NotIn also holds if the label is absent.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  values:
                                                      description: For In and NotIn.
                                                      type:
                                                          - 34
                                                          - 97
                                                          - 114
                                                          - 114
                                                          - 97
                                                          - 121
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items:
                                                          description: ""
                                                          type:
                                                              - 34
                                                              - 115
                                                              - 116
                                                              - 114
                                                              - 105
                                                              - 110
                                                              - 103
                                                              - 34
                                                          ref: ""
                                                          properties: {}
                                                          items: null
                                                          values: []
                                                          keepsunknown: false
                                                      values: []
                                                      keepsunknown: false
                                              items: null
                                              values: []
                                              keepsunknown: true
                                          values: []
                                          keepsunknown: false
                                      matchLabels:
                                          description: Each label must have this value.
                                          type:
                                              - 34
                                              - 111
                                              - 98
                                              - 106
                                              - 101
                                              - 99
                                              - 116
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values:
                                              - 123
                                              - 34
                                              - 116
                                              - 121
                                              - 112
                                              - 101
                                              - 34
                                              - 58
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                              - 125
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  placeholders:
                      description: Images tolerated in templates, which an injector replaces in the pod.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 115
                              - 116
                              - 114
                              - 105
                              - 110
                              - 103
                              - 34
                          ref: ""
                          properties: {}
                          items: null
                          values: []
                          keepsunknown: false
                      values: []
                      keepsunknown: false
                  presets:
                      description: Ready exceptions for operators that compare image strings. pinner policy presets shows them.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 115
                              - 116
                              - 114
                              - 105
                              - 110
                              - 103
                              - 34
                          ref: ""
                          properties: {}
                          items: null
                          values: []
                          keepsunknown: false
                      values: []
                      keepsunknown: false
                  registries:
                      description: Which registries may be used, and how to reach them.
                      type:
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                      ref: ""
                      properties:
                          allow:
                              description: 'Patterns of the images that may run: a host with an optional path prefix, such as ghcr.io/acme. A lone * is any registry. --allow adds to the list, which must not end up empty.'
                              type:
                                  - 34
                                  - 97
                                  - 114
                                  - 114
                                  - 97
                                  - 121
                                  - 34
                              ref: ""
                              properties: {}
                              items:
                                  description: ""
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              values: []
                              keepsunknown: false
                          hosts:
                              description: Settings by registry, with at most one entry for each.
                              type:
                                  - 34
                                  - 97
                                  - 114
                                  - 114
                                  - 97
                                  - 121
                                  - 34
                              ref: ""
                              properties: {}
                              items:
                                  description: How to reach one registry.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      caFile:
                                          description: A PEM file of CAs to trust for this host. A relative path starts at the policy's folder. The PEM itself may stand here too.
                                          type:
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                      confirmDigest:
                                          description: Check that the registry also serves the manifest by its digest.
                                          type:
                                              - 34
                                              - 98
                                              - 111
                                              - 111
                                              - 108
                                              - 101
                                              - 97
                                              - 110
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                      host:
                                          description: The registry's host[:port].
                                          type:
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                      mirrors:
                                          description: Mirrors to ask first, each as https://host[:port][/path]. The path goes after /v2/, unless the URL ends in ?override_path=true.
                                          type:
                                              - 34
                                              - 97
                                              - 114
                                              - 114
                                              - 97
                                              - 121
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items:
                                              description: ""
                                              type:
                                                  - 34
                                                  - 115
                                                  - 116
                                                  - 114
                                                  - 105
                                                  - 110
                                                  - 103
                                                  - 34
                                              ref: ""
                                              properties: {}
                                              items: null
                                              values: []
                                              keepsunknown: false
                                          values: []
                                          keepsunknown: false
                                      mirrorsOnly:
                                          description: Never ask the registry itself. Needs mirrors.
                                          type:
                                              - 34
                                              - 98
                                              - 111
                                              - 111
                                              - 108
                                              - 101
                                              - 97
                                              - 110
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                      plainHTTP:
                                          description: Use HTTP in place of HTTPS.
                                          type:
                                              - 34
                                              - 98
                                              - 111
                                              - 111
                                              - 108
                                              - 101
                                              - 97
                                              - 110
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                              values: []
                              keepsunknown: false
                      items: null
                      values: []
                      keepsunknown: true
                  requiredLabels:
                      description: Label keys that a pod needs when it is created.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 115
                              - 116
                              - 114
                              - 105
                              - 110
                              - 103
                              - 34
                          ref: ""
                          properties: {}
                          items: null
                          values: []
                          keepsunknown: false
                      values: []
                      keepsunknown: false
                  revisionPins:
                      description: The ImagePin store.
                      type:
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                      ref: ""
                      properties:
                          owners:
                              description: Other controllers whose pods share pins.
                              type:
                                  - 34
                                  - 97
                                  - 114
                                  - 114
                                  - 97
                                  - 121
                                  - 34
                              ref: ""
                              properties: {}
                              items:
                                  description: ""
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      group:
                                          description: The API group, such as apps.kruise.io.
                                          type:
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                      kind:
                                          description: Such as CloneSet.
                                          type:
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values: []
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                              values: []
                              keepsunknown: false
                      items: null
                      values: []
                      keepsunknown: true
                  rewrites:
                      description: The first rule that matches applies. No rule's output may match a rule.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: Replaces one tag with another, or one prefix with another.
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              from:
                                  description: A tag, such as nginx:latest, or a prefix, such as quay.io/acme.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              to:
                                  description: The reference that replaces the tag, or the prefix that replaces the prefix.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
                  signers:
                      description: Whose signatures can count, by name.
                      type:
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                      ref: ""
                      properties: {}
                      items: null
                      values:
                          - 123
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                          - 44
                          - 34
                          - 112
                          - 114
                          - 111
                          - 112
                          - 101
                          - 114
                          - 116
                          - 105
                          - 101
                          - 115
                          - 34
                          - 58
                          - 123
                          - 34
                          - 99
                          - 97
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 89
                          - 111
                          - 117
                          - 114
                          - 32
                          - 111
                          - 119
                          - 110
                          - 32
                          - 99
                          - 101
                          - 114
                          - 116
                          - 105
                          - 102
                          - 105
                          - 99
                          - 97
                          - 116
                          - 101
                          - 32
                          - 97
                          - 117
                          - 116
                          - 104
                          - 111
                          - 114
                          - 105
                          - 116
                          - 105
                          - 101
                          - 115
                          - 44
                          - 32
                          - 97
                          - 115
                          - 32
                          - 80
                          - 69
                          - 77
                          - 32
                          - 111
                          - 114
                          - 32
                          - 97
                          - 115
                          - 32
                          - 97
                          - 32
                          - 102
                          - 105
                          - 108
                          - 101
                          - 32
                          - 98
                          - 101
                          - 115
                          - 105
                          - 100
                          - 101
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 112
                          - 111
                          - 108
                          - 105
                          - 99
                          - 121
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 103
                          - 105
                          - 116
                          - 104
                          - 117
                          - 98
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 65
                          - 32
                          - 119
                          - 111
                          - 114
                          - 107
                          - 102
                          - 108
                          - 111
                          - 119
                          - 32
                          - 111
                          - 102
                          - 32
                          - 71
                          - 105
                          - 116
                          - 72
                          - 117
                          - 98
                          - 32
                          - 65
                          - 99
                          - 116
                          - 105
                          - 111
                          - 110
                          - 115
                          - 32
                          - 116
                          - 104
                          - 97
                          - 116
                          - 32
                          - 115
                          - 105
                          - 103
                          - 110
                          - 115
                          - 32
                          - 107
                          - 101
                          - 121
                          - 108
                          - 101
                          - 115
                          - 115
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                          - 44
                          - 34
                          - 112
                          - 114
                          - 111
                          - 112
                          - 101
                          - 114
                          - 116
                          - 105
                          - 101
                          - 115
                          - 34
                          - 58
                          - 123
                          - 34
                          - 105
                          - 115
                          - 115
                          - 117
                          - 101
                          - 114
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 79
                          - 73
                          - 68
                          - 67
                          - 32
                          - 105
                          - 115
                          - 115
                          - 117
                          - 101
                          - 114
                          - 44
                          - 32
                          - 119
                          - 104
                          - 101
                          - 114
                          - 101
                          - 32
                          - 97
                          - 110
                          - 32
                          - 101
                          - 110
                          - 116
                          - 101
                          - 114
                          - 112
                          - 114
                          - 105
                          - 115
                          - 101
                          - 32
                          - 104
                          - 97
                          - 115
                          - 32
                          - 105
                          - 116
                          - 115
                          - 32
                          - 111
                          - 119
                          - 110
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 114
                          - 101
                          - 102
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 98
                          - 114
                          - 97
                          - 110
                          - 99
                          - 104
                          - 32
                          - 111
                          - 114
                          - 32
                          - 116
                          - 97
                          - 103
                          - 32
                          - 111
                          - 102
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 114
                          - 117
                          - 110
                          - 44
                          - 32
                          - 97
                          - 115
                          - 32
                          - 114
                          - 101
                          - 102
                          - 115
                          - 47
                          - 116
                          - 97
                          - 103
                          - 115
                          - 47
                          - 118
                          - 42
                          - 59
                          - 32
                          - 97
                          - 110
                          - 121
                          - 32
                          - 105
                          - 102
                          - 32
                          - 108
                          - 101
                          - 102
                          - 116
                          - 32
                          - 111
                          - 117
                          - 116
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 114
                          - 101
                          - 112
                          - 111
                          - 115
                          - 105
                          - 116
                          - 111
                          - 114
                          - 121
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 114
                          - 101
                          - 112
                          - 111
                          - 115
                          - 105
                          - 116
                          - 111
                          - 114
                          - 121
                          - 32
                          - 116
                          - 104
                          - 97
                          - 116
                          - 32
                          - 115
                          - 116
                          - 97
                          - 114
                          - 116
                          - 101
                          - 100
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 114
                          - 117
                          - 110
                          - 44
                          - 32
                          - 97
                          - 115
                          - 32
                          - 97
                          - 99
                          - 109
                          - 101
                          - 47
                          - 97
                          - 112
                          - 112
                          - 32
                          - 111
                          - 114
                          - 32
                          - 97
                          - 99
                          - 109
                          - 101
                          - 47
                          - 42
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 119
                          - 111
                          - 114
                          - 107
                          - 102
                          - 108
                          - 111
                          - 119
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 65
                          - 32
                          - 102
                          - 105
                          - 108
                          - 101
                          - 32
                          - 115
                          - 117
                          - 99
                          - 104
                          - 32
                          - 97
                          - 115
                          - 32
                          - 114
                          - 101
                          - 108
                          - 101
                          - 97
                          - 115
                          - 101
                          - 46
                          - 121
                          - 109
                          - 108
                          - 44
                          - 32
                          - 111
                          - 114
                          - 32
                          - 97
                          - 32
                          - 114
                          - 101
                          - 117
                          - 115
                          - 97
                          - 98
                          - 108
                          - 101
                          - 32
                          - 119
                          - 111
                          - 114
                          - 107
                          - 102
                          - 108
                          - 111
                          - 119
                          - 32
                          - 105
                          - 110
                          - 32
                          - 102
                          - 117
                          - 108
                          - 108
                          - 59
                          - 32
                          - 97
                          - 110
                          - 121
                          - 32
                          - 111
                          - 102
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 114
                          - 101
                          - 112
                          - 111
                          - 115
                          - 105
                          - 116
                          - 111
                          - 114
                          - 121
                          - 39
                          - 115
                          - 32
                          - 111
                          - 119
                          - 110
                          - 32
                          - 105
                          - 102
                          - 32
                          - 108
                          - 101
                          - 102
                          - 116
                          - 32
                          - 111
                          - 117
                          - 116
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 125
                          - 44
                          - 34
                          - 120
                          - 45
                          - 107
                          - 117
                          - 98
                          - 101
                          - 114
                          - 110
                          - 101
                          - 116
                          - 101
                          - 115
                          - 45
                          - 112
                          - 114
                          - 101
                          - 115
                          - 101
                          - 114
                          - 118
                          - 101
                          - 45
                          - 117
                          - 110
                          - 107
                          - 110
                          - 111
                          - 119
                          - 110
                          - 45
                          - 102
                          - 105
                          - 101
                          - 108
                          - 100
                          - 115
                          - 34
                          - 58
                          - 116
                          - 114
                          - 117
                          - 101
                          - 125
                          - 44
                          - 34
                          - 105
                          - 115
                          - 115
                          - 117
                          - 101
                          - 114
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 79
                          - 73
                          - 68
                          - 67
                          - 32
                          - 105
                          - 115
                          - 115
                          - 117
                          - 101
                          - 114
                          - 32
                          - 111
                          - 102
                          - 32
                          - 97
                          - 32
                          - 107
                          - 101
                          - 121
                          - 108
                          - 101
                          - 115
                          - 115
                          - 32
                          - 115
                          - 105
                          - 103
                          - 110
                          - 101
                          - 114
                          - 59
                          - 32
                          - 42
                          - 32
                          - 115
                          - 116
                          - 97
                          - 110
                          - 100
                          - 115
                          - 32
                          - 102
                          - 111
                          - 114
                          - 32
                          - 97
                          - 110
                          - 121
                          - 32
                          - 116
                          - 101
                          - 120
                          - 116
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 107
                          - 101
                          - 121
                          - 115
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 80
                          - 117
                          - 98
                          - 108
                          - 105
                          - 99
                          - 32
                          - 107
                          - 101
                          - 121
                          - 115
                          - 44
                          - 32
                          - 97
                          - 115
                          - 32
                          - 80
                          - 69
                          - 77
                          - 32
                          - 111
                          - 114
                          - 32
                          - 97
                          - 115
                          - 32
                          - 102
                          - 105
                          - 108
                          - 101
                          - 115
                          - 32
                          - 98
                          - 101
                          - 115
                          - 105
                          - 100
                          - 101
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 112
                          - 111
                          - 108
                          - 105
                          - 99
                          - 121
                          - 46
                          - 32
                          - 65
                          - 110
                          - 121
                          - 32
                          - 111
                          - 110
                          - 101
                          - 32
                          - 99
                          - 111
                          - 117
                          - 110
                          - 116
                          - 115
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                          - 44
                          - 34
                          - 105
                          - 116
                          - 101
                          - 109
                          - 115
                          - 34
                          - 58
                          - 123
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 125
                          - 44
                          - 34
                          - 110
                          - 111
                          - 116
                          - 97
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 65
                          - 32
                          - 115
                          - 105
                          - 103
                          - 110
                          - 101
                          - 114
                          - 32
                          - 119
                          - 104
                          - 111
                          - 32
                          - 117
                          - 115
                          - 101
                          - 115
                          - 32
                          - 78
                          - 111
                          - 116
                          - 97
                          - 116
                          - 105
                          - 111
                          - 110
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 111
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                          - 44
                          - 34
                          - 112
                          - 114
                          - 111
                          - 112
                          - 101
                          - 114
                          - 116
                          - 105
                          - 101
                          - 115
                          - 34
                          - 58
                          - 123
                          - 34
                          - 99
                          - 97
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 114
                          - 111
                          - 111
                          - 116
                          - 32
                          - 99
                          - 101
                          - 114
                          - 116
                          - 105
                          - 102
                          - 105
                          - 99
                          - 97
                          - 116
                          - 101
                          - 115
                          - 44
                          - 32
                          - 97
                          - 115
                          - 32
                          - 80
                          - 69
                          - 77
                          - 32
                          - 111
                          - 114
                          - 32
                          - 97
                          - 115
                          - 32
                          - 97
                          - 32
                          - 102
                          - 105
                          - 108
                          - 101
                          - 32
                          - 98
                          - 101
                          - 115
                          - 105
                          - 100
                          - 101
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 112
                          - 111
                          - 108
                          - 105
                          - 99
                          - 121
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 115
                          - 117
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 65
                          - 32
                          - 112
                          - 97
                          - 114
                          - 116
                          - 32
                          - 111
                          - 102
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 99
                          - 101
                          - 114
                          - 116
                          - 105
                          - 102
                          - 105
                          - 99
                          - 97
                          - 116
                          - 101
                          - 39
                          - 115
                          - 32
                          - 115
                          - 117
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 32
                          - 119
                          - 105
                          - 116
                          - 104
                          - 32
                          - 97
                          - 116
                          - 32
                          - 108
                          - 101
                          - 97
                          - 115
                          - 116
                          - 32
                          - 67
                          - 44
                          - 32
                          - 83
                          - 84
                          - 32
                          - 97
                          - 110
                          - 100
                          - 32
                          - 79
                          - 59
                          - 32
                          - 42
                          - 59
                          - 32
                          - 111
                          - 114
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 65
                          - 82
                          - 78
                          - 32
                          - 111
                          - 102
                          - 32
                          - 97
                          - 32
                          - 115
                          - 105
                          - 103
                          - 110
                          - 105
                          - 110
                          - 103
                          - 32
                          - 112
                          - 114
                          - 111
                          - 102
                          - 105
                          - 108
                          - 101
                          - 32
                          - 111
                          - 102
                          - 32
                          - 65
                          - 87
                          - 83
                          - 32
                          - 83
                          - 105
                          - 103
                          - 110
                          - 101
                          - 114
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 116
                          - 115
                          - 97
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 114
                          - 111
                          - 111
                          - 116
                          - 115
                          - 32
                          - 111
                          - 102
                          - 32
                          - 116
                          - 105
                          - 109
                          - 101
                          - 115
                          - 116
                          - 97
                          - 109
                          - 112
                          - 32
                          - 97
                          - 117
                          - 116
                          - 104
                          - 111
                          - 114
                          - 105
                          - 116
                          - 105
                          - 101
                          - 115
                          - 44
                          - 32
                          - 119
                          - 105
                          - 116
                          - 104
                          - 32
                          - 119
                          - 104
                          - 105
                          - 99
                          - 104
                          - 32
                          - 97
                          - 32
                          - 115
                          - 105
                          - 103
                          - 110
                          - 97
                          - 116
                          - 117
                          - 114
                          - 101
                          - 32
                          - 111
                          - 117
                          - 116
                          - 108
                          - 97
                          - 115
                          - 116
                          - 115
                          - 32
                          - 105
                          - 116
                          - 115
                          - 32
                          - 99
                          - 101
                          - 114
                          - 116
                          - 105
                          - 102
                          - 105
                          - 99
                          - 97
                          - 116
                          - 101
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 125
                          - 44
                          - 34
                          - 120
                          - 45
                          - 107
                          - 117
                          - 98
                          - 101
                          - 114
                          - 110
                          - 101
                          - 116
                          - 101
                          - 115
                          - 45
                          - 112
                          - 114
                          - 101
                          - 115
                          - 101
                          - 114
                          - 118
                          - 101
                          - 45
                          - 117
                          - 110
                          - 107
                          - 110
                          - 111
                          - 119
                          - 110
                          - 45
                          - 102
                          - 105
                          - 101
                          - 108
                          - 100
                          - 115
                          - 34
                          - 58
                          - 116
                          - 114
                          - 117
                          - 101
                          - 125
                          - 44
                          - 34
                          - 115
                          - 117
                          - 98
                          - 106
                          - 101
                          - 99
                          - 116
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 101
                          - 45
                          - 109
                          - 97
                          - 105
                          - 108
                          - 32
                          - 97
                          - 100
                          - 100
                          - 114
                          - 101
                          - 115
                          - 115
                          - 44
                          - 32
                          - 85
                          - 82
                          - 73
                          - 32
                          - 111
                          - 114
                          - 32
                          - 68
                          - 78
                          - 83
                          - 32
                          - 110
                          - 97
                          - 109
                          - 101
                          - 32
                          - 105
                          - 110
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 115
                          - 105
                          - 103
                          - 110
                          - 101
                          - 114
                          - 39
                          - 115
                          - 32
                          - 99
                          - 101
                          - 114
                          - 116
                          - 105
                          - 102
                          - 105
                          - 99
                          - 97
                          - 116
                          - 101
                          - 59
                          - 32
                          - 42
                          - 32
                          - 115
                          - 116
                          - 97
                          - 110
                          - 100
                          - 115
                          - 32
                          - 102
                          - 111
                          - 114
                          - 32
                          - 97
                          - 110
                          - 121
                          - 32
                          - 116
                          - 101
                          - 120
                          - 116
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 44
                          - 34
                          - 116
                          - 114
                          - 117
                          - 115
                          - 116
                          - 101
                          - 100
                          - 82
                          - 111
                          - 111
                          - 116
                          - 34
                          - 58
                          - 123
                          - 34
                          - 100
                          - 101
                          - 115
                          - 99
                          - 114
                          - 105
                          - 112
                          - 116
                          - 105
                          - 111
                          - 110
                          - 34
                          - 58
                          - 34
                          - 84
                          - 104
                          - 101
                          - 32
                          - 83
                          - 105
                          - 103
                          - 115
                          - 116
                          - 111
                          - 114
                          - 101
                          - 32
                          - 111
                          - 102
                          - 32
                          - 116
                          - 104
                          - 105
                          - 115
                          - 32
                          - 115
                          - 105
                          - 103
                          - 110
                          - 101
                          - 114
                          - 44
                          - 32
                          - 105
                          - 110
                          - 32
                          - 112
                          - 108
                          - 97
                          - 99
                          - 101
                          - 32
                          - 111
                          - 102
                          - 32
                          - 116
                          - 104
                          - 101
                          - 32
                          - 112
                          - 111
                          - 108
                          - 105
                          - 99
                          - 121
                          - 39
                          - 115
                          - 32
                          - 116
                          - 114
                          - 117
                          - 115
                          - 116
                          - 101
                          - 100
                          - 82
                          - 111
                          - 111
                          - 116
                          - 46
                          - 34
                          - 44
                          - 34
                          - 116
                          - 121
                          - 112
                          - 101
                          - 34
                          - 58
                          - 34
                          - 115
                          - 116
                          - 114
                          - 105
                          - 110
                          - 103
                          - 34
                          - 125
                          - 125
                          - 44
                          - 34
                          - 120
                          - 45
                          - 107
                          - 117
                          - 98
                          - 101
                          - 114
                          - 110
                          - 101
                          - 116
                          - 101
                          - 115
                          - 45
                          - 112
                          - 114
                          - 101
                          - 115
                          - 101
                          - 114
                          - 118
                          - 101
                          - 45
                          - 117
                          - 110
                          - 107
                          - 110
                          - 111
                          - 119
                          - 110
                          - 45
                          - 102
                          - 105
                          - 101
                          - 108
                          - 100
                          - 115
                          - 34
                          - 58
                          - 116
                          - 114
                          - 117
                          - 101
                          - 125
                      keepsunknown: false
                  verify:
                      description: What must be signed. Every rule that matches an image must hold.
                      type:
                          - 34
                          - 97
                          - 114
                          - 114
                          - 97
                          - 121
                          - 34
                      ref: ""
                      properties: {}
                      items:
                          description: ""
                          type:
                              - 34
                              - 111
                              - 98
                              - 106
                              - 101
                              - 99
                              - 116
                              - 34
                          ref: ""
                          properties:
                              actions:
                                  description: What breaking this rule gets, if that is weaker than the namespace's actions.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              annotations:
                                  description: Annotations that the signature must have signed.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values:
                                      - 123
                                      - 34
                                      - 116
                                      - 121
                                      - 112
                                      - 101
                                      - 34
                                      - 58
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                      - 125
                                  keepsunknown: false
                              attestations:
                                  description: Signed statements that must all be there.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 111
                                          - 98
                                          - 106
                                          - 101
                                          - 99
                                          - 116
                                          - 34
                                      ref: ""
                                      properties:
                                          clearedBy:
                                              description: Names under signers, whose VEX fills cleared; those of signedBy if left out.
                                              type:
                                                  - 34
                                                  - 97
                                                  - 114
                                                  - 114
                                                  - 97
                                                  - 121
                                                  - 34
                                              ref: ""
                                              properties: {}
                                              items:
                                                  description: ""
                                                  type:
                                                      - 34
                                                      - 115
                                                      - 116
                                                      - 114
                                                      - 105
                                                      - 110
                                                      - 103
                                                      - 34
                                                  ref: ""
                                                  properties: {}
                                                  items: null
                                                  values: []
                                                  keepsunknown: false
                                              values: []
                                              keepsunknown: false
                                          condition:
                                              description: CEL on the variables predicate, now and cleared, which must give true.
                                              type:
                                                  - 34
                                                  - 115
                                                  - 116
                                                  - 114
                                                  - 105
                                                  - 110
                                                  - 103
                                                  - 34
                                              ref: ""
                                              properties: {}
                                              items: null
                                              values: []
                                              keepsunknown: false
                                          maxAge:
                                              description: How old it may be when a revision starts, by the time in its predicate.
                                              type:
                                                  - 34
                                                  - 115
                                                  - 116
                                                  - 114
                                                  - 105
                                                  - 110
                                                  - 103
                                                  - 34
                                              ref: ""
                                              properties: {}
                                              items: null
                                              values: []
                                              keepsunknown: false
                                          newest:
                                              description: Only the newest counts, by the time in its predicate. The default for scans and VEX.
                                              type:
                                                  - 34
                                                  - 98
                                                  - 111
                                                  - 111
                                                  - 108
                                                  - 101
                                                  - 97
                                                  - 110
                                                  - 34
                                              ref: ""
                                              properties: {}
                                              items: null
                                              values: []
                                              keepsunknown: false
                                          signedBy:
                                              description: Names under signers; those of the rule if left out.
                                              type:
                                                  - 34
                                                  - 97
                                                  - 114
                                                  - 114
                                                  - 97
                                                  - 121
                                                  - 34
                                              ref: ""
                                              properties: {}
                                              items:
                                                  description: ""
                                                  type:
                                                      - 34
                                                      - 115
                                                      - 116
                                                      - 114
                                                      - 105
                                                      - 110
                                                      - 103
                                                      - 34
                                                  ref: ""
                                                  properties: {}
                                                  items: null
                                                  values: []
                                                  keepsunknown: false
                                              values: []
                                              keepsunknown: false
                                          type:
                                              description: The URI of the predicate type.
                                              type:
                                                  - 34
                                                  - 115
                                                  - 116
                                                  - 114
                                                  - 105
                                                  - 110
                                                  - 103
                                                  - 34
                                              ref: ""
                                              properties: {}
                                              items: null
                                              values: []
                                              keepsunknown: false
                                      items: null
                                      values: []
                                      keepsunknown: true
                                  values: []
                                  keepsunknown: false
                              exclude:
                                  description: Patterns of images that the rule leaves out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              images:
                                  description: Patterns, as in registries.allow, for images after rewrites.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              name:
                                  description: A distinct name, which messages cite and waivers list.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              namespaces:
                                  description: Globs; all namespaces if left out.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                              selector:
                                  description: Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.
                                  type:
                                      - 34
                                      - 111
                                      - 98
                                      - 106
                                      - 101
                                      - 99
                                      - 116
                                      - 34
                                  ref: ""
                                  properties:
                                      matchExpressions:
                                          description: Conditions that must all hold.
                                          type:
                                              - 34
                                              - 97
                                              - 114
                                              - 114
                                              - 97
                                              - 121
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items:
                                              description: ""
                                              type:
                                                  - 34
                                                  - 111
                                                  - 98
                                                  - 106
                                                  - 101
                                                  - 99
                                                  - 116
                                                  - 34
                                              ref: ""
                                              properties:
                                                  key:
                                                      description: The label.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  operator:
                                                      description: NotIn also holds if the label is absent.
                                                      type:
                                                          - 34
                                                          - 115
                                                          - 116
                                                          - 114
                                                          - 105
                                                          - 110
                                                          - 103
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items: null
                                                      values: []
                                                      keepsunknown: false
                                                  values:
                                                      description: For In and NotIn.
                                                      type:
                                                          - 34
                                                          - 97
                                                          - 114
                                                          - 114
                                                          - 97
                                                          - 121
                                                          - 34
                                                      ref: ""
                                                      properties: {}
                                                      items:
                                                          description: ""
                                                          type:
                                                              - 34
                                                              - 115
                                                              - 116
                                                              - 114
                                                              - 105
                                                              - 110
                                                              - 103
                                                              - 34
                                                          ref: ""
                                                          properties: {}
                                                          items: null
                                                          values: []
                                                          keepsunknown: false
                                                      values: []
                                                      keepsunknown: false
                                              items: null
                                              values: []
                                              keepsunknown: true
                                          values: []
                                          keepsunknown: false
                                      matchLabels:
                                          description: Each label must have this value.
                                          type:
                                              - 34
                                              - 111
                                              - 98
                                              - 106
                                              - 101
                                              - 99
                                              - 116
                                              - 34
                                          ref: ""
                                          properties: {}
                                          items: null
                                          values:
                                              - 123
                                              - 34
                                              - 116
                                              - 121
                                              - 112
                                              - 101
                                              - 34
                                              - 58
                                              - 34
                                              - 115
                                              - 116
                                              - 114
                                              - 105
                                              - 110
                                              - 103
                                              - 34
                                              - 125
                                          keepsunknown: false
                                  items: null
                                  values: []
                                  keepsunknown: true
                              signaturesIn:
                                  description: The repository that holds the signatures; the image's own if left out.
                                  type:
                                      - 34
                                      - 115
                                      - 116
                                      - 114
                                      - 105
                                      - 110
                                      - 103
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items: null
                                  values: []
                                  keepsunknown: false
                              signedBy:
                                  description: Names under signers. A signature of any one counts.
                                  type:
                                      - 34
                                      - 97
                                      - 114
                                      - 114
                                      - 97
                                      - 121
                                      - 34
                                  ref: ""
                                  properties: {}
                                  items:
                                      description: ""
                                      type:
                                          - 34
                                          - 115
                                          - 116
                                          - 114
                                          - 105
                                          - 110
                                          - 103
                                          - 34
                                      ref: ""
                                      properties: {}
                                      items: null
                                      values: []
                                      keepsunknown: false
                                  values: []
                                  keepsunknown: false
                          items: null
                          values: []
                          keepsunknown: true
                      values: []
                      keepsunknown: false
              items: null
              values: []
              keepsunknown: true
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
# These two are for pinner ban, unban, doctor, why, images and scan. The chart binds them to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinner-on-call
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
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
# A team's set can only tighten its own namespace, so its admin may write it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinner-rulesets-admin
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagerulesets], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinner-rulesets-view
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [pinner.dev], resources: [imagerulesets], verbs: [get, list, watch]}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinner-on-call
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [pinner.dev], resources: [imagerulesets], resourceNames: [bans], verbs: [get, create, patch]}
  - {apiGroups: [pinner.dev], resources: [imagesightings], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [pinner], verbs: [get]}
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
  # Each replica has one of its own, besides the leader's.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pinner], verbs: [get, update]}
---
# For --cluster-policy.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinner-policy-reader
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [pinner], verbs: [get]}
  - {apiGroups: [pinner.dev], resources: [imagerulesets], verbs: [list]}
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
  name: pinner-policy-reader
  namespace: "pinner-system"
  labels:
    app.kubernetes.io/name: pinner
    app.kubernetes.io/instance: "pinner"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pinner-policy-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}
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
  - name: rulesets.pinner.dev
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service: {name: pinner, namespace: "pinner-system", path: /rulesets, port: 443}
    # A ban must get through while pinner is down. A set that is broken is never put in force.
    failurePolicy: Ignore
    rules:
      - {apiGroups: [pinner.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [imagerulesets], scope: Namespaced}
    matchConditions:
      - {name: sets-a-spec, expression: "oldObject == null || object.?spec != oldObject.?spec"}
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
