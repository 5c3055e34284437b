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
