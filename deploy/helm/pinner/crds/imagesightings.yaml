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
