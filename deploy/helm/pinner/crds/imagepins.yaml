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
