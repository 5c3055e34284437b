# Written by "make manifests". Copy it with install.yaml, and replace registry.example.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [install.yaml]
images:
  - {name: registry.example/pinner, newName: registry.example/pinner, newTag: "0.1.0"}
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: pinner, namespace: pinner-system}
      data:
        policy.yaml: |
          registries: {allow: [registry.example]}
          requireDigest: true
          actions: [Warn, Audit]
