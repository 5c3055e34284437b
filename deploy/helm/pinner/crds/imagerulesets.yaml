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
