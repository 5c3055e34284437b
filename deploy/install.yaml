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
              description: >-
                What the set adds. In pinner's namespace that is for the whole cluster. Elsewhere it is for the set's own namespace,
                and only signers, verify, imageRules, cooldown, deniedDigests and forbiddenTags may be given. No file can be named.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                breakGlass: {"description":"The way past the policy in an emergency.","type":"object","properties":{"namespaces":{"description":"Globs of the namespaces where the annotation pinner.image-policy.k8s.io/break-glass admits a pod unjudged.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}
                cooldown: {"description":"How long pinner must have known a tag's new digest before a new revision gets it.","type":"array","items":{"type":"object","properties":{"actions":{"description":"What breaking this rule gets, if that is weaker than the namespace's actions.","type":"array","items":{"type":"string"}},"age":{"description":"Counted from pinner's first sight of the digest under the tag.","type":"string"},"exclude":{"description":"Patterns of images that the rule leaves out.","type":"array","items":{"type":"string"}},"images":{"description":"Patterns, as in registries.allow, for images after rewrites.","type":"array","items":{"type":"string"}},"name":{"description":"A distinct name, which messages cite and waivers list.","type":"string"},"namespaces":{"description":"Globs; all namespaces if left out.","type":"array","items":{"type":"string"}},"newTags":{"description":"Also hold the first digest of a tag that pinner has never seen.","type":"boolean"},"selector":{"description":"Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.","type":"object","properties":{"matchExpressions":{"description":"Conditions that must all hold.","type":"array","items":{"type":"object","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"NotIn also holds if the label is absent.","type":"string"},"values":{"description":"For In and NotIn.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"matchLabels":{"description":"Each label must have this value.","type":"object","additionalProperties":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"x-kubernetes-preserve-unknown-fields":true}}
                credentials: {"description":"pinner's own logins.","type":"object","properties":{"cloud":{"description":"Workload identities to log in with.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}
                deniedDigests: {"description":"Digests that may not run, in any repository.","type":"array","items":{"type":"object","properties":{"digest":{"description":"sha256:HEX, or a reference that ends in it.","type":"string"},"from":{"description":"The image that pinner ban was given.","type":"string"},"reason":{"description":"Why, for whoever is refused.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true}}
                exceptions: {"description":"Ways past some rules, or all.","type":"array","items":{"description":"Needs at least one of namespaces, images and digests. All that are given must match.","type":"object","properties":{"digests":{"description":"For Waive: the builds that it covers; leave the key out for all.","type":"array","items":{"type":"string"}},"effect":{"description":"Waive lifts the rules under waive, and the image is still pinned. CheckOnly judges the image but asks for no digest. Skip passes it unjudged.","type":"string"},"expires":{"description":"A date, which holds through that day in UTC, or an RFC 3339 time.","type":"string"},"images":{"description":"Patterns of images; leave the key out for all.","type":"array","items":{"type":"string"}},"name":{"description":"A distinct name, which records cite.","type":"string"},"namespaces":{"description":"Globs of namespace names; leave the key out for all.","type":"array","items":{"type":"string"}},"waive":{"description":"For Waive: names of rules, or the reasons RegistryNotAllowed, ForbiddenTag, NotPinned, MissingLabel, NotLocked, Unverified, TooNew and RuleFailed.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}}
                follow: {"description":"Where the leader rolls a workload whose tag or lock names another digest.","type":"array","items":{"type":"object","properties":{"actions":{"description":"What breaking this rule gets, if that is weaker than the namespace's actions.","type":"array","items":{"type":"string"}},"exclude":{"description":"Patterns of images that the rule leaves out.","type":"array","items":{"type":"string"}},"images":{"description":"Patterns, as in registries.allow, for images after rewrites.","type":"array","items":{"type":"string"}},"name":{"description":"A distinct name, which messages cite and waivers list.","type":"string"},"namespaces":{"description":"Globs; all namespaces if left out.","type":"array","items":{"type":"string"}},"selector":{"description":"Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.","type":"object","properties":{"matchExpressions":{"description":"Conditions that must all hold.","type":"array","items":{"type":"object","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"NotIn also holds if the label is absent.","type":"string"},"values":{"description":"For In and NotIn.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"matchLabels":{"description":"Each label must have this value.","type":"object","additionalProperties":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true},"window":{"description":"When rollouts may start; at any time if left out.","type":"object","properties":{"cron":{"description":"When the window opens, in the five fields of a CronJob.","type":"string"},"for":{"description":"How long it stays open.","type":"string"},"timeZone":{"description":"A name such as Europe/Berlin; UTC if left out.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true}},"x-kubernetes-preserve-unknown-fields":true}}
                forbiddenTags: {"description":"Globs (*, ?, [0-9]) of the tags to refuse, in exact case. No tag means latest.","type":"array","items":{"type":"string"}}
                imagePaths: {"description":"The image fields of custom resources, for pinner pin and pinner check.","type":"array","items":{"type":"object","properties":{"group":{"description":"The API group; any if left out.","type":"string"},"kind":{"description":"The kind of the resource.","type":"string"},"paths":{"description":"Paths such as spec.image or spec.steps[*].image.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}}
                imageRules: {"description":"Conditions on an image's config and platforms.","type":"array","items":{"type":"object","properties":{"actions":{"description":"What breaking this rule gets, if that is weaker than the namespace's actions.","type":"array","items":{"type":"string"}},"condition":{"description":"CEL on image and now, which must give true for every platform.","type":"string"},"exclude":{"description":"Patterns of images that the rule leaves out.","type":"array","items":{"type":"string"}},"images":{"description":"Patterns, as in registries.allow, for images after rewrites.","type":"array","items":{"type":"string"}},"message":{"description":"Tells the image's author what to change.","type":"string"},"name":{"description":"A distinct name, which messages cite and waivers list.","type":"string"},"namespaces":{"description":"Globs; all namespaces if left out.","type":"array","items":{"type":"string"}},"selector":{"description":"Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.","type":"object","properties":{"matchExpressions":{"description":"Conditions that must all hold.","type":"array","items":{"type":"object","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"NotIn also holds if the label is absent.","type":"string"},"values":{"description":"For In and NotIn.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"matchLabels":{"description":"Each label must have this value.","type":"object","additionalProperties":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"x-kubernetes-preserve-unknown-fields":true}}
                namespaces: {"description":"Overrides by namespace. The first entry that matches applies.","type":"array","items":{"description":"A key that is left out keeps the top-level value.","type":"object","properties":{"actions":{"description":"Replaces actions.","type":"array","items":{"type":"string"}},"allow":{"description":"Replaces the whole allow-list, --allow included.","type":"array","items":{"type":"string"}},"allowAlso":{"description":"Adds to the top-level allow-list.","type":"array","items":{"type":"string"}},"forbiddenTags":{"description":"Replaces forbiddenTags.","type":"array","items":{"type":"string"}},"match":{"description":"Globs of namespace names.","type":"array","items":{"type":"string"}},"onLookupFailure":{"description":"Replaces onLookupFailure.","type":"string"},"requireDigest":{"description":"Replaces requireDigest.","type":"boolean"},"requireLock":{"description":"Replaces the top-level value.","type":"boolean"},"selector":{"description":"Labels that the namespace must have. Whoever can label a namespace chooses its rules.","type":"object","properties":{"matchExpressions":{"description":"Conditions that must all hold.","type":"array","items":{"type":"object","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"NotIn also holds if the label is absent.","type":"string"},"values":{"description":"For In and NotIn.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"matchLabels":{"description":"Each label must have this value.","type":"object","additionalProperties":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"x-kubernetes-preserve-unknown-fields":true}}
                placeholders: {"description":"Images tolerated in templates, which an injector replaces in the pod.","type":"array","items":{"type":"string"}}
                presets: {"description":"Ready exceptions for operators that compare image strings. pinner policy presets shows them.","type":"array","items":{"type":"string"}}
                registries: {"description":"Which registries may be used, and how to reach them.","type":"object","properties":{"allow":{"description":"Patterns of the images that may run: a host with an optional path prefix, such as ghcr.io/acme. A lone * is any registry. --allow adds to the list, which must not end up empty.","type":"array","items":{"type":"string"}},"hosts":{"description":"Settings by registry, with at most one entry for each.","type":"array","items":{"description":"How to reach one registry.","type":"object","properties":{"caFile":{"description":"A PEM file of CAs to trust for this host. A relative path starts at the policy's folder. The PEM itself may stand here too.","type":"string"},"confirmDigest":{"description":"Check that the registry also serves the manifest by its digest.","type":"boolean"},"host":{"description":"The registry's host[:port].","type":"string"},"mirrors":{"description":"Mirrors to ask first, each as https://host[:port][/path]. The path goes after /v2/, unless the URL ends in ?override_path=true.","type":"array","items":{"type":"string"}},"mirrorsOnly":{"description":"Never ask the registry itself. Needs mirrors.","type":"boolean"},"plainHTTP":{"description":"Use HTTP in place of HTTPS.","type":"boolean"}},"x-kubernetes-preserve-unknown-fields":true}}},"x-kubernetes-preserve-unknown-fields":true}
                requiredLabels: {"description":"Label keys that a pod needs when it is created.","type":"array","items":{"type":"string"}}
                revisionPins: {"description":"The ImagePin store.","type":"object","properties":{"owners":{"description":"Other controllers whose pods share pins.","type":"array","items":{"type":"object","properties":{"group":{"description":"The API group, such as apps.kruise.io.","type":"string"},"kind":{"description":"Such as CloneSet.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true}}},"x-kubernetes-preserve-unknown-fields":true}
                rewrites: {"description":"The first rule that matches applies. No rule's output may match a rule.","type":"array","items":{"description":"Replaces one tag with another, or one prefix with another.","type":"object","properties":{"from":{"description":"A tag, such as nginx:latest, or a prefix, such as quay.io/acme.","type":"string"},"to":{"description":"The reference that replaces the tag, or the prefix that replaces the prefix.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true}}
                signers: {"description":"Whose signatures can count, by name.","type":"object","additionalProperties":{"type":"object","properties":{"ca":{"description":"Your own certificate authorities, as PEM or as a file beside the policy.","type":"string"},"github":{"description":"A workflow of GitHub Actions that signs keyless.","type":"object","properties":{"issuer":{"description":"The OIDC issuer, where an enterprise has its own.","type":"string"},"ref":{"description":"The branch or tag of the run, as refs/tags/v*; any if left out.","type":"string"},"repository":{"description":"The repository that started the run, as acme/app or acme/*.","type":"string"},"workflow":{"description":"A file such as release.yml, or a reusable workflow in full; any of the repository's own if left out.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true},"issuer":{"description":"The OIDC issuer of a keyless signer; * stands for any text.","type":"string"},"keys":{"description":"Public keys, as PEM or as files beside the policy. Any one counts.","type":"array","items":{"type":"string"}},"notation":{"description":"A signer who uses Notation.","type":"object","properties":{"ca":{"description":"The root certificates, as PEM or as a file beside the policy.","type":"string"},"subject":{"description":"A part of the certificate's subject with at least C, ST and O; *; or the ARN of a signing profile of AWS Signer.","type":"string"},"tsa":{"description":"The roots of timestamp authorities, with which a signature outlasts its certificate.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true},"subject":{"description":"The e-mail address, URI or DNS name in the signer's certificate; * stands for any text.","type":"string"},"trustedRoot":{"description":"The Sigstore of this signer, in place of the policy's trustedRoot.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true}}
                verify: {"description":"What must be signed. Every rule that matches an image must hold.","type":"array","items":{"type":"object","properties":{"actions":{"description":"What breaking this rule gets, if that is weaker than the namespace's actions.","type":"array","items":{"type":"string"}},"annotations":{"description":"Annotations that the signature must have signed.","type":"object","additionalProperties":{"type":"string"}},"attestations":{"description":"Signed statements that must all be there.","type":"array","items":{"type":"object","properties":{"clearedBy":{"description":"Names under signers, whose VEX fills cleared; those of signedBy if left out.","type":"array","items":{"type":"string"}},"condition":{"description":"CEL on the variables predicate, now and cleared, which must give true.","type":"string"},"maxAge":{"description":"How old it may be when a revision starts, by the time in its predicate.","type":"string"},"newest":{"description":"Only the newest counts, by the time in its predicate. The default for scans and VEX.","type":"boolean"},"signedBy":{"description":"Names under signers; those of the rule if left out.","type":"array","items":{"type":"string"}},"type":{"description":"The URI of the predicate type.","type":"string"}},"x-kubernetes-preserve-unknown-fields":true}},"exclude":{"description":"Patterns of images that the rule leaves out.","type":"array","items":{"type":"string"}},"images":{"description":"Patterns, as in registries.allow, for images after rewrites.","type":"array","items":{"type":"string"}},"name":{"description":"A distinct name, which messages cite and waivers list.","type":"string"},"namespaces":{"description":"Globs; all namespaces if left out.","type":"array","items":{"type":"string"}},"selector":{"description":"Labels that the namespace must have. Whoever can label a namespace can take it out from under the rule.","type":"object","properties":{"matchExpressions":{"description":"Conditions that must all hold.","type":"array","items":{"type":"object","properties":{"key":{"description":"The label.","type":"string"},"operator":{"description":"NotIn also holds if the label is absent.","type":"string"},"values":{"description":"For In and NotIn.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}},"matchLabels":{"description":"Each label must have this value.","type":"object","additionalProperties":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true},"signaturesIn":{"description":"The repository that holds the signatures; the image's own if left out.","type":"string"},"signedBy":{"description":"Names under signers. A signature of any one counts.","type":"array","items":{"type":"string"}}},"x-kubernetes-preserve-unknown-fields":true}}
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
              memory: 512Mi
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
